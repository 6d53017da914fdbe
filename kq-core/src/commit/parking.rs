//! The part of a commit that lets a group go on past the records of some keys, however many those
//! records are. Its size grows with the keys, and not with their records.

use std::collections::BTreeMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::offset_set::OffsetSet;
use crate::Offset;
use crate::wire::{Reader, put_varint};

/// What a commit knows a key by. Two keys with one hash merely wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyHash(pub u64);

impl KeyHash {
    /// The hash is stored, so every release must compute the same.
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_64(key))
    }
}

/// The records of one key that the group has passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParkedKey {
    /// The key's records below this offset are done.
    pub first: Offset,
    /// Whether the record at `first` is known to be one of them.
    pub starts_at_record: bool,
    /// At most this many are left. There are fewer if retention or compaction has taken some, or if a
    /// consumer that does not park keys has handled some.
    pub records: u64,
}

/// Every record in `passed` is done, except those of the `keys` from their first offsets on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parking {
    pub(super) passed: OffsetSet,
    pub(super) keys: BTreeMap<KeyHash, ParkedKey>,
    /// Goes up with each change, so that a merge can tell the later of two states.
    pub(super) revision: u64,
}

impl Parking {
    pub(super) fn new(done: &OffsetSet) -> Self {
        Self { passed: done.clone(), keys: BTreeMap::new(), revision: 0 }
    }

    /// Whether a record with this offset and key is one of those that were passed over.
    pub(super) fn holds(&self, offset: Offset, key: KeyHash) -> bool {
        self.keys.get(&key).is_some_and(|parked| parked.first <= offset)
            && self.passed.contains(offset)
    }

    /// Adds a record of `key`, whose own offset is the last of `offsets`.
    pub(super) fn add(&mut self, key: KeyHash, offsets: Range<Offset>) {
        let first = Offset(offsets.end.0.saturating_sub(1));
        let alone = ParkedKey { first, starts_at_record: true, records: 0 };
        let parked = self.keys.entry(key).or_insert(alone);
        if first < parked.first {
            (parked.first, parked.starts_at_record) = (first, true);
        }
        parked.records = parked.records.saturating_add(1);
        self.passed.insert(offsets);
    }

    /// Moves each key past the offsets that are `done`, and forgets the keys that have no record left.
    pub(super) fn follow(&mut self, done: &OffsetSet) {
        self.passed.merge(done);
        let reach = self.passed.reach();
        self.keys.retain(|_, parked| {
            let first = done.next_from(parked.first);
            if first > parked.first {
                let records = parked.records.saturating_sub(parked.starts_at_record.into());
                *parked = ParkedKey { first, starts_at_record: false, records };
            }
            parked.records > 0 && parked.first < reach
        });
    }

    /// The offset below which every record is done.
    pub(super) fn next(&self) -> Offset {
        self.keys.values().map(|parked| parked.first).fold(self.passed.next(), Offset::min)
    }

    /// At most this many records below `end` are not done.
    pub(super) fn waiting(&self, end: Offset) -> u64 {
        let parked = self.keys.values().map(|parked| parked.records.min(end.since(parked.first)));
        parked.fold(self.passed.missing(end), u64::saturating_add)
    }

    /// Drops the higher half of the ranges that were passed, so that their records come again. Returns
    /// false if there are none.
    #[cfg(any(test, feature = "kafka", feature = "probe"))]
    pub(crate) fn shorten(&mut self) -> bool {
        let ranges = self.passed.ranges().len();
        self.passed.truncate(ranges / 2);
        ranges > 0
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        put_varint(out, self.revision);
        self.passed.encode(out);
        put_varint(out, self.keys.len() as u64);
        for (key, parked) in &self.keys {
            out.extend(key.0.to_le_bytes());
            for number in [parked.first.0, parked.starts_at_record.into(), parked.records] {
                put_varint(out, number);
            }
        }
    }

    pub(crate) fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let (revision, passed) = (bytes.varint()?, OffsetSet::decode(bytes)?);
        let keys = bytes.list(|b| {
            let (key, first) = (KeyHash(b.u64()?), Offset(b.varint()?));
            Some((key, ParkedKey { first, starts_at_record: b.flag()?, records: b.varint()? }))
        })?;
        Some(Self { passed, keys, revision })
    }
}
