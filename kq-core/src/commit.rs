//! How far a group has come in one partition.

use std::ops::Range;

use crate::{Error, ErrorKind, GroupName, Offset, Result, TopicPartition};

/// The offset below which all is done, and the later offsets that were finished out of turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Commit {
    next: Offset,
    /// Ascending and never empty, with an unfinished offset before each.
    done: Vec<Range<Offset>>,
}

impl Commit {
    pub fn at(next: Offset) -> Self {
        Self { next, done: Vec::new() }
    }

    /// The first offset that is not done.
    pub fn next(&self) -> Offset {
        self.next
    }

    pub fn done(&self) -> &[Range<Offset>] {
        &self.done
    }

    /// The offset after the last that is done.
    pub fn reach(&self) -> Offset {
        self.done.last().map_or(self.next, |range| range.end)
    }

    pub fn covers(&self, offset: Offset) -> bool {
        let after = self.done.partition_point(|range| range.end <= offset);
        offset < self.next || self.done.get(after).is_some_and(|range| range.start <= offset)
    }

    /// Marks everything below `end` as done.
    pub fn advance(&mut self, end: Offset) {
        self.finish(Offset(0)..end);
    }

    /// Marks as done what `other` has.
    pub fn merge(&mut self, other: &Self) {
        self.advance(other.next);
        other.done.iter().for_each(|range| self.finish(range.clone()));
    }

    pub fn finish(&mut self, offsets: Range<Offset>) {
        if offsets.is_empty() {
            return;
        }
        let first = self.done.partition_point(|range| range.end < offsets.start);
        let after = self.done.partition_point(|range| range.start <= offsets.end);
        let join = |a: Range<Offset>, b: Range<Offset>| a.start.min(b.start)..a.end.max(b.end);
        let joined = self.done.drain(first..after).fold(offsets, join);
        if joined.start <= self.next {
            self.next = self.next.max(joined.end);
        } else {
            self.done.insert(first, joined);
        }
    }

    /// Fails if it is ahead of its partition's `end`, which no crash can bring about.
    pub fn check(&self, group: &GroupName, place: &TopicPartition, end: Offset) -> Result<()> {
        let (TopicPartition { topic, partition }, reach) = (place, self.reach());
        if reach <= end {
            return Ok(());
        }
        let message = format!(
            "group '{group}' has committed offset {reach} of topic '{topic}' partition {partition}, \
             which ends at {end}: records are lost, or the topic was restored without the group; \
             kq-admin group reset moves it"
        );
        Err(Error::new(ErrorKind::Damaged, message))
    }

    /// How many offsets below `end` are not done.
    pub fn waiting(&self, end: Offset) -> u64 {
        let done: u64 = self.done.iter().map(|range| range.end.min(end).since(range.start)).sum();
        end.since(self.next) - done
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_commit_is_the_set_of_finished_offsets(
            ranges in prop::collection::vec((0..40u64, 0..4u64), 0..40),
        ) {
            let (mut commit, mut model) = (Commit::default(), BTreeSet::new());
            for (start, length) in ranges {
                commit.finish(Offset(start)..Offset(start + length));
                model.extend(start..start + length);

                let waiting: Vec<_> = (0..50).filter(|offset| !model.contains(offset)).collect();
                prop_assert_eq!(commit.next(), Offset(waiting[0]));
                prop_assert_eq!(commit.waiting(Offset(50)), waiting.len() as u64);
                prop_assert!((0..50).all(|o| commit.covers(Offset(o)) == model.contains(&o)));
                prop_assert!(commit.done().windows(2).all(|pair| pair[0].end < pair[1].start));
            }
        }
    }
}
