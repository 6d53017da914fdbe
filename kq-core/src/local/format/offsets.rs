//! A group's commits for one topic.

use super::checkpoints::Transform;
use super::commit::{commit, parking, parkings, put_commit, put_parking};
use super::forwarding::Stream;
use super::head::Head;
use super::manifest::TopicId;
use super::tagged::{self, FieldWriter, Fields, Value};
use crate::commit::Commit;
use crate::offset::{MAX_PARTITIONS, Sequence};
use crate::retry::{Retry, Streak};
use crate::wire::{Reader, put_bytes, put_varint};
use crate::{GroupName, Offset, PartitionId, Result, TopicName, TopicPartition};

mod tag {
    pub const TOPIC: u64 = 2;
    pub const TARGET: u64 = 4;
    pub const COMMITS: u64 = 6;
    pub const OUTPUTS: u64 = 8;
    pub const RETRIES: u64 = 9;
    pub const PARKINGS: u64 = 10;
    pub const STREAK: u64 = 11;
    pub const STREAMS: u64 = 12;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub topic: TopicName,
    /// The topic's sequence number when the newest member joined. A member that does not follow
    /// reads up to here before it leaves.
    pub target: Sequence,
    /// Empty until the first member has committed its starting point.
    pub commits: Vec<Commit>,
    /// The topics whose heads may hold later commits.
    pub outputs: Vec<Output>,
    /// This topic's part of the group's dead letters in a row.
    pub streak: Streak,
    /// The series of transactions in which the group stores results in other stores.
    pub streams: Vec<Stream>,
}

/// A topic that the group stores its results in, with `--to`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub topic: TopicName,
    pub id: TopicId,
    /// Chosen at random when the output is listed, so that no checkpoint from before a reset
    /// counts.
    pub token: u64,
    /// The output's sequence number after the last results that these commits depend on.
    pub stored_to: Sequence,
    /// The group's offset in each partition when the output was listed.
    pub starts: Vec<Offset>,
    /// The least of `starts` under this and all earlier tokens. A copy of the output that has no
    /// checkpoint with this token may lack the results of those earlier ones too.
    pub earliest_starts: Vec<Offset>,
    /// Set when a reset takes the commits back. The checkpoint in the output's head then moves them
    /// no more, and serves only to show whether the output has lost results.
    pub is_retired: bool,
}

impl Output {
    /// Whether the output's `head` lacks results that it once had. A crash cannot cause that, but
    /// restoring the output alone can.
    pub fn has_lost_results(&self, head: &Head) -> bool {
        head.checkpoints.stored_to(self.token) < self.stored_to
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_bytes(out, Some(self.topic.as_str().as_bytes()));
        out.extend(self.id.0.to_le_bytes());
        out.extend(self.token.to_le_bytes());
        put_varint(out, self.stored_to.0);
        for starts in [&self.starts, &self.earliest_starts] {
            put_varint(out, starts.len() as u64);
            for start in starts {
                put_varint(out, start.0);
            }
        }
        put_varint(out, self.is_retired.into());
    }

    fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let (output, stored_to) = (Self::decode_format_1(bytes)?, Sequence(bytes.varint()?));
        let starts = bytes.list(|b| b.varint().map(Offset))?;
        let earliest_starts = bytes.list(|b| b.varint().map(Offset))?;
        Some(Self { stored_to, starts, earliest_starts, is_retired: bytes.flag()?, ..output })
    }

    /// Format 1 does not say where the group stood, so it may have been at the very start.
    fn decode_format_1(bytes: &mut Reader<'_>) -> Option<Self> {
        let (topic, id, token) =
            (bytes.text()?.parse().ok()?, TopicId(bytes.u128()?), bytes.u64()?);
        Some(Self {
            topic,
            id,
            token,
            stored_to: Sequence(0),
            starts: Vec::new(),
            earliest_starts: Vec::new(),
            is_retired: false,
        })
    }
}

impl Offsets {
    pub fn new(topic: &TopicName) -> Self {
        Self {
            topic: topic.clone(),
            target: Sequence(0),
            commits: Vec::new(),
            outputs: Vec::new(),
            streak: Streak::default(),
            streams: Vec::new(),
        }
    }

    /// The most bytes that this many partitions take, with no record finished out of turn or retried.
    pub fn room_for(partitions: usize) -> usize {
        320 + 11 * partitions
    }

    /// A partition that is younger than the group starts at 0, so none of its records is skipped.
    pub fn commit(&self, partition: PartitionId) -> Commit {
        self.commits.get(partition.index()).cloned().unwrap_or_default()
    }

    fn each(&self) -> impl Iterator<Item = (PartitionId, &Commit)> {
        PartitionId::all(self.commits.len()).zip(&self.commits)
    }

    pub fn commit_mut(&mut self, partition: PartitionId) -> &mut Commit {
        if self.commits.len() <= partition.index() {
            self.commits.resize(partition.index() + 1, Commit::default());
        }
        &mut self.commits[partition.index()]
    }

    /// Adds the offsets that these commits have finished. Merging never moves a commit back.
    pub fn merge<'a>(&mut self, commits: impl IntoIterator<Item = (PartitionId, &'a Commit)>) {
        for (partition, commit) in commits {
            self.commit_mut(partition).merge(commit);
        }
    }

    /// Lists a stream, in place of what was known of it.
    pub fn set_stream(&mut self, stream: &Stream) {
        self.streams.retain(|it| it.token != stream.token);
        self.streams.push(stream.clone());
    }

    /// Adds the commits that an output's head holds.
    pub fn fold(&mut self, output: &Output, head: &Head) {
        if !output.is_retired
            && let Some(transform) = head.checkpoints.transform(output.token)
        {
            self.merge(transform.commits.iter().map(|(&partition, commit)| (partition, commit)));
        }
    }

    /// Takes the commits back to the output's checkpoint. A partition that the checkpoint lacks
    /// goes back to where the group stood when the output was listed.
    pub fn rewind(&mut self, output: &Output, checkpoint: Option<&Transform>) {
        let starts = if checkpoint.is_some() { &output.starts } else { &output.earliest_starts };
        for (partition, commit) in PartitionId::all(self.commits.len()).zip(&mut self.commits) {
            let start = starts.get(partition.index()).copied().unwrap_or_default();
            let stored = checkpoint.and_then(|it| it.commits.get(&partition)).cloned();
            let stored = stored.unwrap_or(Commit::at(start));
            if stored.next() <= commit.next() {
                *commit = stored;
            }
        }
        if let Some(output) = self.outputs.iter_mut().find(|it| it.token == output.token) {
            output.stored_to = checkpoint.map_or(Sequence(0), |it| it.stored_to);
        }
    }

    /// Fails if a commit of `group` is ahead of the topic whose head this is.
    pub fn check_within(&self, group: &GroupName, head: &Head) -> Result<()> {
        for (partition, commit) in self.each() {
            let end = head.partitions.get(partition.index()).map_or(Offset(0), |it| it.end);
            commit.check(group, &TopicPartition::new(&self.topic, partition), end)?;
        }
        Ok(())
    }

    /// Whether these commits lack anything that `earlier` had done.
    pub fn undoes(&self, earlier: &Self) -> bool {
        earlier.each().any(|(partition, earlier)| {
            let own = self.commit(partition).without_failures();
            let mut both = own.clone();
            both.merge(&earlier.without_failures());
            both != own
        })
    }

    fn decode_format_2(bytes: &[u8]) -> Option<Self> {
        let fields = Fields::parse(bytes, Self::TAGS)?;
        let mut offsets = Self {
            topic: fields.field(tag::TOPIC, |b| b.text()?.parse().ok())?,
            target: Sequence(fields.number(tag::TARGET)?),
            commits: fields.items(tag::COMMITS, commit)?,
            outputs: fields.items(tag::OUTPUTS, Output::decode)?,
            streak: fields.field(tag::STREAK, streak)?,
            streams: fields.items(tag::STREAMS, Stream::decode)?,
        };
        for (partition, parking) in fields.items(tag::PARKINGS, parking)? {
            offsets.commits.get_mut(partition.index())?.set_parking(parking);
        }
        for (partition, offset, retry) in fields.items(tag::RETRIES, retry)? {
            offsets.commits.get_mut(partition.index())?.set_retry(offset, Some(retry));
        }
        Some(offsets)
    }

    fn retries(&self) -> impl Iterator<Item = (PartitionId, Offset, Retry)> {
        self.each().flat_map(|(partition, commit)| {
            commit.retries().iter().map(move |(&offset, &retry)| (partition, offset, retry))
        })
    }

    fn decode_format_1(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let (topic, target) = (bytes.text()?.parse().ok()?, Sequence(bytes.varint()?));
        let (commits, outputs) = (bytes.list(commit)?, bytes.list(Output::decode_format_1)?);
        bytes.0.is_empty().then_some(Self { target, commits, outputs, ..Self::new(&topic) })
    }
}

impl Value for Offsets {
    const TAGS: &[u64] = &[
        tag::TOPIC,
        tag::TARGET,
        tag::COMMITS,
        tag::OUTPUTS,
        tag::RETRIES,
        tag::PARKINGS,
        tag::STREAK,
        tag::STREAMS,
    ];

    fn encode(&self) -> Vec<u8> {
        let mut value = FieldWriter::new();
        value.field(tag::TOPIC, |out| put_bytes(out, Some(self.topic.as_str().as_bytes())));
        value.number(tag::TARGET, self.target.0);
        value.items(tag::COMMITS, &self.commits, put_commit);
        value.items(tag::OUTPUTS, &self.outputs, |out, output| output.encode(out));
        value.items(tag::RETRIES, self.retries(), put_retry);
        value.items(tag::PARKINGS, parkings(self.each()), put_parking);
        value.field(tag::STREAK, |out| put_streak(out, self.streak));
        value.items(tag::STREAMS, &self.streams, |out, stream| stream.encode(out));
        value.into_bytes()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let offsets = if tagged::is_format_1(bytes) {
            Self::decode_format_1(bytes)
        } else {
            Self::decode_format_2(bytes)
        };
        offsets.filter(|offsets| offsets.commits.len() <= MAX_PARTITIONS as usize)
    }
}

fn put_retry(out: &mut Vec<u8>, (partition, offset, retry): (PartitionId, Offset, Retry)) {
    let numbers = retry.to_numbers();
    for number in
        [partition.get().into(), offset.0, numbers.len() as u64].into_iter().chain(numbers)
    {
        put_varint(out, number);
    }
}

fn retry(bytes: &mut Reader<'_>) -> Option<(PartitionId, Offset, Retry)> {
    let (partition, offset) = (bytes.partition()?, Offset(bytes.varint()?));
    let numbers: Vec<_> = bytes.list(Reader::varint)?;
    Some((partition, offset, Retry::from_numbers(&numbers)?))
}

fn put_streak(out: &mut Vec<u8>, streak: Streak) {
    if streak != Streak::default() {
        put_varint(out, streak.count);
        put_varint(out, streak.last as u64);
    }
}

fn streak(bytes: &mut Reader<'_>) -> Option<Streak> {
    if bytes.0.is_empty() {
        return Some(Streak::default());
    }
    Some(Streak { count: bytes.varint()?, last: bytes.time()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(starts: &[u64]) -> Output {
        let (topic, starts) = ("u".parse().unwrap(), starts.iter().copied().map(Offset).collect());
        Output {
            topic,
            id: TopicId(1),
            token: 2,
            stored_to: Sequence(3),
            starts,
            earliest_starts: vec![Offset(1)],
            is_retired: true,
        }
    }

    #[test]
    fn commits_round_trip_with_what_was_finished_out_of_turn() {
        let mut commit = Commit::at(Offset(300));
        commit.mark_done(Offset(301)..Offset(305));
        commit.mark_done(Offset(1 << 40)..Offset((1 << 40) + 1));
        let mut offsets = Offsets { target: Sequence(9), ..Offsets::new(&"t".parse().unwrap()) };
        offsets.merge([(PartitionId::at(2), &commit)]);
        offsets.outputs.push(output(&[4, 5]));
        assert_eq!(Offsets::decode(&offsets.encode()), Some(offsets));
    }

    #[test]
    fn parked_keys_retry_states_and_the_streak_round_trip() {
        let mut offsets = Offsets::new(&"t".parse().unwrap());
        let retry =
            Retry { failures: 2, due: 1 << 41, records: 4, is_half: true, ..Retry::default() };
        let commit = offsets.commit_mut(PartitionId::at(2));
        commit.park(crate::commit::KeyHash(7), Offset(0)..Offset(301));
        assert!(commit.set_retry(Offset(300), Some(retry)));
        offsets.streak = Streak { count: 3, last: 1 << 41 };
        assert_eq!(Offsets::decode(&offsets.encode()), Some(offsets));
    }

    #[test]
    fn a_rewind_goes_to_the_checkpoint_or_else_to_where_the_output_began() {
        let commits = vec![Commit::at(Offset(9)); 3];
        let mut offsets = Offsets { commits, ..Offsets::new(&"t".parse().unwrap()) };
        let commits = [(PartitionId::at(0), Commit::at(Offset(6)))].into();
        let checkpoint = Transform { owner: 1, token: 2, stored_to: Sequence(1), commits };
        offsets.rewind(&output(&[4, 5]), Some(&checkpoint));
        assert_eq!(offsets.commits, [6, 5, 0].map(|next| Commit::at(Offset(next))));
    }

    #[test]
    fn the_room_kept_holds_the_largest_commits() {
        let commits = vec![Commit::at(Offset(u64::MAX)); 1024];
        let empty = Offsets::new(&"x".repeat(249).parse().unwrap());
        let streak = Streak { count: u64::MAX, last: -1 };
        let offsets = Offsets { target: Sequence(u64::MAX), commits, streak, ..empty };
        assert!(offsets.encode().len() <= Offsets::room_for(1024));
    }
}
