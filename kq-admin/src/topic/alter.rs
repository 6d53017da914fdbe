//! `kq-admin topic alter`

use kq_core::cli::{Failure, parse, say};
use kq_core::{Store, TopicName};

/// Give a topic more partitions
#[derive(clap::Args)]
pub struct Alter {
    /// The topic
    name: TopicName,

    /// Grow to this many partitions; most keys then move to another
    #[arg(long, value_name = "N", value_parser = parse::partitions)]
    partitions: u32,
}

impl Alter {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let (name, count) = (&self.name, self.partitions);
        let before = store.topic(name)?.partitions.len();
        store.grow_topic(name, count)?;
        if count as usize > before {
            say(format!(
                "topic '{name}' has grown from {before} to {count} partitions: keys move, so in a \
                 group of several members a key's new records may be handled before its old ones"
            ));
        }
        Ok(())
    }
}
