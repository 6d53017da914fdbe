//! The lot and the scheduler together, against the promise that each key's records succeed once each
//! and in order, and that a failing key holds no other up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kq_core::Offset;
use kq_core::cli::internals::KeyHash;
use proptest::prelude::*;

use super::lot::{Due, Lot, Taken};
use crate::handler::location::Unit;
use crate::handler::scheduler::{Scheduler, TaskId};

const WINDOW: u64 = 6;
const MOST_LOADED: u64 = 4;
const KEYS: u64 = 4;

#[derive(Clone, Copy)]
struct Task {
    offset: u64,
    is_parked: bool,
}

/// A member of one partition, whose records have the keys in `log`.
struct Member {
    log: Vec<u64>,
    read: u64,
    scheduler: Scheduler<Task>,
    running: Vec<TaskId>,
    lot: Lot,
    now: Instant,
    succeeded: BTreeMap<u64, Vec<u64>>,
}

impl Member {
    fn unit(&self, offset: u64) -> Unit {
        Unit::Key(KeyHash(self.log[offset as usize]))
    }

    fn add(&mut self, task: Task) {
        self.scheduler.add(task, Some(self.log[task.offset as usize]), 1);
    }

    fn poll(&mut self) {
        let offset = self.read;
        if offset < self.log.len() as u64 && self.scheduler.capacity() > 0 {
            self.read += 1;
            if self.lot.contains(self.unit(offset)) {
                self.lot.add_record(self.unit(offset), Offset::new(offset));
            } else {
                self.add(Task { offset, is_parked: false });
            }
        }
    }

    /// Reads at most this many records for the sweep.
    fn walk(&mut self, most: usize) {
        let Some(wanted) = self.lot.wanted(self.now) else { return };
        let mut position = wanted.start;
        for offset in (wanted.start.get()..wanted.end.get()).take(most) {
            position = Offset::new(offset + 1);
            let taken = self.lot.take(self.unit(offset), Offset::new(offset));
            if taken != Taken::No {
                self.add(Task { offset, is_parked: true });
            }
            if taken == Taken::Last {
                break;
            }
        }
        self.lot.reach(position);
        self.lot.take_recovered();
    }

    fn start(&mut self) {
        self.running.extend(self.scheduler.start(self.now));
    }

    fn end(&mut self, pick: usize, fails: impl Fn(u64) -> bool) {
        let Some(index) = pick.checked_rem(self.running.len()) else { return };
        let task = self.scheduler.remove(self.running.remove(index)).unwrap();
        let (key, unit) = (self.log[task.offset as usize], self.unit(task.offset));
        if !fails(key) {
            self.succeeded.entry(key).or_default().push(task.offset);
            if task.is_parked {
                self.lot.finish(unit, 1, MOST_LOADED);
                self.lot.take_recovered();
            }
            return;
        }
        let offset = Offset::new(task.offset);
        let due = Due { time: Some(self.now + Duration::from_secs(2)), is_spent: false };
        match task.is_parked {
            true => self.lot.park_again(unit, offset, due),
            false => self.lot.park(unit, offset..offset.next(), 1, due),
        }
        for later in self.scheduler.withdraw(|other| self.log[other.offset as usize] == key) {
            if !later.is_parked {
                self.lot.add_record(unit, Offset::new(later.offset));
            }
        }
    }

    /// Goes on for long enough to do all that can be done.
    fn work(&mut self, fails: impl Fn(u64) -> bool) {
        for _ in 0..4 * self.log.len() + 8 {
            self.now += Duration::from_secs(1);
            self.poll();
            self.walk(usize::MAX);
            self.start();
            self.end(0, &fails);
        }
    }

    fn offsets_of(&self, key: u64) -> Vec<u64> {
        (0..self.log.len() as u64).filter(|&offset| self.log[offset as usize] == key).collect()
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn each_key_succeeds_once_and_in_order_and_waits_for_no_other(
        log in prop::collection::vec(0..KEYS, 0..60),
        slots in 1..4usize,
        steps in prop::collection::vec((0..12u8, 0..8usize), 0..300),
    ) {
        let (running, lot, succeeded) = Default::default();
        let (scheduler, now) = (Scheduler::new(slots, WINDOW), Instant::now());
        let mut member = Member { log, read: 0, scheduler, running, lot, now, succeeded };
        for (step, pick) in steps {
            match step {
                0..3 => member.poll(),
                3..6 => member.start(),
                6 | 7 => member.end(pick, |_| false),
                8 => member.end(pick, |_| true),
                9 | 10 => member.walk(pick),
                _ => member.now += Duration::from_secs(1),
            }
            prop_assert!(member.lot.loaded() <= KEYS * MOST_LOADED);
        }

        member.work(|key| key == 0);
        for key in 1..KEYS {
            prop_assert_eq!(member.succeeded.remove(&key).unwrap_or_default(), member.offsets_of(key));
        }
        member.work(|_| false);
        prop_assert_eq!(member.succeeded.remove(&0).unwrap_or_default(), member.offsets_of(0));
        prop_assert!(member.succeeded.is_empty() && member.lot.len() == 0);
    }
}
