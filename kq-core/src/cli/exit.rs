//! The one place where a run becomes an exit code.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::{
    Blocking, Failure, Stop, Tool, escape, file_limit, flag_hints, glued, messages, paths, say,
    signal,
};

/// How a run that did not fail came to its end.
pub enum Outcome {
    /// It did all that it was asked to, even if that was to go on until a signal.
    Complete,
    /// It may have been cut short by a signal. If one came, the exit code is 128 plus its number.
    Interruptible,
}

pub fn main<T: Tool>(name: &'static str, run: fn(T, Stop) -> Result<Outcome, Failure>) -> ExitCode {
    messages::set_tool(name);
    let words = glued::resolve(std::env::args_os().collect(), T::command);
    let result = words.and_then(|words| match T::try_parse_from(words) {
        Ok(args) => start(args, run),
        Err(error) => print_help_or_fail(with_flag_hint(error, &T::command())).map(|()| 0),
    });
    ExitCode::from(result.unwrap_or_else(|failure| {
        if !failure.message.is_empty() {
            say(&failure);
        }
        failure.code
    }))
}

fn start<T: Tool>(args: T, run: fn(T, Stop) -> Result<Outcome, Failure>) -> Result<u8, Failure> {
    if let Some(what) = args.common().generate {
        return Failure::of_printing(what.print(T::command())).map(|()| 0);
    }
    paths::expand_temp_dir();
    // The limit on open files is raised, since cron starts jobs with only 1,024. Where that is also the
    // hard limit, kq makes do.
    file_limit::raise(16_384);

    signal::fail_on_bus_error(messages::line(
        "a segment was cut short, or its disk failed, while it was being read; see: kq-admin verify",
    ));
    let stop = Stop::install().map_err(|e| Failure::new(format!("cannot catch signals: {e}")))?;
    Ok(match (run(args, stop)?, stop.signal()) {
        (Outcome::Interruptible, Some(signal)) => 128 + signal as u8,
        _ => 0,
    })
}

/// Prints the help that was asked for, or turns clap's account of a mistake into one line.
fn print_help_or_fail(error: clap::Error) -> Result<(), Failure> {
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
            Failure::of_printing(print_help(&error, io::stdout()))
        }
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            // There is nowhere to report that stderr has failed.
            let _ = print_help(&error, io::stderr());
            Err(Failure { code: 2, ..Failure::silent() })
        }
        _ => {
            let text = with_escapes(error).to_string();
            let paragraphs = text.trim_start_matches("error: ").split("\n\n");
            let is_advice =
                |text: &&str| text.starts_with("Usage:") || text.starts_with("For more");
            let join = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
            let clauses: Vec<_> = paragraphs.filter(|text| !is_advice(text)).map(join).collect();
            Err(Failure::usage(clauses.join("; ")))
        }
    }
}

/// clap's own printing gives up on a stream that is non-blocking and full.
fn print_help(help: &clap::Error, stream: impl RawStream + AsFd) -> io::Result<()> {
    let text = match AutoStream::choice(&stream) {
        ColorChoice::Never => help.render().to_string(),
        _ => help.render().ansi().to_string(),
    };
    Blocking(stream).write_all(text.as_bytes())
}

/// Replaces clap's tips for an unknown flag where they would mislead.
fn with_flag_hint(mut error: clap::Error, tool: &clap::Command) -> clap::Error {
    let (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
    else {
        return error;
    };
    if let Some(hint) = flag_hints::hint(tool.get_name(), flag) {
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    } else if tool.get_arguments().any(clap::Arg::is_last_set) {
        // The tip is to put `--` before the flag, which would make it the command.
        error.remove(ContextKind::Suggested);
    }
    error
}

/// Escapes the control characters in what the user typed. clap would drop a terminal escape from what it
/// quotes, and a newline there could not be told from clap's own.
fn with_escapes(mut error: clap::Error) -> clap::Error {
    let quotes = error.context().filter_map(|(kind, value)| match value {
        ContextValue::String(text) => Some((kind, escape(text).into_owned())),
        _ => None,
    });
    for (kind, text) in quotes.collect::<Vec<_>>() {
        error.insert(kind, ContextValue::String(text));
    }
    error
}
