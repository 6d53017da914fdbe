//! Makes records into tasks, and gives each task its lane.
//!
//! Tasks of one lane run in order. A single record's lane is the hash of its key or its partition.
//! A batch holds many keys and can have only one lane, so for batches there are as many lanes as
//! jobs, and the keys are dealt out to them in turn as they are first seen.
//!
//! A record with a stored retry state starts a new batch, which is no larger than the batch that
//! failed. So a run goes on halving from where the last one stopped.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::time::{Duration, Instant};

use kq_core::cli::internals::{KeyHash, Retry};
use kq_core::{Offset, Record};

use super::location::{InputPartition, RecordLocation, Unit};
use super::scheduler::Lane;
use super::task::{Keep, Task};
use crate::args::{BATCH_ALL, Order};
use crate::format::Format;
use crate::plan::HandlerPlan;

/// Keys are dealt out by this many classes of their hash, so that the table stays small.
const CLASSES: u64 = 1 << 14;
/// The most records of one poll, so that signals and running jobs are not kept waiting.
const MAX_POLL: u64 = 1024;

pub struct Batcher<'a> {
    handler: &'a HandlerPlan,
    format: &'a Format,
    keep: Keep,
    /// The offset after the last record of each partition.
    next_offsets: BTreeMap<InputPartition, Offset>,
    /// The stored retry states of the records that are yet to come.
    retries: BTreeMap<InputPartition, BTreeMap<Offset, Retry>>,
    /// The lane that each class of hashes was dealt to.
    dealt: HashMap<u64, Lane>,
    /// The batches that can take more records.
    open: BTreeMap<Option<Lane>, Task>,
    /// The gaps in all the open batches. They are sealed when this reaches `window`, because their
    /// commits have to remember each gap.
    gaps: u64,
    window: u64,
    /// A buffer for one formatted record.
    text: Vec<u8>,
    /// The tasks that are complete, for the member to schedule.
    pub sealed: Vec<(Option<Lane>, Task)>,
}

impl<'a> Batcher<'a> {
    pub fn new(handler: &'a HandlerPlan, format: &'a Format, window: u64) -> Self {
        let keep = if handler.dead_letter.is_some() || handler.takes_value() {
            Keep::Everything
        } else if handler.batch.is_some() && !handler.keeps_going {
            Keep::Nothing
        } else {
            Keep::Key
        };
        Self {
            handler,
            format,
            keep,
            next_offsets: BTreeMap::new(),
            retries: BTreeMap::new(),
            dealt: HashMap::new(),
            open: BTreeMap::new(),
            gaps: 0,
            window,
            text: Vec::new(),
            sealed: Vec::new(),
        }
    }

    /// How many records to ask for, when this many more tasks could start.
    pub fn capacity(&self, tasks: usize) -> usize {
        let Some(size) = self.handler.batch else { return tasks };
        if tasks == 0 {
            return 0;
        }
        let fullest = self.open.values().map(|task| task.records).max().unwrap_or(0);
        (size - fullest).min(MAX_POLL) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.sealed.is_empty()
    }

    /// Starts a newly assigned partition, which is read from its commit and has these retry states.
    pub fn restart(&mut self, input: InputPartition, retries: BTreeMap<Offset, Retry>) {
        self.retries.insert(input, retries);
        self.next_offsets.remove(&input);
    }

    /// Where the next record from the member's consumer lies.
    pub fn locate(&mut self, topic_index: usize, record: &Record<'_>) -> RecordLocation {
        let input = InputPartition { topic_index, partition: record.partition() };
        let end = record.offset().next();
        let offsets = self.next_offsets.insert(input, end).unwrap_or_default()..end;
        let unit = match (self.handler.order, record.key()) {
            (Order::Key, Some(key)) => Unit::Key(KeyHash::of(key)),
            (Order::Key | Order::None, _) => Unit::Record(record.offset()),
            (Order::Partition, _) => Unit::Partition,
        };
        RecordLocation { input, offsets, unit, is_parked: false }
    }

    /// The retry state that the partition had for this record when it was started.
    pub fn take_retry(&mut self, location: &RecordLocation) -> Option<Retry> {
        self.retries.get_mut(&location.input)?.remove(&location.offset())
    }

    /// Adds a record. If it starts a batch, that may wait for more as long as `linger`.
    pub fn add(
        &mut self,
        location: RecordLocation,
        record: &Record<'_>,
        stored_retry: Option<Retry>,
        linger: Duration,
    ) -> io::Result<()> {
        self.text.clear();
        self.format.write(record, &mut self.text);

        let lane = self.lane(&location);
        // Such a record stands alone, so that those before it can still run.
        let holds_delimiter = self.handler.is_worker && self.format.is_ambiguous(&self.text);
        if stored_retry.is_some() || holds_delimiter {
            self.seal_lane(lane);
        }
        let task = self.open.entry(lane).or_default();
        if linger.is_zero() {
            task.lingers_until = None;
        } else if task.records == 0 {
            task.lingers_until = Instant::now().checked_add(linger);
        }
        task.stored_retry = task.stored_retry.or(stored_retry);
        task.holds_delimiter = holds_delimiter;
        let gaps_before = task.gaps;
        task.push(location, record, &self.text, self.keep)?;
        self.gaps += task.gaps - gaps_before;

        let size = self.handler.batch.unwrap_or(1);
        let size = task.stored_retry.map_or(size, |retry| size.min(retry.records));
        if task.records >= size || holds_delimiter {
            self.seal_lane(lane);
        }
        if self.gaps >= self.window {
            self.seal();
        }
        Ok(())
    }

    fn seal_lane(&mut self, lane: Option<Lane>) {
        if let Some(task) = self.open.remove(&lane) {
            self.gaps -= task.gaps;
            self.sealed.push((lane, task));
        }
    }

    /// Closes all the open batches, full or not.
    pub fn seal(&mut self) {
        self.sealed.extend(std::mem::take(&mut self.open));
        self.gaps = 0;
    }

    /// Closes the open batches that may not wait for more records.
    pub fn seal_overdue(&mut self) {
        let now = Some(Instant::now());
        self.sealed.extend(self.open.extract_if(.., |_, task| task.lingers_until <= now));
        self.gaps = self.open.values().map(|task| task.gaps).sum();
    }

    /// How long every open batch may still wait for more records.
    pub fn linger_left(&self) -> Duration {
        let first = self.open.values().map(|task| task.lingers_until).min().flatten();
        first.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    /// Takes records out of the tasks that are not scheduled yet, and adds their locations to `dropped`.
    pub fn drop_records(
        &mut self,
        is_dropped: impl Fn(&RecordLocation) -> bool,
        dropped: &mut Vec<RecordLocation>,
    ) -> io::Result<()> {
        for task in self.sealed.iter_mut().map(|(_, task)| task).chain(self.open.values_mut()) {
            task.drop_records(&is_dropped, dropped)?;
        }
        self.sealed.retain(|(_, task)| task.records > 0);
        self.open.retain(|_, task| task.records > 0);
        self.gaps = self.open.values().map(|task| task.gaps).sum();
        Ok(())
    }

    /// A record's lane, or `None` if it may run beside any other.
    fn lane(&mut self, location: &RecordLocation) -> Option<Lane> {
        let HandlerPlan { jobs, batch, .. } = *self.handler;
        if jobs == 1 || batch == Some(BATCH_ALL) {
            return Some(0);
        }
        let hash = match location.unit {
            Unit::Key(KeyHash(hash)) => hash,
            Unit::Partition => BuildHasherDefault::<DefaultHasher>::new().hash_one(location.input),
            Unit::Record(_) => return None,
        };
        if batch.is_none() {
            return Some(hash);
        }
        let next_lane = (self.dealt.len() % jobs) as Lane;
        Some(*self.dealt.entry(hash % CLASSES).or_insert(next_lane))
    }
}
