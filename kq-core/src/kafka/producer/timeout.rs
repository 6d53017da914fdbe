//! How long a staged transaction may take.
//!
//! Until a dead producer's transaction has timed out, the topic's readers wait. So the timeout starts at
//! no more than a slow network needs, and grows only if that proves too short, as under a quota.

use std::time::Duration;

/// The default of a broker's `transaction.max.timeout.ms`.
const LONGEST: Duration = Duration::from_secs(900);

/// The timeout for the first attempt to send so many bytes.
pub fn first(bytes: u64) -> Duration {
    Duration::from_secs(30 + (bytes >> 20)).min(LONGEST)
}

/// An attempt that has failed.
pub struct Attempt {
    pub timeout: Duration,
    pub took: Duration,
    pub acknowledged: u64,
    pub records: u64,
}

impl Attempt {
    /// The timeout for another attempt, if this one was only too slow. It is twice what all the records
    /// would have taken at the same rate.
    pub fn next_timeout(&self) -> Option<Duration> {
        if self.took < self.timeout || self.acknowledged == 0 || self.timeout >= LONGEST {
            return None;
        }
        let needed = self.took.as_secs_f64() * self.records as f64 / self.acknowledged as f64;
        Some(Duration::from_secs_f64((2.0 * needed).min(LONGEST.as_secs_f64())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_attempt_that_ran_out_of_time_while_it_made_progress_is_repeated() {
        let cases = [
            (30, 40, 50, Some(160)),
            (30, 40, 1, Some(900)),
            (30, 29, 50, None),
            (30, 40, 0, None),
            (900, 910, 50, None),
        ];
        for (timeout, took, acknowledged, next) in cases {
            let [timeout, took] = [timeout, took].map(Duration::from_secs);
            let attempt = Attempt { timeout, took, acknowledged, records: 100 };
            assert_eq!(attempt.next_timeout(), next.map(Duration::from_secs));
        }
    }
}
