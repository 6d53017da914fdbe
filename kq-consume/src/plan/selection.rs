//! What the flags that leave records out mean, and that a member of a group can have none of them.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use kq_core::Start;
use kq_core::cli::internals::{Filter, WantedHeader};
use kq_core::cli::{Failure, parse};

use crate::args::{Args, FilterArgs, HandlerArgs};

pub fn filter(flags: &FilterArgs) -> Result<Filter, Failure> {
    let mut filter = Filter::default();
    filter.keys.extend(flags.key.iter().map(|key| key.as_bytes().to_vec()));
    for text in &flags.header {
        let (name, value) = parse::header(text).map_err(Failure::usage)?;
        filter.headers.push(WantedHeader { name, value });
    }
    if let Some(pattern) = &flags.grep {
        filter.pattern = Some(Arc::new(pattern.clone()));
    }
    Ok(filter)
}

/// Refuses what a group cannot do, unless it is only looked at.
pub fn check_group(args: &Args) -> Result<(), Failure> {
    let has_command = !args.handler.command.is_empty();
    if args.peek && has_command {
        return Err(Failure::usage(
            "--peek cannot be used with a command, since the group would handle those records \
             again; leave --peek out to handle them",
        ));
    }
    if args.group.is_none() || args.peek {
        return Ok(());
    }
    if !matches!(args.offset, None | Some(Start::Beginning | Start::End)) {
        return Err(Failure::usage("with -g, -o is beginning or end"));
    }
    let hides = "the group would commit the records that it hides";
    let flags = [
        ("--key", !args.filter.key.is_empty(), hides),
        ("--header", !args.filter.header.is_empty(), hides),
        ("--grep", args.filter.grep.is_some(), hides),
        ("--since", args.since.is_some(), hides),
        ("--until", args.until.is_some(), hides),
        ("--partition", !args.partition.is_empty(), "the group gives its members their partitions"),
    ];
    let Some((flag, _, reason)) = flags.into_iter().find(|&(_, is_given, _)| is_given) else {
        return Ok(());
    };
    let advice = if has_command { "" } else { "add --peek to look at what waits, or " };
    Err(Failure::usage(format!(
        "{flag} cannot be used with -g, since {reason}; {advice}leave out one of the two"
    )))
}

/// Checks a command that has no group. `names_records` says whether a flag tells which records are
/// meant. If none does, the group was more likely forgotten, and each run would repeat every record.
pub fn check_replay(flags: &HandlerArgs, names_records: bool) -> Result<(), Failure> {
    if !names_records {
        return Err(Failure::usage(
            "a command needs -g GROUP, to remember what is done; to replay records without a group, \
             choose them with -k, -H, --grep, --since, -o or -n",
        ));
    }
    let with_commits =
        [("--dead-letter", flags.dead_letter.is_some()), ("--keep-going", flags.keep_going)];
    match with_commits.into_iter().find(|&(_, is_given)| is_given) {
        Some((flag, _)) => {
            Err(Failure::usage(format!("{flag} needs -g GROUP, since a replay commits nothing")))
        }
        None => Ok(()),
    }
}
