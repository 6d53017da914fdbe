//! `kq-admin topic ...`

mod alter;
mod create;
mod delete;
mod describe;
mod list;
mod settings;
mod trim;

use kq_core::Store;
use kq_core::cli::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    Create(create::Create),
    Alter(alter::Alter),
    List(list::List),
    Describe(describe::Describe),
    Trim(trim::Trim),
    Delete(delete::Delete),
}

impl Command {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        match self {
            Self::Create(command) => command.run(store),
            Self::Alter(command) => command.run(store),
            Self::List(command) => command.run(store),
            Self::Describe(command) => command.run(store),
            Self::Trim(command) => command.run(store),
            Self::Delete(command) => command.run(store),
        }
    }
}
