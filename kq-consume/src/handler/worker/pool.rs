//! A member's workers. One is started only for a task that finds none idle, so there are never more
//! than the scheduler has slots.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor, Read};
use std::os::fd::BorrowedFd;
use std::time::Instant;

use kq_core::cli::{Failure, say};

use super::{FIRST_SILENCE, Outcome, Worker, refuse_output};
use crate::epoll::Epoll;
use crate::handler::clock::Clock;
use crate::handler::context::HandlerContext;
use crate::handler::job::Job;
use crate::handler::policy::Blame;
use crate::handler::scheduler::TaskId;
use crate::handler::spill;
use crate::handler::task::Task;

pub struct Pool<'a> {
    context: &'a HandlerContext<'a>,
    /// The workers by their epoll tokens.
    workers: BTreeMap<u64, Worker<'a>>,
    /// The task of each worker that has one.
    tasks: BTreeMap<u64, TaskId>,
    next_token: u64,
    /// Whether a worker has answered out of turn, so that results may be under the wrong keys.
    pub is_out_of_step: bool,
}

impl<'a> Pool<'a> {
    pub fn new(context: &'a HandlerContext<'a>) -> Self {
        Self {
            context,
            workers: BTreeMap::new(),
            tasks: BTreeMap::new(),
            next_token: 0,
            is_out_of_step: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.workers.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub fn task_of(&self, token: u64) -> Option<TaskId> {
        self.tasks.get(&token).copied()
    }

    /// When each worker needs a check, unless `epoll` reports its token before that.
    pub fn next_checks(&self) -> impl Iterator<Item = (u64, Instant)> {
        self.workers.iter().filter_map(|(&token, worker)| Some((token, worker.next_check()?)))
    }

    /// Gives a task to an idle worker, or else to a new one.
    pub fn send(
        &mut self,
        id: TaskId,
        task: &mut Task,
        partition_locks: &[BorrowedFd<'_>],
        epoll: &Epoll,
        now: Instant,
    ) -> Result<(), Failure> {
        let text = self.text_of(task)?;
        let idle = self.workers.keys().copied().find(|token| !self.tasks.contains_key(token));
        let mut worker = match idle.and_then(|token| self.workers.remove(&token)) {
            Some(worker) => worker,
            None => {
                self.next_token += 1;
                Worker::start(self.context, partition_locks, epoll, self.next_token)?
            }
        };
        worker.send(text, epoll, now)?;
        self.tasks.insert(worker.token, id);
        self.workers.insert(worker.token, worker);
        Ok(())
    }

    /// What a worker reads of a task.
    fn text_of(&self, task: &mut Task) -> Result<Box<dyn BufRead>, Failure> {
        if task.holds_delimiter {
            let end = self.context.run.plan.format.end().unwrap_or_default().escape_ascii();
            return Err(Failure::new(format!(
                "the record holds the delimiter '{end}', so a worker would take it for more than \
                 one; -J sends any record as one line"
            )));
        }
        let records = task.text().map_err(spill::failed)?;
        Ok(match self.context.handler.batch {
            Some(_) => Box::new(Cursor::new(format!("{}\n", task.records)).chain(records)),
            None => records,
        })
    }

    /// Checks a worker, and returns the outcome of its task if that has come. After an error the
    /// worker is killed.
    pub fn check(
        &mut self,
        token: u64,
        epoll: &Epoll,
        now: Instant,
    ) -> Result<Option<Outcome>, Failure> {
        let Some(worker) = self.workers.get_mut(&token) else { return Ok(None) };
        let checked = worker.check(epoll, now);
        self.is_out_of_step |= worker.is_out_of_step;
        if worker.job.is_over() || checked.is_err() {
            if let Some(notice) = worker.job.leftover_notice() {
                say(notice);
            }
            self.workers.remove(&token);
        }
        if !matches!(checked, Ok(None)) {
            self.tasks.remove(&token);
        }
        checked
    }

    /// Closes the stdin of each worker, and waits until all have ended. None may have a task.
    pub fn close(self, epoll: &Epoll, clock: &Clock) -> Result<(), Failure> {
        let (context, began) = (self.context, clock.now());
        let mut jobs: Vec<_> = self.workers.into_values().map(|it| it.close(began)).collect();
        let (mut explain_at, mut result) = (Some(began + FIRST_SILENCE), Ok(()));
        while !jobs.is_empty() {
            let due = jobs.iter().filter_map(Job::next_check).chain(explain_at).min();
            epoll.wait(clock.sleep_before(due))?;
            let now = clock.now();
            jobs.retain_mut(|job| {
                has_ended(context, job, now).map(|has_ended| !has_ended).unwrap_or_else(|failure| {
                    result = Err(failure);
                    false
                })
            });
            let is_slow = explain_at.take_if(|due| *due <= now).is_some() && !jobs.is_empty();
            if is_slow {
                let program = context.handler.command[0].display();
                say(format!("waiting for {program}, which should exit at the end of its stdin"));
            }
        }
        result
    }
}

/// Checks a worker whose stdin is closed. It fails unless the worker ends silently and with success.
fn has_ended(
    context: &HandlerContext<'_>,
    job: &mut Job<'_>,
    now: Instant,
) -> Result<bool, Failure> {
    let is_over = job.check(now, &context.run.stdout)?;
    refuse_output(context, &job.captures.take_results())?;
    if !is_over {
        return Ok(false);
    }
    job.print_output(&context.run.stdout)?;
    if let Some(notice) = job.leftover_notice() {
        say(notice);
    }
    match job.exit_verdict(context.run.stop.signal()) {
        Err(failed) if failed.blame != Blame::Signal => Err(Failure::new(format!(
            "{} {} at the end of its stdin; the records that it has answered stay committed",
            context.handler.command[0].display(),
            failed.how
        ))),
        _ => Ok(true),
    }
}
