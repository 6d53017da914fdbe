//! A member's commits, alone or in one transaction with its results.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;

use super::Session;
use super::partition::{PartitionKey, PartitionState};
use super::state::Assignment;
use crate::contract::{OffsetCommitter, TopicWriter};
use crate::kafka::commit;
use crate::kafka::native::{ClientError, Code};
use crate::kafka::producer::Offsets;
use crate::kafka::producer::Writer;
use crate::step::{NO_OUTPUT, NOT_COMMITTED, not_polled};
use crate::{Error, ErrorKind, NewRecord, Offset, PartitionId, ProducerOptions, Result, TopicName};

/// How often a member sends its commits again. The shortest that brokers can keep one is a minute.
const RENEW_EVERY: Duration = Duration::from_secs(10);

impl OffsetCommitter for Session {
    fn emit(&mut self, record: &NewRecord<'_>) -> Result<()> {
        if self.options.output_store.is_some() {
            return self.land(record);
        }
        let topic = self.options.output.as_ref().ok_or_else(|| Error::invalid(NO_OUTPUT))?;
        let writer = match &mut self.output {
            Some(writer) => writer,
            none => {
                let options = ProducerOptions::new().atomic(true);
                none.insert(Writer::new(&self.cluster, topic, &options)?)
            }
        };
        writer.append(record).map_err(|error| error.in_topic(topic))
    }

    fn commit<'a>(
        &mut self,
        done: impl Iterator<Item = (&'a TopicName, PartitionId, Range<Offset>)>,
    ) -> Result<()> {
        if self.options.group.is_none() {
            return Ok(());
        }
        // Every range is checked before any is marked, since results may be stored with the commit.
        let mut checked = Vec::new();
        for (topic, partition, offsets) in done {
            let is_polled = |key: &PartitionKey| {
                self.partitions.get(key).is_some_and(|state| offsets.end <= state.polled_to)
            };
            let key = self.key_of(topic, partition).filter(is_polled);
            checked.push((key.ok_or_else(|| not_polled(topic, partition))?, offsets));
        }
        for (key, offsets) in checked {
            if let Some(state) = self.partitions.get_mut(&key) {
                state.mark_done(offsets);
            }
        }
        self.store_commits_and_results()
    }

    fn commit_all(&mut self) -> Result<()> {
        for state in self.partitions.values_mut() {
            state.mark_done(Offset(0)..state.polled_to);
        }
        self.store_commits_and_results()
    }
}

impl Session {
    fn check_not_failed(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    fn store_commits_and_results(&mut self) -> Result<()> {
        self.check_not_failed()?;
        if self.is_landing() {
            let stored = changed_commits(&self.partitions, true).and_then(|_| self.commit_landed());
            return stored.inspect_err(|error| self.failure = Some(error.clone()));
        }
        let Some(writer) = self.output.as_mut().filter(|writer| writer.is_holding()) else {
            return self.write_commits();
        };
        let stored = changed_commits(&self.partitions, true).and_then(|list| {
            let member = self.client.membership().ok_or_else(|| Error::invalid(NO_OUTPUT))?;
            let offsets = (list.count() > 0).then(|| Offsets { list, member: member.into() });
            writer.flush_with(offsets.as_ref())
        });
        // The partitions stay marked as changed, so a plain commit follows, at the latest on leaving.
        // That one is visible at once, and a transaction's only a moment after it has ended.
        stored.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Sends the commits that have changed, outside any transaction.
    pub(super) fn write_commits(&mut self) -> Result<()> {
        self.check_not_failed()?;
        let list =
            changed_commits(&self.partitions, self.output.is_some() || self.landings.is_some())?;
        self.send_commits(&list, |_| false)?;
        for state in self.partitions.values_mut() {
            (state.has_changed, state.acknowledged) = (false, state.commit.next());
        }
        Ok(())
    }

    /// From time to time, sends the commits that the broker has already. Kafka keeps an old commit only
    /// while a member reads its topic, so that of a quiet partition would go as soon as this one left.
    pub(super) fn renew_commits(&mut self) -> Result<()> {
        let is_reading = matches!(self.assignment, Assignment::Active | Assignment::Partial { .. });
        if !is_reading || self.failure.is_some() || self.renewed.elapsed() < RENEW_EVERY {
            return Ok(());
        }
        self.renewed = Instant::now();
        // A cooperative member reads on through a rebalance, and its commit would wait for the end of that.
        if let Some(group) = self.options.group.as_ref().filter(|_| self.client.is_cooperative())
            && !self.cluster.describe_group(group)?.is_stable
        {
            return Ok(());
        }
        let unchanged = self.partitions.values().filter(|state| !state.has_changed);
        let (list, _) = commit::list(unchanged.map(|state| (&state.id, &state.commit)));
        // A member that the group has dropped loses nothing here, and joins again.
        self.send_commits(&list, ClientError::is_loss_of_membership)
    }

    /// Waits for the broker's answer, so that no commit can overtake an earlier one.
    fn send_commits(
        &mut self,
        list: &TopicPartitionList,
        is_harmless: impl Fn(&ClientError) -> bool,
    ) -> Result<()> {
        let Some(group) = self.options.group.as_ref().filter(|_| list.count() > 0) else {
            return Ok(());
        };
        let sent = self.cluster.ask(format_args!("commit for group '{group}'"), |admin| {
            let answer = self.client.commit(list).and_then(|queue| admin.wait(&queue)?.entries());
            match answer {
                Err(cause) if is_harmless(&cause) => Ok(()),
                Err(cause) if self.client.was_overtaken(&cause) => {
                    Err(Code::RebalanceInProgress.into())
                }
                answer => answer.map(drop),
            }
        });
        // The request has been retried for long enough. Noting the failure keeps closing from
        // retrying it for as long again.
        sent.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Fails if records have been emitted since the last commit.
    pub(super) fn check_no_pending_output(&self) -> Result<()> {
        if self.output.as_ref().is_some_and(Writer::is_holding) || self.is_landing() {
            return Err(Error::invalid(NOT_COMMITTED));
        }
        Ok(())
    }
}

/// The commits that the broker lacks. One that is too large for Kafka is cut to fit, so some records
/// will be handled again. If the records `have_results`, those would be stored twice, so this fails.
fn changed_commits(
    partitions: &BTreeMap<PartitionKey, PartitionState>,
    have_results: bool,
) -> Result<TopicPartitionList> {
    let changed = partitions.values().filter(|state| state.has_changed);
    let (list, are_whole) = commit::list(changed.map(|state| (&state.id, &state.commit)));
    if have_results && !are_whole {
        return Err(Error::new(
            ErrorKind::TooLarge,
            "more records were finished out of turn than a commit on Kafka can hold; run fewer at once",
        ));
    }
    Ok(list)
}
