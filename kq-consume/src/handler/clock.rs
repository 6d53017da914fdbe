//! The clock that a member times its commands by. It runs only while the member attends to them.
//!
//! While a member is stopped, frozen or blocked on a write, nobody reads its commands' pipes, so the
//! commands may be held up through no fault of theirs. A process is not told how long it was stopped.
//! So a member with a deadline reads the clock at every tick, and a longer gap counts as two ticks.

use std::cell::Cell;
use std::time::{Duration, Instant};

const SHORTEST_TICK: Duration = Duration::from_millis(5);
const LONGEST_TICK: Duration = Duration::from_millis(100);

pub struct Clock {
    tick: Duration,
    /// The real time of the last reading, and what the clock showed then.
    last_reading: Cell<(Instant, Instant)>,
}

impl Clock {
    /// A clock on which one stop costs a command about a tenth of its `timeout` at most.
    pub fn new(timeout: Option<Duration>) -> Self {
        let tick = timeout.map_or(LONGEST_TICK, |timeout| timeout / 20);
        let now = Instant::now();
        Self { tick: tick.clamp(SHORTEST_TICK, LONGEST_TICK), last_reading: Cell::new((now, now)) }
    }

    /// The time on this clock. It can be compared only with the clock's other readings.
    pub fn now(&self) -> Instant {
        let (read_at, shown) = self.last_reading.get();
        let real = Instant::now();
        let now = shown + (real - read_at).min(2 * self.tick);
        self.last_reading.set((real, now));
        now
    }

    /// How long the member may sleep, if it has something to do when this clock shows `due`.
    pub fn sleep_before(&self, due: Option<Instant>) -> Duration {
        due.map_or(Duration::MAX, |due| due.saturating_duration_since(self.now()).min(self.tick))
    }
}
