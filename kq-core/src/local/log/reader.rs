//! Some of a topic's partitions, merged into written order.
//!
//! The batches of a stripe share its sequence number, and each record stores its place in the
//! stripe. So a heap orders whole stripes, and the records within a stripe need no comparing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use super::cursor::CursorInput;
use super::fault::cut_while_read;
use super::{Batch, Cursor, HeadView, Topic};
use crate::commit::Commit;
use crate::filter::Filter;
use crate::local::format::batch::{BatchHeader, flag};
use crate::offset::Sequence;
use crate::subscription::Period;
use crate::{ErrorKind, Offset, PartitionId, Result, TopicName};

/// How many bytes the maps of all partitions may hold together.
const MAP_BUDGET: u64 = 12 << 20;
/// How many bytes the map of one partition may hold.
const MAX_WINDOW: u64 = 4 << 20;
/// With hundreds of partitions this minimum overrides the budget, or each batch would need a map of
/// its own.
const MIN_WINDOW: u64 = 32 << 10;
/// How often to try a read that looks damaged. Maintenance can cause that for a moment, but not this
/// many times in a row.
const MAX_TRIES: usize = 5;
/// How many bytes one fill may read without finding a record to hand out.
const SEARCH_BUDGET: u64 = 2 << 20;
/// A stretch of this many offsets that are all done is passed by a seek, and not read through.
const LONG_STRETCH: u64 = 4096;

/// What a fill has come to.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// There are records to take.
    Records,
    /// All that it has read was left out, and there is more. A search of a large topic pauses like
    /// this, so that the caller can keep its deadlines.
    Searching,
    /// The next stripe was appended at this time, which is later than the caller allows.
    Later(i64),
    /// Every partition has been read up to the limit.
    AtLimit,
}

/// A record of the loaded stripe.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub batch: u16,
    pub index: u16,
}

const VACANT: Slot = Slot { batch: u16::MAX, index: 0 };

/// Records that are handed out together.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub topic: &'a TopicName,
    pub batches: &'a [Batch],
    pub slots: &'a [Slot],
}

struct PartitionState {
    cursor: Cursor,
    /// The offsets that were already done when the partition was added. The reader skips them.
    done: Commit,
    /// Every record before this offset has been handed out.
    handed: Offset,
    /// The end offset of the partition's batch in the loaded stripe.
    loaded: Offset,
}

/// Offsets that the reader has gone past, since they hold nothing to hand out.
pub struct Passed {
    pub partition: PartitionId,
    pub offsets: Range<Offset>,
    /// How many of them had a record that was never read.
    pub missed: u64,
}

impl PartitionState {
    /// Advances to `end`, and returns the offsets that this skips. Those from `lost` on had records
    /// that were removed, and count as missed unless they are done.
    fn pass(&mut self, partition: PartitionId, lost: Offset, end: Offset) -> Option<Passed> {
        let missed = self.done.waiting(end) - self.done.waiting(lost.max(self.handed).min(end));
        let offsets = self.handed..end;
        self.handed = self.handed.max(end);
        (!offsets.is_empty()).then_some(Passed { partition, offsets, missed })
    }

    /// Discards the cursor, so that the next read seeks to the first offset not handed out.
    fn seek(&mut self, partition: PartitionId) {
        self.done.advance(self.handed);
        (self.cursor, self.loaded) = (Cursor::new(partition, self.handed), self.handed);
    }
}

pub struct Reader {
    pub topic: Topic,
    pub view: HeadView,
    /// Records of other times are left out.
    pub period: Period,
    /// So are those that this does not select.
    pub filter: Filter,
    /// How many topics the consumer reads. Their readers share the budget for maps.
    pub topics: usize,
    /// Stripes with this sequence number or a later one are not read yet.
    limit: Sequence,
    partitions: BTreeMap<PartitionId, PartitionState>,
    /// Each partition is in one of three queues: `due` if its next header must be read, `waiting`
    /// if its next stripe is known, and `at_end` if it has been read to its end.
    due: Vec<PartitionId>,
    /// An entry of `waiting` has the stripe's sequence number and the time in its header.
    waiting: BinaryHeap<Reverse<(Sequence, PartitionId, i64)>>,
    at_end: Vec<PartitionId>,
    batches: Vec<Batch>,
    slots: Vec<Slot>,
    /// How many of `slots` have been handed out.
    handed: usize,
    /// For the caller to take after each fill.
    pub passed: Vec<Passed>,
}

impl Reader {
    /// A reader with no partitions yet, which reads up to the view's sequence number.
    pub fn new(topic: Topic, view: HeadView) -> Self {
        Self {
            limit: view.head.sequence,
            topic,
            view,
            period: Period::default(),
            topics: 1,
            filter: Filter::default(),
            partitions: BTreeMap::new(),
            due: Vec::new(),
            waiting: BinaryHeap::new(),
            at_end: Vec::new(),
            batches: Vec::new(),
            slots: Vec::new(),
            handed: 0,
            passed: Vec::new(),
        }
    }

    pub fn partitions(&self) -> usize {
        self.view.head.partitions.len()
    }

    /// Lets reading go on up to `limit`, or as far as the view goes. Returns whether the limit
    /// rose.
    pub fn raise_limit(&mut self, limit: Sequence) -> bool {
        let limit = limit.min(self.view.head.sequence);
        let is_further = limit > self.limit;
        if is_further {
            self.limit = limit;
            self.due.append(&mut self.at_end);
        }
        is_further
    }

    /// Starts to read a partition, skipping the offsets that `done` covers.
    pub fn add(&mut self, partition: PartitionId, done: Commit) {
        let next = done.next();
        let state = PartitionState {
            cursor: Cursor::new(partition, next),
            handed: next,
            loaded: next,
            done,
        };
        self.partitions.insert(partition, state);
        self.due.push(partition);
    }

    pub fn remove(&mut self, partition: PartitionId) {
        self.partitions.remove(&partition);
        self.due.retain(|&other| other != partition);
        self.at_end.retain(|&other| other != partition);
        self.waiting.retain(|entry| entry.0.1 != partition);
        self.slots.drain(..std::mem::take(&mut self.handed));
        self.slots.retain(|slot| self.batches[usize::from(slot.batch)].partition != partition);
    }

    /// The offset below which all of a partition has been handed out.
    pub fn handed(&self, partition: PartitionId) -> Option<Offset> {
        self.partitions.get(&partition).map(|state| state.handed)
    }

    /// Fails if a segment of the loaded stripe has been truncated, since records that were handed
    /// out may then have read as zeros.
    pub fn check_uncut(&self) -> Result<()> {
        let cut = self.batches.iter().find(|batch| batch.is_cut_short());
        cut.map_or(Ok(()), |batch| Err(cut_while_read(&self.topic, batch.partition)))
    }

    /// Loads the next stripe that has records to take, if nothing is left of the last. It loads no
    /// stripe that was appended after the time `latest`.
    pub fn fill(&mut self, latest: i64) -> Result<Fill> {
        self.check_uncut()?;
        let mut tries = 1;
        loop {
            let error = match self.try_fill(latest) {
                Err(error) => error,
                filled => return filled,
            };
            // A stripe is loaded whole or not at all, so that damage never shows as a gap.
            self.batches.clear();
            for (&partition, state) in &mut self.partitions {
                state.seek(partition);
            }
            self.due.clear();
            self.waiting.clear();
            self.at_end.clear();
            self.due.extend(self.partitions.keys());
            // A segment that maintenance has removed or replaced looks like damage until the head
            // is read again.
            self.topic.check_present()?;
            if error.kind() != ErrorKind::Damaged || tries == MAX_TRIES {
                return Err(error);
            }
            self.view.refresh(&self.topic)?;
            tries += 1;
        }
    }

    fn try_fill(&mut self, latest: i64) -> Result<Fill> {
        let mut searched = 0;
        while !self.has_records() {
            for Batch { partition, header, .. } in self.batches.drain(..) {
                let Some(state) = self.partitions.get_mut(&partition) else { continue };
                let lost = if header.flags & flag::LOST == 0 { state.loaded } else { header.base };
                self.passed.extend(state.pass(partition, lost, state.loaded));
            }
            self.slots.clear();
            self.handed = 0;
            if searched >= SEARCH_BUDGET {
                return Ok(Fill::Searching);
            }
            self.look_ahead()?;
            let next = self.waiting.peek().filter(|next| next.0.0 < self.limit);
            let Some(&Reverse((stripe, _, append_time))) = next else {
                // Without unmapping, a consumer's memory would grow with each topic that it has read.
                self.unmap();
                return Ok(Fill::AtLimit);
            };
            if latest < i64::MAX {
                let header = BatchHeader { stripe, append_time, ..BatchHeader::default() };
                let time = self.topic.clock_for_ages(&self.view.head).append_time(&header);
                if time > latest {
                    return Ok(Fill::Later(time));
                }
            }
            self.load(stripe)?;
            searched += self.batches.iter().map(|batch| batch.header.size()).sum::<u64>();
        }
        Ok(Fill::Records)
    }

    /// Whether any of the loaded records have not been handed out.
    pub fn has_records(&self) -> bool {
        self.handed < self.slots.len()
    }

    /// Lets go of the segments, since nothing will be read for a while.
    pub fn unmap(&mut self) {
        for state in self.partitions.values_mut() {
            state.cursor.unmap();
        }
        self.topic.journal.release();
    }

    /// Hands out up to `max` of the loaded records.
    pub fn take(&mut self, max: usize) -> Selection<'_> {
        let slots = &self.slots[self.handed..];
        let slots = &slots[..max.min(slots.len())];
        self.handed += slots.len();

        // Each partition advances past its last record in `slots`. That record is usually near the
        // end, so the search goes backwards.
        let mut is_seen = vec![false; self.batches.len()];
        let mut unseen = self.batches.len();
        for slot in slots.iter().rev() {
            if !std::mem::replace(&mut is_seen[usize::from(slot.batch)], true) {
                let batch = &self.batches[usize::from(slot.batch)];
                if let Some(state) = self.partitions.get_mut(&batch.partition) {
                    state.handed = batch.offset(slot.index.into()) + 1;
                }
                unseen -= 1;
                if unseen == 0 {
                    break;
                }
            }
        }
        Selection { topic: &self.topic.name, batches: &self.batches, slots }
    }

    /// Runs `work` with a partition's state and the input for its cursor.
    fn with_partition<T>(
        &mut self,
        partition: PartitionId,
        work: impl FnOnce(&mut PartitionState, CursorInput<'_>) -> Result<T>,
    ) -> Result<T> {
        let sharers = (self.topics * self.partitions.len()) as u64;
        let budget = (MAP_BUDGET / sharers).clamp(MIN_WINDOW, MAX_WINDOW);
        let extent = &self.view.head.partitions[partition.index()];
        let Some(state) = self.partitions.get_mut(&partition) else {
            unreachable!("a state leaves every queue when it is removed");
        };
        work(state, CursorInput { topic: &self.topic, extent, budget })
    }

    /// Reads the next header of each due partition, and moves the partition to `waiting` or
    /// `at_end`.
    fn look_ahead(&mut self) -> Result<()> {
        let (period, sequence) = (self.period, self.view.head.sequence);
        while let Some(&partition) = self.due.last() {
            let start = self.view.head.partitions[partition.index()].start;
            if let Some(state) =
                self.partitions.get_mut(&partition).filter(|state| state.cursor.next() < start)
            {
                self.passed.extend(state.pass(partition, state.cursor.next(), start));
                state.seek(partition);
            }
            if let Some(state) = self.partitions.get_mut(&partition) {
                let end = state.done.done().next_from(state.cursor.next());
                if end.since(state.cursor.next()) >= LONG_STRETCH {
                    self.passed.extend(state.pass(partition, end, end));
                    state.seek(partition);
                }
            }
            let next = self.with_partition(partition, |state, input| {
                state.cursor.skip_to(period, sequence, input)
            })?;
            match next {
                Some(header) => {
                    self.waiting.push(Reverse((header.stripe, partition, header.append_time)))
                }
                None => self.at_end.push(partition),
            }
            self.due.pop();
        }
        Ok(())
    }

    fn load(&mut self, stripe: Sequence) -> Result<()> {
        while let Some(&Reverse((_, partition, _))) =
            self.waiting.peek().filter(|top| top.0.0 == stripe)
        {
            self.waiting.pop();
            self.due.push(partition);
            let batch = self.with_partition(partition, |state, input| {
                let batch = state.cursor.load(input)?;
                state.loaded = state.cursor.next();
                Ok(batch)
            })?;
            self.batches.push(batch);
        }
        self.interleave();
        Ok(())
    }

    /// Fills `slots` with the loaded records in written order, leaving out those that are done,
    /// outside the period or not selected.
    fn interleave(&mut self) {
        let period = self.period;
        let filter = Some(&self.filter).filter(|filter| !filter.is_empty());
        let is_wanted_whole = |batch: &Batch| {
            filter.is_none()
                && self.partitions[&batch.partition].done.reach() <= batch.header.base
                && period.holds(batch.header.min_time)
                && period.holds(batch.header.max_time)
        };
        if let [batch] = &self.batches[..]
            && is_wanted_whole(batch)
        {
            let indexes = 0..batch.columns.places().len();
            self.slots.extend(indexes.map(|index| Slot { batch: 0, index: index as u16 }));
            return;
        }
        let last_places = self.batches.iter().filter_map(|batch| batch.columns.places().last());
        self.slots.resize(last_places.max().map_or(0, |&last| usize::from(last) + 1), VACANT);
        let (slots, mut placed, mut displaced) = (&mut self.slots[..], 0, Vec::new());
        for (number, batch) in self.batches.iter().enumerate() {
            let selected = filter.map(|filter| batch.selected(filter));
            if selected.as_ref().is_some_and(|selected| !selected.contains(&true)) {
                continue;
            }
            let (is_whole, done) =
                (is_wanted_whole(batch), &self.partitions[&batch.partition].done);
            for (index, &place) in batch.columns.places().iter().enumerate() {
                if is_whole
                    || (selected.as_ref().is_none_or(|selected| selected[index])
                        && !done.is_done(batch.offset(index), || batch.key(index))
                        && period.holds(batch.time(index)))
                {
                    let slot = Slot { batch: number as u16, index: index as u16 };
                    match std::mem::replace(&mut slots[usize::from(place)], slot) {
                        Slot { batch: u16::MAX, .. } => placed += 1,
                        other => displaced.push(other),
                    }
                }
            }
        }
        if placed < self.slots.len() {
            self.slots.retain(|&slot| slot != VACANT);
        }
        // Two records claim one place only if their batches have different histories, as when files
        // come from a copy of the store. Then only the order within each batch is kept.
        if !displaced.is_empty() {
            self.slots.append(&mut displaced);
            self.slots.sort_unstable_by_key(|slot| (slot.batch, slot.index));
        }
    }
}
