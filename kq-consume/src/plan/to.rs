//! What `--to` and `--to-store` mean: the topic that takes the results, and its store.

use std::fs;

use kq_core::cli::{Failure, is_folder};
use kq_core::{Store, TopicName};

use crate::args::Args;

pub struct ToPlan {
    pub topic: TopicName,
    pub store: Store,
    /// Whether that is another store than the one that is read.
    pub is_elsewhere: bool,
}

/// The store that is read, and where the results go if there are any.
pub fn stores(args: &Args) -> Result<(Store, Option<ToPlan>), Failure> {
    let Some(topic) = args.to.to.clone() else { return Ok((args.common.store()?, None)) };
    let (source, store) = match &args.to.to_store {
        Some(other) => args.common.store_and(other)?,
        None => args.common.store().map(|store| (store.clone(), store))?,
    };
    let to = ToPlan { topic, is_elsewhere: !is_same(&source, &store), store };
    match mistake(args, &source, &to) {
        Some(mistake) => Err(Failure::usage(mistake)),
        None => Ok((source, Some(to))),
    }
}

fn mistake(args: &Args, source: &Store, to: &ToPlan) -> Option<String> {
    let is_copy = args.handler.command.is_empty();
    let has_format = args.format.is_some()
        || args.json
        || args.nul
        || args.key_delimiter.is_some()
        || args.delimiter.is_some();
    let mistake = if !to.is_elsewhere && args.topics.contains(&to.topic) {
        return Some(format!("--to cannot be '{}': the run would read its own output", to.topic));
    } else if args.group.is_none() {
        "--to needs -g GROUP, since a replay commits nothing"
    } else if is_copy && has_format {
        "--to without a command copies records whole, so -f, -J, -K, -D and -0 have nothing to format"
    } else if to.is_elsewhere && !is_folder(source) && !is_folder(&to.store) {
        "--to-store cannot join two clusters; forward into a folder, and from there to the other cluster"
    } else if to.is_elsewhere && args.topics.iter().any(|topic| *topic != args.topics[0]) {
        "--to-store reads one topic; start a run for each"
    } else {
        return None;
    };
    Some(mistake.into())
}

fn is_same(one: &Store, other: &Store) -> bool {
    let real_path = |store: &Store| fs::canonicalize(store.path()?).ok();
    one.to_string() == other.to_string()
        || real_path(one).is_some_and(|path| Some(path) == real_path(other))
}
