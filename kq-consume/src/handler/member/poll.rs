//! A member's polls: how many records to ask for, how long to wait, and what each event means.

use std::time::{Duration, Instant};

use kq_core::cli::{Failure, internals};
use kq_core::{Event, TopicPartition};

use super::Member;
use crate::handler::location::InputPartition;
use crate::handler::spill;
use crate::notices;

/// The longest that an open batch waits for records which exist, and have not been fetched yet.
const FETCH_TIMEOUT: Duration = Duration::from_secs(2);
/// Nothing signals that another member has given some of `-n` back, so the quota is read this often.
const QUOTA_INTERVAL: Duration = Duration::from_millis(50);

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
    fn set_unless_limit_reached(&mut self, state: Self) {
        if *self != Self::LimitReached {
            *self = state;
        }
    }
}

impl Member<'_> {
    /// Polls once. It returns by `next_start`, or sooner if a job needs a check.
    pub(super) fn poll(&mut self, next_start: Option<Instant>) -> Result<(), Failure> {
        let run = self.context.run;
        let capacity = self.batcher.capacity(self.scheduler.capacity());
        let allowed = match self.input {
            InputState::LimitReached => 0,
            InputState::Reading | InputState::CaughtUp => capacity.min(run.quota.left()),
        };
        let timeout = self.time_until_due(next_start).min(self.poll_timeout(capacity, allowed));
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
                for record in records.take(claimed) {
                    self.batcher.add(topic_index, &record).map_err(spill::failed)?;
                }
            }
            Event::Assigned(partitions) => {
                self.input.set_unless_limit_reached(InputState::Reading);
                for partition in &partitions {
                    let retries = internals::retries(&self.consumer, partition);
                    self.batcher.restart(to_input(partition), retries);
                }
            }
            Event::Revoking(partitions) => {
                self.revoked.extend(partitions.iter().map(to_input));
                self.batcher.seal();
            }
            Event::CaughtUp => {
                self.input.set_unless_limit_reached(InputState::CaughtUp);
                self.batcher.seal();
            }
            Event::Idle if capacity > 0 => self.batcher.seal(),
            event => notices::tell_of_event(event),
        }
        Ok(())
    }

    /// How long a poll may wait, when the member has room for `capacity` records and `-n` lets it
    /// take `allowed` of them.
    fn poll_timeout(&self, capacity: usize, allowed: usize) -> Duration {
        let could_run_open_batch = capacity > 0 && !self.batcher.is_empty();
        if could_run_open_batch {
            // A batch never waits to fill, except for records that are known to be on their way.
            let is_more_coming = allowed > 0 && self.input == InputState::Reading;
            if is_more_coming { FETCH_TIMEOUT } else { Duration::ZERO }
        } else if capacity > 0 && allowed == 0 {
            QUOTA_INTERVAL
        } else if self.scheduler.is_empty() && allowed > 0 {
            self.context.run.idle_time_left()
        } else {
            Duration::MAX
        }
    }
}
