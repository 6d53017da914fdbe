//! Carrying out the policy's decision about a failed attempt.
//!
//! What is to become of a task is stored before it is said, so that a kill cannot take back what the
//! user has read.

use std::sync::atomic::Ordering;
use std::time::Duration;

use kq_core::cli::internals::{self, Retry};
use kq_core::cli::{self, Failure, Time, say, time_after};
use kq_core::{Consumer, TopicName};

use super::Work;
use super::messages::explain_refusal;
use crate::handler::context::HandlerContext;
use crate::handler::dead_letter::DeadLetter;
use crate::handler::policy::{Blame, Case, Decision, Failed};
use crate::handler::spill;

/// What the member is to do with a task after an attempt.
pub enum Next {
    /// Run it again, or run its first half, after this long.
    RunAfter(Duration),
    /// Commit it, since it has succeeded or is a dead letter.
    Commit,
    /// Leave it for the next run, since this run is ending.
    Leave,
    /// Park its one record.
    Park(Park),
}

pub struct Park {
    /// The record, and how it has failed.
    pub what: String,
    /// The number of the attempt that has failed.
    pub attempt: u32,
    pub delay: Duration,
    /// Whether no retry is left.
    pub is_spent: bool,
}

impl Work {
    /// Acts on a failed attempt. An error ends the run.
    pub fn after_failure(
        &mut self,
        context: &HandlerContext<'_>,
        consumer: &mut Consumer,
        failed: &Failed,
    ) -> Result<Next, Failure> {
        let error = format!("{} {}", context.handler.command[0].display(), failed.how);
        let what = format!("{}: {error}", self.name(context));
        let (is_stopping, left) = (context.run.stop.is_requested(), context.left());
        self.retry.ending = failed.ending;
        let (blame, attempt) = (failed.blame, self.attempt());
        let case = Case {
            blame,
            attempt,
            records: self.task.records,
            is_half: self.retry.is_half,
            may_defer: is_stopping && !self.retry.is_deferred,
        };
        let cannot_store = |failure| Failure::new(format!("{what}; {failure}")).and(left);

        match (context.policy.decide(case), &context.handler.dead_letter) {
            (Decision::Retry(delay), _) => {
                let due = time_after(cli::now(), delay);
                self.retry = Retry { failures: attempt, due, ..self.retry };
                self.store_retries(context, consumer).map_err(cannot_store)?;
                if !is_stopping {
                    let retries = context.policy.retries;
                    say(format!("{what}; retry {attempt} of {retries} in {}", Time(delay)));
                    return Ok(Next::RunAfter(delay));
                }
            }
            (Decision::Park { delay, is_spent }, _) => {
                self.retry =
                    Retry { failures: attempt, due: time_after(cli::now(), delay), ..self.retry };
                return Ok(Next::Park(Park { what, attempt, delay, is_spent }));
            }
            (Decision::Halve, _) => {
                let [first, second] = self.task.halve().map_err(spill::failed)?;
                self.halves.extend([second, first]);
                self.advance();
                self.store_retries(context, consumer).map_err(cannot_store)?;
                if !is_stopping {
                    if !case.is_half {
                        let sought = if context.policy.keeps_going {
                            "keys that fail"
                        } else {
                            "bad records"
                        };
                        say(format!("{what}; halving it to find the {sought}"));
                    }
                    return Ok(Next::RunAfter(Duration::ZERO));
                }
            }
            (Decision::Defer, _) => {
                self.retry = Retry { failures: attempt, due: 0, is_deferred: true, ..self.retry };
                self.store_retries(context, consumer).map_err(cannot_store)?;
            }
            (Decision::DeadLetter, Some(to)) => {
                // A dead letter would bring an erased record's bytes back into the store.
                if self.report_if_erased(context)? {
                    return Ok(Next::Commit);
                }
                return self.dead_letter(context, consumer, to, failed, &error);
            }
            // The run is already stopping for the signal that ended the command.
            (Decision::Discount, _) if blame == Blame::Signal => {}
            (Decision::Discount, _) => {
                return Err(Failure::new(what).and(self.advice(context, blame)));
            }
            (Decision::GiveUp | Decision::DeadLetter, _) if is_stopping => {
                let cleared = internals::set_retries(consumer, self.cleared_retries(context));
                cleared.map_err(|error| cannot_store(error.into()))?;
            }
            (Decision::GiveUp | Decision::DeadLetter, _) => {
                let failure = Failure::new(what).and(self.advice(context, blame));
                return Err(self.give_up(context, consumer, failure));
            }
        }
        say(format!("{what}; {left}"));
        Ok(Next::Leave)
    }

    /// Moves the task's one record to the dead-letter topic, or else gives up.
    fn dead_letter(
        &mut self,
        context: &HandlerContext<'_>,
        consumer: &mut Consumer,
        to: &TopicName,
        failed: &Failed,
        error: &str,
    ) -> Result<Next, Failure> {
        let what = format!("{}: {error}", self.name(context));
        let details = self.task.details().map_err(spill::failed)?;
        let mut headers = Vec::new();
        let record = details.record(&mut headers).map_err(spill::failed)?;
        let letter = DeadLetter {
            to,
            location: &details.location,
            record,
            blame: failed.blame,
            error,
            attempts: self.attempt(),
            stderr: failed.stderr.as_deref().unwrap_or_default(),
        };
        let mut producer = context.dead_letters();
        let sent = producer.send_within_limit(context.run.plan, context.handler, consumer, &letter);
        let left = context.left();
        let why_not = match sent {
            Ok(Ok(())) => {
                say(format!("{what}; moved to topic '{to}'"));
                return Ok(Next::Commit);
            }
            Ok(Err(refusal)) => format!("{what}; {left}, {}", explain_refusal(&refusal)),
            Err(cause) => {
                format!("{what}, and cannot be dead-lettered: {}; {left}", cli::explain(&cause))
            }
        };
        Err(self.give_up(context, consumer, Failure::new(why_not)))
    }

    /// Gives the next run a fresh set of retries, and returns the failure that ends this run.
    fn give_up(
        &self,
        context: &HandlerContext<'_>,
        consumer: &mut Consumer,
        failure: Failure,
    ) -> Failure {
        context.has_given_up.store(true, Ordering::SeqCst);
        match internals::set_retries(consumer, self.cleared_retries(context)) {
            Ok(()) => failure,
            Err(error) => failure.and(error),
        }
    }
}
