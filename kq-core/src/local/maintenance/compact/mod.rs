//! Compaction: of each key in a partition only the last record stays, with its offset and its
//! sequence number. Records without a key all stay.
//!
//! Tombstones are removed in a second step, and only those that every group has passed. The values
//! that they delete are gone by then, so a group that joins meanwhile cannot read such a value and
//! miss its tombstone. A tombstone stays while its key has an older value in a partition that the
//! key has `moved` from.

mod merge;
mod moved;
mod offset_map;

use std::ops::Range;

use self::merge::Estimate;
use self::moved::EarlyValues;
use self::offset_map::OffsetMap;
use super::Maintenance;
use super::new_segment::NewSegment;
use super::scan::{Scan, SoundBatch};
use super::segment_list::{self, Segment};
use crate::local::format::head::Extent;
use crate::local::group;
use crate::{Offset, PartitionId, Result};

/// 96 MiB of entries.
const OFFSET_MAP_CAPACITY: usize = 6 << 20;

/// What a pass through a segment has found.
#[derive(Default)]
struct SegmentFacts {
    /// The numbers under which the offset map knows the segment's records.
    numbers: Range<u64>,
    times: Option<(i64, i64)>,
    first_tombstone: Option<Offset>,
    has_excess: bool,
}

impl Maintenance<'_> {
    /// Compacts every partition. A damaged partition is left as it is, and does not stop the
    /// others.
    pub(super) fn compact(&self) -> Result<()> {
        let (head, mut result) = (self.roll(|_, _| true)?, Ok(()));
        let mut with_tombstones = Vec::new();
        for (partition, extent) in head.each() {
            match self.compact_partition(partition, extent) {
                Ok(segments) => with_tombstones.push((partition, segments)),
                Err(error) => result = result.and(Err(error)),
            }
            self.report_progress(0)?;
        }
        // If the values of moved keys cannot be read, any tombstone may be needed, so all stay.
        let early = match self.values_of_moved_keys() {
            Ok(early) => early,
            Err(error) => return result.and(Err(error)),
        };
        for (partition, segments) in with_tombstones {
            result = result.and(self.drop_tombstones(partition, &segments, early.as_ref()));
            self.report_progress(0)?;
        }
        result
    }

    /// Removes superseded records and merges small segments. Returns the segments that have
    /// tombstones, each with the offset of its first tombstone.
    fn compact_partition(
        &self,
        partition: PartitionId,
        extent: &Extent,
    ) -> Result<Vec<(Segment, Offset)>> {
        NewSegment::sweep(self.topic, partition)?;
        let mut segments = segment_list::list(self.topic, partition, extent)?;
        segments.retain(|segment| segment.end > extent.start);
        let mut offset_map = OffsetMap::new(OFFSET_MAP_CAPACITY);
        let facts = loop {
            let facts = self.add_keys(&segments, extent.start, &mut offset_map)?;
            if !offset_map.end_pass() {
                break facts;
            }
        };

        let dead = |facts: &SegmentFacts| {
            facts.numbers.clone().filter(|&n| offset_map.is_dead(n)).count() as u64
        };
        let estimate = |(segment, facts): (&Segment, &SegmentFacts)| {
            let share =
                1.0 - dead(facts) as f64 / (facts.numbers.end - facts.numbers.start).max(1) as f64;
            Estimate {
                size: (segment.size as f64 * share) as u64,
                times: facts.times.unwrap_or_default(),
            }
        };
        let estimates: Vec<_> = segments.iter().zip(&facts).map(estimate).collect();
        let size = self.settings.segment_limit(self.head()?.partitions.len());
        let (mut has_changed, mut with_tombstones) = (false, Vec::new());
        for run in merge::runs(&estimates, size, self.settings.segment_age()) {
            let (segments, facts) = (&segments[run.clone()], &facts[run]);
            if segments.len() > 1 || facts[0].has_excess || dead(&facts[0]) > 0 {
                let mut numbers = facts[0].numbers.start..;
                self.rewrite(segments, |_, _| {
                    numbers.next().is_some_and(|n| !offset_map.is_dead(n))
                })?;
                has_changed = true;
            }
            let merged = Segment { end: segments[segments.len() - 1].end, ..segments[0] };
            if let Some(offset) = facts.iter().find_map(|facts| facts.first_tombstone) {
                with_tombstones.push((merged, offset));
            }
        }
        let holes = extent
            .end
            .since(extent.start)
            .saturating_sub(facts.last().map_or(0, |f| f.numbers.end));
        if has_changed || holes != extent.holes {
            self.recount(partition)?;
        }
        Ok(with_tombstones)
    }

    /// Makes one pass over the segments, adding every key to the offset map. Records before `start`
    /// are marked dead.
    fn add_keys(
        &self,
        segments: &[Segment],
        start: Offset,
        offset_map: &mut OffsetMap,
    ) -> Result<Vec<SegmentFacts>> {
        let (mut all, mut number) = (Vec::new(), 0);
        for segment in segments {
            let (mut scan, mut facts, first) =
                (Scan::open(self.topic, segment)?, SegmentFacts::default(), number);
            while let Some(batch) = scan.next_sound()? {
                for (index, offset) in batch.offsets() {
                    match batch.columns.key(batch.body(), index) {
                        _ if offset < start => offset_map.mark_dead(number),
                        Some(key) => offset_map.add(number, key),
                        None => {}
                    }
                    if facts.first_tombstone.is_none() && is_tombstone(&batch, index) {
                        facts.first_tombstone = Some(offset);
                    }
                    number += 1;
                }
                let time = batch.header.append_time;
                facts.times.get_or_insert((time, time)).1 = time;
                self.report_progress(batch.header.size())?;
            }
            all.push(SegmentFacts { numbers: first..number, has_excess: scan.has_excess, ..facts });
        }
        Ok(all)
    }

    /// Removes the tombstones that every group has passed and no moved key needs. Each segment
    /// comes with the offset of its first tombstone.
    fn drop_tombstones(
        &self,
        partition: PartitionId,
        segments: &[(Segment, Offset)],
        early: Option<&EarlyValues>,
    ) -> Result<()> {
        if segments.is_empty() {
            return Ok(());
        }
        let passed = match group::consumed(self.topic, true)? {
            Some(consumed) => consumed.get(partition.index()).copied().unwrap_or_default(),
            None => Offset(u64::MAX),
        };
        let may_go = |batch: &SoundBatch, (index, offset): (usize, Offset)| {
            let is_needed = |early: &EarlyValues| {
                let key = batch.columns.key(batch.body(), index);
                key.is_some_and(|key| early.need(key, batch.header.stripe))
            };
            offset < passed && is_tombstone(batch, index) && !early.is_some_and(is_needed)
        };
        let mut has_changed = false;
        for (segment, _) in segments.iter().filter(|(_, first)| *first < passed) {
            // With moved keys, the segment is checked first, or every prune would rewrite a segment
            // whose tombstones must all stay.
            if early.is_none() || self.has_record(segment, may_go)? {
                self.rewrite(&[*segment], |batch, record| !may_go(batch, record))?;
                has_changed = true;
            }
        }
        if has_changed { self.recount(partition) } else { Ok(()) }
    }

    fn has_record(
        &self,
        segment: &Segment,
        is_wanted: impl Fn(&SoundBatch, (usize, Offset)) -> bool,
    ) -> Result<bool> {
        let mut scan = Scan::open(self.topic, segment)?;
        while let Some(batch) = scan.next_sound()? {
            if batch.offsets().any(|record| is_wanted(&batch, record)) {
                return Ok(true);
            }
            self.report_progress(0)?;
        }
        Ok(false)
    }

    /// Makes one segment of these, with the records that `keeps` holds for.
    pub(super) fn rewrite(
        &self,
        segments: &[Segment],
        mut keeps: impl FnMut(&SoundBatch, (usize, Offset)) -> bool,
    ) -> Result<()> {
        let mut new_segment = NewSegment::create(self.topic, segments[0].id)?;
        for segment in segments {
            let mut scan = Scan::open(self.topic, segment)?;
            while let Some(batch) = scan.next_sound()? {
                let kept: Vec<_> =
                    batch.offsets().filter(|&record| keeps(&batch, record)).collect();
                new_segment.part(
                    &batch,
                    &kept,
                    batch.header.offsets().end,
                    self.settings.compression,
                )?;
                self.report_progress(0)?;
            }
            // Until the next segment's file is gone, its name must be the start of a batch.
            new_segment.end_hole()?;
        }
        self.expect_holes(segments[0].id.partition)?;
        new_segment.install()?;
        // The merged files go one by one and oldest first, so that those which a crash leaves still
        // lead on to the end.
        for segment in &segments[1..] {
            segment_list::remove(self.topic, segment.id)?;
            self.topic.dir.dir(&segment.id.partition.to_string())?.sync()?;
        }
        Ok(())
    }
}

fn is_tombstone(batch: &SoundBatch, index: usize) -> bool {
    let (columns, body) = (&batch.columns, batch.body());
    columns.value(body, index).is_none() && columns.key(body, index).is_some()
}
