//! The loop of one consumer's thread: start the tasks that are due, `poll` for more records, and
//! check the running `jobs` or `workers`. With `--keep-going` it also takes up what is `parked` and due.

mod jobs;
mod parked;
mod poll;
mod uncommitted;
mod workers;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kq_core::Consumer;
use kq_core::cli::internals;
use kq_core::cli::{Failure, say};

use self::poll::InputState;
use self::uncommitted::Uncommitted;
use super::batcher::Batcher;
use super::clock::Clock;
use super::context::HandlerContext;
use super::job::Job;
use super::location::InputPartition;
use super::parking::Parking;
use super::scheduler::{Scheduler, TaskId};
use super::work::Work;
use super::worker::Pool;
use crate::epoll::Epoll;
use crate::outage;

pub struct Member<'a> {
    context: &'a HandlerContext<'a>,
    /// The jobs come before the consumer so that they are dropped first: no command may still be
    /// running when the consumer lets go of its partitions.
    jobs: BTreeMap<TaskId, Job<'a>>,
    workers: Pool<'a>,
    consumer: Consumer,
    epoll: Epoll,
    clock: Clock,
    batcher: Batcher<'a>,
    scheduler: Scheduler<Work>,
    parking: Parking<'a>,
    /// The tasks that have succeeded or are dead letters, and are not yet committed.
    done: Vec<TaskId>,
    uncommitted: Uncommitted,
    /// The partitions that go to another member, once no task has records of them.
    revoked: Vec<InputPartition>,
    /// How many of the consumer's partition lock files the guardian holds. Each topic has one, so
    /// the number grows when a topic appears that the run was waiting for.
    guarded_locks: usize,
    input: InputState,
    /// False once the results that are held must not be stored, as any commit would: only some of a
    /// task's could be emitted, or a worker has answered out of turn.
    may_commit: bool,
    failure: Option<Failure>,
}

impl<'a> Member<'a> {
    pub fn new(context: &'a HandlerContext<'a>, consumer: Consumer, epoll: Epoll) -> Self {
        let window = window(&context.run.plan.store).min(context.handler.max_window);
        Self {
            context,
            jobs: BTreeMap::new(),
            workers: Pool::new(context),
            consumer,
            epoll,
            clock: Clock::new(context.handler.timeout),
            batcher: Batcher::new(context.handler, &context.run.plan.format, window),
            scheduler: Scheduler::new(context.handler.jobs, window),
            parking: Parking::new(context),
            done: Vec::new(),
            uncommitted: Uncommitted::new(context.handler),
            revoked: Vec::new(),
            guarded_locks: 0,
            input: InputState::Reading,
            may_commit: true,
            failure: None,
        }
    }

    pub fn run(mut self) -> Result<(), Failure> {
        while !self.context.run.stop.is_requested() && self.failure.is_none() {
            match self.step() {
                Ok(ControlFlow::Break(())) => break,
                Ok(ControlFlow::Continue(())) => self.check_jobs(Duration::ZERO)?,
                Err(failure) => self.fail(failure),
            }
        }
        self.wait_for_running_jobs()?;
        if let Err(failure) = self.commit_at_once() {
            self.fail(failure);
        }
        if self.context.has_given_up.load(Ordering::SeqCst) {
            self.clear_all_retries();
        }
        self.parking.note_left();
        let closed = self.consumer.close().map_err(Failure::from);
        let ended = self.workers.close(&self.epoll, &self.clock);
        self.failure.map_or(closed.and(ended), Err)
    }

    /// Lets the commands that have started end, and commits the tasks of those that succeed.
    fn wait_for_running_jobs(&mut self) -> Result<(), Failure> {
        // The request to stop stays readable, and would end every wait at once.
        self.epoll.remove(self.context.run.stop);
        while !self.jobs.is_empty() || self.workers.is_busy() {
            let timeout = self.time_until_due(None);
            // A poll for no records waits for the jobs too, and has the commits synced meanwhile.
            let has_waited = self.consumer.poll_at_most(0, timeout).is_ok();
            self.check_jobs(if has_waited { Duration::ZERO } else { timeout })?;
        }
        Ok(())
    }

    /// In an outage the other tasks have used up their retries too. If their states were kept,
    /// their first failure would end the next run.
    fn clear_all_retries(&mut self) {
        let entries = self.scheduler.tasks().flat_map(|work| work.cleared_retries(self.context));
        if let Err(error) = internals::set_retries(&mut self.consumer, entries) {
            self.fail(error.into());
        }
    }

    /// Stops the whole run. The first failure is kept as the result, and any other is printed. An
    /// outage that the run waits out stops only this member, and gives way to any other failure.
    fn fail(&mut self, failure: Failure) {
        let is_waited_out = |it: &Failure| outage::is_waited_out(self.context.run.plan, it);
        if is_waited_out(&failure) {
            self.failure.get_or_insert(failure);
            return;
        }
        self.failure.take_if(|first| is_waited_out(first));
        self.context.run.stop.request();
        match &self.failure {
            Some(first) if first.to_string() == failure.to_string() => {}
            Some(_) => say(failure),
            None => self.failure = Some(failure),
        }
    }

    /// Schedules the new tasks, starts those that are due, and polls once. Breaks if nothing is left.
    fn step(&mut self) -> Result<ControlFlow<()>, Failure> {
        let now = Instant::now();
        let load_in = self.unpark_due(now)?;
        for (lane, task) in self.batcher.sealed.drain(..) {
            let weight = task.weight();
            self.scheduler.add(Work::resume(task, self.context, &mut self.consumer)?, lane, weight);
        }
        self.hand_over()?;
        let next_start = self.start_jobs()?;
        if self.scheduler.is_empty() && self.batcher.is_empty() && self.try_to_leave()? {
            return Ok(ControlFlow::Break(()));
        }
        let unpark_in = load_in.min(self.parking.time_until_due(now));
        self.poll(self.time_until_due(next_start).min(unpark_in))?;
        Ok(ControlFlow::Continue(()))
    }

    /// Says whether a member that has no tasks is done. The group may yet have more for it to read.
    fn try_to_leave(&mut self) -> Result<bool, Failure> {
        if self.input == InputState::LimitReached {
            return Ok(true);
        }
        let run = self.context.run;
        let has_waited_enough = if run.plan.follows {
            run.idle_time_left().is_zero()
        } else {
            self.input == InputState::CaughtUp
        };
        // While other members have claimed all of `-n`, this one stays, in case they give some back.
        if !has_waited_enough || run.quota.left() == 0 || !self.parking.is_at_rest(Instant::now()) {
            return Ok(false);
        }
        self.input = InputState::Reading;
        self.commit_at_once()?;
        Ok(self.consumer.finish()?)
    }

    /// How long until a job needs a check or a commit is due, or until `next_start` if that is sooner.
    fn time_until_due(&self, next_start: Option<Instant>) -> Duration {
        let until_check = self.clock.sleep_before(self.next_checks().map(|(_, due)| due).min());
        let others = next_start.into_iter().chain(self.uncommitted.due());
        others.map(|due| due.saturating_duration_since(Instant::now())).fold(until_check, Ord::min)
    }

    /// Releases the revoked partitions, once no task has records of them.
    fn hand_over(&mut self) -> Result<(), Failure> {
        if self.revoked.is_empty() {
            return Ok(());
        }
        let is_revoked = |work: &Work| self.revoked.iter().any(|input| work.reads(input));
        // Tasks that are not running are dropped, and the next owner reads them again. But a batch that
        // also has records of the partitions that stay has to run, and then so do the others, in order.
        let is_mixed = |work: &Work| is_revoked(work) && !work.reads_only(&self.revoked);
        if !self.scheduler.tasks().any(is_mixed) {
            let withdrawn = self.scheduler.withdraw(is_revoked);
            self.context.run.quota.refund(withdrawn.iter().map(Work::records).sum());
        }
        if !self.scheduler.tasks().any(is_revoked) {
            self.revoked.clear();
            self.commit_at_once()?;
            self.parking.release();
            self.consumer.release()?;
        }
        Ok(())
    }
}

/// How many records a member may leave unfinished while later ones are finished. The window bounds
/// memory, and also the gaps that a commit has to remember, for which Kafka has less room.
fn window(store: &kq_core::Store) -> u64 {
    if kq_core::cli::is_folder(store) { 4096 } else { 512 }
}
