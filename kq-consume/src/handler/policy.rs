//! What becomes of a task whose command has failed.

use std::time::Duration;

const MAX_DELAY: Duration = Duration::from_secs(300);

/// What a failure says of its cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// Trying again is no use.
    Record,
    /// The record is not at fault.
    World,
    Unknown,
}

pub struct Failed {
    pub blame: Blame,
    /// In words that follow the command's name, such as "exited 3".
    pub how: String,
}

pub struct Policy {
    pub retries: u32,
    pub delay: Duration,
    /// How many records in a row may be dead-lettered.
    pub dead_letters: u64,
}

/// The task that failed.
#[derive(Clone, Copy)]
pub struct Case {
    pub blame: Blame,
    /// From 1.
    pub attempt: u32,
    pub records: u64,
    pub is_half: bool,
    /// How many records have been dead-lettered since one was handled.
    pub streak: u64,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Retry(Duration),
    Halve,
    DeadLetter,
    /// End the run, and leave the records.
    GiveUp,
}

impl Policy {
    pub fn decide(&self, case: Case) -> Decision {
        let may_retry = match case.blame {
            Blame::Record => false,
            Blame::World => true,
            // Halving is a retry too, and a record that ends up alone gets all of its own.
            Blame::Unknown => !case.is_half || case.records == 1,
        };
        if may_retry && case.attempt <= self.retries {
            let doubled = self.delay.saturating_mul(2u32.saturating_pow(case.attempt - 1));
            Decision::Retry(doubled.min(MAX_DELAY.max(self.delay)))
        } else if case.blame == Blame::World || self.dead_letters == 0 {
            Decision::GiveUp
        } else if case.records > 1 {
            Decision::Halve
        } else if case.streak < self.dead_letters {
            Decision::DeadLetter
        } else {
            Decision::GiveUp
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Blame::*;
    use super::Decision::*;
    use super::*;

    #[test]
    fn each_failure_has_one_decision() {
        let after = |seconds| Retry(Duration::from_secs(seconds));
        // Blame, attempt, records, whether a half, streak; with dead letters, and without.
        let table = [
            (Unknown, 1, 1, false, 0, after(1), after(1)),
            (Unknown, 3, 1, false, 0, after(4), after(4)),
            (Unknown, 40, 1, false, 0, after(300), after(300)),
            (Unknown, 41, 1, false, 0, DeadLetter, GiveUp),
            (Unknown, 41, 1, false, 9, DeadLetter, GiveUp),
            (Unknown, 41, 1, false, 10, GiveUp, GiveUp),
            (Unknown, 1, 8, false, 0, after(1), after(1)),
            (Unknown, 41, 8, false, 0, Halve, GiveUp),
            (Unknown, 1, 4, true, 10, Halve, GiveUp),
            (Unknown, 1, 1, true, 0, after(1), after(1)),
            (Record, 1, 1, false, 0, DeadLetter, GiveUp),
            (Record, 1, 8, false, 0, Halve, GiveUp),
            (World, 2, 4, true, 0, after(2), after(2)),
            (World, 41, 1, false, 0, GiveUp, GiveUp),
            (World, 41, 8, false, 0, GiveUp, GiveUp),
        ];
        for (row, (blame, attempt, records, is_half, streak, with, without)) in
            table.into_iter().enumerate()
        {
            let case = Case { blame, attempt, records, is_half, streak };
            let policy =
                |dead_letters| Policy { retries: 40, delay: Duration::from_secs(1), dead_letters };
            assert_eq!((policy(10).decide(case), policy(0).decide(case)), (with, without), "{row}");
        }
    }
}
