//! One member's loop: see to the jobs, start what is due, and poll for what comes next.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use kq_core::cli::{self, Failure, say};
use kq_core::{Consumer, Event, TopicPartition};

use super::command::Subject;
use super::crew::Crew;
use super::intake::Intake;
use super::job::Job;
use super::outcome::{LEFT, Next, Work};
use super::policy::Failed;
use super::scheduler::{Scheduler, Ticket};
use super::spool::{self, Spool};
use super::task::Source;
use super::{capture, results};
use crate::alarm::Alarm;

const ON_THEIR_WAY: Duration = Duration::from_secs(2);

pub struct Member<'a> {
    crew: &'a Crew<'a>,
    /// Dropped before the consumer, which lets go of the partitions.
    jobs: BTreeMap<Ticket, Job<'a>>,
    consumer: Consumer,
    alarm: Alarm,
    intake: Intake<'a>,
    scheduler: Scheduler<Work>,
    /// The tasks that are dealt with, and not yet committed.
    done: Vec<Ticket>,
    /// The partitions that go to another member, once no task has records of them.
    revoked: Vec<Source>,
    /// How many of the consumer's seat files the guardian has. A topic that appears adds one.
    guarded_seats: usize,
    is_caught_up: bool,
    /// Set if records were polled that `-n` had no room for. No later one may be handled.
    is_sated: bool,
    /// Cleared if only some of a task's results were emitted. Any commit would store those.
    may_commit: bool,
    failure: Option<Failure>,
}

impl<'a> Member<'a> {
    pub fn new(crew: &'a Crew<'a>, consumer: Consumer, alarm: Alarm) -> Self {
        let window = cli::window(&crew.run.plan.store);
        Self {
            crew,
            jobs: BTreeMap::new(),
            consumer,
            alarm,
            intake: Intake::new(crew.handler, &crew.run.plan.format, window),
            scheduler: Scheduler::new(crew.handler.jobs, window),
            done: Vec::new(),
            revoked: Vec::new(),
            guarded_seats: 0,
            is_caught_up: false,
            is_sated: false,
            may_commit: true,
            failure: None,
        }
    }

    pub fn work(mut self) -> Result<(), Failure> {
        while !self.crew.run.stop.is_requested() {
            match self.step() {
                Ok(true) => break,
                Ok(false) => self.see_to_jobs(Duration::ZERO)?,
                Err(failure) => self.fail(failure),
            }
        }
        // What is running finishes, and is committed. Polling has the commits saved meanwhile.
        self.alarm.remove(self.crew.run.stop);
        while !self.jobs.is_empty() {
            let time = self.time_until(None);
            let has_waited = self.consumer.poll_at_most(0, time).is_ok();
            self.see_to_jobs(if has_waited { Duration::ZERO } else { time })?;
        }
        let closed = self.consumer.close().map_err(Failure::from);
        self.failure.map_or(closed, Err)
    }

    /// Has the whole run stop.
    fn fail(&mut self, failure: Failure) {
        self.crew.run.stop.request();
        match &self.failure {
            Some(first) if first.to_string() == failure.to_string() => {}
            Some(_) => say(failure),
            None => self.failure = Some(failure),
        }
    }

    /// Says whether the member is done.
    fn step(&mut self) -> Result<bool, Failure> {
        for (lane, task) in self.intake.sealed.drain(..) {
            let weight = task.weight();
            self.scheduler.add(Work::new(task), lane, weight);
        }
        self.hand_over()?;
        let next_start = self.start_jobs()?;

        let run = self.crew.run;
        let has_waited_enough =
            if run.plan.follows { run.patience().is_zero() } else { self.is_caught_up };
        if self.scheduler.is_empty() && self.intake.is_empty() {
            if self.is_sated {
                return Ok(true);
            } else if has_waited_enough && run.quota.left() > 0 {
                self.is_caught_up = false;
                if self.consumer.finish()? {
                    return Ok(true);
                }
            }
        }
        self.poll(next_start).map(|()| false)
    }

    fn time_until(&self, next_start: Option<Instant>) -> Duration {
        let first = self.jobs.values().filter_map(Job::due).chain(next_start).min();
        first.map_or(Duration::MAX, |first| first.saturating_duration_since(Instant::now()))
    }

    fn poll(&mut self, next_start: Option<Instant>) -> Result<(), Failure> {
        let run = self.crew.run;
        let appetite = self.intake.appetite(self.scheduler.appetite());
        let allowed = if self.is_sated { 0 } else { appetite.min(run.quota.left()) };
        let time = match self.time_until(next_start) {
            // A batch never waits to fill, but for records that are known to be on their way.
            time if appetite > 0 && !self.intake.is_empty() => {
                if allowed == 0 || self.is_caught_up {
                    Duration::ZERO
                } else {
                    time.min(ON_THEIR_WAY)
                }
            }
            // Another member may give some of `-n` back.
            time if appetite > 0 && allowed == 0 => time.min(Duration::from_millis(50)),
            time if self.scheduler.is_empty() && allowed > 0 => time.min(run.patience()),
            time => time,
        };
        let source = |p: &TopicPartition| (run.plan.place_of(&p.topic), p.partition);
        match self.consumer.poll_at_most(allowed, time)? {
            Event::Records(records) => {
                let (topic, count) =
                    (run.plan.place_of(records.topic()), run.quota.claim(records.len()));
                (self.is_caught_up, self.is_sated) = (false, count < records.len());
                let mut records = records.take(count);
                records
                    .try_for_each(|record| self.intake.add(topic, &record))
                    .map_err(spool::failed)?;
            }
            Event::Assigned(partitions) => {
                self.is_caught_up = false;
                partitions.iter().for_each(|partition| self.intake.restart(source(partition)));
            }
            Event::Revoking(partitions) => {
                self.revoked.extend(partitions.iter().map(source));
                self.intake.seal();
            }
            Event::CaughtUp => {
                self.is_caught_up = true;
                self.intake.seal();
            }
            Event::Idle if appetite > 0 => self.intake.seal(),
            event => crate::run::notice(event),
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<(), Failure> {
        if self.revoked.is_empty() {
            return Ok(());
        }
        let is_revoked = |work: &Work| self.revoked.iter().any(|source| work.reads(source));
        // A batch has records of the partitions that stay, too, so it has to run.
        if self.crew.handler.batch.is_none() {
            self.crew.run.quota.refund(self.scheduler.withdraw(is_revoked).len() as u64);
        }
        if !self.scheduler.tasks().any(is_revoked) {
            self.revoked.clear();
            self.consumer.release()?;
        }
        Ok(())
    }

    /// Returns when the next could start.
    fn start_jobs(&mut self) -> Result<Option<Instant>, Failure> {
        while !self.crew.run.stop.is_requested() {
            let now = Instant::now();
            match self.scheduler.next_start(now) {
                Some(at) if at <= now => {}
                later => return Ok(later),
            }
            if let Err(later) = self.crew.take_turn(now) {
                return Ok(Some(later));
            }
            let Some(ticket) = self.scheduler.start(now) else { break };
            match self.start(ticket) {
                Ok(Ok(job)) => drop(self.jobs.insert(ticket, job)),
                Ok(Err(failed)) => {
                    self.conclude(ticket, Err(failed))?;
                    self.commit()?;
                }
                Err(failure) => {
                    let name = self.scheduler.task(ticket).name(self.crew);
                    return Err(Failure::new(format!("{name}: {failure}")).and(LEFT));
                }
            }
        }
        Ok(None)
    }

    fn start(&mut self, ticket: Ticket) -> Result<Result<Job<'a>, Failed>, Failure> {
        let Work { task, attempt, .. } = self.scheduler.task(ticket);
        let subject = match self.crew.handler.batch {
            Some(_) => Subject::Batch(task.records),
            None => Subject::Record(task.details().map_err(spool::failed)?),
        };
        let call = match self.crew.command.call(subject, *attempt) {
            Ok(call) => call,
            Err(failed) => return Ok(Err(failed)),
        };
        let (stdin, seats) = (task.stdin().map_err(spool::failed)?, cli::seats(&self.consumer));
        if std::mem::replace(&mut self.guarded_seats, seats.len()) != seats.len() {
            self.crew.guardian()?.hold(&seats)?;
        }
        Job::start(self.crew, &call, stdin.as_fd(), &seats, (&self.alarm, ticket))
    }

    /// Checks the jobs that need it, after waiting up to `time` for one to.
    fn see_to_jobs(&mut self, time: Duration) -> Result<(), Failure> {
        if self.jobs.is_empty() {
            return Ok(());
        }
        let mut tickets = self.alarm.wait(time)?;
        let now = Instant::now();
        let due = self.jobs.iter().filter(|(_, job)| job.due().is_some_and(|due| due <= now));
        tickets.extend(due.map(|(&ticket, _)| ticket));
        for ticket in tickets {
            self.check(ticket, now).unwrap_or_else(|failure| self.fail(failure));
        }
        self.commit().unwrap_or_else(|failure| self.fail(failure));

        // A slow reader of our stdout may have held us up, and so the other jobs.
        let held_up = now.elapsed();
        if held_up > Duration::from_millis(100) {
            self.jobs.values_mut().for_each(|job| job.allow(held_up));
        }
        Ok(())
    }

    fn check(&mut self, ticket: Ticket, now: Instant) -> Result<(), Failure> {
        let Some(mut job) = self.jobs.remove(&ticket) else { return Ok(()) };
        let (crew, stdout) = (self.crew, &self.crew.run.stdout);
        let name = |scheduler: &mut Scheduler<Work>| scheduler.task(ticket).name(crew);
        let is_over = job.check(now, stdout).and_then(|is_over| {
            let printed =
                job.captures.iter_mut().filter(|capture| is_over && !capture.is_flooded());
            let printed = capture::print(printed, stdout).map(|()| is_over);
            printed.map_err(|failure| failure.and("the command has run, and its output is lost"))
        });
        let left =
            |failure| Failure::new(format!("{}: {failure}", name(&mut self.scheduler))).and(LEFT);
        if !is_over.map_err(left)? {
            self.jobs.insert(ticket, job);
            return Ok(());
        }
        if let Some(leftover) = &job.leftover {
            let (name, program) = (name(&mut self.scheduler), crew.handler.command[0].display());
            say(format!(
                "{name}: {program} left {leftover} running, which was ended; have it wait for its \
                 children, or start them with setsid"
            ));
        }
        let verdict = match (job.verdict(), job.results()) {
            (Ok(()), Some(output)) => self.emit(ticket, output)?,
            (verdict, _) => verdict,
        };
        self.conclude(ticket, verdict)
    }

    fn emit(&mut self, ticket: Ticket, output: &mut Spool) -> Result<Result<(), Failed>, Failure> {
        let key = match self.crew.handler.batch {
            Some(_) => None,
            None => self.scheduler.task(ticket).task.details().map_err(spool::failed)?.key,
        };
        let verdict = self.crew.results.check(output, key.as_deref())?;
        if verdict.is_ok() {
            let emitted = results::emit(output, key.as_deref(), &mut self.consumer);
            emitted.inspect_err(|_| self.may_commit = false)?;
        }
        Ok(verdict)
    }

    fn conclude(&mut self, ticket: Ticket, verdict: Result<(), Failed>) -> Result<(), Failure> {
        let next = match verdict {
            Ok(()) => {
                self.crew.dead_letters.lock().streak = 0;
                Next::Commit
            }
            Err(failed) => self.scheduler.task(ticket).after_failure(self.crew, &failed)?,
        };
        match next {
            Next::Run(delay) => self.scheduler.rest(ticket, Instant::now() + delay),
            Next::Commit => self.done.push(ticket),
            Next::Leave => {}
        }
        Ok(())
    }

    /// Commits the tasks that are dealt with, and only then lets those behind them go.
    fn commit(&mut self) -> Result<(), Failure> {
        let (run, done) = (self.crew.run, std::mem::take(&mut self.done));
        let mut ranges = Vec::new();
        for &ticket in &done {
            for (&(topic, partition), offsets) in &self.scheduler.task(ticket).task.ranges {
                ranges.extend(
                    offsets.iter().map(|o| (&run.plan.topics[topic], partition, o.clone())),
                );
            }
        }
        if !ranges.is_empty() && self.may_commit {
            self.consumer.commit_ranges(ranges)?;
        }
        for ticket in done {
            let work = self.scheduler.task(ticket);
            run.spend(work.task.records);
            run.progress.add(work.task.records as usize);
            if work.advance() {
                self.scheduler.rest(ticket, Instant::now());
            } else {
                self.scheduler.finish(ticket);
            }
        }
        Ok(())
    }
}
