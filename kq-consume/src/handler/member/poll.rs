//! A member's polls: how many records to ask for, how long to wait, and what each event means.

use std::time::{Duration, Instant};

use kq_core::cli::{self, Failure, internals};
use kq_core::{Event, TopicPartition};

use super::Member;
use crate::handler::location::InputPartition;
use crate::handler::parking::Admission;
use crate::handler::spill;
use crate::notices;
use crate::plan::{HandlerPlan, Plan};

/// The longest that an open batch waits for records which exist, and have not been fetched yet.
const FETCH_TIMEOUT: Duration = Duration::from_secs(2);
/// Nothing signals that another member has given some of `-n` back, so the quota is read this often.
const QUOTA_INTERVAL: Duration = Duration::from_millis(50);
/// The most polls in a row that bring only parked records, so that running jobs are not kept waiting.
const MAX_POLLS: usize = 1024;

/// Whether more records are to come.
#[derive(Clone, Copy, PartialEq)]
pub enum InputState {
    Reading,
    /// Every record that exists has been polled.
    CaughtUp,
    /// Records were polled that `-n` had no room for. No later record may be handled, since its
    /// commit would cover those.
    LimitReached,
}

impl InputState {
    pub fn set_unless_limit_reached(&mut self, state: Self) {
        if *self != Self::LimitReached {
            *self = state;
        }
    }
}

impl Member<'_> {
    /// Polls for the next event. It waits no longer than `longest`, or until a job needs a check.
    pub(super) fn poll(&mut self, mut longest: Duration) -> Result<(), Failure> {
        for _ in 0..MAX_POLLS {
            if !self.poll_once(longest)? {
                break;
            }
            longest = Duration::ZERO;
        }
        Ok(())
    }

    /// Returns whether the poll has brought only records that are parked, and so changed nothing.
    fn poll_once(&mut self, longest: Duration) -> Result<bool, Failure> {
        let run = self.context.run;
        let capacity = self.batcher.capacity(self.scheduler.capacity());
        let allowed = match self.input {
            InputState::LimitReached => 0,
            InputState::Reading | InputState::CaughtUp => capacity.min(run.quota.left()),
        };
        let timeout = longest.min(self.poll_timeout(capacity, allowed));
        let to_input = |assigned: &TopicPartition| InputPartition {
            topic_index: run.plan.topic_index(&assigned.topic),
            partition: assigned.partition,
        };
        match self.consumer.poll_at_most(allowed, timeout)? {
            Event::Records(records) => {
                let topic_index = run.plan.topic_index(records.topic());
                let claimed = run.quota.claim(records.len());
                self.input = if claimed < records.len() {
                    InputState::LimitReached
                } else {
                    InputState::Reading
                };
                let linger =
                    linger_left(run.plan, self.context.handler, internals::append_time(&records));
                let (mut parked, mut unclaimed) = (Vec::new(), claimed);
                for record in records.take(claimed) {
                    let location = self.batcher.locate(topic_index, &record);
                    match self.parking.admit(&location) {
                        Admission::Run => {
                            let retry = self.batcher.take_retry(&location);
                            self.batcher
                                .add(location, &record, retry, linger)
                                .map_err(spill::failed)?;
                            unclaimed -= 1;
                        }
                        Admission::Park => parked.push(location),
                        Admission::Drop => {}
                    }
                }
                self.parking.pass_over(&mut self.consumer, &parked);
                run.quota.refund(unclaimed as u64);
                return Ok(unclaimed == claimed);
            }
            Event::Assigned(partitions) => {
                self.input.set_unless_limit_reached(InputState::Reading);
                for input in partitions.iter().map(to_input) {
                    self.restart(input);
                    self.parking.assign(&mut self.consumer, input)?;
                }
            }
            Event::Revoking(partitions) => {
                // The group may be reset while it is paused, which clears the count of dead letters.
                if run
                    .plan
                    .group
                    .as_ref()
                    .is_some_and(|it| internals::groups::is_paused(&run.plan.store, it))
                {
                    self.context.dead_letters().end_streak();
                }
                for input in partitions.iter().map(to_input) {
                    self.revoked.push(input);
                    self.parking.revoke(input);
                }
                self.batcher.seal();
            }
            Event::CaughtUp => {
                self.input.set_unless_limit_reached(InputState::CaughtUp);
                self.batcher.seal_overdue();
            }
            Event::Idle if capacity > 0 && allowed == 0 => self.batcher.seal(),
            // A search can go on for long between two records, and has an end.
            Event::Idle
                if run.plan.has_filter
                    && !run.plan.follows
                    && self.input == InputState::Reading => {}
            Event::Idle if capacity > 0 => self.batcher.seal_overdue(),
            event => notices::tell_of_event(event),
        }
        Ok(false)
    }

    /// How long a poll may wait, when the member has room for `capacity` records and `-n` lets it
    /// take `allowed` of them.
    fn poll_timeout(&self, capacity: usize, allowed: usize) -> Duration {
        let could_run_open_batch = capacity > 0 && !self.batcher.is_empty();
        if could_run_open_batch {
            // A batch waits only as long as it may linger, and for records that are on their way.
            match (allowed, self.input) {
                (0, _) => Duration::ZERO,
                (_, InputState::Reading) => FETCH_TIMEOUT,
                _ => self.batcher.linger_left(),
            }
        } else if capacity > 0 && allowed == 0 {
            QUOTA_INTERVAL
        } else if self.scheduler.is_empty() && allowed > 0 {
            // A member that takes up parked records stays, however long it has been idle.
            let is_at_rest = self.parking.is_at_rest(Instant::now());
            if is_at_rest { self.context.run.idle_time_left() } else { Duration::MAX }
        } else {
            Duration::MAX
        }
    }
}

/// How long a record that was appended at this time may wait for its batch to fill. The wait counts
/// from when the record could first be read, so a backlog has none left.
fn linger_left(plan: &Plan, handler: &HandlerPlan, appended: i64) -> Duration {
    let until = cli::time_after(appended, plan.delay.saturating_add(handler.linger));
    if handler.linger.is_zero() {
        Duration::ZERO
    } else {
        cli::time_until(until).min(handler.linger)
    }
}
