//! Whether a record is among those to be erased. It does no I/O.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::local::format::batch::{BatchHeader, flag};
use crate::local::format::erasures::{Erasures, KeyDigest};
use crate::local::format::manifest::TopicId;
use crate::local::maintenance::scan::SoundBatch;
use crate::offset::Sequence;
use crate::{Offset, PartitionId};

pub struct Selector<'a> {
    topic: TopicId,
    erasures: &'a Erasures,
    /// The keys behind the digests, if they are known. They save hashing every record's key.
    keys: Option<BTreeSet<&'a [u8]>>,
    /// No stripe from this sequence number on is selected.
    end: Sequence,
}

impl<'a> Selector<'a> {
    pub fn new(topic: TopicId, erasures: &'a Erasures) -> Self {
        Self { topic, erasures, keys: None, end: Sequence(u64::MAX) }
    }

    pub fn knowing(self, keys: &'a [Vec<u8>]) -> Self {
        Self { keys: Some(keys.iter().map(Vec::as_slice).collect()), ..self }
    }

    pub fn before(self, end: Sequence) -> Self {
        Self { end, ..self }
    }

    /// Whether these offsets may have a selected record.
    pub fn may_be_in(&self, partition: PartitionId, offsets: &Range<Offset>) -> bool {
        !self.erasures.keys.is_empty() || self.names_one_of(partition, offsets)
    }

    /// Whether a batch may have a selected record, whatever its body holds.
    pub fn may_be_under(&self, partition: PartitionId, header: &BatchHeader) -> bool {
        (!self.erasures.keys.is_empty() && header.flags & flag::KEYS != 0)
            || self.names_one_of(partition, &header.offsets())
    }

    fn names_one_of(&self, partition: PartitionId, offsets: &Range<Offset>) -> bool {
        let next = self.erasures.records.range((partition, offsets.start)..).next();
        next.is_some_and(|&record| record < (partition, offsets.end))
    }

    pub fn selects(
        &self,
        partition: PartitionId,
        batch: &SoundBatch,
        (index, offset): (usize, Offset),
    ) -> bool {
        let stripe = batch.header.stripe;
        let is_erased = |key: &[u8]| {
            if self.erasures.keys.is_empty()
                || self.keys.as_ref().is_some_and(|it| !it.contains(key))
            {
                return false;
            }
            let erased_at = self.erasures.keys.get(&KeyDigest::of(self.topic, key));
            erased_at.is_some_and(|&erased_at| stripe < erased_at)
        };
        stripe < self.end
            && (self.erasures.records.contains(&(partition, offset))
                || batch.columns.key(batch.body(), index).is_some_and(is_erased))
    }
}
