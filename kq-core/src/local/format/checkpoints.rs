//! Notes that are saved in a topic's head with an append, so that records and the word that they
//! were stored cannot part.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::offsets::{commit, put_commit};
use crate::commit::Commit;
use crate::wire::{Reader, put_varint};
use crate::{NewRecord, PartitionId};

/// How many named inputs a topic remembers.
const MAX_INPUTS: usize = 1024;
/// Odd, with its bits well spread: 2⁶⁴ over the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    /// The one used longest ago first.
    inputs: Vec<Input>,
    transforms: Vec<Transform>,
}

#[derive(Clone, Debug)]
pub enum Checkpoint {
    Input(Input),
    Transform(Transform),
}

/// How much of a named input is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    /// The hash of its name.
    pub name: u128,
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
    pub commits: BTreeMap<PartitionId, Commit>,
}

impl Input {
    #[inline]
    pub fn add(&mut self, record: &NewRecord<'_>) {
        // Each step can be undone, so a difference in one record is never lost in those after it.
        for bytes in [record.key, record.value] {
            let mixed = self.hash ^ bytes.map_or(0, xxh3_64);
            self.hash = mixed.wrapping_mul(MULTIPLIER).rotate_left(32);
        }
        self.count += 1;
    }
}

impl Checkpoints {
    pub fn input(&self, name: u128) -> Option<Input> {
        self.inputs.iter().find(|input| input.name == name).copied()
    }

    pub fn transform(&self, token: u64) -> Option<&Transform> {
        self.transforms.iter().find(|transform| transform.token == token)
    }

    pub fn has_transforms(&self) -> bool {
        !self.transforms.is_empty()
    }

    pub fn set(&mut self, checkpoint: Checkpoint) {
        match checkpoint {
            Checkpoint::Input(input) => {
                self.inputs.retain(|other| other.name != input.name);
                self.inputs.push(input);
                self.inputs.drain(..self.inputs.len().saturating_sub(MAX_INPUTS));
            }
            Checkpoint::Transform(new) => {
                match self.transforms.iter_mut().find(|old| old.owner == new.owner) {
                    // The other partitions are other members'.
                    Some(old) if old.token == new.token => old.commits.extend(new.commits),
                    Some(old) => *old = new,
                    None => self.transforms.push(new),
                }
            }
        }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        put_varint(out, self.inputs.len() as u64);
        for Input { name, count, hash } in &self.inputs {
            out.extend(name.to_le_bytes());
            out.extend(count.to_le_bytes());
            out.extend(hash.to_le_bytes());
        }
        put_varint(out, self.transforms.len() as u64);
        for Transform { owner, token, commits } in &self.transforms {
            out.extend(owner.to_le_bytes());
            out.extend(token.to_le_bytes());
            put_varint(out, commits.len() as u64);
            for (partition, commit) in commits {
                put_varint(out, partition.get().into());
                put_commit(out, commit);
            }
        }
    }

    pub(super) fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let inputs =
            bytes.list(|b| Some(Input { name: b.u128()?, count: b.u64()?, hash: b.u64()? }))?;
        let transforms = bytes.list(|b| {
            let (owner, token) = (b.u64()?, b.u64()?);
            Some(Transform {
                owner,
                token,
                commits: b.list(|b| Some((b.partition()?, commit(b)?)))?,
            })
        })?;
        Some(Self { inputs, transforms })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Offset;

    #[test]
    fn the_names_used_last_are_kept_and_transforms_always() {
        let input = |name| Checkpoint::Input(Input { name, count: 1, hash: 2 });
        let mut checkpoints = Checkpoints::default();
        checkpoints.set(Checkpoint::Transform(transform(7, 0)));
        (0..1024).chain([0, 1024]).for_each(|name| checkpoints.set(input(name)));

        let known = [0, 1, 2, 1024].map(|name| checkpoints.input(name).is_some());
        assert_eq!(known, [true, false, true, true]);
        assert_eq!(checkpoints.transform(7), Some(&transform(7, 0)));
        let mut bytes = Vec::new();
        checkpoints.encode(&mut bytes);
        assert_eq!(Checkpoints::decode(&mut Reader(&bytes)), Some(checkpoints));
    }

    #[test]
    fn members_add_to_a_transform_and_a_new_token_replaces_it() {
        let mut checkpoints = Checkpoints::default();
        checkpoints.set(Checkpoint::Transform(transform(7, 0)));
        checkpoints.set(Checkpoint::Transform(transform(7, 1)));
        assert_eq!(checkpoints.transform(7).unwrap().commits.len(), 2);
        checkpoints.set(Checkpoint::Transform(transform(8, 1)));
        assert_eq!(checkpoints.transforms, [transform(8, 1)]);
    }

    #[test]
    fn an_input_is_told_by_its_keys_its_values_and_their_order() {
        let hash = |records: &[NewRecord<'_>]| {
            let mut input = Input { name: 0, count: 0, hash: 0 };
            records.iter().for_each(|record| input.add(record));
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

    fn transform(token: u64, partition: usize) -> Transform {
        let commits = [(PartitionId::at(partition), Commit::at(Offset(5)))].into();
        Transform { owner: 1, token, commits }
    }
}
