//! Bookmarks: the checkpoints that say how much of a file a topic has. Each is the state of an entry
//! in the topic's [`names`](super::names), under the hash of the file's absolute path.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use super::checkpoints::Input;
use super::names::Name;
use crate::wire::{Reader, put_varint};

/// Keeps a log's name apart from that of a named input with the same path.
const LOG_SEED: u64 = 1;

/// How much of a finished file is stored. It starts as the checkpoint of a named input does, so
/// `--id PATH` and `--id-per-file` can take over from one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileBookmark {
    /// The count and the hash of its stored records.
    pub input: Input,
    /// How many of its bad records have been set aside.
    pub rejected: u64,
    /// If all of the file is stored, a hash of its metadata, which any change to the file changes.
    pub stamp: Option<u64>,
}

/// How much of a log is stored. A *generation* is what the log's file has held between two rotations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogBookmark {
    /// A rotated file that has no mark is stored already, or is not wanted, if it was last modified
    /// before this time. Times are in nanoseconds since 1970.
    pub horizon: i64,
    /// The last few rotated generations, oldest first. They may still be written to.
    pub earlier: Vec<Mark>,
    /// The newest generation that has been begun.
    pub current: Mark,
}

/// A position in a generation, and the means to find that generation under any name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Every line before this byte of the unpacked content has been dealt with.
    pub position: u64,
    /// How many lines that is.
    pub lines: u64,
    /// What those bytes were.
    pub fingerprint: Fingerprint,
    /// The file that held the generation when it was last read, or zeros if there was none.
    pub file: FileId,
    /// That file's time of modification.
    pub modified: i64,
    /// That file's size, if it was read to its last whole line. Otherwise it is 0.
    pub size: u64,
}

/// Tells one file from another. The device is left out, since its number can change at any boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileId {
    /// The inode number, which a later file may get too.
    pub inode: u64,
    /// The time of birth, or 0 if the file system keeps none.
    pub born: i64,
}

/// What a generation holds before a position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    /// What a file that is shorter than the head can be compared with.
    pub opening: Opening,
    /// The hash of the first [`Self::SPAN`] bytes.
    pub head: u64,
    /// The hash of the last as many.
    pub tail: u64,
}

/// The size and the hash of each line in a generation's first 16 bytes, the last of which may be
/// unfinished. The bytes themselves are not kept, since they would outlast the erasure of their
/// record. Nor is there a hash for every length, which would give them away one by one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Opening(Vec<(usize, u32)>);

impl FileBookmark {
    pub(crate) fn name(path: &[u8]) -> Name {
        xxh3_128(path)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = self.input.encode();
        put_varint(&mut out, self.rejected);
        if let Some(stamp) = self.stamp {
            out.extend(stamp.to_le_bytes());
        }
        out
    }

    pub(crate) fn decode(name: Name, state: &[u8]) -> Option<Self> {
        let mut bytes = Reader(state);
        let input = Input::decode(name, &mut bytes)?;
        Some(Self { input, rejected: bytes.varint().unwrap_or(0), stamp: bytes.u64() })
    }
}

impl LogBookmark {
    pub(crate) fn name(path: &[u8]) -> Name {
        xxh3_128_with_seed(path, LOG_SEED)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_varint(&mut out, self.horizon.cast_unsigned());
        put_varint(&mut out, self.earlier.len() as u64);
        for mark in self.earlier.iter().chain([&self.current]) {
            mark.encode(&mut out);
        }
        out
    }

    pub(crate) fn decode(state: &[u8]) -> Option<Self> {
        let mut bytes = Reader(state);
        let (horizon, earlier) = (bytes.time()?, bytes.list(Mark::decode)?);
        Some(Self { horizon, earlier, current: Mark::decode(&mut bytes)? })
    }
}

impl Mark {
    fn encode(&self, out: &mut Vec<u8>) {
        for number in [self.position, self.lines, self.modified.cast_unsigned(), self.size] {
            put_varint(out, number);
        }
        put_varint(out, self.file.inode);
        put_varint(out, self.file.born.cast_unsigned());
        for hash in [self.fingerprint.head, self.fingerprint.tail] {
            out.extend(hash.to_le_bytes());
        }
        self.fingerprint.opening.encode(out);
    }

    fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        let (position, lines) = (bytes.varint()?, bytes.varint()?);
        let (modified, size) = (bytes.time()?, bytes.varint()?);
        let file = FileId { inode: bytes.varint()?, born: bytes.time()? };
        let (head, tail) = (bytes.u64()?, bytes.u64()?);
        let fingerprint = Fingerprint { opening: Opening::decode(bytes)?, head, tail };
        Some(Self { position, lines, fingerprint, file, modified, size })
    }
}

impl Fingerprint {
    /// How many bytes each hash covers.
    pub const SPAN: usize = 4096;

    /// `head` and `tail` are the first and the last `SPAN` bytes before the position, or all of them
    /// if there are fewer.
    pub fn of(head: &[u8], tail: &[u8]) -> Self {
        Self { opening: Opening::of(head), head: xxh3_64(head), tail: xxh3_64(tail) }
    }
}

impl Opening {
    const SIZE: usize = 16;

    /// The opening of a content that starts with these bytes.
    pub fn of(content: &[u8]) -> Self {
        let lines = content[..content.len().min(Self::SIZE)].split_inclusive(|&byte| byte == b'\n');
        Self(lines.map(|line| (line.len(), Self::hash(line))).collect())
    }

    /// Whether the opening has any bytes, and the content starts with all of them.
    pub fn is_start_of(&self, content: &[u8]) -> bool {
        let size: usize = self.0.iter().map(|&(size, _)| size).sum();
        (1..=content.len()).contains(&size) && self.agrees_with(content)
    }

    /// Whether the content and the opening agree as far as both go. If the content ends within one of
    /// the opening's lines, its part of that line cannot be compared.
    pub fn agrees_with(&self, mut content: &[u8]) -> bool {
        for &(size, hash) in &self.0 {
            match content.split_at_checked(size) {
                Some((line, rest)) if Self::hash(line) == hash => content = rest,
                Some(_) => return false,
                None => return !content.contains(&b'\n'),
            }
        }
        true
    }

    fn hash(line: &[u8]) -> u32 {
        xxh3_64(line) as u32
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_varint(out, self.0.len() as u64);
        for &(size, hash) in &self.0 {
            put_varint(out, size as u64);
            out.extend(hash.to_le_bytes());
        }
    }

    fn decode(bytes: &mut Reader<'_>) -> Option<Self> {
        bytes.list(|line| Some((u8::try_from(line.varint()?).ok()?.into(), line.u32()?))).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logs_bookmark_comes_back_only_from_all_of_its_bytes() {
        let fingerprint = Fingerprint::of(b"a head of over sixteen bytes", b"a tail");
        let file = FileId { inode: 3, born: 4 };
        let mark = Mark { position: 1 << 40, lines: 7, fingerprint, file, modified: -5, size: 9 };
        let bookmark =
            LogBookmark { horizon: i64::MAX, earlier: vec![Mark::default()], current: mark };
        let state = bookmark.encode();
        assert_eq!(LogBookmark::decode(&state), Some(bookmark));
        assert!((0..state.len()).all(|end| LogBookmark::decode(&state[..end]).is_none()));
    }

    #[test]
    fn an_opening_is_compared_with_a_content_of_any_size() {
        let opening = Opening::of(b"one\nand a longer line\n");
        for (content, agrees, starts) in [
            ("", true, false),
            ("one\n", true, false),
            ("one\nand", true, false),
            ("one\nand a longer", true, true),
            ("one\nand a longer one\n", true, true),
            ("1\n", false, false),
            ("two\n", false, false),
            ("one\nand\n", false, false),
            ("one\nand a shorter line\n", false, false),
        ] {
            let bytes = content.as_bytes();
            let found = (opening.agrees_with(bytes), opening.is_start_of(bytes));
            assert_eq!(found, (agrees, starts), "{content:?}");
        }
        assert!(!Opening::default().is_start_of(b"one\n"));
    }

    #[test]
    fn a_named_input_is_a_file_without_a_stamp() {
        let input = Input { name: 1, count: 2, hash: 3 };
        let bookmark = FileBookmark { input, rejected: 4, stamp: Some(5) };
        assert_eq!(FileBookmark::decode(1, &bookmark.encode()), Some(bookmark));
        assert_eq!(Input::decode(1, &mut Reader(&bookmark.encode())), Some(input));
        let plain = FileBookmark { input, rejected: 0, stamp: None };
        assert_eq!(FileBookmark::decode(1, &input.encode()), Some(plain));
    }
}
