//! A member's jobs: starting each, acting on how it ends, and committing its task.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use kq_core::cli::internals::{self, Spill};
use kq_core::cli::{Failure, say};

use super::Member;
use super::poll::InputState;
use super::uncommitted::Finished;
use crate::handler::command::Subject;
use crate::handler::job::Job;
use crate::handler::parking::Due;
use crate::handler::policy::Failed;
use crate::handler::scheduler::TaskId;
use crate::handler::spill;
use crate::handler::work::Next;

impl Member<'_> {
    /// Starts every task that may start now. Returns the time at which the next may, if that depends
    /// only on the clock.
    pub(super) fn start_jobs(&mut self) -> Result<Option<Instant>, Failure> {
        while !self.context.run.stop.is_requested() {
            let now = Instant::now();
            let Some(id) = self.scheduler.peek(now) else {
                return Ok(self.scheduler.next_start(now));
            };
            if let Some(due) = self.stored_wait(id, now) {
                self.scheduler.start(now);
                self.resume_wait(id, due)?;
                continue;
            }
            let work = self.scheduler.task(id);
            let is_retry = work.attempt() > 1 && self.context.handler.batch.is_none();
            if is_retry && work.report_if_erased(self.context)? {
                self.scheduler.start(now);
                self.done.push(id);
                self.commit_at_once()?;
                continue;
            }
            if let Err(later) = self.context.reserve_start(now) {
                return Ok(Some(later));
            }
            self.scheduler.start(now);
            if let Err(failed) =
                self.start_job(id).map_err(|failure| self.left_after(id, failure))?
            {
                self.act_on(id, Err(failed))?;
                self.commit_done()?;
            }
        }
        Ok(None)
    }

    /// Goes on with a wait for a retry that an earlier run has begun.
    fn resume_wait(&mut self, id: TaskId, due: Due) -> Result<(), Failure> {
        let (work, now) = (self.scheduler.task(id), Instant::now());
        match (self.context.handler.keeps_going, work.task.records) {
            (false, _) => {
                let time = due.time.unwrap_or(now);
                work.announce_wait(self.context, time.saturating_duration_since(now));
                self.scheduler.postpone(id, time);
            }
            (true, 1) => drop(self.park(id, due)?),
            // A batch cannot be parked, and halving it will show which of its keys have to wait.
            (true, _) => self.scheduler.postpone(id, now),
        }
        Ok(())
    }

    /// The inner error fails only this attempt, and the outer error ends the run.
    fn start_job(&mut self, id: TaskId) -> Result<Result<(), Failed>, Failure> {
        self.guard_partition_locks()?;
        if self.context.handler.is_worker {
            return self.send_to_worker(id).map(Ok);
        }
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
        let started =
            Job::start(self.context, &call, stdin.as_fd(), &partition_locks, &self.epoll, id)?;
        Ok(started.map(|mut job| {
            job.set_timeout(self.context.handler.timeout, self.clock.now());
            self.jobs.insert(id, job);
        }))
    }

    /// Gives the guardian the consumer's partition locks, unless it has them all.
    fn guard_partition_locks(&mut self) -> Result<(), Failure> {
        let partition_locks = internals::partition_locks(&self.consumer);
        if self.guarded_locks != partition_locks.len() {
            self.guarded_locks = partition_locks.len();
            self.context.guardian()?.hold(&partition_locks)?;
        }
        Ok(())
    }

    /// The epoll token of each job or worker that will need a check, and when that is on the clock.
    pub(super) fn next_checks(&self) -> impl Iterator<Item = (u64, Instant)> {
        let jobs = self.jobs.iter().filter_map(|(&id, job)| Some((id, job.next_check()?)));
        jobs.chain(self.workers.next_checks())
    }

    /// Checks the jobs or workers that need it. If none does yet, it waits up to `timeout` for one.
    pub(super) fn check_jobs(&mut self, timeout: Duration) -> Result<(), Failure> {
        if self.jobs.is_empty() && self.workers.is_empty() && self.uncommitted.is_empty() {
            return Ok(());
        }
        let mut tokens = self.epoll.wait(timeout)?;
        let now = self.clock.now();
        tokens.extend(self.next_checks().filter(|&(_, due)| due <= now).map(|(token, _)| token));
        for token in tokens {
            let checked = if self.context.handler.is_worker {
                self.check_worker(token, now)
            } else {
                self.check_job(token, now)
            };
            if let Err(failure) = checked {
                self.fail(failure);
            }
        }
        if let Err(failure) = self.commit_done() {
            self.fail(failure);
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
        if let Some(notice) = job.leftover_notice() {
            say(format!("{}: {notice}", self.scheduler.task(id).name(context)));
        }
        let mut verdict = job.verdict(context.run.stop.signal());
        if verdict.is_ok() && context.handler.to.is_some() {
            verdict = self.emit_results(id, &job.captures.take_results())?;
        }
        self.act_on(id, verdict.map_err(|failed| job.with_stderr(failed)))
    }

    /// Gives the consumer the lines that a command printed, for the task's commit to store.
    pub(super) fn emit_results(
        &mut self,
        id: TaskId,
        output: &Spill,
    ) -> Result<Result<(), Failed>, Failure> {
        let key = match self.context.handler.batch {
            Some(_) => None,
            None => self.scheduler.task(id).task.key().map_err(spill::failed)?,
        };
        if let Err(failed) = self.context.results.check(output, key.as_deref())? {
            return Ok(Err(failed));
        }
        if let Err(failure) = self.context.results.emit(output, key.as_deref(), &mut self.consumer)
        {
            self.may_commit = false;
            return Err(failure);
        }
        Ok(Ok(()))
    }

    /// Acts on the verdict of one attempt at a task.
    pub(super) fn act_on(
        &mut self,
        id: TaskId,
        verdict: Result<(), Failed>,
    ) -> Result<(), Failure> {
        let next = match verdict {
            Ok(()) => {
                self.context.dead_letters().end_streak();
                internals::clear_streak(&mut self.consumer);
                Next::Commit
            }
            Err(failed) => {
                // What is stored of a failure must not get ahead of the results before it, and the
                // commit of a dead letter must not wait for those after it.
                self.commit_at_once()?;
                self.uncommitted.hurry();
                self.scheduler.task(id).after_failure(self.context, &mut self.consumer, &failed)?
            }
        };
        match next {
            Next::RunAfter(delay) => self.scheduler.postpone(id, Instant::now() + delay),
            Next::Commit => self.done.push(id),
            Next::Park(park) if self.may_commit => self.park_failed(id, park)?,
            // Parking would say that the key's earlier records are done, though they were not committed.
            Next::Park(_) | Next::Leave => {}
        }
        Ok(())
    }

    /// Commits the tasks that are done. Only then may the tasks behind them start, so that a kill
    /// never repeats a task whose successor has begun. The exception is tasks that share an append,
    /// which stay [uncommitted](super::uncommitted) until that is due.
    fn commit_done(&mut self) -> Result<(), Failure> {
        let (run, done) = (self.context.run, std::mem::take(&mut self.done));
        for &id in &done {
            self.uncommitted.add(&self.scheduler.task(id).task);
        }
        let has_more_tasks = self.scheduler.tasks().nth(done.len()).is_some();
        // No more of a parked key's records are loaded until those that are done are committed.
        let parked = self.uncommitted.parked_records();
        let holds_recovery_up = parked > 0 && 2 * parked >= self.parking.loaded();
        if holds_recovery_up || (!has_more_tasks && self.input != InputState::Reading) {
            self.uncommitted.hurry();
        }
        if let Some(Finished { ranges, parked }) = self.uncommitted.take_if_due()
            && self.may_commit
        {
            self.parking.finish(&mut self.consumer, &parked);
            let ranges = ranges.into_iter();
            self.consumer.commit_ranges(
                ranges.map(|(input, range)| (input.topic(run.plan), input.partition, range)),
            )?;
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

    /// Commits all the tasks that are done, even those that were to wait for others to share their append.
    pub(super) fn commit_at_once(&mut self) -> Result<(), Failure> {
        if self.uncommitted.is_empty() && self.done.is_empty() {
            return Ok(());
        }
        self.uncommitted.hurry();
        self.commit_done()
    }

    /// Adds to a failure which task it befell, and that the task is left for the next run.
    pub(super) fn left_after(&mut self, id: TaskId, failure: Failure) -> Failure {
        let name = self.scheduler.task(id).name(self.context);
        Failure::new(format!("{name}: {failure}")).and(self.context.left())
    }
}
