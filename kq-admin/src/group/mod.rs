//! `kq-admin group ...`

mod describe;
mod list;

use kq_core::Store;
use kq_core::cli::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Describe(describe::Describe),
}

impl Command {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        match self {
            Self::List(command) => command.run(store),
            Self::Describe(command) => command.run(store),
        }
    }
}
