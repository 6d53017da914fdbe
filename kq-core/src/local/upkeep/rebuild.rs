//! A head that damage has destroyed, made anew from the segments.
//!
//! No acknowledged record is lost by it. But only the head knew what was never acknowledged, which
//! partitions were empty, where a trim had cut, and the checkpoints. Those are taken from any part of
//! it that has survived, and may be out of date.

use super::scan::{Piece, Scan};
use super::shelf::{self, Segment};
use crate::local::Root;
use crate::local::format::batch::MAX_RECORDS;
use crate::local::format::head::{Extent, Head};
use crate::local::log::{SegmentId, Topic};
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
    let mut head = salvaged.unwrap_or_else(|| Head::new(1));
    let folders = topic.dir.list()?.into_iter().flat_map(|name| name.parse::<PartitionId>());
    let count = folders.map(|it| it.index() + 1).fold(head.partitions.len(), usize::max);
    head.partitions.resize(count, Extent::default());

    for partition in PartitionId::all(count) {
        let (all, mut extent) =
            (SegmentId::all(&topic, partition)?, head.partitions[partition.index()]);
        // The last file may be a dead producer's, with nothing whole in it.
        for &id in all.iter().rev().take(2).rev() {
            let segment =
                Segment { id, end: Offset(u64::MAX), size: 0, is_active: false, inode: None };
            let (mut scan, mut length) = (Scan::open(&topic, &segment)?, 0);
            while let Some(piece) = scan.next()? {
                let header = match piece {
                    Piece::Sound(sound) => sound.header,
                    Piece::Damaged(damaged) => {
                        length = damaged.bytes.end;
                        continue;
                    }
                };
                length += header.size();
                if header.offsets().end > extent.end {
                    (extent.base, extent.end, extent.length) =
                        (id.base, header.offsets().end, Position(length));
                    head.sequence = head.sequence.max(header.stripe + MAX_RECORDS as u64);
                    head.time = head.time.max(header.append_time);
                }
                lock.show_progress();
            }
        }
        extent.start =
            extent.start.max(all.first().map_or(extent.start, |id| id.base)).min(extent.end);
        extent.sealed_bytes =
            shelf::sealed_bytes(&shelf::list(&topic, partition, &extent)?, &extent);
        head.partitions[partition.index()] = extent;
    }
    topic.replace_head(&head)
}
