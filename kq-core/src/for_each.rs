//! The plain loop over a consumer's records.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::{Consumer, Error, Event, Missed, Offset, Record, Result};

/// About this much work is done between two commits, and between two looks at the group.
const COMMIT_INTERVAL: Duration = Duration::from_millis(50);

impl Consumer {
    /// Calls `handle` for each record until the consumer has caught up, and then closes the consumer. One
    /// that [follows](crate::ConsumerOptions::follow) goes on until it is
    /// [interrupted](crate::ConsumerOptions::interrupt). It commits, and takes part in rebalances.
    ///
    /// The first error from `handle` ends the loop: the records before that one are committed, and the
    /// group's next member starts with it. In place of records that were deleted unread, `handle` gets
    /// [`Missed`]. A group is told of each gap only once, so all that are known come even after an error.
    /// After a kill or a panic, about the last 50 ms of work is repeated.
    ///
    /// The [crate's front page](crate) has an example. To emit results, or to hear of a
    /// [stall](Event::Stalled) instead of waiting it out, [poll](Self::poll).
    pub fn for_each<E: From<Error>>(
        mut self,
        mut handle: impl FnMut(Result<Record<'_>, Missed>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut max = 1;
        while !self.options.is_interrupted() {
            match self.poll_at_most(max, Duration::MAX)? {
                Event::Records(records) => {
                    let (started, count) = (Instant::now(), records.len());
                    let outcome = records.clone().enumerate().try_for_each(|(index, record)| {
                        handle(Ok(record)).map_err(|error| (index, error))
                    });
                    if let Err((handled, error)) = outcome {
                        let topic = records.topic().clone();
                        let last = |record: Record<'_>| (record.partition(), record.offset());
                        let last: BTreeMap<_, _> = records.take(handled).map(last).collect();
                        let done =
                            last.into_iter().map(|(p, at)| (&topic, p, Offset(0)..at.next()));
                        // The caller's error matters more. If this fails, those records only come again.
                        let _ = self.commit_ranges(done);
                        return Err(error);
                    }
                    max = next_poll_size(max, count, started.elapsed());
                    self.commit()?;
                }
                Event::Missed(missed) => {
                    if let Err(error) = handle(Err(missed)) {
                        // The caller has its first error already.
                        let _ = self.report_remaining_gaps(&mut handle);
                        return Err(error);
                    }
                }
                Event::Revoking(_) => self.release()?,
                Event::CaughtUp => {
                    if !self.options.follow && self.finish()? {
                        return Ok(());
                    }
                }
                Event::Assigned(_) | Event::Stalled(_) | Event::Idle => {}
            }
        }
        self.report_remaining_gaps(&mut handle)?;
        Ok(self.close()?)
    }

    /// Closing commits every gap that has been found, so `handle` must first hear of them all, whatever
    /// it answers. Returns its first error.
    fn report_remaining_gaps<E>(
        &mut self,
        handle: &mut impl FnMut(Result<Record<'_>, Missed>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        loop {
            match self.poll_at_most(0, Duration::ZERO) {
                Ok(Event::Missed(missed)) => outcome = outcome.and(handle(Err(missed))),
                Ok(Event::Assigned(_) | Event::Revoking(_) | Event::Stalled(_)) => {}
                _ => return outcome,
            }
        }
    }
}

/// How many records fit the commit interval, if `count` took `elapsed`. It at most doubles `max`, since a
/// few quick records say little of the next thousand.
fn next_poll_size(max: usize, count: usize, elapsed: Duration) -> usize {
    let fitting = COMMIT_INTERVAL.as_nanos() * count as u128 / elapsed.as_nanos().max(1);
    let limit = if count == max { max.saturating_mul(2) } else { max };
    usize::try_from(fitting).unwrap_or(usize::MAX).clamp(1, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_grows_while_records_are_quick_and_shrinks_at_once_when_they_are_slow() {
        for (max, count, millis, next) in
            [(1, 1, 0, 2), (64, 64, 1, 128), (64, 3, 0, 64), (64, 64, 100, 32), (64, 64, 9000, 1)]
        {
            assert_eq!(next_poll_size(max, count, Duration::from_millis(millis)), next);
        }
    }
}
