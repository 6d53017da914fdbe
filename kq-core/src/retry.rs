//! What a group remembers of its handlers' failures, from one run to the next.

/// How far the attempts at a record have come, or at the batch that starts with that record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retry {
    /// How many attempts were seen to fail.
    pub failures: u32,
    /// When the next attempt may start, in milliseconds since 1970.
    pub due: i64,
    /// How many records the command was given.
    pub records: u64,
    /// Whether those records are a half of a batch that failed.
    pub is_half: bool,
    /// Whether a dead letter was put off once already, because the run was stopping.
    pub is_deferred: bool,
    /// Whether other records go on meanwhile, while those that must follow this one wait with it.
    pub is_parked: bool,
    /// Whether the whole partition is parked with it.
    pub parks_partition: bool,
    /// Whether the parked record is out of retries.
    pub is_spent: bool,
    /// How the last attempt failed.
    pub ending: Ending,
}

/// How an attempt failed. What the command printed is not kept, since that may quote the record, which
/// must be gone from the store once it is erased.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// In another way, or in a way that is not known.
    #[default]
    Other,
    /// It took longer than it may.
    Timeout,
    /// The command exited with this code, or a worker answered with it.
    Code(u8),
    /// The command died of this signal.
    Signal(u8),
}

impl Ending {
    fn to_number(self) -> u64 {
        match self {
            Self::Other => 0,
            Self::Timeout => 1,
            Self::Code(code) => 0x100 + u64::from(code),
            Self::Signal(signal) => 0x200 + u64::from(signal),
        }
    }

    fn from_number(number: u64) -> Self {
        match number {
            1 => Self::Timeout,
            0x100..0x200 => Self::Code(number as u8),
            0x200..0x300 => Self::Signal(number as u8),
            _ => Self::Other,
        }
    }
}

const IS_HALF: u64 = 1;
const IS_DEFERRED: u64 = 2;
const IS_PARKED: u64 = 4;
const IS_SPENT: u64 = 8;
const PARKS_PARTITION: u64 = 16;

impl Retry {
    /// The state as a list of numbers, which both kinds of store write after its length.
    pub(crate) fn to_numbers(self) -> [u64; 5] {
        let flags = IS_HALF * u64::from(self.is_half)
            + IS_DEFERRED * u64::from(self.is_deferred)
            + IS_PARKED * u64::from(self.is_parked)
            + IS_SPENT * u64::from(self.is_spent)
            + PARKS_PARTITION * u64::from(self.parks_partition);
        [self.failures.into(), self.due as u64, self.records, flags, self.ending.to_number()]
    }

    /// Further numbers and flags are ignored, so that a later release can add some.
    pub(crate) fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let &[failures, due, records, flags, ending] = numbers.first_chunk()?;
        Some(Self {
            failures: failures.try_into().ok()?,
            due: due as i64,
            records,
            is_half: flags & IS_HALF != 0,
            is_deferred: flags & IS_DEFERRED != 0,
            is_parked: flags & IS_PARKED != 0,
            parks_partition: flags & PARKS_PARTITION != 0,
            is_spent: flags & IS_SPENT != 0,
            ending: Ending::from_number(ending),
        })
    }
}

/// The dead letters since a command last succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Streak {
    /// How many there are.
    pub count: u64,
    /// When the last of them was sent, in milliseconds since 1970.
    pub last: i64,
}

impl Streak {
    /// Adds up the counts, and keeps the latest time. A time after `now` came from a wrong clock, and is
    /// left out, since it would hide the true times.
    pub fn sum(streaks: impl IntoIterator<Item = Self>, now: i64) -> Self {
        let mut sum = Self::default();
        for Self { count, last } in streaks {
            sum.count = sum.count.saturating_add(count);
            if last <= now {
                sum.last = sum.last.max(last);
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_later_release_adds_to_a_retry_is_ignored() {
        let (ending, first) = (Ending::Code(75), Retry::default());
        let retry = Retry { failures: 1, due: 2, records: 3, is_deferred: true, ending, ..first };
        assert_eq!(retry.to_numbers(), [1, 2, 3, 2, 331]);
        assert_eq!(Retry::from_numbers(&[1, 2, 3, 2 + 32, 331, 9]), Some(retry));
        assert_eq!(Retry::from_numbers(&[1, 2, 3]), None);
    }

    #[test]
    fn a_sum_of_streaks_has_the_latest_time_that_is_not_in_the_future() {
        let streaks = [(1, 50), (2, 900), (4, 70)].map(|(count, last)| Streak { count, last });
        assert_eq!(Streak::sum(streaks, 100), Streak { count: 7, last: 70 });
    }
}
