//! `kq-admin`: a file for each command, and `listing` for what they print.

/// The end of a command's `--help`.
macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  kq-admin ", $line),+) };
}

mod args;
mod check;
mod execute;
mod faults;
mod group;
mod lag;
mod listing;
mod maintenance;
mod metrics;
mod paused;
mod top;
mod topic;
mod waiting;

use kq_core::cli::{Failure, Outcome, Stop};

use crate::args::{Args, Command};

fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-admin", run)
}

fn run(args: Args, stop: Stop) -> Result<Outcome, Failure> {
    let store = &args.common.store()?;
    let job = &maintenance::Job { store, stop, is_quiet: args.common.quiet };
    match args.command.ok_or_else(|| Failure::usage("name a command"))? {
        Command::Topic(command) => command.run(job),
        Command::Group(command) => command.run(store, stop),
        Command::Lag(command) => command.run(store),
        Command::Prune(command) => command.run(job),
        Command::Verify(command) => command.run(job),
        Command::Repair(command) => command.run(job),
        Command::Backup(command) => command.run(job),
        Command::Check(command) => command.run(store, stop),
        Command::Metrics(command) => command.run(store),
        Command::Top(command) => return command.run(store, stop).map(|()| Outcome::Complete),
    }?;
    Ok(Outcome::Interruptible)
}
