//! `kq-admin group delete`

use kq_core::cli::Failure;
use kq_core::cli::internals::groups::delete_commits;
use kq_core::{ErrorKind, GroupName, Store, TopicName};

use crate::execute::Execute;

/// Delete a group with all its commits, or take it off one topic
///
/// It is refused while the group has members, or with -t while one of them reads that topic. A later
/// member starts as a new group does.
#[derive(clap::Args)]
#[command(after_long_help = examples!("group delete billing", "group delete billing -t refunds"))]
pub struct Delete {
    /// The group
    name: GroupName,

    /// Only its commits in this topic
    #[arg(short, long)]
    topic: Option<TopicName>,

    #[command(flatten)]
    execute: Execute,
}

impl Delete {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let name = &self.name;
        if let Some(topic) = &self.topic {
            return self.take_off(store, topic);
        }
        let mut topics: Vec<_> = match store.commits(name) {
            Ok(commits) => commits.keys().map(|key| format!(" '{}'", key.topic)).collect(),
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(error.into()),
            // Deleting may be the only remedy for a group that cannot be read.
            Err(_) => Vec::new(),
        };
        topics.dedup();
        let within = if topics.is_empty() { "" } else { " in" };
        self.execute
            .allow(format!("delete group '{name}' and its commits{within}{}", topics.join(",")))?;
        Ok(store.delete_group(name)?)
    }

    fn take_off(&self, store: &Store, topic: &TopicName) -> Result<(), Failure> {
        let name = &self.name;
        if !self.execute.is_given {
            match store.commits(name) {
                Ok(commits) if commits.keys().all(|key| key.topic != *topic) => {
                    let message = format!("group '{name}' has never read topic '{topic}'");
                    return Err(Failure::new(message));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        self.execute.allow(format!("delete the commits of group '{name}' in topic '{topic}'"))?;
        Ok(delete_commits(store, name, topic)?)
    }
}
