//! Waiting for a condition, with a deadline.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

/// Only a test that fails waits this long, so it can allow for a busy machine.
const DEADLINE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "waited {DEADLINE:?} in vain until {what}");
}

/// Waits until `look` gives `expected`. A failure shows what it gave last.
#[track_caller]
pub fn wait_for<T: PartialEq<E> + Debug, E: Debug>(expected: E, mut look: impl FnMut() -> T) {
    let mut last = None;
    if !comes_true(|| *last.insert(look()) == expected) {
        panic!("waited {DEADLINE:?} for {expected:?}, and last saw {last:?}");
    }
}

pub(crate) fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > DEADLINE {
            return false;
        }
        thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(50)),
        );
    }
    true
}
