//! `kq-admin group ...`

mod delete;
mod describe;
mod list;
mod pause;
mod reset;
mod resume;
mod skip;
mod wait;

use kq_core::cli::{Failure, Stop, suggested_command};
use kq_core::{GroupName, Store, TopicName};

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Describe(describe::Describe),
    Pause(pause::Pause),
    Resume(resume::Resume),
    Wait(wait::Wait),
    Reset(reset::Reset),
    Skip(skip::Skip),
    Delete(delete::Delete),
}

impl Command {
    pub fn run(self, store: &Store, stop: Stop) -> Result<(), Failure> {
        match self {
            Self::List(command) => command.run(store),
            Self::Describe(command) => command.run(store),
            Self::Pause(command) => command.run(store, stop),
            Self::Resume(command) => command.run(store),
            Self::Wait(command) => command.run(store, stop),
            Self::Reset(command) => command.run(store),
            Self::Skip(command) => command.run(store),
            Self::Delete(command) => command.run(store),
        }
    }
}

/// Suggests the command that gives a group commits without handling a record.
fn how_to_join(store: &Store, name: &GroupName, topic: Option<&TopicName>) -> String {
    let (name, store) = (name.as_str(), suggested_command::store_flag(store));
    let flag = if name.starts_with('-') { "--group=" } else { "-g " };
    let topic = topic.map_or("TOPIC", TopicName::as_str);
    format!("run: kq-consume {topic} {flag}{} -n 0 {store}", suggested_command::word(name))
}
