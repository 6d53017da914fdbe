//! The list of what has been erased from a topic, which tells a backup what to drop. The store may no
//! longer have those records, so the list describes them as the user did.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::head::Head;
use super::manifest::TopicId;
use super::tagged::{FieldWriter, Fields};
use crate::offset::Sequence;
use crate::wire::{Reader, checksum, put_varint};
use crate::{Offset, PartitionId};

const RECORDS: u64 = 2;
const KEYS: u64 = 4;

/// Stands for a key, which may itself be the secret. The hash is a cryptographic one, since XXH3 of a
/// short input can be reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyDigest(u128);

impl KeyDigest {
    pub fn of(topic: TopicId, key: &[u8]) -> Self {
        let digest = Sha256::new().chain_update(topic.to_bytes()).chain_update(key).finalize();
        Self(u128::from_le_bytes(std::array::from_fn(|index| digest[index])))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Erasures {
    pub records: BTreeSet<(PartitionId, Offset)>,
    /// For each key, the topic's sequence number when it was last erased. Later records stay.
    pub keys: BTreeMap<KeyDigest, Sequence>,
}

impl Erasures {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.keys.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        self.records.extend(&other.records);
        for (&key, &before) in &other.keys {
            let known = self.keys.entry(key).or_insert(before);
            *known = before.max(*known);
        }
    }

    /// The erasures that `done` does not cover.
    pub fn without(&self, done: &Self) -> Self {
        let mut keys = self.keys.clone();
        keys.retain(|key, before| done.keys.get(key).is_none_or(|done| done < before));
        Self { records: &self.records - &done.records, keys }
    }

    /// These erasures, cut back to the records that a log with this head has had.
    pub fn within(&self, head: &Head) -> Self {
        let mut records = self.records.clone();
        records.retain(|(partition, offset)| {
            head.partitions.get(partition.index()).is_some_and(|extent| *offset < extent.end)
        });
        let keys = self.keys.iter().map(|(&key, &before)| (key, before.min(head.sequence)));
        Self { records, keys: keys.collect() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut value = FieldWriter::new();
        value.items(RECORDS, &self.records, |out, (partition, offset)| {
            put_varint(out, partition.get().into());
            put_varint(out, offset.0);
        });
        value.items(KEYS, &self.keys, |out, (key, before)| {
            out.extend(key.0.to_le_bytes());
            put_varint(out, before.0);
        });
        let value = value.into_bytes();
        [&checksum([&value[..]]).to_le_bytes()[..], &value].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        if bytes.u32()? != checksum([bytes.0]) {
            return None;
        }
        let fields = Fields::parse(bytes.0, &[RECORDS, KEYS])?;
        let records = fields.items(RECORDS, |b| Some((b.partition()?, Offset(b.varint()?))))?;
        let keys = fields.items(KEYS, |b| Some((KeyDigest(b.u128()?), Sequence(b.varint()?))))?;
        Some(Self { records: records.into_iter().collect(), keys: keys.into_iter().collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn erasures(offset: u64, key_before: u64) -> Erasures {
        Erasures {
            records: [(PartitionId::at(1), Offset(offset))].into(),
            keys: [(KeyDigest::of(TopicId(1), b"alice"), Sequence(key_before))].into(),
        }
    }

    #[test]
    fn a_list_comes_back_only_from_all_of_its_bytes() {
        let bytes = erasures(7, 9).encode();
        assert_eq!(Erasures::decode(&bytes), Some(erasures(7, 9)));
        assert!((0..bytes.len()).all(|end| Erasures::decode(&bytes[..end]).is_none()));
    }

    #[test]
    fn a_key_that_is_erased_again_is_not_covered_by_its_earlier_erasure() {
        let (earlier, later) = (erasures(1, 5), erasures(2, 9));
        let mut all = later.clone();
        all.add(&earlier);
        assert_eq!(all.without(&earlier), later);
        assert!(earlier.without(&all).is_empty());
    }
}
