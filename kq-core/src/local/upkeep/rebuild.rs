//! A head that damage has destroyed, made anew from the segments.
//!
//! Every sound record is kept, and whatever else lies in a last segment is left for `repair` to name.
//! No offset that a group has committed is used again. But only the head knew what was never
//! acknowledged, where a trim had cut, and the checkpoints. Those are taken from any part of it that has
//! survived, and may be out of date.

use super::scan::{Damaged, Piece, Scan};
use super::shelf::{self, Segment};
use crate::local::format::batch::MAX_RECORDS;
use crate::local::format::head::{Extent, Head};
use crate::local::log::{SegmentId, Topic};
use crate::local::{Root, group};
use crate::offset::Position;
use crate::{ErrorKind, Offset, PartitionId, Result, TopicName};

pub fn is_needed(root: &Root, name: &TopicName) -> Result<bool> {
    match Topic::open_headless(root, name)?.newest_head() {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(true),
        head => head.map(|_| false),
    }
}

pub fn rebuild(root: &Root, name: &TopicName) -> Result<()> {
    let topic = Topic::open_headless(root, name)?;
    let (_upkeep, lock) = (topic.maintenance_lock()?, topic.lock()?);
    if !is_needed(root, name)? {
        return Ok(());
    }
    let salvaged = topic.head.salvage().and_then(|part| Head::decode(&part.value));
    let mut head = salvaged.unwrap_or_else(|| Head::new(topic.id, 1));
    let folders = topic.dir.list()?.into_iter().flat_map(|name| name.parse::<PartitionId>());
    let committed = group::furthest(&topic)?;
    let known = head.partitions.len().max(committed.len());
    let count = folders.map(|it| it.index() + 1).fold(known, usize::max);
    head.partitions.resize(count, Extent::default());

    for partition in PartitionId::all(count) {
        let (all, mut extent) =
            (SegmentId::all(&topic, partition)?, head.partitions[partition.index()]);
        // The last file may be a dead producer's, with nothing in it.
        for &id in all.iter().rev().take(2).rev() {
            extend(&topic, id, &mut extent, &mut head)?;
            lock.show_progress();
        }
        extent.end = extent.end.max(committed.get(partition.index()).copied().unwrap_or_default());
        if extent.length == Position(0) {
            extent.base = extent.end;
        }
        let first = all.first().map_or(extent.end, |id| id.base);
        extent.start = extent.start.max(first).min(extent.end);
        extent.sealed_bytes =
            shelf::sealed_bytes(&shelf::list(&topic, partition, &extent)?, &extent);
        head.partitions[partition.index()] = extent;
    }
    head.sequence = head.sequence.max(head.least_sequence());
    topic.replace_head(&head)
}

/// Makes a segment the active one, if it goes further than the partition is known to.
fn extend(topic: &Topic, id: SegmentId, extent: &mut Extent, head: &mut Head) -> Result<()> {
    const UNKNOWN: Offset = Offset(u64::MAX);
    let segment = Segment { id, end: UNKNOWN, size: 0, is_active: false, inode: None };
    let (mut scan, mut length) = (Scan::open(topic, &segment)?, 0);
    while let Some(piece) = scan.next()? {
        let end = match piece {
            Piece::Sound(sound) => {
                length += sound.header.size();
                head.sequence = head.sequence.max(sound.header.stripe + MAX_RECORDS as u64);
                head.time = head.time.max(sound.header.append_time);
                sound.header.offsets().end
            }
            Piece::Damaged(damaged) if damaged.bytes.is_empty() => continue,
            // With no header to say more, it held at least one record.
            Piece::Damaged(Damaged { bytes, offsets, .. }) => {
                length = bytes.end;
                if offsets.end == UNKNOWN { offsets.start.next() } else { offsets.end }
            }
        };
        if end > extent.end {
            (extent.base, extent.end, extent.length) = (id.base, end, Position(length));
        }
    }
    Ok(())
}
