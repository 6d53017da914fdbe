//! A member's side of `--keep-going`: taking a failed record and those behind it out of its tasks, and
//! taking them up again when they are due.

use std::time::{Duration, Instant};

use kq_core::cli::internals;
use kq_core::cli::{Failure, say};

use super::Member;
use super::poll::InputState;
use crate::handler::location::{InputPartition, RecordLocation, Unit};
use crate::handler::parking::Due;
use crate::handler::scheduler::TaskId;
use crate::handler::spill;
use crate::handler::work::Park;

impl Member<'_> {
    /// Parks the record of a failed attempt, and says so once that is stored.
    pub(super) fn park_failed(&mut self, id: TaskId, park: Park) -> Result<(), Failure> {
        let key = self.scheduler.task(id).task.key().map_err(spill::failed)?;
        let waits_in_this_run = !park.is_spent || self.context.run.plan.follows;
        let time = Instant::now().checked_add(park.delay).filter(|_| waits_in_this_run);
        let parked = self.park(id, Due { time, is_spent: park.is_spent });
        let cannot_store =
            |failure| Failure::new(format!("{}; {failure}", park.what)).and(self.context.left());
        let unit = parked.map_err(cannot_store)?;
        say(park.message(self.context, unit, key.as_deref()));
        Ok(())
    }

    /// If the task's record has failed before and is not due, when it is.
    pub(super) fn stored_wait(&mut self, id: TaskId, now: Instant) -> Option<Due> {
        let work = self.scheduler.task(id);
        let time = work.resume_at.take().filter(|&due| due > now);
        let record =
            work.task.first.as_ref().filter(|it| work.task.stored_retry.is_some() && !it.is_parked);
        let spent = record.and_then(|it| self.context.left_parked().spent(it.input, it.unit));
        spent.filter(|_| work.task.records == 1).or(time.map(|_| Due { time, is_spent: false }))
    }

    /// Parks the one record of a task that has started, and returns the unit that is parked with it.
    pub(super) fn park(&mut self, id: TaskId, due: Due) -> Result<Unit, Failure> {
        // Parking a key says that its earlier records are done, so their results must be stored first.
        self.commit_at_once()?;
        let work = self.scheduler.task(id);
        let Some(record) = work.task.first.clone() else { unreachable!("a task has a record") };
        let unit =
            self.parking.park(&mut self.consumer, &record, work.parked_retry(due.is_spent), due);
        self.advance_or_remove(id);

        let dropped = match unit {
            Unit::Record(_) => Vec::new(),
            Unit::Key(_) => self.drop_records(|it| it.input == record.input && it.unit == unit)?,
            Unit::Partition => self.drop_records(|it| it.input == record.input && !it.is_parked)?,
        };
        if unit != Unit::Partition {
            self.parking.pass_over(&mut self.consumer, &dropped);
        }
        self.context.run.quota.refund(1 + dropped.len() as u64);
        internals::write_commits(&mut self.consumer)?;
        Ok(unit)
    }

    /// Takes records out of all the tasks that are not running, and returns where they lie.
    fn drop_records(
        &mut self,
        is_dropped: impl Fn(&RecordLocation) -> bool,
    ) -> Result<Vec<RecordLocation>, Failure> {
        let mut dropped = Vec::new();
        for work in self.scheduler.idle_tasks_mut() {
            work.drop_records(&is_dropped, &mut dropped).map_err(spill::failed)?;
        }
        self.scheduler.withdraw(|work| work.task.records == 0);
        self.batcher.drop_records(&is_dropped, &mut dropped).map_err(spill::failed)?;
        Ok(dropped)
    }

    /// Takes up what is parked and due at `now`. Returns how soon that has to go on.
    pub(super) fn unpark_due(&mut self, now: Instant) -> Result<Duration, Failure> {
        if !self.context.handler.keeps_going {
            return Ok(Duration::MAX);
        }
        let (scheduler, uncommitted) = (&self.scheduler, &self.uncommitted);
        let has_tasks = |input| {
            !uncommitted.is_empty()
                || scheduler.tasks().any(|work| work.has_polled_records_of(input))
        };
        for input in self.parking.move_holds(&mut self.consumer, has_tasks)? {
            self.restart(input);
            self.input.set_unless_limit_reached(InputState::Reading);
        }
        let most = self.most_parked_records_loaded();
        self.parking.load_due(&mut self.consumer, &mut self.batcher, most, now)
    }

    /// Parked records take at most half of the window, so that the reader keeps some. But if the reader
    /// has filled it, each job may still have one.
    fn most_parked_records_loaded(&self) -> u64 {
        let (jobs, batch) = (self.context.handler.jobs as u64, self.context.handler.batch);
        let half = self.scheduler.window() / 2;
        if self.scheduler.weight() >= half {
            return jobs;
        }
        half.max(batch.unwrap_or(1).saturating_mul(2 * jobs))
    }

    /// Starts a partition that is read from its commit.
    pub(super) fn restart(&mut self, input: InputPartition) {
        let topic = input.topic(self.context.run.plan);
        let commit = internals::commit_of(&self.consumer, topic, input.partition);
        self.batcher.restart(input, commit.map(|it| it.retries().clone()).unwrap_or_default());
    }
}
