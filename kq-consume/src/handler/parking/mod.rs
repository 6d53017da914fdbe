//! `--keep-going`: what a member has parked, kept in step with its commits.
//!
//! A failing record parks together with the records that must follow it, which make a [`Unit`].
//!
//! - A *key* is noted in the commit, and the member's reader passes over its later records.
//! - A *record* that none has to follow is simply left out of the commit.
//! - A *partition* is no longer read, and is read again from its commit when it is due. That is also
//!   what happens to a key or a record for which there is no room.
//!
//! The `lot` of each partition says which keys and records are due, and in `recovery` a `walker` finds
//! their records again. None of those records is held in memory while it waits.

mod lot;
mod recovery;
mod summary;
#[cfg(test)]
mod tests;
mod walker;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kq_core::cli::internals::{self, Commit, ParkedKey, Retry};
use kq_core::cli::{self, Failure};
use kq_core::{Consumer, Offset};

pub use self::lot::Due;
use self::lot::Lot;
pub use self::summary::Summary;
use self::walker::Walker;
use super::context::HandlerContext;
use super::location::{InputPartition, RecordLocation, Unit};
use super::task::ParkedParts;

/// The most keys and records that a member parks. Each makes every commit larger.
const MAX_PARKED: usize = 1000;
/// The most in one partition on Kafka, where they have to fit in the commit's metadata.
const MAX_PARKED_ON_KAFKA: usize = 48;
/// A key that recovers has at least this many records loaded at once.
const LOADED_PER_KEY: u64 = 256;

pub struct Parking<'a> {
    context: &'a HandlerContext<'a>,
    /// Only the partitions in which something is parked, or has been.
    partitions: BTreeMap<InputPartition, Partition>,
}

#[derive(Default)]
struct Partition {
    lot: Lot,
    walker: Option<Walker>,
    /// Set while the partition as a whole is parked.
    hold: Option<Hold>,
    /// The records that were parked alone when the partition was read again. The reader brings them a
    /// second time.
    parked_alone: BTreeSet<Offset>,
    is_revoked: bool,
}

struct Hold {
    /// The offset of the record that it waits for.
    first: Offset,
    due: Due,
    /// Whether the consumer has stopped reading. It goes on until the running tasks are committed.
    is_suspended: bool,
}

/// What becomes of a record that the member's reader has brought.
#[derive(PartialEq)]
pub enum Admission {
    Run,
    /// Its key is parked, so it must be given to [`Parking::pass_over`].
    Park,
    /// It will come again.
    Drop,
}

impl<'a> Parking<'a> {
    pub fn new(context: &'a HandlerContext<'a>) -> Self {
        Self { context, partitions: BTreeMap::new() }
    }

    /// Takes up the keys that are parked in the commit of a newly assigned partition.
    pub fn assign(
        &mut self,
        consumer: &mut Consumer,
        input: InputPartition,
    ) -> Result<(), Failure> {
        self.partitions.remove(&input);
        let topic = input.topic(self.context.run.plan);
        let commit = internals::commit_of(consumer, topic, input.partition);
        let Some(commit) = commit.filter(|_| self.context.handler.parks_keys()) else {
            return Ok(());
        };
        let mut shortened = Vec::new();
        for (key, parked) in commit.parked_keys() {
            let stored = commit.retries().get(&parked.first).filter(|_| parked.starts_at_record);
            let stored = stored.copied().unwrap_or_default();
            let retry = self.context.policy.resume(stored, 1, cli::now());
            // Unless a shortened wait is stored, each run from cron would begin it anew.
            if retry.due < stored.due {
                shortened.push((topic, input.partition, parked.first, Some(retry)));
            }
            let time = Instant::now().checked_add(cli::time_until(retry.due));
            let due = self.context.left_parked().spent(input, Unit::Key(key));
            let due = due.unwrap_or(Due { time, is_spent: false });
            let lot = &mut self.partitions.entry(input).or_default().lot;
            let offsets = parked.first..commit.reach();
            lot.park(Unit::Key(key), offsets, parked.records, due);
        }
        if !shortened.is_empty() {
            internals::set_retries(consumer, shortened)?;
        }
        Ok(())
    }

    /// Loads no more records of a partition that goes to another member.
    pub fn revoke(&mut self, input: InputPartition) {
        self.partitions.entry(input).or_default().is_revoked = true;
    }

    /// Forgets the revoked partitions, once no task has records of them.
    pub fn release(&mut self) {
        self.partitions.retain(|_, partition| !partition.is_revoked);
    }

    pub fn admit(&mut self, record: &RecordLocation) -> Admission {
        let Some(partition) = self.partitions.get_mut(&record.input) else { return Admission::Run };
        if partition.hold.is_some() || partition.parked_alone.remove(&record.offset()) {
            Admission::Drop
        } else if partition.lot.contains(record.unit) {
            Admission::Park
        } else {
            Admission::Run
        }
    }

    /// Adds records to their keys, which are parked.
    pub fn pass_over(&mut self, consumer: &mut Consumer, records: &[RecordLocation]) {
        for record in records.iter().filter(|record| !record.is_parked) {
            if let Unit::Key(key) = record.unit
                && let Some((partition, commit)) = self.with_commit(consumer, record.input)
            {
                commit.park(key, record.offsets.clone());
                partition.lot.add_record(record.unit, record.offset());
            }
        }
    }

    /// Parks a record that has failed, and returns the unit that is parked. The caller must drop the
    /// unit's other records from its tasks, give them to [`Self::pass_over`] if the unit is a key, and
    /// have the commits written.
    pub fn park(
        &mut self,
        consumer: &mut Consumer,
        record: &RecordLocation,
        retry: Retry,
        due: Due,
    ) -> Unit {
        let unit = if record.is_parked || self.has_room(record.input) {
            record.unit
        } else {
            Unit::Partition
        };
        if due.time.is_none() {
            self.context.left_parked().note(record.input, unit, due);
        }
        let (offset, marking) = (record.offset(), self.context.handler.parked_records());
        let Some((partition, commit)) = self.with_commit(consumer, record.input) else {
            return unit;
        };
        match unit {
            Unit::Partition => match &mut partition.hold {
                Some(hold) if hold.first < offset => {}
                hold => *hold = Some(Hold { first: offset, due, is_suspended: false }),
            },
            _ if record.is_parked => partition.lot.park_again(unit, offset, due),
            _ => partition.lot.park(unit, offset..offset.next(), 1, due),
        }
        match unit {
            Unit::Key(key) if record.is_parked => commit.update_parked_key(key, |parked| {
                (parked.first, parked.starts_at_record) = (offset, true);
            }),
            Unit::Key(key) => commit.park(key, record.offsets.clone()),
            Unit::Record(_) | Unit::Partition => marking.mark(commit, record.offsets.start..offset),
        }
        commit.set_retry(offset, Some(Retry { parks_partition: unit == Unit::Partition, ..retry }));
        unit
    }

    /// How many parked records are in tasks, or wait for their commit.
    pub fn loaded(&self) -> u64 {
        self.partitions.values().map(|partition| partition.lot.loaded()).sum()
    }

    fn has_room(&self, input: InputPartition) -> bool {
        let count = |partition: &Partition| partition.lot.len();
        let here = self.partitions.get(&input).map_or(0, count);
        self.partitions.values().map(count).sum::<usize>() < MAX_PARKED
            && (cli::is_folder(&self.context.run.plan.store) || here < MAX_PARKED_ON_KAFKA)
    }

    /// Marks parked records as done. A commit must follow at once, since it stores their results.
    pub fn finish(&mut self, consumer: &mut Consumer, parts: &ParkedParts) {
        let batch = self.context.handler.batch.unwrap_or(1);
        let most = batch.saturating_mul(2).max(LOADED_PER_KEY);
        for (&(input, unit), done) in parts {
            let Some((partition, commit)) = self.with_commit(consumer, input) else { continue };
            partition.lot.finish(unit, done.records, most);
            if let Unit::Key(key) = unit {
                commit.update_parked_key(key, |parked| {
                    let records = parked.records.saturating_sub(done.records);
                    *parked = ParkedKey { first: done.end, starts_at_record: false, records };
                });
            }
            self.unpark_recovered(consumer, input);
        }
    }

    /// Unparks all in a partition that has no record left. Returns whether there was any.
    fn unpark_recovered(&mut self, consumer: &mut Consumer, input: InputPartition) -> bool {
        let marking = self.context.handler.parked_records();
        let recovered = self.partitions.get_mut(&input).map(|it| it.lot.take_recovered());
        let recovered = recovered.unwrap_or_default();
        for &unit in &recovered {
            match (unit, self.with_commit(consumer, input)) {
                (Unit::Key(key), Some((_, commit))) => {
                    commit.update_parked_key(key, |parked| parked.records = 0);
                }
                (Unit::Record(offset), Some((_, commit))) => {
                    marking.mark(commit, offset..offset.next())
                }
                _ => {}
            }
        }
        !recovered.is_empty()
    }

    fn with_commit<'b>(
        &'b mut self,
        consumer: &'b mut Consumer,
        input: InputPartition,
    ) -> Option<(&'b mut Partition, &'b mut Commit)> {
        let topic = input.topic(self.context.run.plan);
        let commit = internals::commit_mut(consumer, topic, input.partition)?;
        Some((self.partitions.entry(input).or_default(), commit))
    }

    /// Stops reading each parked partition for which `has_tasks` is false, and reads those again that are
    /// due. Returns the latter.
    pub fn move_holds(
        &mut self,
        consumer: &mut Consumer,
        has_tasks: impl Fn(InputPartition) -> bool,
    ) -> Result<Vec<InputPartition>, Failure> {
        let mut restarted = Vec::new();
        for (&input, partition) in self.partitions.iter_mut().filter(|(_, it)| !it.is_revoked) {
            let topic = input.topic(self.context.run.plan);
            let Some(hold) = &mut partition.hold else { continue };
            if !hold.is_suspended && !has_tasks(input) {
                internals::suspend(consumer, topic, input.partition)?;
                hold.is_suspended = true;
            }
            if hold.is_suspended && hold.due.has_come(Instant::now()) {
                internals::read_again(consumer, topic, input.partition)?;
                let alone =
                    |unit| if let Unit::Record(offset) = unit { Some(offset) } else { None };
                (partition.hold, partition.parked_alone) =
                    (None, partition.lot.units().filter_map(alone).collect());
                restarted.push(input);
            }
        }
        Ok(restarted)
    }

    fn kept(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.values().filter(|partition| !partition.is_revoked)
    }

    fn dues(&self) -> impl Iterator<Item = Due> {
        self.kept().flat_map(|it| {
            it.lot.waiting().map(|(_, due)| due).chain(it.hold.as_ref().map(|hold| hold.due))
        })
    }

    /// How long until the next thing falls due. What is due already waits for a task to end instead.
    pub fn time_until_due(&self, checked: Instant) -> Duration {
        let next = self.dues().filter_map(|due| due.time).filter(|&time| time > checked).min();
        next.map_or(Duration::MAX, |next| next.saturating_duration_since(Instant::now()))
    }

    /// Whether all that is parked waits for a later time.
    pub fn is_at_rest(&self, now: Instant) -> bool {
        !self.kept().any(|it| it.lot.is_recovering()) && !self.dues().any(|due| due.has_come(now))
    }

    /// Adds what waits to the run's summary.
    pub fn note_left(&self) {
        let mut summary = self.context.left_parked();
        for (&input, partition) in self.partitions.iter().filter(|(_, it)| !it.is_revoked) {
            let hold = partition.hold.as_ref().map(|hold| (Unit::Partition, hold.due));
            for (unit, due) in partition.lot.waiting().chain(hold) {
                summary.note(input, unit, due);
            }
        }
    }
}
