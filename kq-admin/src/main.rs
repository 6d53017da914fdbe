//! `kq-admin`: a file for each command, and `listing` for what they print.

mod args;
mod faults;
mod group;
mod lag;
mod listing;
mod topic;

use kq_core::cli::{Failure, Outcome, Stop};

use crate::args::{Args, Command};

fn main() -> std::process::ExitCode {
    kq_core::cli::main("kq-admin", run)
}

fn run(args: Args, _: Stop) -> Result<Outcome, Failure> {
    let store = &args.common.store()?;
    match args.command.ok_or_else(|| Failure::usage("name a command: topic, group or lag"))? {
        Command::Topic(command) => command.run(store),
        Command::Group(command) => command.run(store),
        Command::Lag(command) => command.run(store),
    }?;
    Ok(Outcome::Interruptible)
}
