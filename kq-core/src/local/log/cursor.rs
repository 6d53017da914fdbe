//! One partition's batches, one after another, through a small moving map.

use std::ops::Range;
use std::sync::Arc;

use super::kept_file::KeptFile;
use super::period::skip_outside;
use super::seek::{BatchLocation, CUT_SHORT, Files, Log, MISSING};
use super::{Batch, OUT_OF_PLACE, SegmentId, Topic, check_flags, index};
use crate::commit::Commit;
use crate::local::format::batch::{BatchHeader, HEADER_SIZE, flag};
use crate::local::format::columns::Columns;
use crate::local::format::head::Extent;
use crate::local::format::index::{INTERVAL, IndexEntry};
use crate::local::sys::Map;
use crate::offset::Sequence;
use crate::subscription::Period;
use crate::{Offset, PartitionId, Result};

/// The first map is small, since a cursor may only seek. Each further map is twice as large, up to
/// the cursor's budget.
const FIRST_WINDOW: u64 = 16 << 10;

/// What a cursor reads from.
#[derive(Clone, Copy)]
pub struct CursorInput<'a> {
    pub topic: &'a Topic,
    pub extent: &'a Extent,
    /// How many bytes the cursor may keep mapped, unless one batch is larger.
    pub budget: u64,
}

pub struct Cursor {
    partition: PartitionId,
    /// The first offset that has not been loaded.
    next: Offset,
    /// A location at or before the batch that holds `next`. It is `None` until the first seek.
    location: Option<BatchLocation>,
    window: Window,
}

/// The part of a segment that is mapped.
struct Window {
    file: Option<KeptFile>,
    mapped: Option<(SegmentId, Arc<Map>)>,
    /// The size of the next map, if the budget allows it.
    size: u64,
    budget: u64,
}

impl Cursor {
    pub fn new(partition: PartitionId, next: Offset) -> Self {
        let window = Window { file: None, mapped: None, size: FIRST_WINDOW, budget: FIRST_WINDOW };
        Self { partition, next, location: None, window }
    }

    /// The sequence number of the first record at or after `offset`, if the batch that covers
    /// `offset` has such a record.
    pub fn sequence(
        topic: &Topic,
        partition: PartitionId,
        extent: &Extent,
        offset: Offset,
    ) -> Result<Option<Sequence>> {
        let batch = Self::new(partition, offset).load(CursorInput {
            topic,
            extent,
            budget: FIRST_WINDOW,
        })?;
        let mut places = batch.columns.places().iter().enumerate();
        let first = places.find(|&(index, _)| batch.offset(index) >= offset);
        Ok(first.map(|(_, &place)| batch.header.stripe + u64::from(place)))
    }

    /// How many of these offsets have no record.
    pub fn holes(
        topic: &Topic,
        partition: PartitionId,
        extent: &Extent,
        offsets: Range<Offset>,
    ) -> Result<u64> {
        let (mut cursor, mut records) = (Self::new(partition, offsets.start), 0);
        let input = CursorInput { topic, extent, budget: FIRST_WINDOW };
        while cursor.next < offsets.end
            && let Some(header) = cursor.peek(input)?
        {
            let (all, indexes) = (header.offsets(), 0..header.count as usize);
            records += if offsets.start <= all.start && all.end <= offsets.end {
                indexes.len()
            } else {
                let batch = cursor.load(input)?;
                indexes.filter(|&index| offsets.contains(&batch.offset(index))).count()
            };
            cursor.next = all.end;
        }
        Ok(offsets.end.since(offsets.start).saturating_sub(records as u64))
    }

    /// Whether the partition has a record that is not done in `commit`. It reads only up to the first.
    /// Records that a repair has taken count as present, since a group has yet to be told of them.
    pub fn has_waiting_record(
        topic: &Topic,
        partition: PartitionId,
        extent: &Extent,
        commit: &Commit,
    ) -> Result<bool> {
        let mut cursor = Self::new(partition, commit.next().max(extent.start));
        let input = CursorInput { topic, extent, budget: FIRST_WINDOW };
        while let Some(header) = cursor.peek(input)? {
            let is_unread = commit.passed().next_from(cursor.next) < header.offsets().end;
            if is_unread && (header.count == header.span || header.flags & flag::LOST != 0) {
                return Ok(true);
            }
            let (from, batch) = (cursor.next, cursor.load(input)?);
            let waits = |index| {
                batch.offset(index) >= from
                    && !commit.is_done(batch.offset(index), || batch.key(index))
            };
            if (0..header.count as usize).any(waits) {
                return Ok(true);
            }
            cursor.next = commit.done().next_from(cursor.next);
        }
        Ok(false)
    }

    pub(super) fn next(&self) -> Offset {
        self.next
    }

    pub(super) fn unmap(&mut self) {
        (self.window.file, self.window.mapped) = (None, None);
    }

    /// The header of the batch that holds the next offset, unless the partition ends before that.
    pub(super) fn peek(&mut self, input: CursorInput<'_>) -> Result<Option<BatchHeader>> {
        Ok(if self.next < input.extent.end { Some(self.find(input)?.1) } else { None })
    }

    /// Like `peek`, but first skips the batches outside `period`, without reading their bodies.
    /// `sequence` is the head's sequence number. A batch that reaches beyond the head is reported
    /// as damage, since skipping it would hide the batches after it.
    pub(super) fn skip_to(
        &mut self,
        period: Period,
        sequence: Sequence,
        input: CursorInput<'_>,
    ) -> Result<Option<BatchHeader>> {
        // A short stretch is skipped within the map. A long one, or the first, is left to the index.
        let mut skipped =
            if self.location.is_none() && period != Period::default() { INTERVAL } else { 0 };
        while self.next < input.extent.end {
            if skipped >= INTERVAL {
                let (next, location) =
                    skip_outside(period, self.log(input), sequence, (self.next, self.location))?;
                (self.next, self.location) = (next, Some(location));
                (skipped, self.window.size) = (0, FIRST_WINDOW);
                continue;
            }
            let (location, header) = self.find(input)?;
            if header.offsets().end > input.extent.end || header.stripe >= sequence {
                return Err(self.log(input).damaged(location, OUT_OF_PLACE));
            }
            if period.overlaps(header.min_time, header.max_time) {
                return Ok(Some(header));
            }
            self.next = header.offsets().end;
            skipped += header.size();
        }
        Ok(None)
    }

    /// Checks the batch that holds the next offset, and moves past it.
    pub(super) fn load(&mut self, input: CursorInput<'_>) -> Result<Batch> {
        let (location, header) = self.find(input)?;
        check_flags(input.topic, location.segment, &header)?;
        let log = self.log(input);
        let damaged = |how| log.damaged(location, how);
        let body =
            (location.position + HEADER_SIZE as u64).0..(location.position + header.size()).0;
        let map = match log.journaled(location, body.clone())? {
            Some(copy) => Arc::new(Map::of_copy(body.start, copy)),
            None => self.window.map(log, location, &body)?.ok_or_else(|| damaged(CUT_SHORT))?,
        };
        let bytes = map.get(&body).filter(|bytes| header.matches_body(bytes));
        let bytes = bytes.ok_or_else(|| damaged("a batch fails its checksum"))?;
        let (columns, expanded) =
            Columns::open(&header, bytes).ok_or_else(|| damaged("a batch is malformed"))?;

        // A map that exceeds the budget is released, or each partition would keep its last large
        // batch mapped.
        if header.size() > input.budget {
            self.window.mapped = None;
        }
        (self.next, self.location) = (header.offsets().end, Some(location.after(&header)));
        Ok(Batch { partition: self.partition, header, columns, map, body, expanded })
    }

    fn log<'a>(&self, input: CursorInput<'a>) -> Log<'a> {
        Log { topic: input.topic, partition: self.partition, extent: input.extent }
    }

    /// Finds the batch that holds the next offset, and remembers its location.
    fn find(&mut self, input: CursorInput<'_>) -> Result<(BatchLocation, BatchHeader)> {
        let log = self.log(input);
        self.window.budget = input.budget;
        let start = match self.location {
            Some(location) => location,
            None => log.seek(&mut self.window, self.next, None)?,
        };
        let (location, header) = log.scan(&mut self.window, start, self.next)?;
        self.location = Some(location);
        Ok((location, header))
    }
}

impl Window {
    /// A map that holds these bytes of the location's segment, unless the segment ends before them.
    fn map(
        &mut self,
        log: Log<'_>,
        at: BatchLocation,
        bytes: &Range<u64>,
    ) -> Result<Option<Arc<Map>>> {
        if let Some((segment, map)) = &self.mapped
            && *segment == at.segment
            && map.get(bytes).is_some()
        {
            return Ok(Some(Arc::clone(map)));
        }
        self.mapped = None;
        let published = if log.is_active(at.segment) { log.extent.length.0 } else { u64::MAX };
        // The map includes the next header, so that reading that header needs no new map.
        let needed = bytes.end + HEADER_SIZE as u64;
        let end = needed.max(at.position.0 + self.size.min(self.budget));
        let map = KeptFile::with(&mut self.file, log.topic, at.segment, |file| {
            let size = file.size()?.min(published);
            (bytes.end <= size).then(|| file.map(at.position.0..end.min(size))).transpose()
        })?;
        let Some(map) = map.ok_or_else(|| log.damaged(at, MISSING))? else { return Ok(None) };
        let map = Arc::new(map);
        self.size = self.size.saturating_mul(2);
        self.mapped = Some((at.segment, Arc::clone(&map)));
        Ok(Some(map))
    }
}

impl Files for Window {
    fn sealed_segment(&mut self, log: Log<'_>, offset: Offset) -> Result<Option<SegmentId>> {
        SegmentId::holding(log.topic, log.partition, offset)
    }

    fn index_entry(&mut self, log: Log<'_>, id: SegmentId, offset: Offset) -> Option<IndexEntry> {
        index::search(log.topic, id, |entry| entry.offset <= offset)
    }

    fn header(
        &mut self,
        log: Log<'_>,
        location: BatchLocation,
    ) -> Result<Option<[u8; HEADER_SIZE]>> {
        let bytes = location.position.0..(location.position + HEADER_SIZE as u64).0;
        let map = self.map(log, location, &bytes)?;
        Ok(map.and_then(|map| map.get(&bytes)?.try_into().ok()))
    }
}
