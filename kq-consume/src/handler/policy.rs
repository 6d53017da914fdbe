//! What becomes of a task whose command has failed.

use std::time::Duration;

use kq_core::cli::internals::{Ending, Retry};
use kq_core::cli::time_after;

/// What a failure says of its cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// The record is bad, so trying again is no use.
    Record,
    /// Something that the command needs is down, and the record is not at fault.
    World,
    /// The command could not start the program that does its work.
    Setup,
    /// The command died of the signal that is stopping the run, which says nothing of the record.
    Signal,
    Unknown,
}

/// An attempt that has failed. Unlike a `Failure`, it need not end the run.
pub struct Failed {
    pub blame: Blame,
    /// How it failed, in words that follow the command's name, such as "exited 3".
    pub how: String,
    /// The same as the group remembers it.
    pub ending: Ending,
    /// The start of the command's last line on stderr, if that was captured.
    pub stderr: Option<String>,
}

impl Failed {
    pub fn new(blame: Blame, how: impl Into<String>) -> Self {
        Self { blame, how: how.into(), ending: Ending::Other, stderr: None }
    }
}

pub struct Policy {
    pub retries: u32,
    /// The wait before the first retry. It doubles for each later one.
    pub delay: Duration,
    pub max_delay: Duration,
    /// How many records in a row may be dead-lettered.
    pub dead_letters: u64,
    /// Whether a record that would hold the others up is parked.
    pub keeps_going: bool,
}

/// The task that failed.
#[derive(Clone, Copy)]
pub struct Case {
    pub blame: Blame,
    /// The number of the attempt that failed, counted from 1.
    pub attempt: u32,
    pub records: u64,
    /// Whether the task is a half of a batch that failed.
    pub is_half: bool,
    /// Whether the run is stopping, and has not put this dead letter off before.
    pub may_defer: bool,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Retry(Duration),
    /// Let other keys go on, and try again after the delay.
    Park {
        delay: Duration,
        is_spent: bool,
    },
    Halve,
    DeadLetter,
    /// Count the failure, but leave the dead letter to the next run: the stop may be the cause.
    Defer,
    /// End the run, and leave the records to start again at attempt 1.
    GiveUp,
    /// End the run, and leave the records as if this attempt had not been made.
    Discount,
}

impl Policy {
    pub fn decide(&self, case: Case) -> Decision {
        match self.decide_in_turn(case) {
            decision if !self.keeps_going => decision,
            // Only the keys that fail are to wait, so they must be found first.
            Decision::Retry(_) | Decision::GiveUp if case.records > 1 => Decision::Halve,
            Decision::Retry(delay) => Decision::Park { delay, is_spent: false },
            Decision::GiveUp => Decision::Park { delay: self.max_delay, is_spent: true },
            decision => decision,
        }
    }

    /// The decision for a task that the others wait for.
    fn decide_in_turn(&self, case: Case) -> Decision {
        let may_retry = match case.blame {
            Blame::Setup | Blame::Signal => return Decision::Discount,
            Blame::Record => false,
            Blame::World => true,
            // A half is not retried, since halving it again is already another try. A record that
            // ends up alone gets the full number of retries.
            Blame::Unknown => !case.is_half || case.records == 1,
        };
        if may_retry && case.attempt <= self.retries {
            Decision::Retry(self.delay_after(case.attempt))
        } else if case.blame == Blame::World || self.dead_letters == 0 {
            Decision::GiveUp
        } else if case.records > 1 {
            Decision::Halve
        } else if case.may_defer {
            Decision::Defer
        } else {
            Decision::DeadLetter
        }
    }

    fn delay_after(&self, failures: u32) -> Duration {
        let Some(doublings) = failures.checked_sub(1) else { return Duration::ZERO };
        self.delay.saturating_mul(2u32.saturating_pow(doublings)).min(self.max_delay)
    }

    /// Fits a state that an earlier run has stored to this policy, and to a task of `records` records.
    pub fn resume(&self, stored: Retry, records: u64, now: i64) -> Retry {
        let stored = match (self.keeps_going, stored.is_spent) {
            (true, true) => Retry { due: stored.due.min(now), ..stored },
            (true, false) => stored,
            // Had this run spent the retries, it would have cleared them.
            (false, true) => Retry { records: stored.records, ..Retry::default() },
            (false, false) => Retry { is_parked: false, ..stored },
        };
        // A record that now stands alone is not charged with the failures of its batch.
        let failures = if records == 1 && stored.records > 1 { 0 } else { stored.failures };
        // The clock may have been wrong, or the earlier run may have had a longer delay.
        let due = stored.due.min(time_after(now, self.delay_after(failures)));
        let is_half = stored.is_half && self.dead_letters > 0;
        Retry { failures, due, records, is_half, ..stored }
    }
}

#[cfg(test)]
mod tests {
    use super::Blame::*;
    use super::Decision::{DeadLetter, Defer, Discount, GiveUp, Halve};
    use super::*;

    fn policy(dead_letters: u64) -> Policy {
        let (delay, max_delay) = (Duration::from_secs(1), Duration::from_secs(300));
        Policy { retries: 40, delay, max_delay, dead_letters, keeps_going: false }
    }

    #[test]
    fn each_failure_has_one_decision() {
        let after = |seconds| Decision::Retry(Duration::from_secs(seconds));
        // Blame, attempt, records, whether a half, whether it may defer; with dead letters, and without.
        let table = [
            (Unknown, 1, 1, false, false, after(1), after(1)),
            (Unknown, 3, 1, false, true, after(4), after(4)),
            (Unknown, 40, 1, false, false, after(300), after(300)),
            (Unknown, 41, 1, false, false, DeadLetter, GiveUp),
            (Unknown, 41, 1, false, true, Defer, GiveUp),
            (Unknown, 1, 8, false, false, after(1), after(1)),
            (Unknown, 41, 8, false, false, Halve, GiveUp),
            (Unknown, 1, 4, true, true, Halve, GiveUp),
            (Unknown, 1, 1, true, false, after(1), after(1)),
            (Record, 1, 1, false, false, DeadLetter, GiveUp),
            (Record, 1, 1, false, true, Defer, GiveUp),
            (Record, 1, 8, false, false, Halve, GiveUp),
            (World, 2, 4, true, false, after(2), after(2)),
            (World, 41, 1, false, true, GiveUp, GiveUp),
            (World, 41, 8, false, false, GiveUp, GiveUp),
            (Setup, 1, 1, false, false, Discount, Discount),
            (Setup, 41, 8, false, false, Discount, Discount),
            (Signal, 41, 1, false, false, Discount, Discount),
        ];
        for (row, (blame, attempt, records, is_half, may_defer, with, without)) in
            table.into_iter().enumerate()
        {
            let case = Case { blame, attempt, records, is_half, may_defer };
            assert_eq!((policy(10).decide(case), policy(0).decide(case)), (with, without), "{row}");
        }
    }

    #[test]
    fn a_run_that_keeps_going_parks_single_records_and_halves_batches() {
        let park =
            |seconds, is_spent| Decision::Park { delay: Duration::from_secs(seconds), is_spent };
        // Blame, attempt, records; with dead letters, and without.
        let table = [
            (Unknown, 2, 1, park(2, false), park(2, false)),
            (Unknown, 41, 1, DeadLetter, park(300, true)),
            (Record, 1, 1, DeadLetter, park(300, true)),
            (World, 41, 1, park(300, true), park(300, true)),
            (World, 1, 8, Halve, Halve),
            (Record, 1, 8, Halve, Halve),
            (Setup, 1, 8, Discount, Discount),
        ];
        for (row, (blame, attempt, records, with, without)) in table.into_iter().enumerate() {
            let case = Case { blame, attempt, records, is_half: false, may_defer: false };
            let decide = |letters| Policy { keeps_going: true, ..policy(letters) }.decide(case);
            assert_eq!((decide(10), decide(0)), (with, without), "{row}");
        }
    }

    #[test]
    fn a_stored_state_is_fitted_to_the_run_that_resumes_it() {
        let state = |(failures, due, records, is_half)| Retry {
            failures,
            due,
            records,
            is_half,
            ..Retry::default()
        };
        // The stored state, the task's records, the limit on dead letters, and the state at time 1,000.
        let table = [
            ((3, 500, 1, false), 1, 10, (3, 500, 1, false)),
            ((3, 4000, 1, false), 1, 10, (3, 4000, 1, false)),
            ((3, i64::MAX, 1, false), 1, 10, (3, 5000, 1, false)),
            ((3, 4000, 8, false), 5, 10, (3, 4000, 5, false)),
            ((3, 4000, 8, false), 1, 10, (0, 1000, 1, false)),
            ((0, 0, 4, true), 4, 10, (0, 0, 4, true)),
            ((0, 0, 4, true), 4, 0, (0, 0, 4, false)),
        ];
        for (row, (stored, records, dead_letters, resumed)) in table.into_iter().enumerate() {
            let found = policy(dead_letters).resume(state(stored), records, 1000);
            assert_eq!(found, state(resumed), "{row}");
        }
    }
}
