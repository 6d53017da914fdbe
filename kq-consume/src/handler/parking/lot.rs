//! What is parked in one partition, and which of those records to read next. It is a pure state
//! machine: the caller brings the time, and reads the log.
//!
//! A parked key *waits* until it is due. Then its first record is *loaded*, which means that it is made
//! into a task, and with each success the key may have more records loaded at once. The records are
//! found by *sweeps* through the log. A sweep serves all the keys that want records when it begins, so
//! keys that recover together share the reading. A key leaves the sweep once it has enough, and so
//! holds up no other.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use kq_core::Offset;

use crate::handler::location::Unit;

/// When something that is parked is tried again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Due {
    /// `None` means not in this run.
    pub time: Option<Instant>,
    /// Whether it has failed in this run with no retry left.
    pub is_spent: bool,
}

impl Due {
    pub fn has_come(self, now: Instant) -> bool {
        self.time.is_some_and(|time| time <= now)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting(Due),
    /// It may have this many records loaded.
    Recovering {
        allowance: u64,
        is_in_sweep: bool,
    },
}

struct Entry {
    state: State,
    /// The offsets in which its records lie that are not loaded.
    unread: Range<Offset>,
    /// At most this many records are not done, counting those that are loaded.
    records: u64,
    loaded: u64,
}

impl Entry {
    fn has_unread(&self) -> bool {
        !self.unread.is_empty() && self.loaded < self.records
    }

    fn is_in_sweep(&self) -> bool {
        matches!(self.state, State::Recovering { is_in_sweep: true, .. })
    }

    fn leave_sweep_if_served(&mut self) {
        let has_unread = self.has_unread();
        if let State::Recovering { allowance, is_in_sweep } = &mut self.state {
            *is_in_sweep &= has_unread && self.loaded < *allowance;
        }
    }
}

#[derive(Default)]
pub struct Lot {
    entries: BTreeMap<Unit, Entry>,
}

impl Lot {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn contains(&self, unit: Unit) -> bool {
        self.entries.contains_key(&unit)
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.entries.keys().copied()
    }

    /// Those that wait, and when each is due.
    pub fn waiting(&self) -> impl Iterator<Item = (Unit, Due)> {
        self.entries.iter().filter_map(|(&unit, entry)| match entry.state {
            State::Waiting(due) => Some((unit, due)),
            State::Recovering { .. } => None,
        })
    }

    pub fn is_recovering(&self) -> bool {
        self.waiting().count() < self.len()
    }

    pub fn is_sweeping(&self) -> bool {
        self.entries.values().any(Entry::is_in_sweep)
    }

    pub fn loaded(&self) -> u64 {
        self.entries.values().map(|entry| entry.loaded).sum()
    }

    /// The offset after the last record that may be parked.
    pub fn end(&self) -> Offset {
        self.entries.values().map(|entry| entry.unread.end).max().unwrap_or_default()
    }

    /// At most how many records the sweep would have found below this offset.
    pub fn sought_below(&self, offset: Offset) -> u64 {
        let sought =
            self.entries.values().filter(|it| it.is_in_sweep() && it.unread.start < offset);
        sought.map(|entry| entry.records - entry.loaded).sum()
    }

    /// Adds something that has at most this many records within these offsets.
    pub fn park(&mut self, unit: Unit, offsets: Range<Offset>, records: u64, due: Due) {
        let entry = Entry { state: State::Waiting(due), unread: offsets, records, loaded: 0 };
        self.entries.insert(unit, entry);
    }

    /// Has a recovering unit wait again, from its record at `offset` on. The caller drops the tasks of
    /// all its loaded records.
    pub fn park_again(&mut self, unit: Unit, offset: Offset, due: Due) {
        if let Some(entry) = self.entries.get_mut(&unit) {
            (entry.state, entry.unread.start, entry.loaded) = (State::Waiting(due), offset, 0);
        }
    }

    /// Counts one more record of a parked key.
    pub fn add_record(&mut self, unit: Unit, offset: Offset) {
        if let Some(entry) = self.entries.get_mut(&unit) {
            let start = if entry.has_unread() { entry.unread.start.min(offset) } else { offset };
            entry.unread = start..entry.unread.end.max(offset.next());
            entry.records += 1;
        }
    }

    /// The offsets that the sweep is to read next. If no sweep is under way, this begins one.
    pub fn wanted(&mut self, now: Instant) -> Option<Range<Offset>> {
        if !self.is_sweeping() {
            for entry in self.entries.values_mut() {
                let allowance = match entry.state {
                    State::Waiting(due) if due.has_come(now) => 1,
                    // Waiting until half are done makes each sweep load many.
                    State::Recovering { allowance, .. } if entry.loaded <= allowance / 2 => {
                        allowance
                    }
                    _ => continue,
                };
                entry.state = State::Recovering { allowance, is_in_sweep: entry.has_unread() };
            }
        }
        let unread =
            self.entries.values().filter(|it| it.is_in_sweep()).map(|it| it.unread.clone());
        unread.reduce(|a, b| a.start.min(b.start)..a.end.min(b.end))
    }

    /// Counts a record as loaded, if the sweep is looking for it.
    pub fn take(&mut self, unit: Unit, offset: Offset) -> Taken {
        let entry = self.entries.get_mut(&unit);
        let Some(entry) = entry.filter(|it| it.is_in_sweep() && it.unread.contains(&offset)) else {
            return Taken::No;
        };
        (entry.unread.start, entry.loaded) = (offset.next(), entry.loaded + 1);
        entry.leave_sweep_if_served();
        if entry.is_in_sweep() { Taken::Yes } else { Taken::Last }
    }

    /// Notes that the sweep has offered every record from the start of what was wanted up to `position`.
    pub fn reach(&mut self, position: Offset) {
        for entry in self.entries.values_mut().filter(|entry| entry.is_in_sweep()) {
            entry.unread.start = entry.unread.start.max(position.min(entry.unread.end));
            entry.leave_sweep_if_served();
        }
    }

    /// Notes that this many loaded records are done. The unit may then have up to `most` loaded.
    pub fn finish(&mut self, unit: Unit, records: u64, most: u64) {
        let Some(entry) = self.entries.get_mut(&unit) else { return };
        (entry.loaded, entry.records) = (entry.loaded - records, entry.records - records);
        if let State::Recovering { allowance, .. } = &mut entry.state {
            *allowance = allowance.saturating_add(records).min(most);
        }
    }

    /// Takes out all that has no record left.
    pub fn take_recovered(&mut self) -> Vec<Unit> {
        let recovered = self.entries.extract_if(.., |_, it| it.loaded == 0 && !it.has_unread());
        recovered.map(|(unit, _)| unit).collect()
    }
}

/// Whether a sweep wants a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taken {
    No,
    Yes,
    /// Yes, and it wants no more of that unit, so what is wanted has changed.
    Last,
}
