//! `kq-admin topic create`

use kq_core::cli::{Failure, internals, parse};
use kq_core::{ErrorKind, Store, TopicName, TopicSettings};

use super::settings;

/// Create a topic, and the store if need be
#[derive(clap::Args)]
#[command(after_long_help = examples!("topic create orders --partitions 8 --retention 7d", "topic create prices --compact --if-not-exists"))]
pub struct Create {
    /// Up to 249 letters, digits, '.', '_' and '-'
    name: TopicName,

    /// How many members can share it
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = parse::partitions)]
    partitions: u32,

    #[command(flatten)]
    settings: settings::Flags,

    /// If it exists, leave it as it is and succeed
    #[arg(long)]
    if_not_exists: bool,
}

impl Create {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        self.settings.check(store)?;
        let mut settings = TopicSettings::default();
        self.settings.apply(&mut settings);
        let chosen = self.settings.chosen_sizes();
        match internals::create_topic(store, &self.name, self.partitions, &settings, chosen) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && self.if_not_exists => Ok(()),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Failure::new(error).and("--if-not-exists accepts that"))
            }
            created => Ok(created?),
        }
    }
}
