//! `kq-admin group skip`

use kq_core::cli::Failure;
use kq_core::cli::internals::groups::has_handled;
use kq_core::{ErrorKind, GroupName, Offset, PartitionId, Store, TopicName, TopicPartition};

use crate::execute::{Execute, print};

/// Mark one record as handled, so that a group gets past it
///
/// If the group has members, pause it first.
#[derive(clap::Args)]
#[command(override_usage = "kq-admin group skip [OPTIONS] -t TOPIC -p N --offset N NAME")]
#[command(after_long_help = examples!("group skip billing -t orders -p 0 --offset 17"))]
pub struct Skip {
    /// The group
    name: GroupName,

    /// The record's topic
    #[arg(short, long)]
    topic: TopicName,

    /// Its partition
    #[arg(short, long, value_name = "N")]
    partition: PartitionId,

    /// Its offset
    #[arg(long, value_name = "N")]
    offset: u64,

    #[command(flatten)]
    execute: Execute,
}

impl Skip {
    pub fn run(self, store: &Store) -> Result<(), Failure> {
        let Self { name, topic, partition, offset, execute } = self;
        let topic_partition = TopicPartition::new(&topic, partition);
        let record = format!("topic '{topic}' partition {partition} offset {offset}");
        let (commits, partitions) = (store.commits(&name)?, store.topic(&topic)?.partitions);
        if !partitions.iter().any(|it| it.id == partition && offset < it.end.get()) {
            return Err(Failure::new(format!("there is no record at {record}")));
        } else if !commits.contains_key(&topic_partition) {
            return Err(Failure::new(format!("group '{name}' has no commits in topic '{topic}'")));
        }
        let skip = || store.skip(&name, &topic_partition, Offset::new(offset));
        if !has_handled(store, &name, &topic_partition, Offset::new(offset))? {
            execute.allow(format!("mark {record} as handled by group '{name}'"))?;
            return Ok(skip()?);
        }
        // The skip still syncs a commit whose writer was killed, and ends the streak of dead letters. A
        // member that is in its way does no harm, since the record is handled.
        if execute.is_given
            && let Err(error) = skip()
            && error.kind() != ErrorKind::Busy
        {
            return Err(error.into());
        }
        print(format!("{record} is already handled by group '{name}'"))
    }
}
