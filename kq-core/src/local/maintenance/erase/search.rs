//! Finding the records to erase, and the segments that hold them. It changes nothing.

use std::collections::BTreeMap;

use super::{Found, Selector};
use crate::local::format::head::Head;
use crate::local::log::{SegmentId, index};
use crate::local::maintenance::Maintenance;
use crate::local::maintenance::scan::{Piece, Scan, SoundBatch};
use crate::local::maintenance::segment_list::{self, Segment};
use crate::offset::Sequence;
use crate::{Offset, PartitionId, Result};

#[derive(Default)]
pub struct Search {
    pub records: BTreeMap<PartitionId, Found>,
    /// The segments to rewrite. The one with the newest record comes last, so that a key keeps its
    /// current value until all its older values are gone.
    pub segments: Vec<SegmentId>,
    /// The last record found that has a key and has not been trimmed.
    pub last_keyed: Option<KeyedRecord>,
}

pub struct KeyedRecord {
    key: Vec<u8>,
    sequence: Sequence,
}

impl Maintenance<'_> {
    /// Fails at damage in a segment that it has to read, since the damaged bytes may hold a record.
    pub(super) fn search(&self, head: &Head, selector: &Selector<'_>) -> Result<Search> {
        let (mut search, mut segments) = (Search::default(), Vec::new());
        for (partition, extent) in head.each() {
            for segment in segment_list::list(self.topic, partition, extent)? {
                if segment.end <= extent.start || !self.may_hold(&segment, selector) {
                    continue;
                }
                let (mut scan, mut newest) = (Scan::open(self.topic, &segment)?, None);
                while let Some(batch) = scan.next_sound()? {
                    for record in batch.offsets() {
                        if selector.selects(partition, &batch, record) {
                            search.note(partition, extent.start, &batch, record);
                            newest = Some(sequence(&batch, record.0));
                        }
                    }
                    self.report_progress(batch.header.size())?;
                }
                // A rewrite also cuts off the excess, which is a copy of the next segments' records.
                if newest.is_some() || scan.has_excess {
                    segments.push((newest, segment.id));
                }
            }
        }
        segments.sort_by_key(|&(newest, _)| newest);
        search.segments = segments.into_iter().map(|(_, id)| id).collect();
        Ok(search)
    }

    /// After a merge that was cut short, a sealed segment's file reaches past the segment's end.
    fn may_hold(&self, segment: &Segment, selector: &Selector<'_>) -> bool {
        let (id, end) = (segment.id, segment.end);
        let has_no_excess = || {
            segment.is_active
                || index::last_batch(self.topic, id).is_some_and(|(_, it)| it.offsets().end == end)
        };
        selector.may_be_in(id.partition, &(id.base..end))
            || (selector.may_be_in(id.partition, &(end..Offset(u64::MAX))) && !has_no_excess())
    }

    /// The value that the key of `erased` will have without that record, if `erased` is the key's
    /// newest record and the one before it is no tombstone.
    pub(super) fn value_beneath(
        &self,
        head: &Head,
        erased: &KeyedRecord,
    ) -> Result<Option<(PartitionId, Offset)>> {
        let mut newest_other = None;
        for (partition, extent) in head.each() {
            let segments = segment_list::list(self.topic, partition, extent)?;
            for segment in segments.iter().filter(|segment| segment.end > extent.start) {
                let mut scan = Scan::open(self.topic, segment)?;
                while let Some(piece) = scan.next()? {
                    let Piece::Sound(batch) = piece else { continue };
                    let (columns, body) = (&batch.columns, batch.body());
                    for (index, offset) in batch.offsets().filter(|it| it.1 >= extent.start) {
                        if columns.key(body, index) != Some(&erased.key) {
                            continue;
                        }
                        let sequence = sequence(&batch, index);
                        if sequence > erased.sequence {
                            return Ok(None);
                        } else if sequence < erased.sequence {
                            let value = columns.value(body, index).map(|_| (partition, offset));
                            newest_other = newest_other.max(Some((sequence, value)));
                        }
                    }
                    self.report_progress(batch.header.size())?;
                }
            }
        }
        Ok(newest_other.and_then(|(_, value)| value))
    }
}

impl Search {
    fn note(
        &mut self,
        partition: PartitionId,
        start: Offset,
        batch: &SoundBatch,
        (index, offset): (usize, Offset),
    ) {
        let none = Found { count: 0, first: offset, last: offset };
        let found = self.records.entry(partition).or_insert(none);
        (found.count, found.last) = (found.count + 1, offset);
        if let Some(key) = batch.columns.key(batch.body(), index).filter(|_| offset >= start) {
            let sequence = sequence(batch, index);
            self.last_keyed = Some(KeyedRecord { key: key.to_vec(), sequence });
        }
    }
}

fn sequence(batch: &SoundBatch, index: usize) -> Sequence {
    batch.header.stripe + u64::from(batch.columns.places()[index])
}
