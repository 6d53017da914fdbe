//! A file that holds one generation of a log, and the reading of its content, unpacked if need be.

use std::cmp::Ordering;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kq_core::cli::internals::{FileId, Fingerprint, Mark};
use rustix::fs::SeekFrom;
use rustix::io::Errno;

use super::names::{self, Rank};
use super::{Interruption, Result};
use crate::files::{self, SECOND};
use crate::input::{Packing, open_without_waiting};

const SPAN: usize = Fingerprint::SPAN;

/// The file as one survey found it. What has been added since is left for the next.
#[derive(Clone)]
pub struct Generation {
    pub path: PathBuf,
    pub rank: Rank,
    pub id: FileId,
    pub size: u64,
    pub modified: i64,
    /// Whether its content is to be unpacked, if it is compressed.
    pub unpacks: bool,
    /// A log can have hundreds of rotated files, so most are opened only when they are needed.
    pub file: Option<Rc<File>>,
}

/// How a generation compares with a mark.
pub enum Fit {
    /// It has the bytes that the mark was made of, and the cursor stands after them.
    Exact(Cursor),
    /// It starts as they do, and ends before them. The cursor stands at its end.
    Short(Cursor),
    No,
}

impl Generation {
    pub fn new(path: PathBuf, rank: Rank, metadata: &Metadata) -> Self {
        let (id, size, modified) = (id_of(metadata), metadata.len(), files::modified(metadata));
        Self { path, rank, id, size, modified, unpacks: true, file: None }
    }

    pub fn name(&self) -> &[u8] {
        self.path.file_name().unwrap_or_default().as_bytes()
    }

    /// The latest that it may have been modified. bzip2 and some file systems drop a time's fraction.
    pub fn latest(&self) -> i64 {
        let fraction = if self.modified % SECOND == 0 { SECOND - 1 } else { 0 };
        self.modified.saturating_add(fraction)
    }

    pub fn compare_names(&self, other: &Self) -> Ordering {
        names::compare((self.rank, self.name()), (other.rank, other.name()))
    }

    pub fn is_named_as_an_archive(&self) -> bool {
        names::unpacked(self.name()) != self.name()
    }

    /// Whether the file is just as it was when the mark reached its last whole line.
    pub fn is_as_marked(&self, mark: &Mark) -> bool {
        (mark.file, mark.size, mark.modified) == (self.id, self.size, self.modified)
    }

    pub fn open(&self) -> Result<Rc<File>> {
        if let Some(file) = &self.file {
            return Ok(file.clone());
        }
        let failed = |cause| Interruption::of(&self.path, cause);
        let file = open_without_waiting(&self.path).map_err(failed)?;
        if id_of(&file.metadata().map_err(failed)?) != self.id {
            return Err(Interruption::Moved);
        }
        Ok(file.into())
    }

    /// A cursor at the start of the content.
    pub fn cursor(&self) -> Result<Cursor> {
        let failed = |cause| Interruption::of(&self.path, cause);
        let bytes = Bytes { file: self.open()?, position: 0, end: self.size };
        let mut start = Vec::new();
        if self.unpacks {
            let mut signature = bytes.clone().take(Packing::SIGNATURE_SIZE as u64);
            signature.read_to_end(&mut start).map_err(failed)?;
        }
        let decoder = match Packing::of(&start) {
            Some(packing) => Some((packing, packing.unpack(bytes.clone()).map_err(failed)?)),
            None => None,
        };
        let path = self.path.clone();
        Ok(Cursor { path, bytes, decoder, trail: Trail::default(), damage: None })
    }

    /// A cursor at this position, or at the end of the content if that comes first.
    pub fn cursor_at(&self, position: u64) -> Result<Cursor> {
        let mut cursor = self.cursor()?;
        cursor.advance_to(position)?;
        Ok(cursor)
    }

    /// Whether the contents agree, as far as both their heads go.
    pub fn starts_like(&self, other: &Self) -> Result<bool> {
        let (ours, theirs) = (self.cursor_at(SPAN as u64)?, other.cursor_at(SPAN as u64)?);
        let (ours, theirs) = (&ours.trail.head, &theirs.trail.head);
        Ok(ours.starts_with(theirs) || theirs.starts_with(ours))
    }

    /// The head is compared first, so that the wrong archive is not unpacked.
    pub fn fit(&self, mark: &Mark) -> Result<Fit> {
        let (wanted, head_size) = (&mark.fingerprint, mark.position.min(SPAN as u64));
        let mut cursor = self.cursor_at(head_size)?;
        let is_same_head = if cursor.trail.position == head_size {
            cursor.trail.fingerprint().head == wanted.head
        } else {
            wanted.opening.agrees_with(&cursor.trail.head)
        };
        if !is_same_head {
            return Ok(Fit::No);
        }
        cursor.advance_to(mark.position)?;
        if cursor.trail.position < mark.position {
            return Ok(Fit::Short(cursor));
        }
        Ok(if cursor.trail.fingerprint().tail == wanted.tail {
            Fit::Exact(cursor)
        } else {
            Fit::No
        })
    }

    /// The mark for the bytes that the trail has passed, which hold this many lines.
    pub fn mark(&self, trail: &Trail, lines: u64) -> Mark {
        let (position, fingerprint) = (trail.position, trail.fingerprint());
        Mark { position, lines, fingerprint, file: self.id, modified: self.modified, size: 0 }
    }
}

pub fn id_of(metadata: &Metadata) -> FileId {
    FileId { inode: metadata.ino(), born: files::born(metadata) }
}

/// Reads a generation's content in order.
pub struct Cursor {
    path: PathBuf,
    bytes: Bytes,
    decoder: Option<(Packing, Box<dyn Read>)>,
    /// Whoever calls `read` adds the bytes to this.
    pub trail: Trail,
    /// Why an archive's content has ended early.
    pub damage: Option<io::Error>,
}

impl Cursor {
    pub fn is_packed(&self) -> bool {
        self.decoder.is_some()
    }

    pub fn file(&self) -> &Rc<File> {
        &self.bytes.file
    }

    /// Makes a plain file's content end here.
    pub fn stop_at(&mut self, end: u64) {
        self.bytes.end = end;
    }

    /// Fills the room, unless the content ends first.
    pub fn read(&mut self, room: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < room.len() && self.damage.is_none() {
            let read = match &mut self.decoder {
                Some((packing, decoder)) => {
                    decoder.read(&mut room[filled..]).map_err(|cause| packing.explain(cause))
                }
                None => self.bytes.read(&mut room[filled..]),
            };
            match read {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    self.damage = Some(cause);
                }
                Err(cause) => return Err(Interruption::of(&self.path, cause)),
            }
        }
        Ok(filled)
    }

    /// Of a plain file, this reads only what the trail keeps, however far it goes.
    pub fn advance_to(&mut self, position: u64) -> Result<()> {
        if !self.is_packed() {
            let position = position.min(self.bytes.end);
            self.read_to(position.min(SPAN as u64))?;
            self.trail.position = self.trail.position.max(position.saturating_sub(SPAN as u64));
            self.bytes.position = self.trail.position;
            return self.read_to(position);
        }
        self.read_to(position)
    }

    fn read_to(&mut self, position: u64) -> Result<()> {
        let left = |trail: &Trail| position.saturating_sub(trail.position).min(64 << 10) as usize;
        let mut room = vec![0; left(&self.trail)];
        while let count @ 1.. = self.read(&mut room[..left(&self.trail)])? {
            self.trail.push(&room[..count]);
        }
        Ok(())
    }

    /// Passes the blocks that a plain file starts with and has never had written.
    pub fn pass_hole(&mut self) -> Result<()> {
        match rustix::fs::seek(&*self.bytes.file, SeekFrom::Data(0)) {
            Ok(start) if !self.is_packed() => self.advance_to(start),
            _ => Ok(()),
        }
    }
}

/// A file's bytes up to the size that it was found to have.
#[derive(Clone)]
struct Bytes {
    file: Rc<File>,
    position: u64,
    end: u64,
}

impl Read for Bytes {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.saturating_sub(self.position).min(room.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.file.read_at(&mut room[..wanted], self.position)? {
            // The file has been truncated.
            0 => Err(Errno::STALE.into()),
            count => {
                self.position += count as u64;
                Ok(count)
            }
        }
    }
}

/// The first and the last of the bytes that have been read, which make a fingerprint.
#[derive(Default, PartialEq)]
pub struct Trail {
    pub position: u64,
    pub head: Vec<u8>,
    tail: Vec<u8>,
}

impl Trail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.position += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(SPAN - self.head.len())]);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(SPAN)..]);
        self.tail.drain(..self.tail.len().saturating_sub(SPAN));
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.head, &self.tail)
    }
}

/// Reads bytes of a plain file that the survey has found there.
pub fn read_exactly(file: &File, path: &Path, position: u64, room: &mut [u8]) -> Result<()> {
    file.read_exact_at(room, position).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => Interruption::Moved,
        _ => Interruption::of(path, cause),
    })
}
