//! A set of offsets that has all up to some point, and ranges beyond it.

use std::ops::Range;

use crate::Offset;
use crate::wire::{Reader, put_varint};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OffsetSet {
    /// The lowest offset that is not in the set.
    next: Offset,
    /// The ranges ascend, none is empty, and an offset that is not in the set lies before each.
    ranges: Vec<Range<Offset>>,
}

impl OffsetSet {
    pub fn below(next: Offset) -> Self {
        Self { next, ranges: Vec::new() }
    }

    pub fn next(&self) -> Offset {
        self.next
    }

    #[cfg(any(test, feature = "kafka", feature = "probe"))]
    pub fn ranges(&self) -> &[Range<Offset>] {
        &self.ranges
    }

    /// The offset after the highest in the set.
    pub fn reach(&self) -> Offset {
        self.ranges.last().map_or(self.next, |range| range.end)
    }

    pub fn contains(&self, offset: Offset) -> bool {
        self.next_from(offset) != offset
    }

    /// The lowest offset that is not in the set, and not below `offset`.
    pub fn next_from(&self, offset: Offset) -> Offset {
        let after = self.ranges.partition_point(|range| range.end <= offset);
        match self.ranges.get(after) {
            Some(range) if range.start <= offset => range.end,
            _ => offset.max(self.next),
        }
    }

    /// How many offsets below `end` are not in the set.
    pub fn missing(&self, end: Offset) -> u64 {
        let lengths = self.ranges.iter().map(|range| range.end.min(end).since(range.start));
        end.since(self.next) - lengths.sum::<u64>()
    }

    pub fn insert(&mut self, offsets: Range<Offset>) {
        if offsets.is_empty() {
            return;
        }
        let first = self.ranges.partition_point(|range| range.end < offsets.start);
        let after = self.ranges.partition_point(|range| range.start <= offsets.end);
        let join = |a: Range<Offset>, b: Range<Offset>| a.start.min(b.start)..a.end.max(b.end);
        let joined = self.ranges.drain(first..after).fold(offsets, join);
        if joined.start <= self.next {
            self.next = self.next.max(joined.end);
        } else {
            self.ranges.insert(first, joined);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.insert(Offset(0)..other.next);
        for range in &other.ranges {
            self.insert(range.clone());
        }
    }

    /// Keeps only this many ranges, the lowest.
    #[cfg(any(test, feature = "kafka", feature = "probe"))]
    pub fn truncate(&mut self, ranges: usize) {
        self.ranges.truncate(ranges);
    }

    /// Writes `next` and the number of ranges, and then a gap and a length for each range.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut last = self.next;
        put_varint(out, last.0);
        put_varint(out, self.ranges.len() as u64);
        for range in &self.ranges {
            put_varint(out, range.start.since(last));
            put_varint(out, range.end.since(range.start));
            last = range.end;
        }
    }

    pub fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let mut set = Self::below(Offset(bytes.varint()?));
        for _ in 0..bytes.varint()? {
            let start = set.reach() + bytes.varint()?;
            set.insert(start..start + bytes.varint()?);
        }
        Some(set)
    }
}
