//! Looks up the batch headers of one partition, and so the times at which its records were
//! appended.
//!
//! Mapping a file costs more than reading a few headers, so `Dates` uses plain reads. It keeps its
//! files open and starts each search where the last one ended, so many look-ups cost little more
//! than one.

use super::seek::{BatchLocation, Files, Log, MISSING};
use super::{SegmentId, Topic, index};
use crate::local::format::batch::{BatchHeader, HEADER_SIZE};
use crate::local::format::clock::Clock;
use crate::local::format::head::{Extent, Head};
use crate::local::format::index::{ENTRY_SIZE, INTERVAL, IndexEntry};
use crate::local::sys::{File, Open};
use crate::offset::Position;
use crate::{Offset, PartitionId, Result, units};

/// Reading this much costs little more than reading a header.
const CHUNK: u64 = 4096;

pub struct Dates<'a> {
    log: Log<'a>,
    files: OpenFiles,
    /// The batch that was found last.
    last: Option<(BatchLocation, BatchHeader)>,
}

#[derive(Default)]
pub(super) struct OpenFiles {
    /// The partition's segments, listed when an offset first lies before the active segment.
    segments: Option<Vec<SegmentId>>,
    segment: Option<OpenSegment>,
}

struct OpenSegment {
    id: SegmentId,
    log: Chunked,
    index: Option<Chunked>,
}

impl<'a> Dates<'a> {
    pub fn new(topic: &'a Topic, partition: PartitionId, extent: &'a Extent) -> Self {
        Self { log: Log { topic, partition, extent }, files: OpenFiles::default(), last: None }
    }

    /// When the record at `offset` was appended, or `None` past the partition's end. Ascending
    /// offsets cost least.
    pub fn of(&mut self, offset: Offset, clock: &Clock) -> Result<Option<i64>> {
        Ok(self.header(offset)?.map(|header| clock.append_time(&header)))
    }

    /// The header of the batch that holds `offset`, unless the partition ends before that.
    pub fn header(&mut self, offset: Offset) -> Result<Option<BatchHeader>> {
        if offset >= self.log.extent.end {
            return Ok(None);
        }
        let (_, header) = self.find(offset).or_else(|_| {
            // Compaction may have replaced the files since they were listed and opened.
            (self.files, self.last) = (OpenFiles::default(), None);
            self.find(offset)
        })?;
        Ok(Some(header))
    }

    /// The first offset that was appended at `time` or later.
    pub fn first_since(&mut self, time: i64, clock: &Clock) -> Result<Offset> {
        let (mut low, mut high) = (self.log.extent.start.0, self.log.extent.end.0);
        while low < high {
            let middle = low.midpoint(high);
            if self.of(Offset(middle), clock)? < Some(time) {
                low = middle + 1
            } else {
                high = middle
            }
        }
        Ok(Offset(low))
    }

    /// The position and header of the batch that holds `offset`, or `None` on any error.
    pub fn batch(&mut self, offset: Offset) -> Option<(Position, BatchHeader)> {
        self.find(offset).ok().map(|(location, header)| (location.position, header))
    }

    fn find(&mut self, offset: Offset) -> Result<(BatchLocation, BatchHeader)> {
        if let Some(last) = self.last.filter(|(_, header)| header.offsets().contains(&offset)) {
            return Ok(last);
        }
        let known = self.last.map(|(location, header)| location.after(&header));
        let start = self.log.seek(&mut self.files, offset, known)?;
        Ok(*self.last.insert(self.log.scan(&mut self.files, start, offset)?))
    }
}

impl Topic {
    /// The clock by which the ages of appends are counted. If the last append is dated in the future,
    /// its records would have no age until the next append. So it is dated by the head file's
    /// modification time, which assumes that the file system's clock was right.
    pub fn clock_for_ages(&self, head: &Head) -> Clock {
        let mut now = units::now();
        if head.clock.is_ahead_of(now) {
            now = self.head.file().modified().map_or(now, |written| written.min(now));
        }
        head.clock_at(now)
    }
}

impl OpenFiles {
    /// `None` if the segment's file is missing.
    fn open(&mut self, log: Log<'_>, id: SegmentId) -> Result<Option<&mut OpenSegment>> {
        if self.segment.as_ref().is_none_or(|open| open.id != id) {
            let size = log.is_active(id).then_some(log.extent.length.0);
            self.segment = Chunked::open(log.topic, &id.log(), size)?.map(|file| {
                let may_have_index = file.size >= INTERVAL;
                let index = may_have_index.then(|| Chunked::open(log.topic, &id.index(), None));
                OpenSegment { id, log: file, index: index.and_then(Result::ok).flatten() }
            });
        }
        Ok(self.segment.as_mut())
    }
}

impl Files for OpenFiles {
    fn sealed_segment(&mut self, log: Log<'_>, offset: Offset) -> Result<Option<SegmentId>> {
        let segments = match &self.segments {
            Some(segments) => segments,
            None => self.segments.insert(SegmentId::all(log.topic, log.partition)?),
        };
        Ok(segments[..segments.partition_point(|id| id.base <= offset)].last().copied())
    }

    fn index_entry(&mut self, log: Log<'_>, id: SegmentId, offset: Offset) -> Option<IndexEntry> {
        let file = self.open(log, id).ok()??.index.as_mut()?;
        let seed = log.topic.seed(id.partition);
        index::bisect(file.size, |position| {
            let entry = IndexEntry::decode(file.get(position, ENTRY_SIZE).ok()??, seed);
            entry.filter(|entry| entry.offset <= offset)
        })
    }

    fn header(
        &mut self,
        log: Log<'_>,
        location: BatchLocation,
    ) -> Result<Option<[u8; HEADER_SIZE]>> {
        let segment = self.open(log, location.segment)?;
        let segment = segment.ok_or_else(|| log.damaged(location, MISSING))?;
        let bytes = segment.log.get(location.position.0, HEADER_SIZE)?;
        Ok(bytes.and_then(|bytes| bytes.try_into().ok()))
    }
}

/// A file, and the part of it that was read last.
struct Chunked {
    file: File,
    size: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Chunked {
    /// With a `size`, any bytes past that are ignored.
    fn open(topic: &Topic, name: &str, size: Option<u64>) -> Result<Option<Self>> {
        let Some(file) = topic.dir.find_file(name, Open::Read)? else { return Ok(None) };
        let size = size.map_or_else(|| file.size(), Ok)?;
        Ok(Some(Self { file, size, start: 0, bytes: Vec::new() }))
    }

    /// `None` if the file ends before these bytes do.
    fn get(&mut self, position: u64, count: usize) -> Result<Option<&[u8]>> {
        let end = position.saturating_add(count as u64);
        if end > self.size {
            return Ok(None);
        }
        if position < self.start || end > self.start + self.bytes.len() as u64 {
            let start = position / CHUNK * CHUNK;
            let length = end.max(start + CHUNK).min(self.size) - start;
            (self.bytes, self.start) = (self.file.read_at(start, length as usize)?, start);
        }
        Ok(self.bytes.get((position - self.start) as usize..(end - self.start) as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::Root;
    use crate::{NewRecord, ProducerOptions, Store, TopicSettings};

    #[test]
    fn every_offset_is_found_in_its_own_batch_in_any_order() {
        let folder = tempfile::tempdir().unwrap();
        let (store, name) = (Store::open(&folder).unwrap(), "t".parse().unwrap());
        let settings = TopicSettings { segment_size: 300_000, ..Default::default() };
        store.create_topic(&name, 1, &settings).unwrap();
        let mut producer = store.producer(&name, ProducerOptions::new()).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let value = vec![b'x'; [1, 1300, 25_000][random.usize(..3)]];
            for _ in 0..3 {
                producer.append(NewRecord::new(&value)).unwrap();
            }
            producer.flush().unwrap();
        }

        let topic = Topic::open(&Root::find(folder.path()).unwrap().unwrap(), &name).unwrap();
        let extent = topic.newest_head().unwrap().partitions[0];
        assert!(extent.base > Offset(0));
        let mut dates = Dates::new(&topic, PartitionId::at(0), &extent);
        for offset in (0..180).chain((0..500).map(|_| random.u64(..180))) {
            let found = dates.find(Offset(offset)).unwrap().1.base;
            assert_eq!(found, Offset(offset / 3 * 3));
        }
        assert_eq!(dates.header(Offset(180)).unwrap(), None);
    }
}
