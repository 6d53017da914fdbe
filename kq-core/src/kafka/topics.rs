//! Creating, describing, changing and deleting a cluster's topics.

use std::thread;
use std::time::Duration;

use super::Cluster;
use super::consumer::Session;
use super::lookup::{END, all_partitions};
use super::native::{self, ClientResult, Code};
use super::settings::{self, Described, Setting};
use crate::config::ChosenSizes;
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
        let known = self.describe_if_allowed(name)?.map(|topic| topic.settings(count));
        let (settings_are_known, settings) =
            (known.is_some(), known.unwrap_or_else(settings::assumed));
        let partitions = self.extents(&all_partitions(name, count))?;
        Ok(TopicInfo { name: name.clone(), settings, settings_are_known, partitions })
    }

    fn create_topic(
        &self,
        name: &TopicName,
        partitions: u32,
        settings: &TopicSettings,
        chosen: ChosenSizes,
    ) -> Result<bool> {
        self.check_supported(settings)?;
        let settings = settings::for_new_topic(settings, partitions as usize);
        let created = self.ask(format_args!("create topic '{name}'"), |admin| {
            negotiate(&settings, chosen, |offer| admin.create_topic(name, partitions, offer))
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
        let before = self.describe(name)?.settings(has);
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
        let described = self.describe(name)?;
        let before = described.settings(count);
        let mut after = before.clone();
        change(&mut after);
        after.check_change(&before)?;
        self.check_supported(&after)?;
        if after.compact && !before.compact && count > 1 {
            self.check_no_key_has_moved(name, count)?;
        }
        let changes = described.changes(&after, count);
        let chosen = ChosenSizes::between(&before, &after);
        if !changes.is_empty() {
            self.ask(format_args!("alter topic '{name}'"), |admin| {
                negotiate(&changes, chosen, |offer| admin.alter_settings(name, offer))
            })?;
            wait_until_visible(|| self.describe(name).is_ok_and(|now| now != described));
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
    /// The topic's settings, or `None` if the user lacks the right to read them, as many do who may
    /// write or read its records.
    pub(super) fn describe_if_allowed(&self, name: &TopicName) -> Result<Option<Described>> {
        let described = self.ask(format_args!("read the settings of topic '{name}'"), |admin| {
            match admin.settings(name) {
                Err(cause) if cause.code == Code::TopicAuthorizationFailed => Ok(None),
                answer => answer.map(|all| Some(Described(all))),
            }
        });
        described.map_err(|error| error.in_topic(name))
    }

    /// The settings of a topic that is to be altered. Without them, kq cannot tell what would change.
    fn describe(&self, name: &TopicName) -> Result<Described> {
        self.describe_if_allowed(name)?.ok_or_else(|| {
            let message = format!(
                "cannot alter topic '{name}' on {self}: that needs the DescribeConfigs right on the topic"
            );
            Error::new(ErrorKind::AccessDenied, message)
        })
    }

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

/// Sends the `wanted` settings. Managed services have narrow limits on sizes, so if the cluster refuses,
/// this tries again without sizes that the user has not chosen.
fn negotiate(
    wanted: &[Setting],
    chosen: ChosenSizes,
    send: impl Fn(&[Setting]) -> ClientResult<()>,
) -> ClientResult<()> {
    let mut answer = Ok(());
    for offer in settings::offers(wanted, chosen) {
        answer = send(&offer);
        let Err(cause) = &answer else { break };
        if !matches!(cause.code, Code::PolicyViolation | Code::InvalidConfig) {
            break;
        }
    }
    answer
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
