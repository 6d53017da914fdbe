//! The tasks that are done, and wait for their commit.
//!
//! As a rule they are committed at once. But a commit with results is an append, which waits for the
//! disk far longer than a worker takes for a record. So with `--worker --to`, many tasks share one.

use std::ops::Range;
use std::time::{Duration, Instant};

use kq_core::Offset;

use crate::handler::location::InputPartition;
use crate::handler::task::{ParkedParts, Task};
use crate::plan::HandlerPlan;

/// The most tasks that share an append, and the longest that the first of them waits for the others.
const MAX_SHARERS: usize = 1000;
const MAX_WAIT: Duration = Duration::from_millis(100);

/// What one commit covers.
#[derive(Default)]
pub struct Finished {
    pub ranges: Vec<(InputPartition, Range<Offset>)>,
    pub parked: ParkedParts,
}

pub struct Uncommitted {
    /// How many tasks make the commit due.
    limit: usize,
    tasks: usize,
    finished: Finished,
    /// When the commit is due, if there is anything to commit.
    due: Option<Instant>,
    is_urgent: bool,
}

impl Uncommitted {
    pub fn new(handler: &HandlerPlan) -> Self {
        let limit = if handler.is_worker && handler.to.is_some() { MAX_SHARERS } else { 1 };
        Self { limit, tasks: 0, finished: Finished::default(), due: None, is_urgent: false }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks == 0
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn add(&mut self, task: &Task) {
        for (&input, ranges) in &task.ranges {
            self.finished.ranges.extend(ranges.iter().map(|range| (input, range.clone())));
        }
        for (&unit, &part) in &task.parked {
            self.finished.parked.entry(unit).or_default().add(part);
        }
        self.tasks += 1;
        self.due.get_or_insert_with(|| Instant::now() + MAX_WAIT);
    }

    /// How many of the records were parked.
    pub fn parked_records(&self) -> u64 {
        self.finished.parked.values().map(|part| part.records).sum()
    }

    /// Has the next [`Self::take_if_due`] take all that there is.
    pub fn hurry(&mut self) {
        self.is_urgent = true;
    }

    /// All that there is to commit, if the commit is due.
    pub fn take_if_due(&mut self) -> Option<Finished> {
        let is_due = std::mem::take(&mut self.is_urgent)
            || self.tasks >= self.limit
            || self.due.is_some_and(|due| due <= Instant::now());
        if !is_due || self.is_empty() {
            return None;
        }
        (self.tasks, self.due) = (0, None);
        Some(std::mem::take(&mut self.finished))
    }
}
