//! Creating, describing, changing and deleting a cluster's topics.

use std::thread;
use std::time::Duration;

use super::consumer::Session;
use super::lookup::{END, all_partitions};
use super::{Cluster, native, settings};
use crate::contract::{ConsumerSession, TopicAdmin};
use crate::step::Step;
use crate::{ConsumerOptions, Error, ErrorKind, Offset, Result, partitioner};
use crate::{TopicInfo, TopicName, TopicSettings};

impl TopicAdmin for Cluster {
    fn topics(&self) -> Result<Vec<TopicName>> {
        self.user_topics()
    }

    fn topic(&self, name: &TopicName) -> Result<TopicInfo> {
        let count = self.partition_count_to_report(name)?;
        let settings = self.settings(name, count)?;
        let partitions = self.extents(&all_partitions(name, count))?;
        Ok(TopicInfo { name: name.clone(), settings, partitions })
    }

    fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
    ) -> Result<bool> {
        self.check_supported(settings)?;
        let settings = settings::to_kafka(settings, partitions as usize);
        let created = self.ask(format_args!("create topic '{name}'"), |admin| {
            admin.create_topic(name, partitions, &settings)
        });
        let is_new = match created {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(error) => return Err(error),
        };
        wait_until_visible(|| self.topic(name).is_ok());
        Ok(is_new)
    }

    fn grow_topic(&self, name: &TopicName, partitions: u32) -> Result<()> {
        let has = self.partition_count(name)?;
        let before = self.settings(name, has)?;
        if before.check_growth(name, has, partitions as usize)? {
            self.ask(format_args!("grow topic '{name}'"), |admin| {
                admin.grow_topic(name, partitions)
            })?;
            wait_until_visible(|| self.topic(name).is_ok_and(|topic| topic.partitions.len() > has));
            // Kafka limits the size of each partition, so the topic's limit must be divided anew.
            self.alter_topic(name, |settings| settings.retention_size = before.retention_size)?;
        }
        Ok(())
    }

    /// Only the settings that change are sent, so those that kq has no word for stay as they are.
    fn alter_topic(&self, name: &TopicName, change: impl FnOnce(&mut TopicSettings)) -> Result<()> {
        let count = self.partition_count(name)?;
        let before = self.settings(name, count)?;
        let mut after = before.clone();
        change(&mut after);
        after.check()?;
        self.check_supported(&after)?;
        if after.compact && !before.compact && count > 1 {
            self.check_no_key_has_moved(name, count)?;
        }
        let changes = settings::changes(&before, &after, count);
        if !changes.is_empty() {
            self.ask(format_args!("alter topic '{name}'"), |admin| {
                admin.alter_settings(name, &changes)
            })?;
            wait_until_visible(|| self.settings(name, count).is_ok_and(|now| now != before));
        }
        Ok(())
    }

    fn delete_topic(&self, name: &TopicName) -> Result<()> {
        // For a missing topic, this gives a better error than the broker would.
        self.partition_count(name)?;
        self.ask(format_args!("delete topic '{name}'"), |admin| admin.delete_topic(name))?;
        wait_until_visible(|| !matches!(self.find_partition_count(name), Ok(Some(_))));
        Ok(())
    }

    fn prune(&self, _: &TopicName) -> Result<()> {
        Err(Error::needs_a_folder("prune", self))
    }

    fn trim(&self, name: &TopicName, starts: &[Offset]) -> Result<()> {
        let partitions = all_partitions(name, self.partition_count(name)?);
        let extents = self.extents(&partitions)?;
        let cuts = extents.iter().zip(starts).map(|(extent, &to)| to.min(extent.end).0 as i64);
        let list = native::list(partitions.iter().zip(cuts));
        if list.count() == 0 {
            return Ok(());
        }
        self.ask(format_args!("trim topic '{name}'"), |admin| admin.delete_records(&list))
    }

    fn offsets_at(&self, name: &TopicName, time: i64) -> Result<Vec<Offset>> {
        let partitions = all_partitions(name, self.partition_count(name)?);
        // The ends are read first, so that a record appended between the two requests is not skipped.
        let ends = self.offsets(&partitions, END)?;
        let at_time = self.offsets(&partitions, time.max(0))?;
        Ok(at_time.into_iter().zip(ends).map(|(at, end)| at.or(end).unwrap_or_default()).collect())
    }
}

impl Cluster {
    fn check_supported(&self, settings: &TopicSettings) -> Result<()> {
        if settings.delete_consumed {
            return Err(Error::needs_a_folder("deleting what is consumed", self));
        }
        Ok(())
    }

    /// Kafka does not say whether a topic has ever grown, so every record has to be read.
    fn check_no_key_has_moved(&self, name: &TopicName, partitions: usize) -> Result<()> {
        let mut session = Session::open(self, ConsumerOptions::new([name.clone()]))?;
        loop {
            match session.advance(true, Duration::from_secs(1))? {
                Step::Records => {
                    let taken = session.take(usize::MAX);
                    for record in taken.records {
                        let Some(key) = record.key.clone() else { continue };
                        let found_at = (record.origin.partition, record.offset);
                        partitioner::check_not_moved(
                            name,
                            &taken.bytes[key],
                            found_at,
                            partitions,
                        )?;
                    }
                }
                Step::CaughtUp => return session.close(),
                _ => {}
            }
        }
    }
}

/// Waits some five seconds at most for a change to show. The controller answers before the brokers have
/// heard of the change, and the user's next command may reach them first.
fn wait_until_visible(is_visible: impl Fn() -> bool) {
    for _ in 0..250 {
        if is_visible() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
}
