//! What is still parked when a run ends, and what that means for its exit code.

use std::time::Instant;

use kq_core::cli::{Failure, plural, say};

use super::Due;
use crate::context::RunContext;
use crate::handler::work::rounded_up;

#[derive(Default)]
pub struct Summary {
    parked: u64,
    /// How many of those are out of retries.
    spent: u64,
    next_due: Option<Instant>,
}

impl Summary {
    pub(super) fn of(dues: impl Iterator<Item = Due>) -> Self {
        let mut sum = Self::default();
        for Due { time, is_spent } in dues {
            sum.add(Self { parked: 1, spent: is_spent.into(), next_due: time });
        }
        sum
    }

    pub fn add(&mut self, other: Self) {
        self.parked += other.parked;
        self.spent += other.spent;
        self.next_due = self.next_due.into_iter().chain(other.next_due).min();
    }

    /// Fails if a key is out of retries. A key that only waits is no failure, and a run from cron says
    /// nothing of it.
    pub fn report(&self, run: &RunContext<'_>) -> Result<(), Failure> {
        if self.spent > 0 && run.stop.signal().is_none() {
            let keys = plural(self.spent, "parked key");
            return Err(Failure::new(format!("out of retries: {keys}; the next run tries again")));
        }
        if run.plan.is_watched
            && let Some(due) = self.next_due
        {
            let wait = rounded_up(due.saturating_duration_since(Instant::now()));
            say(format!(
                "{} left parked; the next retry is due in {wait}",
                plural(self.parked, "key")
            ));
        }
        Ok(())
    }
}
