//! A group's commits for one topic.

use super::head::Head;
use super::manifest::TopicId;
use crate::commit::Commit;
use crate::offset::{MAX_PARTITIONS, Sequence};
use crate::wire::{Reader, put_bytes, put_varint};
use crate::{Offset, PartitionId, TopicName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub topic: TopicName,
    /// Where the topic ended when the newest member joined. No member that drains leaves before.
    pub target: Sequence,
    /// Empty until the first member has committed its starting point.
    pub commits: Vec<Commit>,
    /// The topics whose heads may hold later commits.
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub topic: TopicName,
    pub id: TopicId,
    /// Drawn when the topic is named here, so that no checkpoint from before a reset counts.
    pub token: u64,
}

impl Offsets {
    /// The most bytes that this many partitions take, with no record finished out of turn.
    pub fn room_for(partitions: usize) -> usize {
        273 + 11 * partitions
    }

    /// A partition that is younger than the group starts at 0, so none of its records is skipped.
    pub fn commit(&self, partition: PartitionId) -> Commit {
        self.commits.get(partition.index()).cloned().unwrap_or_default()
    }

    pub fn commit_mut(&mut self, partition: PartitionId) -> &mut Commit {
        if self.commits.len() <= partition.index() {
            self.commits.resize(partition.index() + 1, Commit::default());
        }
        &mut self.commits[partition.index()]
    }

    /// Adds what these commits have done. Nothing is ever undone by it.
    pub fn merge<'a>(&mut self, commits: impl IntoIterator<Item = (PartitionId, &'a Commit)>) {
        commits
            .into_iter()
            .for_each(|(partition, commit)| self.commit_mut(partition).merge(commit));
    }

    /// Adds the commits that an output's head holds.
    pub fn fold(&mut self, output: &Output, head: &Head) {
        let transform = head.checkpoints.transform(output.token).into_iter();
        self.merge(
            transform.flat_map(|transform| &transform.commits).map(|(&p, commit)| (p, commit)),
        );
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_bytes(&mut out, Some(self.topic.as_str().as_bytes()));
        put_varint(&mut out, self.target.0);
        put_varint(&mut out, self.commits.len() as u64);
        self.commits.iter().for_each(|commit| put_commit(&mut out, commit));
        put_varint(&mut out, self.outputs.len() as u64);
        for Output { topic, id, token } in &self.outputs {
            put_bytes(&mut out, Some(topic.as_str().as_bytes()));
            out.extend(id.0.to_le_bytes());
            out.extend(token.to_le_bytes());
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let (topic, target) = (bytes.text()?.parse().ok()?, Sequence(bytes.varint()?));
        let count = bytes.varint().filter(|&count| count <= MAX_PARTITIONS.into())?;
        let commits = (0..count).map(|_| commit(&mut bytes)).collect::<Option<_>>()?;
        let outputs = bytes.list(|b| {
            Some(Output { topic: b.text()?.parse().ok()?, id: TopicId(b.u128()?), token: b.u64()? })
        })?;
        bytes.0.is_empty().then_some(Self { topic, target, commits, outputs })
    }
}

pub(super) fn put_commit(out: &mut Vec<u8>, commit: &Commit) {
    let mut last = commit.next();
    put_varint(out, last.0);
    put_varint(out, commit.done().len() as u64);
    for range in commit.done() {
        put_varint(out, range.start.since(last));
        put_varint(out, range.end.since(range.start));
        last = range.end;
    }
}

pub(super) fn commit(bytes: &mut Reader<'_>) -> Option<Commit> {
    let mut commit = Commit::at(Offset(bytes.varint()?));
    for _ in 0..bytes.varint()? {
        let start = commit.reach() + bytes.varint()?;
        commit.finish(start..start + bytes.varint()?);
    }
    Some(commit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_round_trip_with_what_was_finished_out_of_turn() {
        let mut commit = Commit::at(Offset(300));
        commit.finish(Offset(301)..Offset(305));
        commit.finish(Offset(1 << 40)..Offset((1 << 40) + 1));
        let topic = "t".parse().unwrap();
        let mut offsets = Offsets { topic, target: Sequence(9), commits: vec![], outputs: vec![] };
        offsets.merge([(PartitionId::at(2), &commit)]);
        offsets.outputs.push(Output { topic: offsets.topic.clone(), id: TopicId(1), token: 2 });

        let bytes = offsets.encode();
        assert_eq!(Offsets::decode(&bytes), Some(offsets));
        assert!((0..bytes.len()).all(|cut| Offsets::decode(&bytes[..cut]).is_none()));
    }

    #[test]
    fn the_room_kept_holds_the_largest_commits() {
        let topic = "x".repeat(249).parse().unwrap();
        let commits = vec![Commit::at(Offset(u64::MAX)); 1024];
        let offsets = Offsets { topic, target: Sequence(u64::MAX), commits, outputs: vec![] };
        assert!(offsets.encode().len() <= Offsets::room_for(1024));
    }
}
