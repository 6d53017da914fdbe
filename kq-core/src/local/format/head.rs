//! The head: a topic's partitions, and where each starts and ends.

use super::MAX_COUNT;
use super::checkpoints::Checkpoints;
use super::manifest::TopicId;
use crate::offset::{MAX_PARTITIONS, Position, Sequence};
use crate::wire::Reader;
use crate::{Offset, PartitionId, PartitionInfo};

/// All that is true of a topic's log. Bytes past the ends given here never happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// As in `topic.toml`, where an edit might change it.
    pub id: TopicId,
    /// The sequence number of the next record.
    pub sequence: Sequence,
    /// The time of the last append. The next one's is no earlier, whatever the clock does.
    pub time: i64,
    /// Whose turn it is in the round robin.
    pub cursor: PartitionId,
    /// Whether a backup put it here, and nothing has been appended since.
    pub is_copy: bool,
    pub partitions: Vec<Extent>,
    pub checkpoints: Checkpoints,
}

/// What one partition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub start: Offset,
    pub end: Offset,
    /// The first offset of the active segment: the one that is appended to.
    pub base: Offset,
    /// The length of the active segment. While it is 0, the file need not exist.
    pub length: Position,
    /// The length of all other segments together.
    pub sealed_bytes: u64,
    /// How many of the offsets have no record.
    pub holes: u64,
    /// The time of the active segment's first append.
    pub opened: i64,
}

impl Head {
    pub fn new(id: TopicId, partitions: usize) -> Self {
        Self {
            id,
            sequence: Sequence(0),
            time: 0,
            cursor: PartitionId::at(0),
            is_copy: false,
            partitions: vec![Extent::default(); partitions],
            checkpoints: Checkpoints::default(),
        }
    }

    pub fn each(&self) -> impl Iterator<Item = (PartitionId, &Extent)> {
        PartitionId::all(self.partitions.len()).zip(&self.partitions)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(48 + 56 * self.partitions.len());
        out.extend(self.id.0.to_le_bytes());
        out.extend(self.sequence.0.to_le_bytes());
        out.extend(self.time.to_le_bytes());
        out.extend(self.cursor.get().to_le_bytes());
        out.extend((self.partitions.len() as u32).to_le_bytes());
        out.extend(u32::from(self.is_copy).to_le_bytes());
        for p in &self.partitions {
            for number in
                [p.start.0, p.end.0, p.base.0, p.length.0, p.sealed_bytes, p.holes, p.opened as u64]
            {
                out.extend(number.to_le_bytes());
            }
        }
        self.checkpoints.encode(&mut out);
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let (id, sequence, time) = (TopicId(bytes.u128()?), Sequence(bytes.u64()?), bytes.i64()?);
        let (cursor, count, is_copy) = (bytes.u32()?, bytes.u32()?, bytes.u32()? != 0);
        if cursor >= count || count > MAX_PARTITIONS {
            return None;
        }
        let partitions = (0..count).map(|_| Extent::decode(&mut bytes)).collect::<Option<_>>()?;
        let cursor = PartitionId::at(cursor as usize);
        let checkpoints = Checkpoints::decode(&mut bytes)?;
        let head = Self { id, sequence, time, cursor, is_copy, partitions, checkpoints };
        let size = head.total(|extent| extent.sealed_bytes.saturating_add(extent.length.0));
        let adds_up =
            (head.least_sequence().0..MAX_COUNT).contains(&sequence.0) && size < MAX_COUNT;
        (bytes.0.is_empty() && adds_up).then_some(head)
    }

    /// Each offset has used up a sequence number.
    pub fn least_sequence(&self) -> Sequence {
        Sequence(self.total(|extent| extent.end.0))
    }

    fn total(&self, of: fn(&Extent) -> u64) -> u64 {
        self.partitions.iter().map(of).fold(0, u64::saturating_add)
    }
}

impl Extent {
    pub fn info(&self, id: PartitionId) -> PartitionInfo {
        let (start, end, bytes) = (self.start, self.end, Some(self.sealed_bytes + self.length.0));
        PartitionInfo {
            id,
            start,
            end,
            records: end.since(start).saturating_sub(self.holes),
            bytes,
        }
    }

    fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let extent = Self {
            start: Offset(bytes.u64()?),
            end: Offset(bytes.u64()?),
            base: Offset(bytes.u64()?),
            length: Position(bytes.u64()?),
            sealed_bytes: bytes.u64()?,
            holes: bytes.u64()?,
            opened: bytes.i64()?,
        };
        let Self { start, end, base, length, .. } = extent;
        (start <= end && base <= end && (base == end) == (length == Position(0))).then_some(extent)
    }
}
