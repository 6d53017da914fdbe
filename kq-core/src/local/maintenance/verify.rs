//! Checking every checksum and offset. It takes no lock and writes nothing, so it works on a store
//! that may only be read, and allows for segments that go or are replaced while it looks.

use std::ops::Range;
use std::path::PathBuf;

use super::Meter;
use super::scan::{Damaged, Piece, Scan};
use super::segment_list::{self, Segment};
use crate::local::log::{HeadView, Role, Topic};
use crate::suggestion::Suggestion;
use crate::{Error, ErrorKind, Offset, PartitionId, Result, TopicName};

/// A stretch of a segment that is not as it was written.
pub struct Damage {
    /// The segment's partition.
    pub partition: PartitionId,
    /// The offsets that cannot be read. It is empty for bytes that merely should not be there.
    pub offsets: Range<Offset>,
    /// The segment's file.
    pub path: PathBuf,
    /// The damaged bytes in that file. The range is empty if the bytes are missing.
    pub bytes: Range<u64>,
    /// What is wrong with the first batch of the stretch.
    pub how: &'static str,
}

impl Damage {
    pub fn error(&self, topic: &TopicName) -> Error {
        let Self { partition, offsets, path, bytes, how } = self;
        let which = match (offsets.start.get(), offsets.end.get()) {
            (first, end) if end == first => format!("before offset {first}"),
            (first, end) if end == first + 1 => format!("offset {first}"),
            (first, end) => format!("offsets {first} to {}", end - 1),
        };
        let bytes = if bytes.is_empty() {
            format!("byte {}", bytes.start)
        } else {
            format!("bytes {} to {}", bytes.start, bytes.end - 1)
        };
        let problem = format!(
            "topic '{topic}' partition {partition} {which}: {how} ({}, {bytes})",
            path.display()
        );
        let error =
            Error::new(ErrorKind::Damaged, problem).with_suggestion(Suggestion::RestoreOrRepair);
        error.with_path(path).in_partition(topic, *partition).at_offset(offsets.start)
    }
}

pub fn verify(topic: &Topic, meter: Meter<'_>) -> Result<Vec<Damage>> {
    let found = damaged_segments(topic, meter)?;
    Ok(found.into_iter().flat_map(|(_, damage)| damage).collect())
}

pub(super) fn damaged_segments(
    topic: &Topic,
    meter: Meter<'_>,
) -> Result<Vec<(Segment, Vec<Damage>)>> {
    let head = || HeadView::current(topic, Role::Ungrouped).map(|view| view.head);
    let mut found = Vec::new();
    for (partition, extent) in head()?.each() {
        let (mut next, mut segments) =
            (extent.start, segment_list::list(topic, partition, extent)?);
        while let Some(&segment) = segments.get(segments.partition_point(|s| s.end <= next))
            && next < extent.end
        {
            let damage = in_segment(topic, &segment, meter)?;
            if !damage.is_empty() {
                // Maintenance may have removed or replaced the segment meanwhile. The damage counts
                // only if a new listing has the same segment.
                topic.check_present()?;
                let now = head()?.partitions[partition.index()];
                (next, segments) =
                    (next.max(now.start), segment_list::list(topic, partition, &now)?);
                let is_same = |now: &Segment| {
                    (now.id, now.inode, now.is_active)
                        == (segment.id, segment.inode, segment.is_active)
                        && (segment.is_active || now.end == segment.end)
                };
                if next >= segment.end || !segments.iter().any(is_same) {
                    continue;
                }
                found.push((segment, damage));
            }
            next = segment.end;
            // An active segment that has grown since must not be gone through again.
            if segment.is_active {
                break;
            }
        }
    }
    Ok(found)
}

/// The damage in one segment. Adjacent damaged batches are reported as one stretch.
pub(super) fn in_segment(
    topic: &Topic,
    segment: &Segment,
    meter: Meter<'_>,
) -> Result<Vec<Damage>> {
    let (mut scan, mut found) = (Scan::open(topic, segment)?, Vec::<Damage>::new());
    while let Some(piece) = scan.next()? {
        match (piece, found.last_mut()) {
            (Piece::Sound(batch), _) => meter(batch.header.size())?,
            (Piece::Damaged(more), Some(last)) if last.bytes.end == more.bytes.start => {
                (last.bytes.end, last.offsets.end) = (more.bytes.end, more.offsets.end);
            }
            (Piece::Damaged(Damaged { bytes, offsets, how }), _) => {
                let (partition, path) =
                    (segment.id.partition, topic.dir.path().join(segment.id.log()));
                found.push(Damage { partition, offsets, path, bytes, how });
            }
        }
    }
    // A repair takes the tail from the journal, even if the file is missing or ends before the tail.
    if let Some(last) = found.last_mut()
        && let Some(first) = scan.start_of_unread_tail()?
        && last.offsets.contains(&first)
    {
        last.offsets.end = first;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::Folder;
    use crate::{NewRecord, ProducerOptions, Store, TopicSettings};

    #[test]
    fn a_segment_that_is_sealed_and_compacted_meanwhile_is_no_damage() {
        let folder = tempfile::tempdir().unwrap();
        let (store, name) = (Store::open(&folder).unwrap(), "t".parse().unwrap());
        let settings = TopicSettings { compact: true, ..Default::default() };
        store.create_topic(&name, 2, &settings).unwrap();
        let append = || {
            let mut producer = store.producer(&name, ProducerOptions::new()).unwrap();
            let record = NewRecord::new(b"tea").key(b"alice");
            for partition in PartitionId::all(2) {
                producer.append(record.partition(partition)).unwrap();
            }
            producer.flush().unwrap();
        };
        append();

        let once = std::sync::Once::new();
        let meddle = |_| {
            once.call_once(|| {
                append();
                store.prune(&name).unwrap();
            });
            Ok(())
        };
        let found =
            verify(&Folder::new(folder.path()).unwrap().open_topic(&name).unwrap(), &meddle)
                .unwrap();
        assert_eq!(found.first().map(|damage| damage.how), None);
    }
}
