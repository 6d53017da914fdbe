//! The errors for bytes in a segment that cannot be read.

use super::{SegmentId, Topic};
use crate::local::format::batch::{BatchHeader, flag};
use crate::offset::Position;
use crate::{Error, ErrorKind, Offset, PartitionId, Result};

/// What is wrong with a batch whose header is valid, and says what cannot be so.
pub const OUT_OF_PLACE: &str = "a batch is out of place";

pub fn damaged_at(
    topic: &Topic,
    segment: SegmentId,
    position: Position,
    offset: Offset,
    how: &str,
) -> Error {
    let (name, partition, path) =
        (&topic.name, segment.partition, topic.dir.path().join(segment.log()));
    let message = format!(
        "topic '{name}' partition {partition} is damaged at offset {offset}: {how} ({}, byte \
         {position}); restore it from a backup, or see: kq-admin repair {name}",
        path.display()
    );
    Error::new(ErrorKind::Damaged, message)
}

pub(super) fn cut_while_read(topic: &Topic, partition: PartitionId) -> Error {
    let name = &topic.name;
    let message = format!(
        "a segment of topic '{name}' partition {partition} was cut short while it was being read; \
         see: kq-admin verify {name}"
    );
    Error::new(ErrorKind::Damaged, message)
}

/// Fails for a batch of a later release, which is no damage and must not be repaired.
pub fn check_flags(topic: &Topic, segment: SegmentId, header: &BatchHeader) -> Result<()> {
    let unknown = header.flags & !flag::KNOWN;
    if unknown == 0 {
        return Ok(());
    }
    let path = topic.dir.path().join(segment.log());
    let message = format!("{} uses batch flag {unknown:#x}; upgrade kq", path.display());
    Err(Error::new(ErrorKind::Unsupported, message))
}
