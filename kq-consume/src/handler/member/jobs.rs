//! A member's jobs: starting each, acting on how it ends, and committing its task.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use kq_core::cli::internals::{self, Spill};
use kq_core::cli::{Failure, say};

use super::Member;
use crate::handler::command::Subject;
use crate::handler::job::Job;
use crate::handler::parking::Due;
use crate::handler::policy::Failed;
use crate::handler::results;
use crate::handler::scheduler::TaskId;
use crate::handler::spill;
use crate::handler::work::{LEFT, Next};

/// A round of checks that takes longer than this has been blocked on a write.
const NOTICEABLE_DELAY: Duration = Duration::from_millis(100);

impl<'a> Member<'a> {
    /// Starts every task that may start now. Returns the time at which the next may, if that depends
    /// only on the clock.
    pub(super) fn start_jobs(&mut self) -> Result<Option<Instant>, Failure> {
        while !self.context.run.stop.is_requested() {
            let now = Instant::now();
            let Some(id) = self.scheduler.peek(now) else {
                return Ok(self.scheduler.next_start(now));
            };
            let work = self.scheduler.task(id);
            if let Some(due) = work.resume_at.take()
                && due > now
            {
                self.scheduler.start(now);
                self.resume_wait(id, due)?;
                continue;
            }
            if let Err(later) = self.context.reserve_start(now) {
                return Ok(Some(later));
            }
            self.scheduler.start(now);
            match self.start_job(id).map_err(|failure| self.left_after(id, failure))? {
                Ok(job) => {
                    self.jobs.insert(id, job);
                }
                Err(failed) => {
                    self.act_on(id, Err(failed))?;
                    self.commit_done()?;
                }
            }
        }
        Ok(None)
    }

    /// Goes on with a wait for a retry that an earlier run has begun.
    fn resume_wait(&mut self, id: TaskId, due: Instant) -> Result<(), Failure> {
        let work = self.scheduler.task(id);
        match (self.context.handler.keeps_going, work.task.records) {
            (false, _) => {
                work.announce_wait(self.context, due.saturating_duration_since(Instant::now()));
                self.scheduler.postpone(id, due);
            }
            (true, 1) => drop(self.park(id, Due { time: Some(due), is_spent: false })?),
            // A batch cannot be parked, and halving it will show which of its keys have to wait.
            (true, _) => self.scheduler.postpone(id, Instant::now()),
        }
        Ok(())
    }

    /// The inner error fails only this attempt, and the outer error ends the run.
    fn start_job(&mut self, id: TaskId) -> Result<Result<Job<'a>, Failed>, Failure> {
        let work = self.scheduler.task(id);
        let (attempt, task) = (work.attempt(), &mut work.task);
        let command = &self.context.command;
        let call = if self.context.handler.batch.is_some() {
            command.call(Subject::Batch(task.records), attempt)
        } else {
            let details = task.details().map_err(spill::failed)?;
            let mut headers = Vec::new();
            let record = details.record(&mut headers).map_err(spill::failed)?;
            command.call(Subject::Record(&details.location, record), attempt)
        };
        let call = match call {
            Ok(call) => call,
            Err(failed) => return Ok(Err(failed)),
        };
        let stdin = task.stdin().map_err(spill::failed)?;
        let partition_locks = internals::partition_locks(&self.consumer);
        if self.guarded_locks != partition_locks.len() {
            self.guarded_locks = partition_locks.len();
            self.context.guardian()?.hold(&partition_locks)?;
        }
        Job::start(self.context, &call, stdin.as_fd(), &partition_locks, &self.epoll, id)
    }

    /// Checks the jobs that need it. If none does yet, it waits up to `timeout` for one.
    pub(super) fn check_jobs(&mut self, timeout: Duration) -> Result<(), Failure> {
        if self.jobs.is_empty() {
            return Ok(());
        }
        let mut ids = self.epoll.wait(timeout)?;
        let now = Instant::now();
        for (&id, job) in &self.jobs {
            if job.next_check().is_some_and(|due| due <= now) {
                ids.push(id);
            }
        }
        for id in ids {
            if let Err(failure) = self.check_job(id, now) {
                self.fail(failure);
            }
        }
        if let Err(failure) = self.commit_done() {
            self.fail(failure);
        }

        // While a slow reader of our stdout blocked this thread, nobody read the other commands'
        // pipes. Those commands may have been blocked too, so the time does not count against them.
        let blocked_for = now.elapsed();
        if blocked_for > NOTICEABLE_DELAY {
            for job in self.jobs.values_mut() {
                job.extend_deadline(blocked_for);
            }
        }
        Ok(())
    }

    /// Checks one job, and acts on its verdict if it is over.
    fn check_job(&mut self, id: TaskId, now: Instant) -> Result<(), Failure> {
        let Some(mut job) = self.jobs.remove(&id) else { return Ok(()) };
        let context = self.context;
        let is_over =
            job.check(now, &context.run.stdout).map_err(|failure| self.left_after(id, failure))?;
        if !is_over {
            self.jobs.insert(id, job);
            return Ok(());
        }
        job.print_output(&context.run.stdout).map_err(|failure| self.left_after(id, failure))?;
        if let Some(leftover) = &job.leftover {
            let name = self.scheduler.task(id).name(context);
            let program = context.handler.command[0].display();
            say(format!(
                "{name}: {program} left {leftover} running, which was ended; have it wait for its \
                 children, or start them with setsid"
            ));
        }
        let verdict = match (job.verdict(context.run.stop.signal()), job.results()) {
            (Ok(()), Some(output)) => self.emit_results(id, output)?,
            (verdict, _) => verdict,
        };
        self.act_on(id, verdict)
    }

    /// Gives the consumer the lines that a command printed, for the task's commit to store.
    fn emit_results(&mut self, id: TaskId, output: &Spill) -> Result<Result<(), Failed>, Failure> {
        let key = match self.context.handler.batch {
            Some(_) => None,
            None => self.scheduler.task(id).task.key().map_err(spill::failed)?,
        };
        if let Err(failed) = self.context.results.check(output, key.as_deref())? {
            return Ok(Err(failed));
        }
        if let Err(failure) = results::emit(output, key.as_deref(), &mut self.consumer) {
            self.may_commit = false;
            return Err(failure);
        }
        Ok(Ok(()))
    }

    /// Acts on the verdict of one attempt at a task.
    fn act_on(&mut self, id: TaskId, verdict: Result<(), Failed>) -> Result<(), Failure> {
        let next = match verdict {
            Ok(()) => {
                self.context.dead_letters().end_streak();
                internals::clear_streak(&mut self.consumer);
                Next::Commit
            }
            Err(failed) => {
                self.scheduler.task(id).after_failure(self.context, &mut self.consumer, &failed)?
            }
        };
        match next {
            Next::RunAfter(delay) => self.scheduler.postpone(id, Instant::now() + delay),
            Next::Commit => self.done.push(id),
            Next::Leave => {}
            Next::Park(park) => self.park_failed(id, park)?,
        }
        Ok(())
    }

    /// Commits the tasks that are done. Only then may the tasks behind them start, so that a kill
    /// never repeats a task whose successor has begun.
    pub(super) fn commit_done(&mut self) -> Result<(), Failure> {
        let (run, done) = (self.context.run, std::mem::take(&mut self.done));
        let mut ranges = Vec::new();
        for &id in &done {
            for (input, offsets) in &self.scheduler.task(id).task.ranges {
                for range in offsets {
                    ranges.push((input.topic(run.plan), input.partition, range.clone()));
                }
            }
        }
        if !done.is_empty() && self.may_commit {
            for &id in &done {
                self.parking.finish(&mut self.consumer, &self.scheduler.task(id).task);
            }
            self.consumer.commit_ranges(ranges)?;
        }
        for id in done {
            let work = self.scheduler.task(id);
            run.note_done(work.task.records);
            run.progress.add(work.task.records as usize);
            self.advance_or_remove(id);
        }
        Ok(())
    }

    /// Moves on to the next half of a started task, or else takes the task out.
    pub(super) fn advance_or_remove(&mut self, id: TaskId) {
        if self.scheduler.task(id).advance() {
            self.scheduler.postpone(id, Instant::now());
        } else {
            self.scheduler.remove(id);
        }
    }

    /// Adds to a failure which task it befell, and that the task is left for the next run.
    fn left_after(&mut self, id: TaskId, failure: Failure) -> Failure {
        let name = self.scheduler.task(id).name(self.context);
        Failure::new(format!("{name}: {failure}")).and(LEFT)
    }
}
