//! `kq-admin topic ...`

mod alter;
mod create;
mod delete;
mod describe;
mod erase;
mod list;
mod settings;
mod trim;

use kq_core::cli::Failure;

use crate::maintenance::Job;

#[derive(clap::Subcommand)]
pub enum Command {
    Create(create::Create),
    Alter(alter::Alter),
    List(list::List),
    Describe(describe::Describe),
    Trim(trim::Trim),
    Erase(erase::Erase),
    Delete(delete::Delete),
}

impl Command {
    pub fn run(self, job: &Job<'_>) -> Result<(), Failure> {
        let store = job.store;
        match self {
            Self::Create(command) => command.run(store),
            Self::Alter(command) => command.run(store),
            Self::List(command) => command.run(store),
            Self::Describe(command) => command.run(store),
            Self::Trim(command) => command.run(store),
            Self::Erase(command) => command.run(job),
            Self::Delete(command) => command.run(store),
        }
    }
}
