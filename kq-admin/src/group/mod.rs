//! `kq-admin group ...`

mod delete;
mod describe;
mod list;
mod reset;
mod skip;

use kq_core::Store;
use kq_core::cli::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Describe(describe::Describe),
    Reset(reset::Reset),
    Skip(skip::Skip),
    Delete(delete::Delete),
}

impl Command {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        match self {
            Self::List(command) => command.run(store),
            Self::Describe(command) => command.run(store),
            Self::Reset(command) => command.run(store),
            Self::Skip(command) => command.run(store),
            Self::Delete(command) => command.run(store),
        }
    }
}
