//! Waiting for a while, or for a condition, unless a signal comes first.

use std::time::{Duration, Instant};

use kq_core::cli::{Failure, Stop};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

const FIRST_INTERVAL: Duration = Duration::from_millis(2);
const LONGEST_INTERVAL: Duration = Duration::from_millis(200);
/// An interval is at least this many times as long as the last test took, which on a cluster or in a
/// large group may be long.
const REST_PER_WORK: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Waited {
    Enough,
    TimedOut,
    Interrupted,
}

/// Returns false if a signal has ended the sleep.
pub fn sleep(stop: Stop, time: Duration) -> bool {
    let time = Timespec::try_from(time).ok();
    retry_on_intr(|| poll(&mut [PollFd::new(&stop, PollFlags::IN)], time.as_ref())) == Ok(0)
}

/// Tests a condition until it holds. The first test is at once, and the last at the timeout.
pub fn until(
    stop: Stop,
    timeout: Duration,
    mut holds: impl FnMut() -> Result<bool, Failure>,
) -> Result<Waited, Failure> {
    let (began, mut interval) = (Instant::now(), FIRST_INTERVAL);
    loop {
        let tested = Instant::now();
        if holds()? {
            return Ok(Waited::Enough);
        }
        let left = timeout.saturating_sub(began.elapsed());
        if left.is_zero() {
            return Ok(Waited::TimedOut);
        }
        // A poll that merely fails must not pass for a signal, after which a command does not fail.
        if !sleep(stop, interval.max(tested.elapsed() * REST_PER_WORK).min(left))
            && stop.signal().is_some()
        {
            return Ok(Waited::Interrupted);
        }
        interval = LONGEST_INTERVAL.min(interval * 2);
    }
}
