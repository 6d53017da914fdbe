//! What the two ends of `--to-store` keep in a folder: a group that reads one has [`Stream`]s, and a
//! topic that takes a cluster's records has a [`Landing`] for each partition that they come from.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::commit::{commit, put_commit};
use super::names::Name;
use crate::commit::{Commit, Parking};
use crate::wire::{Reader, put_bytes, put_varint};
use crate::{Offset, PartitionId, TopicName};

/// Keeps these names apart from those of inputs, logs and folders.
const NAME_SEED: u64 = 3;

/// The name, among a topic's [`names`](super::names), of the checkpoint that `parts` identify.
pub fn checkpoint_name(parts: &[&[u8]]) -> Name {
    let mut bytes = Vec::new();
    for &part in parts {
        put_bytes(&mut bytes, Some(part));
    }
    xxh3_128_with_seed(&bytes, NAME_SEED)
}

/// A series of transactions that store a group's results in a topic of another store. That store counts
/// them too, in the same step as it takes the results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// The other store, as it displays.
    pub store: String,
    pub topic: TopicName,
    /// Only the member that holds this partition's lock may use the stream.
    pub anchor: PartitionId,
    /// Names the stream in the other store. It is chosen at random.
    pub token: u64,
    /// How many transactions are known to be stored.
    pub count: u64,
    /// The commits that take effect if the next transaction turns out to be stored.
    pub pending: BTreeMap<PartitionId, Commit>,
    /// Set once the other store's count was found to be missing or wrong. The user must then decide.
    pub is_broken: bool,
}

impl Stream {
    /// Whether nobody may read this partition until the pending transaction is settled.
    pub fn holds_up(&self, partition: PartitionId) -> bool {
        !self.pending.is_empty()
            && (partition == self.anchor || self.pending.contains_key(&partition))
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        put_bytes(out, Some(self.store.as_bytes()));
        put_bytes(out, Some(self.topic.as_str().as_bytes()));
        put_varint(out, self.anchor.get().into());
        out.extend(self.token.to_le_bytes());
        put_varint(out, self.count);
        put_varint(out, self.pending.len() as u64);
        for (partition, commit) in &self.pending {
            put_varint(out, partition.get().into());
            put_whole_commit(out, commit);
        }
        put_varint(out, self.is_broken.into());
    }

    pub(super) fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            store: bytes.text()?.to_owned(),
            topic: bytes.text()?.parse().ok()?,
            anchor: bytes.partition()?,
            token: bytes.u64()?,
            count: bytes.varint()?,
            pending: bytes.list(|b| Some((b.partition()?, whole_commit(b)?)))?,
            is_broken: bytes.flag()?,
        })
    }
}

/// How far a group on Kafka has stored the results of one partition in a topic of a folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
pub struct Landing {
    /// The member that has last claimed the partition. No other may append its results.
    pub owner: u64,
    pub commit: Option<Commit>,
    /// Set while Kafka may lack `commit`: where the group stood before.
    pub unconfirmed_from: Option<Offset>,
}

#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
impl Landing {
    /// Where the group stands, given the commit that Kafka has.
    pub fn resume_from(&self, on_kafka: Option<Commit>) -> Option<Commit> {
        let Some(mut commit) = on_kafka else { return self.commit.clone() };
        // A commit that has gone back, or that differs from a confirmed one, was moved on purpose.
        if let (Some(stored), Some(from)) = (&self.commit, self.unconfirmed_from)
            && commit.next() >= from
        {
            commit.merge(stored);
        }
        Some(commit)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = self.owner.to_le_bytes().to_vec();
        put_option(&mut out, self.commit.as_ref(), put_whole_commit);
        put_option(&mut out, self.unconfirmed_from, |out, from| put_varint(out, from.0));
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes = &mut Reader(bytes);
        Some(Self {
            owner: bytes.u64()?,
            commit: option(bytes, whole_commit)?,
            unconfirmed_from: option(bytes, |b| b.varint().map(Offset))?,
        })
    }
}

/// Writes a commit with its parked keys.
fn put_whole_commit(out: &mut Vec<u8>, commit: &Commit) {
    put_commit(out, commit);
    put_option(out, commit.parking(), |out, parking| parking.encode(out));
}

fn whole_commit(bytes: &mut Reader<'_>) -> Option<Commit> {
    let mut commit = commit(bytes)?;
    if let Some(parking) = option(bytes, Parking::decode)? {
        commit.set_parking(parking);
    }
    Some(commit)
}

fn put_option<T>(out: &mut Vec<u8>, value: Option<T>, put: impl FnOnce(&mut Vec<u8>, T)) {
    put_varint(out, value.is_some().into());
    if let Some(value) = value {
        put(out, value);
    }
}

/// The outer `None` says that the bytes are malformed.
fn option<'a, T>(
    bytes: &mut Reader<'a>,
    read: impl FnOnce(&mut Reader<'a>) -> Option<T>,
) -> Option<Option<T>> {
    if bytes.flag()? { read(bytes).map(Some) } else { Some(None) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commit::KeyHash;

    #[test]
    fn a_stream_and_a_landing_round_trip_with_parked_keys() {
        let mut commit = Commit::at(Offset(3));
        commit.park(KeyHash(7), Offset(3)..Offset(9));
        let stream = Stream {
            store: "kafka://a:1".into(),
            topic: "u".parse().unwrap(),
            anchor: PartitionId::at(1),
            token: u64::MAX,
            count: 300,
            pending: [(PartitionId::at(2), commit.clone())].into(),
            is_broken: true,
        };
        let mut bytes = Vec::new();
        stream.encode(&mut bytes);
        assert_eq!(Stream::decode(&mut Reader(&bytes)), Some(stream));

        let landing = Landing { owner: 5, commit: Some(commit), unconfirmed_from: Some(Offset(1)) };
        for landing in [landing, Landing::default()] {
            assert_eq!(Landing::decode(&landing.encode()), Some(landing));
        }
    }

    #[test]
    fn a_landing_overrules_kafka_only_where_a_kill_or_an_expiry_explains_the_difference() {
        let at = |next| Commit::at(Offset(next));
        // The folder has the results up to 20.
        for (unconfirmed_from, on_kafka, expected) in [
            (Some(10), Some(10), 20),
            (Some(10), Some(25), 25),
            (Some(10), Some(5), 5),
            (Some(10), None, 20),
            (None, Some(10), 10),
            (None, None, 20),
        ] {
            let unconfirmed_from = unconfirmed_from.map(Offset);
            let landing = Landing { owner: 1, commit: Some(at(20)), unconfirmed_from };
            assert_eq!(landing.resume_from(on_kafka.map(at)), Some(at(expected)));
        }
    }
}
