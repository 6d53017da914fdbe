//! Checkpoints: progress that is written to a topic's head by the append that stores its records,
//! so that no crash can leave one without the other.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::commit::{commit, parking, parkings, put_commit, put_parking};
use super::names::{Entry, Name, Names};
use crate::commit::Commit;
use crate::offset::Sequence;
use crate::wire::{Reader, put_varint};
use crate::{NewRecord, PartitionId};

/// Odd, with its bits well spread: 2⁶⁴ over the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Every append writes the dropped transforms, so a head remembers only this many.
const MAX_DROPPED: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    pub names: Names,
    pub transforms: Vec<Transform>,
    /// The token and `stored_to` of the transforms that were dropped last, oldest first. A group that
    /// is copied back from a backup lists its token again, and its results are still here.
    pub dropped: Vec<(u64, Sequence)>,
}

#[derive(Clone, Debug)]
pub enum Checkpoint {
    Input(Input),
    /// The name and the state of one of the [`bookmarks`](super::bookmarks).
    Bookmark(Name, Vec<u8>),
    Transform(Transform),
}

/// How much of a named input is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub name: Name,
    pub count: u64,
    /// The hash of those records' keys and values.
    pub hash: u64,
}

/// Commits that a group made for another topic, with the records that it stored in this one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    /// The hash of the group's name and of the topic that it reads.
    pub owner: u64,
    /// The commits count only while the group's offsets hold this token.
    pub token: u64,
    /// This topic's sequence number after the last of those records. The append fills it in.
    pub stored_to: Sequence,
    pub commits: BTreeMap<PartitionId, Commit>,
}

impl Input {
    pub fn empty(name: Name) -> Self {
        Self { name, count: 0, hash: 0 }
    }

    #[inline]
    pub fn add(&mut self, record: &NewRecord<'_>) {
        // Each step is invertible, so two hashes that differ stay different after equal records.
        for bytes in [record.key, record.value] {
            let mixed = self.hash ^ bytes.map_or(0, xxh3_64);
            self.hash = mixed.wrapping_mul(MULTIPLIER).rotate_left(32);
        }
        self.count += 1;
    }

    pub fn decode(name: Name, state: &mut Reader<'_>) -> Option<Self> {
        Some(Self { name, count: state.varint()?, hash: state.u64()? })
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut state = Vec::new();
        put_varint(&mut state, self.count);
        state.extend(self.hash.to_le_bytes());
        state
    }

    fn entry(&self, sequence: Sequence) -> Entry {
        Entry { sequence, state: self.encode() }
    }
}

impl Transform {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.owner.to_le_bytes());
        out.extend(self.token.to_le_bytes());
        put_varint(out, self.commits.len() as u64);
        for (partition, commit) in &self.commits {
            put_varint(out, partition.get().into());
            put_commit(out, commit);
        }
        put_varint(out, self.stored_to.0);
        let parkings =
            parkings(self.commits.iter().map(|(&partition, commit)| (partition, commit)));
        put_varint(out, parkings.len() as u64);
        for parking in parkings {
            put_parking(out, parking);
        }
    }

    pub(super) fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let mut transform = Self::decode_format_1(bytes)?;
        transform.stored_to = Sequence(bytes.varint()?);
        for (partition, parking) in bytes.list::<_, Vec<_>>(parking)? {
            transform.commits.get_mut(&partition)?.set_parking(parking);
        }
        Some(transform)
    }

    fn decode_format_1(bytes: &mut Reader<'_>) -> Option<Self> {
        let (owner, token) = (bytes.u64()?, bytes.u64()?);
        let commits = bytes.list(|b| Some((b.partition()?, commit(b)?)))?;
        Some(Self { owner, token, stored_to: Sequence(0), commits })
    }
}

impl Checkpoints {
    pub fn transform(&self, token: u64) -> Option<&Transform> {
        self.transforms.iter().find(|transform| transform.token == token)
    }

    /// The sequence number after the last results that were stored under this token.
    pub fn stored_to(&self, token: u64) -> Sequence {
        let dropped = || self.dropped.iter().rfind(|it| it.0 == token).map(|it| it.1);
        self.transform(token).map(|it| it.stored_to).or_else(dropped).unwrap_or_default()
    }

    pub fn drop_transforms(&mut self, is_unlisted: impl Fn(u64) -> bool) {
        let unlisted = self.transforms.extract_if(.., |transform| is_unlisted(transform.token));
        self.dropped.extend(unlisted.map(|transform| (transform.token, transform.stored_to)));
        self.dropped.drain(..self.dropped.len().saturating_sub(MAX_DROPPED));
    }

    /// Records a checkpoint, as of the topic's sequence number `sequence`.
    pub fn set(&mut self, checkpoint: Checkpoint, sequence: Sequence) {
        match checkpoint {
            Checkpoint::Input(input) => {
                self.names.recent.insert(input.name, input.entry(sequence));
            }
            Checkpoint::Bookmark(name, state) => {
                self.names.recent.insert(name, Entry { sequence, state });
            }
            Checkpoint::Transform(new) => {
                let new = Transform { stored_to: sequence, ..new };
                match self.transforms.iter_mut().find(|old| old.owner == new.owner) {
                    // The commits of other partitions belong to other members, and are kept.
                    Some(old) if old.token == new.token => {
                        old.commits.extend(new.commits);
                        old.stored_to = sequence;
                    }
                    Some(old) => *old = new,
                    None => self.transforms.push(new),
                }
            }
        }
    }

    pub(super) fn decode_format_1(bytes: &mut Reader<'_>) -> Option<Self> {
        let recent = bytes.list(|b| {
            let input = Input { name: b.u128()?, count: b.u64()?, hash: b.u64()? };
            Some((input.name, input.entry(Sequence(0))))
        })?;
        let transforms = bytes.list(Transform::decode_format_1)?;
        Some(Self { names: Names { recent, tables: Vec::new() }, transforms, dropped: Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Offset;

    #[test]
    fn members_add_to_a_transform_and_a_new_token_replaces_it() {
        let mut checkpoints = Checkpoints::default();
        let mut set = |token, partition, sequence| {
            let commits = [(PartitionId::at(partition), Commit::at(Offset(5)))].into();
            let transform = Transform { owner: 1, token, stored_to: Sequence(0), commits };
            checkpoints.set(Checkpoint::Transform(transform), Sequence(sequence));
            let [only] = &checkpoints.transforms[..] else { panic!("an owner has one") };
            (only.token, only.commits.len(), only.stored_to.0)
        };
        assert_eq!([set(7, 0, 3), set(7, 1, 4), set(8, 1, 9)], [(7, 1, 3), (7, 2, 4), (8, 1, 9)]);
    }

    #[test]
    fn an_input_is_told_by_its_keys_its_values_and_their_order() {
        let hash = |records: &[NewRecord<'_>]| {
            let mut input = Input::empty(0);
            for record in records {
                input.add(record);
            }
            input.hash
        };
        let [a, b, empty] = [&b"a"[..], b"b", b""].map(NewRecord::new);
        let inputs = [
            [a, b],
            [b, a],
            [a, empty],
            [a, NewRecord::null()],
            [a, empty.key(b"b")],
            [a, b.key(b"")],
        ];
        let hashes: std::collections::BTreeSet<_> =
            inputs.iter().map(|input| hash(input)).collect();
        assert_eq!(hashes.len(), inputs.len());
    }
}
