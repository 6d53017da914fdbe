//! `kq-admin topic delete`

use kq_core::cli::{Failure, plural};
use kq_core::{Depth, ErrorKind, Scope, Store, TopicName};

use crate::execute::Execute;

/// Delete a topic, with the groups' offsets for it
///
/// Its live producers and consumers fail.
#[derive(clap::Args)]
#[command(after_long_help = examples!("topic delete orders"))]
pub struct Delete {
    /// The topic
    name: TopicName,

    #[command(flatten)]
    execute: Execute,
}

impl Delete {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        if !self.execute.is_given {
            self.execute.allow(self.action(store)?)?;
        }
        Ok(store.delete_topic(&self.name)?)
    }

    fn action(&self, store: &Store) -> Result<String, Failure> {
        let name = &self.name;
        let records: u64 = match store.topic(name) {
            Ok(topic) => topic.partitions.iter().map(|partition| partition.records).sum(),
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(error.into()),
            Err(_) => return Ok(format!("delete topic '{name}', which cannot be read")),
        };
        let mut action = format!("delete topic '{name}' with its {}", plural(records, "record"));
        let mut scope = Scope::default();
        (scope.topic, scope.depth) = (Some(name.clone()), Depth::Groups);
        for group in store.survey(&scope)?.groups.iter().filter(|it| !it.partitions.is_empty()) {
            let lag: u64 = group.partitions.iter().map(|partition| partition.lag).sum();
            action += &format!(", and the offsets of group '{}' (lag {lag})", group.name);
        }
        Ok(action)
    }
}
