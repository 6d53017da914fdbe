//! `--to` without a command: records are copied whole, many in each transaction.

use std::thread;
use std::time::{Duration, Instant};

use kq_core::cli::{Failure, RecordQueue, Size, is_folder};
use kq_core::{
    Consumer, ErrorKind, Event, NewRecord, Offset, PartitionId, Record, TopicInfo, TopicSettings,
};

use crate::context::RunContext;
use crate::handler::{ensure_topic, spill_failed};
use crate::notices;
use crate::plan::ToPlan;

const POLL_SIZE: usize = 1024;
/// The records of one poll wait in a temporary file beyond this many bytes.
const POLL_MEMORY: usize = 4 << 20;
/// While records keep coming, a transaction ends after this long, or when it has used its budget.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(1);
/// The budget in bytes starts at the least, and grows for as long as transactions end quickly. So one
/// that a quota or a slow network holds back still ends before it times out.
const LEAST_BUDGET: u64 = 1 << 20;
const GREATEST_BUDGET: u64 = 128 << 20;
/// How often a follower looks for a topic that does not exist yet.
const TOPIC_INTERVAL: Duration = Duration::from_millis(100);

/// Copies one consumer's records, until they are all stored or the run stops.
pub fn copy(run: &RunContext<'_>, to: &ToPlan, mut consumer: Consumer) -> Result<(), Failure> {
    let Some(input) = wait_for_input(run, &mut consumer)? else { return Ok(consumer.close()?) };
    let mut settings = TopicSettings::default();
    settings.max_record_size = settings.max_record_size.max(input.settings.max_record_size);
    let output = ensure_topic(&to.store, &to.topic, input.partitions.len() as u32, &settings)?;
    let mut copier = Copier {
        run,
        to,
        keeps_partitions: run.plan.topics.len() == 1
            && input.partitions.len() == output.partitions.len(),
        size_limit: output.settings.max_record_size,
        polled: RecordQueue::new(POLL_MEMORY),
        held: Held::default(),
        budget: LEAST_BUDGET,
    };
    copier.copy_all(&mut consumer)?;
    Ok(consumer.close()?)
}

/// The first of the topics that exists. A follower waits for one, until the run is to end.
fn wait_for_input(
    run: &RunContext<'_>,
    consumer: &mut Consumer,
) -> Result<Option<TopicInfo>, Failure> {
    let mut has_waited = false;
    loop {
        for topic in &run.plan.topics {
            match run.plan.store.topic(topic) {
                Err(error) if error.kind() == ErrorKind::NotFound && run.plan.follows => {}
                Err(error) => return Err(error.into()),
                Ok(found) => {
                    // Only a poll joins a topic that came late. The group must have joined before the
                    // other store can fail, or nothing would keep the records of an outage for it.
                    if has_waited && is_folder(&run.plan.store) {
                        notices::tell_of_event(consumer.poll_at_most(0, Duration::ZERO)?);
                    }
                    return Ok(Some(found));
                }
            }
        }
        if run.stop.is_requested() || run.idle_time_left().is_zero() {
            return Ok(None);
        }
        thread::sleep(TOPIC_INTERVAL);
        has_waited = true;
    }
}

struct Copier<'a> {
    run: &'a RunContext<'a>,
    to: &'a ToPlan,
    /// Whether a record without a key goes to the partition with the same number.
    keeps_partitions: bool,
    size_limit: u64,
    /// The records of the last poll. They borrow from the consumer, so they cannot go straight back in.
    polled: RecordQueue,
    held: Held,
    budget: u64,
}

/// What the open transaction has.
#[derive(Default)]
struct Held {
    began: Option<Instant>,
    records: u64,
    bytes: u64,
    /// By topic and partition, the offset after the last record.
    ends: Vec<Vec<Option<(PartitionId, Offset)>>>,
}

impl Held {
    fn add(&mut self, topic_index: usize, record: &Record<'_>, size: u64) {
        let partition = record.partition();
        *grown_to(grown_to(&mut self.ends, topic_index), partition.get() as usize) =
            Some((partition, Offset::new(record.offset().get() + 1)));
        self.records += 1;
        self.bytes += size;
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

impl Copier<'_> {
    fn copy_all(&mut self, consumer: &mut Consumer) -> Result<(), Failure> {
        let run = self.run;
        while !run.stop.is_requested() && run.quota.left() > 0 {
            let timeout = match self.held.began {
                Some(began) => LONGEST_TRANSACTION.saturating_sub(began.elapsed()),
                None => run.idle_time_left(),
            };
            let may_be_done = match consumer.poll_at_most(POLL_SIZE.min(run.quota.left()), timeout)
            {
                Ok(Event::Records(records)) => {
                    let (topic_index, count) =
                        (run.plan.topic_index(records.topic()), records.len());
                    let claimed = run.quota.claim(count);
                    let too_large = self.queue(topic_index, records.take(claimed))?;
                    self.emit_queued(consumer)?;
                    if too_large.is_some() || claimed < count {
                        self.commit_held_only(consumer)?;
                        return too_large.map_or(Ok(()), Err);
                    }
                    let began = *self.held.began.get_or_insert_with(Instant::now);
                    if self.held.bytes >= self.budget || began.elapsed() >= LONGEST_TRANSACTION {
                        self.commit(consumer)?;
                    }
                    false
                }
                Ok(Event::Revoking(_)) => {
                    self.commit(consumer)?;
                    consumer.release()?;
                    false
                }
                Ok(Event::CaughtUp) => {
                    self.commit(consumer)?;
                    !run.plan.follows
                }
                Ok(Event::Idle) => {
                    self.commit(consumer)?;
                    run.idle_time_left().is_zero()
                }
                Ok(event) => {
                    notices::tell_of_event(event);
                    false
                }
                Err(error) => {
                    // What was read before damage is still stored, if that can be done.
                    if error.kind() == ErrorKind::Damaged {
                        let _ = self.commit_held_only(consumer);
                    }
                    return Err(error.into());
                }
            };
            if may_be_done && consumer.finish()? {
                return Ok(());
            }
        }
        self.commit(consumer)
    }

    /// Queues copies of the records. If one is too large for the topic, it stops there, and returns the
    /// failure that is to end the run once those before it are stored.
    fn queue<'r>(
        &mut self,
        topic_index: usize,
        records: impl Iterator<Item = Record<'r>>,
    ) -> Result<Option<Failure>, Failure> {
        let mut headers = Vec::new();
        for record in records {
            headers.clear();
            headers.extend(record.headers());
            let copy = record.value().map_or(NewRecord::null(), NewRecord::new);
            let copy = copy.headers(&headers).timestamp(record.timestamp());
            let copy = match record.key() {
                Some(key) => copy.key(key),
                None if self.keeps_partitions => copy.partition(record.partition()),
                None => copy,
            };
            let size = copy.size() as u64;
            if size > self.size_limit {
                return Ok(Some(self.too_large(&record)));
            }
            self.polled.push(copy).map_err(spill_failed)?;
            self.held.add(topic_index, &record, size);
        }
        Ok(None)
    }

    fn too_large(&self, record: &Record<'_>) -> Failure {
        Failure::new(format!(
            "topic '{}' partition {} offset {} is over the {} limit of topic '{}' in {}; raise that \
             with 'kq-admin topic alter --max-record-size', or pass the record with 'kq-admin group skip'",
            record.topic(),
            record.partition(),
            record.offset(),
            Size(self.size_limit),
            self.to.topic,
            self.to.store,
        ))
    }

    fn emit_queued(&mut self, consumer: &mut Consumer) -> Result<(), Failure> {
        while let Some(emitted) =
            self.polled.pop(|record| consumer.emit(record)).map_err(spill_failed)?
        {
            emitted?;
        }
        Ok(())
    }

    /// Ends the transaction, which must have every record that has been polled.
    fn commit(&mut self, consumer: &mut Consumer) -> Result<(), Failure> {
        if self.held.records > 0 {
            consumer.commit()?;
            self.note_committed();
        }
        Ok(())
    }

    /// Ends the transaction, and leaves the records that were polled after its last one uncommitted.
    fn commit_held_only(&mut self, consumer: &mut Consumer) -> Result<(), Failure> {
        let ranges = self.run.plan.topics.iter().zip(&self.held.ends).flat_map(|(topic, ends)| {
            ends.iter()
                .flatten()
                .map(move |&(partition, end)| (topic, partition, Offset::new(0)..end))
        });
        consumer.commit_ranges(ranges)?;
        self.note_committed();
        Ok(())
    }

    fn note_committed(&mut self) {
        let held = std::mem::take(&mut self.held);
        let took = held.began.map_or(Duration::ZERO, |began| began.elapsed());
        self.budget = next_budget(self.budget, held.bytes, took);
        self.run.note_done(held.records);
        self.run.progress.add(held.records as usize);
    }
}

/// The budget after a transaction of so many bytes has taken so long, its commit included.
fn next_budget(budget: u64, bytes: u64, took: Duration) -> u64 {
    if took > 4 * LONGEST_TRANSACTION {
        (bytes / 2).max(LEAST_BUDGET)
    } else if bytes >= budget && took < LONGEST_TRANSACTION {
        (budget * 4).min(GREATEST_BUDGET)
    } else {
        budget
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_grows_while_full_transactions_are_quick_and_shrinks_when_one_is_slow() {
        const MIB: u64 = 1 << 20;
        for (budget, bytes, millis, next) in [
            (1, 1, 50, 4),
            (64, 64, 900, 128),
            (16, 2, 50, 16),
            (16, 16, 2000, 16),
            (16, 16, 40_000, 8),
            (1, 1, 40_000, 1),
        ] {
            let took = Duration::from_millis(millis);
            assert_eq!(next_budget(budget * MIB, bytes * MIB, took), next * MIB);
        }
    }
}
