//! Reads one segment from end to end, continuing past any damage. It uses plain reads, since a map
//! turns a truncated file into a signal.

use std::ops::Range;

use super::segment_list::Segment;
use crate::local::format::batch::{BatchHeader, HEADER_SIZE, Seed};
use crate::local::format::columns::Columns;
use crate::local::log::{OUT_OF_PLACE, Topic, check_flags, damaged_at};
use crate::local::sys::{File, Open};
use crate::offset::{Position, Sequence};
use crate::{Error, Offset, Result};

/// How much is read at once in the search for a header.
const CHUNK: u64 = 1 << 20;

pub enum Piece {
    Sound(Box<SoundBatch>),
    Damaged(Damaged),
}

/// A batch that has passed its checksums, and decodes.
pub struct SoundBatch {
    pub header: BatchHeader,
    pub stored: Vec<u8>,
    expanded: Option<Vec<u8>>,
    pub columns: Columns,
}

impl SoundBatch {
    pub fn body(&self) -> &[u8] {
        self.expanded.as_ref().unwrap_or(&self.stored)
    }

    /// Each record's index and offset.
    pub fn offsets(&self) -> impl Iterator<Item = (usize, Offset)> {
        (0..self.header.count as usize).map(|n| (n, self.header.base + self.columns.offset(n)))
    }
}

/// Bytes that are no batch, and the offsets that should have been there. Either may be empty.
pub struct Damaged {
    pub bytes: Range<u64>,
    pub offsets: Range<Offset>,
    pub how: &'static str,
}

pub struct Scan<'a> {
    topic: &'a Topic,
    segment: Segment,
    seed: Seed,
    pub file: Option<File>,
    /// The segment's bytes from `file_size` on, if the journal has them.
    tail: Vec<u8>,
    file_size: u64,
    size: u64,
    position: u64,
    next: Offset,
    /// The head's sequence number when the head was last read.
    sequence: Sequence,
    /// Set if the file goes on with the next segment's batches, because a merge was cut short
    /// before it had removed that segment. The scan skips those batches, so that each offset is
    /// read once.
    pub has_excess: bool,
}

impl<'a> Scan<'a> {
    pub fn open(topic: &'a Topic, segment: &Segment) -> Result<Self> {
        let file = topic.dir.find_file(&segment.id.log(), Open::Read)?;
        let size = file.as_ref().map_or(Ok(0), File::size)?;
        let (mut file_size, mut tail) = (size, Vec::new());
        if segment.is_active {
            file_size = size.min(segment.size);
        }
        // A file that ends before its tail starts is damaged, and is read as it is.
        if let Some(it) = segment.tail.filter(|tail| size >= tail.synced.0) {
            (file_size, tail) =
                match topic.read_tail(segment.id.partition, it, it.synced.0..segment.size)? {
                    Some(bytes) => (it.synced.0, bytes),
                    // The file may have been short until the journal was written out just now.
                    None => return Self::open(topic, &Segment { tail: None, ..*segment }),
                };
        }
        let size = file_size + tail.len() as u64;
        let (seed, next) = (topic.seed(segment.id.partition), segment.id.base);
        Ok(Self {
            topic,
            segment: *segment,
            seed,
            file,
            tail,
            file_size,
            size,
            position: 0,
            next,
            sequence: Sequence(0),
            has_excess: false,
        })
    }

    /// Makes the scan accept batches beyond the head's sequence number, for rebuilding the head.
    pub fn past_the_head(self) -> Self {
        Self { sequence: Sequence(u64::MAX), ..self }
    }

    /// Moves the scan past the batch at `position`, if that batch has exactly this header. Returns
    /// whether it has.
    pub fn resume_after(&mut self, position: Position, header: &BatchHeader) -> Result<bool> {
        let is_same = self.header_at(position.0)?.as_ref() == Some(header)
            && header.offsets().end <= self.segment.end;
        if is_same {
            (self.position, self.next) = (position.0 + header.size(), header.offsets().end);
        }
        Ok(is_same)
    }

    /// Whether both segments have the same headers, and so the same batches, before `end`.
    pub fn starts_like(&self, other: &Scan<'_>, end: Position) -> Result<bool> {
        let mut position = 0;
        while position < end.0 {
            match self.header_at(position)? {
                Some(header) if other.header_at(position)? == Some(header) => {
                    position += header.size();
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The first offset of the segment's tail, if the file ends before that, so that the scan cannot
    /// reach it.
    pub fn start_of_unread_tail(&self) -> Result<Option<Offset>> {
        let Some(tail) = self.segment.tail.filter(|tail| self.size < tail.synced.0) else {
            return Ok(None);
        };
        let header = tail.synced.0..tail.synced.0 + HEADER_SIZE as u64;
        let bytes = self.topic.read_tail(self.segment.id.partition, tail, header)?;
        Ok(bytes.and_then(|bytes| BatchHeader::decode(&bytes, self.seed)).map(|it| it.base))
    }

    /// Like [`Self::next`], but damage is an error.
    pub fn next_sound(&mut self) -> Result<Option<SoundBatch>> {
        match self.next()? {
            Some(Piece::Damaged(damaged)) => Err(self.error(&damaged)),
            Some(Piece::Sound(batch)) => Ok(Some(*batch)),
            None => Ok(None),
        }
    }

    fn error(&self, Damaged { bytes, offsets, how }: &Damaged) -> Error {
        damaged_at(self.topic, self.segment.id, Position(bytes.start), offsets.start, how)
    }

    /// The next sound batch or damaged stretch, or `None` at the end of the segment.
    pub fn next(&mut self) -> Result<Option<Piece>> {
        let (start, first, last) = (self.position, self.next, self.segment.end);
        let header = self.header_at(start)?.filter(|header| header.base == first);
        if first == last && (start == self.size || header.is_some()) {
            self.has_excess = header.is_some();
            return Ok(None);
        }
        let (how, end, next) = match header.filter(|header| header.offsets().end <= last) {
            Some(header) if start + header.size() > self.size => {
                let (end, next) = self.search(start + 1)?.unwrap_or((self.size, last));
                (CUT_SHORT, end, next)
            }
            Some(header) => {
                check_flags(self.topic, self.segment.id, &header)?;
                (self.position, self.next) = (start + header.size(), header.offsets().end);
                match self.body(header, start)? {
                    Ok(batch) => return Ok(Some(Piece::Sound(batch.into()))),
                    Err(how) => (how, self.position, self.next),
                }
            }
            None if self.file.is_none() => ("the file is missing", start, last),
            None if start == self.size => ("the records from here on are missing", start, last),
            None if start + HEADER_SIZE as u64 > self.size => (CUT_SHORT, self.size, last),
            None => {
                let (end, next) = self.search(start)?.unwrap_or((self.size, last));
                let is_valid = self.header_at(start)?.is_some();
                (
                    if is_valid { OUT_OF_PLACE } else { "a batch's header fails its checksum" },
                    end,
                    next,
                )
            }
        };
        (self.position, self.next) = (end, next);
        Ok(Some(Piece::Damaged(Damaged { bytes: start..end, offsets: first..next, how })))
    }

    fn read(&self, position: u64, count: u64) -> Result<Vec<u8>> {
        let end = position.saturating_add(count).min(self.size);
        let in_file = position.min(self.file_size)..end.min(self.file_size);
        let mut bytes = match &self.file {
            Some(file) if !in_file.is_empty() => file.read_range(in_file)?,
            _ => Vec::new(),
        };
        let [from, to] = [position, end].map(|at| at.saturating_sub(self.file_size) as usize);
        bytes.extend_from_slice(self.tail.get(from..to).unwrap_or_default());
        Ok(bytes)
    }

    fn header_at(&self, position: u64) -> Result<Option<BatchHeader>> {
        Ok(BatchHeader::decode(&self.read(position, HEADER_SIZE as u64)?, self.seed))
    }

    /// Whether the head has published this stripe. If the head cannot be read, every stripe passes.
    fn has_reached(&mut self, stripe: Sequence) -> bool {
        if stripe >= self.sequence {
            self.sequence = self.topic.newest_head().map_or(Sequence(u64::MAX), |it| it.sequence);
        }
        stripe < self.sequence
    }

    /// Reads and checks a batch's body. The inner error describes damage.
    fn body(
        &mut self,
        header: BatchHeader,
        start: u64,
    ) -> Result<Result<SoundBatch, &'static str>> {
        if !self.has_reached(header.stripe) {
            return Ok(Err(OUT_OF_PLACE));
        }
        let stored = self.read(start + HEADER_SIZE as u64, header.body_size.into())?;
        if !header.matches_body(&stored) {
            return Ok(Err("a batch fails its checksum"));
        }
        let decoded = Columns::open(&header, &stored);
        let to_batch = |(columns, expanded)| SoundBatch { header, stored, expanded, columns };
        Ok(decoded.map(to_batch).ok_or("a batch is malformed"))
    }

    /// Searches byte by byte for the next header of this segment, and returns its position and
    /// first offset. A record may itself hold a copy of this partition's batches, but such a copy
    /// has only earlier offsets, and so never matches.
    fn search(&self, start: u64) -> Result<Option<(u64, Offset)>> {
        for chunk in (start..self.size).step_by(CHUNK as usize) {
            let bytes = self.read(chunk, CHUNK + HEADER_SIZE as u64 - 1)?;
            for (position, bytes) in (chunk..).zip(bytes.windows(HEADER_SIZE)) {
                let may_be = |base| (self.next..self.segment.end).contains(&base);
                if BatchHeader::unchecked_base(bytes).is_some_and(may_be)
                    && let Some(header) = BatchHeader::decode(bytes, self.seed)
                    && header.offsets().end <= self.segment.end
                {
                    return Ok(Some((position, header.base)));
                }
            }
        }
        Ok(None)
    }
}

const CUT_SHORT: &str = "the file is cut short";
