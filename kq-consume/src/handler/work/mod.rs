//! A task on its way through attempts and halvings, and the retry state that outlasts the run.

mod failure;
mod messages;

use std::io;
use std::time::Instant;

use kq_core::cli::internals::groups::is_erased;
use kq_core::cli::internals::{self, Retry};
use kq_core::cli::{self, Failure};
use kq_core::{Consumer, Offset, PartitionId, TopicName, TopicPartition};

pub use self::failure::{Next, Park};
pub use self::messages::rounded_up;
use super::context::HandlerContext;
use super::location::{InputPartition, RecordLocation};
use super::spill;
use super::task::Task;
use crate::plan::Plan;

/// A task and the state of its attempts. It keeps one of the scheduler's slots until the task, or
/// every half that the task was split into, is done.
pub struct Work {
    /// The records of the current attempt.
    pub task: Task,
    retry: Retry,
    /// When a retry is due that an earlier run has left. It is cleared once the wait has begun.
    pub resume_at: Option<Instant>,
    /// The halves that are still to run, as a stack: the last is next.
    halves: Vec<Task>,
}

/// A retry state or the lack of one, with the record that it is stored under.
type RetryEntry<'a> = (&'a TopicName, PartitionId, Offset, Option<Retry>);

impl Work {
    /// Takes a task up where an earlier run has left it, if any has.
    pub fn resume(
        task: Task,
        context: &HandlerContext<'_>,
        consumer: &mut Consumer,
    ) -> Result<Self, Failure> {
        let retry = Retry { records: task.records, ..Retry::default() };
        let mut work = Self { task, retry, resume_at: None, halves: Vec::new() };
        let Some(stored) = work.task.stored_retry else { return Ok(work) };
        let now = cli::now();
        work.retry = context.policy.resume(stored, work.task.records, now);
        if work.retry.due > now {
            work.resume_at = Instant::now().checked_add(cli::time_until(work.retry.due));
        }
        // A wait that was shortened is stored. Otherwise a series of runs that each end before the
        // wait does would each start it anew, and the retry would never come.
        if work.retry.due < stored.due {
            work.store_retries(context, consumer)?;
        }
        Ok(work)
    }

    /// The number of the current attempt, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.retry.failures.saturating_add(1)
    }

    /// Whether the task or any of its halves has records of this partition.
    pub fn reads(&self, input: &InputPartition) -> bool {
        self.tasks().any(|task| task.ranges.contains_key(input))
    }

    /// Whether all the records of the task and its halves are of these partitions.
    pub fn reads_only(&self, inputs: &[InputPartition]) -> bool {
        self.tasks().flat_map(|task| task.ranges.keys()).all(|input| inputs.contains(input))
    }

    /// How many records the task and its halves have.
    pub fn records(&self) -> u64 {
        self.tasks().map(|task| task.records).sum()
    }

    fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.halves.iter().chain([&self.task])
    }

    /// Whether the task or any of its halves has records that the member's consumer has polled in this
    /// partition. Records that were parked do not count.
    pub fn has_polled_records_of(&self, input: InputPartition) -> bool {
        self.tasks().any(|task| task.ranges.get(&input).is_some_and(|ranges| !ranges.is_empty()))
    }

    /// Tells the user if the task's one record has been erased since it was read, and returns whether it
    /// has. The record must have been pushed with its details.
    pub fn report_if_erased(&self, context: &HandlerContext<'_>) -> Result<bool, Failure> {
        let (plan, Some(first)) = (context.run.plan, &self.task.first) else { return Ok(false) };
        let place = TopicPartition::new(first.input.topic(plan), first.input.partition);
        let key = self.task.key().map_err(spill::failed)?;
        let is_erased = is_erased(&plan.store, &place, first.offset(), key.as_deref());
        if is_erased {
            cli::say(format!("{} has been erased, so it is dropped", self.name(context)));
        }
        Ok(is_erased)
    }

    /// The state to store when the task's one record is parked.
    pub fn parked_retry(&self, is_spent: bool) -> Retry {
        Retry { is_parked: true, is_spent, is_half: false, ..self.retry }
    }

    /// Takes records out of the task and its halves, and adds their locations to `dropped`. The task is
    /// left empty only if no half has any records.
    pub fn drop_records(
        &mut self,
        is_dropped: impl Fn(&RecordLocation) -> bool,
        dropped: &mut Vec<RecordLocation>,
    ) -> io::Result<()> {
        for task in self.halves.iter_mut().chain([&mut self.task]) {
            task.drop_records(&is_dropped, dropped)?;
        }
        self.halves.retain(|half| half.records > 0);
        self.retry.records = self.task.records;
        if self.task.records == 0 {
            self.advance();
        }
        Ok(())
    }

    /// Moves on to the next half, and says whether there was one.
    pub fn advance(&mut self) -> bool {
        let Some(half) = self.halves.pop() else { return false };
        self.retry = untried_half(&half);
        self.task = half;
        true
    }

    fn store_retries(
        &self,
        context: &HandlerContext<'_>,
        consumer: &mut Consumer,
    ) -> Result<(), Failure> {
        // Offsets without records may lie before the task's first, and reports would blame those.
        if let Some(first) = self.task.first.as_ref().filter(|first| !first.is_parked)
            && let Some(commit) = internals::commit_mut(
                consumer,
                first.input.topic(context.run.plan),
                first.input.partition,
            )
        {
            context.handler.parked_records().mark(commit, first.offsets.start..first.offset());
        }
        let halves = self.halves.iter().map(|half| (half, untried_half(half)));
        let states = halves.chain([(&self.task, self.retry)]);
        let entries =
            states.filter_map(|(task, retry)| retry_entry(context.run.plan, task, Some(retry)));
        Ok(internals::set_retries(consumer, entries)?)
    }

    /// The entries that make the next run start this work afresh.
    pub fn cleared_retries<'a>(
        &self,
        context: &HandlerContext<'a>,
    ) -> impl Iterator<Item = RetryEntry<'a>> {
        self.tasks().filter_map(|task| retry_entry(context.run.plan, task, None))
    }
}

fn untried_half(half: &Task) -> Retry {
    Retry { records: half.records, is_half: true, ..Retry::default() }
}

fn retry_entry<'a>(plan: &'a Plan, task: &Task, retry: Option<Retry>) -> Option<RetryEntry<'a>> {
    let first = task.first.as_ref()?;
    Some((first.input.topic(plan), first.input.partition, first.offset(), retry))
}
