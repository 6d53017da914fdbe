//! Reading the records of parked keys that are due, and giving them to the batcher.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use kq_core::cli::internals::{self, KeyHash, Retry};
use kq_core::cli::{self, Failure, say};
use kq_core::{Consumer, Record};

use super::lot::Taken;
use super::walker::{Walked, Walker};
use super::{Parking, Partition};
use crate::handler::batcher::Batcher;
use crate::handler::location::{InputPartition, RecordLocation, Unit};
use crate::handler::spill;
use crate::handler::task::BYTES_PER_WEIGHT;

/// The most walkers of a member. On Kafka each is a client, with threads and connections of its own.
const MAX_WALKERS: usize = 16;
/// A walker's records do not wake the member, so it asks for them this often.
const FETCH_INTERVAL: Duration = Duration::from_millis(2);

impl Parking<'_> {
    /// Loads parked records that are due at `now`, until `most` are loaded in all, or fewer if they are large. Returns how soon it
    /// must be called again, even if no task ends and nothing more falls due.
    pub fn load_due(
        &mut self,
        consumer: &mut Consumer,
        batcher: &mut Batcher<'_>,
        most: u64,
        now: Instant,
    ) -> Result<Duration, Failure> {
        let (mut room, mut again_in) = (most.saturating_sub(self.loaded()), Duration::MAX);
        let inputs = self.partitions.iter().filter(|(_, it)| !it.is_revoked && it.lot.len() > 0);
        // The partition with the fewest records loaded goes first, so that none takes all the room.
        let mut inputs: Vec<_> = inputs.map(|(&input, it)| (it.lot.loaded(), input)).collect();
        inputs.sort_unstable();
        for (_, input) in inputs {
            again_in = again_in.min(self.sweep(consumer, batcher, input, &mut room, now)?);
            if self.unpark_recovered(consumer, input) {
                internals::write_commits(consumer)?;
            }
        }
        // Another partition may be waiting for a walker, so at the limit none is kept between sweeps.
        let is_at_limit = self.walkers() >= MAX_WALKERS;
        for Partition { lot, walker, .. } in self.partitions.values_mut() {
            let is_needed = if is_at_limit { lot.is_sweeping() } else { lot.is_recovering() };
            if walker.take_if(|_| !is_needed).is_some() {
                again_in = Duration::ZERO;
            }
        }
        Ok(again_in)
    }

    fn walkers(&self) -> usize {
        self.partitions.values().filter(|partition| partition.walker.is_some()).count()
    }

    /// Goes on with one partition's sweep, and takes what it loads off `room`.
    fn sweep(
        &mut self,
        consumer: &Consumer,
        batcher: &mut Batcher<'_>,
        input: InputPartition,
        room: &mut u64,
        now: Instant,
    ) -> Result<Duration, Failure> {
        let (plan, quota) = (self.context.run.plan, &self.context.run.quota);
        let (handler, walkers) = (self.context.handler, self.walkers());
        let commit = internals::commit_of(consumer, input.topic(plan), input.partition);
        let Some((partition, commit)) = self.partitions.get_mut(&input).zip(commit) else {
            return Ok(Duration::MAX);
        };
        let lot = &mut partition.lot;
        if *room == 0 || quota.left() == 0 || (partition.walker.is_none() && walkers >= MAX_WALKERS)
        {
            return Ok(Duration::MAX);
        }
        let Some(wanted) = lot.wanted(now) else { return Ok(Duration::MAX) };
        let walker = match partition.walker.take().filter(|it| it.leads_to(wanted.start)) {
            Some(walker) => walker,
            None => Walker::open(plan, input, wanted.start..lot.end())?,
        };
        let walker = partition.walker.insert(walker);

        // Each record that the walker passes must be offered, so one of `-n` is claimed ahead of it.
        if quota.claim(1) == 0 {
            return Ok(Duration::MAX);
        }
        let mut has_claim = true;
        let walked = walker.walk(wanted.end, |record: &Record<'_>| {
            let offset = record.offset();
            let key = record
                .key()
                .map(KeyHash::of)
                .filter(|&key| handler.parks_keys() && commit.is_parked(offset, key));
            let unit = key.map_or(Unit::Record(offset), Unit::Key);
            let taken = lot.take(unit, offset);
            if taken == Taken::No {
                return Ok(ControlFlow::Continue(()));
            }
            let location =
                RecordLocation { input, offsets: offset..offset.next(), unit, is_parked: true };
            let retry = commit.retries().get(&offset).map(|&retry| Retry { due: 0, ..retry });
            batcher.add(location, record, retry, Duration::ZERO).map_err(spill::failed)?;
            // A batch's records share their files, and a single record has its own.
            let size = record.value().map_or(0, <[u8]>::len) as u64;
            *room = room.saturating_sub(
                1 + if handler.batch.is_none() { 2 * size / BYTES_PER_WEIGHT } else { 0 },
            );
            has_claim = taken == Taken::Yes && *room > 0 && quota.claim(1) == 1;
            Ok(if has_claim { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        quota.refund(has_claim.into());

        let again_in = match walked? {
            Walked::Fetching if !cli::is_folder(&plan.store) => FETCH_INTERVAL,
            Walked::Missed(mut missed) => {
                // The walker has missed the records of other keys too, which are done.
                missed.records = missed.records.min(lot.sought_below(missed.next));
                if missed.records > 0 {
                    say(missed);
                }
                Duration::ZERO
            }
            Walked::Enough | Walked::TurnOver | Walked::Fetching => Duration::ZERO,
        };
        lot.reach(walker.position);
        Ok(again_in)
    }
}
