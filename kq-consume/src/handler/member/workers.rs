//! A member's workers: giving each task to one, and acting on the answer.

use std::time::Instant;

use kq_core::cli::{Failure, internals};

use super::Member;
use crate::handler::scheduler::TaskId;
use crate::handler::worker::Outcome;

impl Member<'_> {
    pub(super) fn send_to_worker(&mut self, id: TaskId) -> Result<(), Failure> {
        let partition_locks = internals::partition_locks(&self.consumer);
        let task = &mut self.scheduler.task(id).task;
        self.workers.send(id, task, &partition_locks, &self.epoll, self.clock.now())
    }

    /// Checks one worker, and acts on the outcome of its task if that has come.
    pub(super) fn check_worker(&mut self, token: u64, now: Instant) -> Result<(), Failure> {
        let task = self.workers.task_of(token);
        let checked = self.workers.check(token, &self.epoll, now);
        if self.workers.is_out_of_step && self.context.handler.to.is_some() {
            self.may_commit = false;
        }
        let Some(id) = task else { return checked.map(drop) };
        let verdict = match checked.map_err(|failure| self.left_after(id, failure))? {
            None => return Ok(()),
            Some(Outcome::Unread) => {
                self.scheduler.postpone(id, Instant::now());
                return Ok(());
            }
            Some(Outcome::Done(text)) if self.context.handler.to.is_some() => {
                self.emit_results(id, &text)?
            }
            Some(Outcome::Done(_)) => Ok(()),
            Some(Outcome::Failed(failed)) => Err(failed),
        };
        self.act_on(id, verdict)
    }
}
