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

use kq_core::cli::internals::Retry;
use kq_core::{Offset, Record};

use super::location::{InputPartition, RecordLocation};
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
        } else if handler.batch.is_some() {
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
        self.open.is_empty()
    }

    /// Starts a newly assigned partition, which is read from its commit and has these retry states.
    pub fn restart(&mut self, input: InputPartition, retries: BTreeMap<Offset, Retry>) {
        self.retries.insert(input, retries);
        self.next_offsets.remove(&input);
    }

    pub fn add(&mut self, topic_index: usize, record: &Record<'_>) -> io::Result<()> {
        let input = InputPartition { topic_index, partition: record.partition() };
        let end = record.offset().next();
        let offsets = self.next_offsets.insert(input, end).unwrap_or_default()..end;
        self.text.clear();
        self.format.write(record, &mut self.text);

        let lane = self.lane(input, record.key());
        let stored_retry =
            self.retries.get_mut(&input).and_then(|retries| retries.remove(&record.offset()));
        // Such a record stands alone, so that those before it can still run.
        let holds_delimiter = self.handler.is_worker && self.format.is_ambiguous(&self.text);
        if stored_retry.is_some() || holds_delimiter {
            self.seal_lane(lane);
        }
        let task = self.open.entry(lane).or_default();
        task.stored_retry = task.stored_retry.or(stored_retry);
        task.holds_delimiter = holds_delimiter;
        let gaps_before = task.gaps;
        task.push(RecordLocation { input, offsets }, record, &self.text, self.keep)?;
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

    /// A record's lane, or `None` if it may run beside any other.
    fn lane(&mut self, input: InputPartition, key: Option<&[u8]>) -> Option<Lane> {
        let HandlerPlan { jobs, order, batch, .. } = *self.handler;
        if jobs == 1 || batch == Some(BATCH_ALL) {
            return Some(0);
        }
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let hash = match order {
            Order::Key => hasher.hash_one(key?),
            Order::Partition => hasher.hash_one(input),
            Order::None => return None,
        };
        if batch.is_none() {
            return Some(hash);
        }
        let next_lane = (self.dealt.len() % jobs) as Lane;
        Some(*self.dealt.entry(hash % CLASSES).or_insert(next_lane))
    }
}
