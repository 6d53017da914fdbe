//! Copying some of a topic's records into another store, at their offsets and with holes between.

use std::ops::Range;

use crate::local::Root;
use crate::local::format::batch::{BatchHeader, flag};
use crate::local::format::head::{Extent, Head};
use crate::local::log::Topic;
use crate::local::maintenance::Meter;
use crate::local::maintenance::new_segment::NewSegment;
use crate::local::maintenance::ranges::Ranges;
use crate::local::maintenance::scan::{Piece, Scan};
use crate::local::maintenance::segment_list::{self, Segment};
use crate::{Offset, PartitionId, Result, TopicSettings};

/// Makes a durable topic in `store` with the records of `from` that are `wanted` in each partition. The
/// caller holds both locks of `from`, and nobody else knows of `store`.
pub fn extract(
    (from, head): (&Topic, &Head),
    wanted: &[Ranges],
    store: &Root,
    meter: Meter<'_>,
) -> Result<()> {
    // The new topic gets no checkpoints, which would claim records that it lacks, and no setting
    // that deletes records.
    let TopicSettings { compression, segment_size, max_record_size, .. } = from.settings;
    let settings =
        TopicSettings { compression, segment_size, max_record_size, ..TopicSettings::default() };
    let mut new = Head {
        sequence: head.sequence,
        clock: head.clock.clone(),
        grown_at: head.grown_at,
        is_copy: true,
        copied_to: head.sequence,
        ..Head::new(head.id, head.partitions.len())
    };
    Topic::create_as(store, &from.name, &new, &settings)?;
    let to = &Topic::open(store, &from.name)?;
    to.dir.restrict_folder_to(&from.dir, store.dir())?;
    for ((partition, extent), wanted) in head.each().zip(wanted) {
        if let Some(span) = wanted.span() {
            let extraction = Extraction { from, to, wanted, span, meter };
            new.partitions[partition.index()] = extraction.partition(partition, extent)?;
        }
    }
    to.dir.sync()?;
    to.change_head(|head| {
        *head = new;
        Ok(())
    })
}

/// The work on one partition.
struct Extraction<'a> {
    from: &'a Topic,
    to: &'a Topic,
    wanted: &'a Ranges,
    /// From the first offset that is wanted to the last.
    span: Range<Offset>,
    meter: Meter<'a>,
}

impl Extraction<'_> {
    /// Extracts one partition, and returns its extent. Every segment is sealed, so no append can
    /// reach a file that is hard-linked.
    fn partition(&self, partition: PartitionId, extent: &Extent) -> Result<Extent> {
        let dir = self.to.dir.ensure_dir(&partition.to_string())?;
        let (Range { start, end }, mut records) = (self.span.clone(), 0);
        // A hole takes the sequence number and the time of the batch before it.
        let mut last = BatchHeader::default();
        for segment in segment_list::list(self.from, partition, extent)? {
            if start < segment.end && segment.id.base < end {
                records += match self.link(&segment, &mut last)? {
                    Some(records) => records,
                    None => self.copy(&segment, &mut last)?,
                };
            }
        }
        // This makes the hard links durable.
        dir.sync()?;
        let holes = end.since(start) - records;
        let new = Extent { start, end, base: end, holes, ..Extent::default() };
        let sealed_bytes =
            segment_list::sealed_bytes(&segment_list::list(self.to, partition, &new)?, &new);
        Ok(Extent { sealed_bytes, ..new })
    }

    /// Hard-links a segment if it is sealed, undamaged and wanted whole, and returns the count of
    /// its records. Records before the span do not matter, since the partition's start hides them.
    fn link(&self, segment: &Segment, last: &mut BatchHeader) -> Result<Option<u64>> {
        let shown = segment.id.base.max(self.span.start)..segment.end;
        if segment.is_active || !self.wanted.covers(&shown) {
            return Ok(None);
        }
        let (mut scan, mut records, mut header) = (Scan::open(self.from, segment)?, 0, *last);
        while let Some(piece) = scan.next()? {
            let Piece::Sound(batch) = piece else { return Ok(None) };
            records += batch.offsets().filter(|(_, offset)| shown.contains(offset)).count() as u64;
            header = batch.header;
            (self.meter)(0)?;
        }
        let (from, to, id) = (&self.from.dir, &self.to.dir, segment.id);
        if scan.has_excess || from.link_into(&id.log(), to).is_err() {
            return Ok(None);
        }
        // A missing index only makes a seek scan further.
        let _ = from.link_into(&id.index(), to);
        *last = header;
        Ok(Some(records))
    }

    /// Writes a segment anew, as far as the span goes, and returns the count of its records.
    fn copy(&self, segment: &Segment, last: &mut BatchHeader) -> Result<u64> {
        let (mut new_segment, mut records) = (NewSegment::create(self.to, segment.id)?, 0);
        let (mut next, end) = (segment.id.base, segment.end.min(self.span.end));
        // A backup that was cut short may have replaced the file, so the head's length is not its own.
        let mut scan = Scan::open(self.from, &Segment { is_active: false, ..*segment })?;
        while self.wanted.overlaps(&(next..end))
            && let Some(piece) = scan.next()?
        {
            match piece {
                Piece::Sound(batch) => {
                    let is_wanted = |&(_, at): &_| self.wanted.covers(&(at..Offset::next(at)));
                    let kept: Vec<_> = batch.offsets().filter(is_wanted).collect();
                    (*last, next) = (batch.header, batch.header.offsets().end.min(end));
                    if self.wanted.overlaps(&last.offsets()) {
                        new_segment.part(&batch, &kept, next, self.to.settings.compression)?;
                    } else {
                        new_segment.hole(last.base..next, &BatchHeader { flags: 0, ..*last })?;
                    }
                    records += kept.len() as u64;
                }
                // Damage in the backup must not stop every later backup.
                Piece::Damaged(damaged) => {
                    next = damaged.offsets.end.min(end);
                    let lost = BatchHeader { flags: flag::LOST, ..*last };
                    new_segment.hole(damaged.offsets.start..next, &lost)?;
                }
            }
            (self.meter)(0)?;
        }
        new_segment.hole(next..end, &BatchHeader { flags: 0, ..*last })?;
        new_segment.install()?;
        Ok(records)
    }
}
