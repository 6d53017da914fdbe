//! The records that wait to be told their partition, oldest first. A command may answer nothing
//! until the end of its input, so all but a few megabytes of them wait in an unlinked file.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::draft::Draft;

const CHUNK: usize = 4 << 20;
const NULL: u32 = u32::MAX;

#[derive(Default)]
pub struct Backlog {
    len: u64,
    oldest: Vec<u8>,
    /// How much of `oldest` has been popped.
    popped: usize,
    file: Option<File>,
    /// The chunks in the file, which come between the oldest and the newest.
    chunks: VecDeque<Range<u64>>,
    newest: Vec<u8>,
}

impl Backlog {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn push(&mut self, draft: &Draft<'_>) -> io::Result<()> {
        let out = &mut self.newest;
        put(out, draft.key);
        put(out, draft.value);
        put(out, draft.timestamp.map(i64::to_le_bytes).as_ref().map(|bytes| &bytes[..]));
        for &(name, value) in draft.headers {
            put(out, Some(name));
            put(out, value);
        }
        put(out, None);
        self.len += 1;
        if self.newest.len() >= CHUNK { self.spool() } else { Ok(()) }
    }

    fn spool(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = self.chunks.back().map_or(0, |chunk| chunk.end);
        file.write_all_at(&self.newest, start)?;
        self.chunks.push_back(start..start + self.newest.len() as u64);
        self.newest.clear();
        Ok(())
    }

    /// Gives the oldest record to `then`. There must be one.
    pub fn pop<T>(&mut self, then: impl FnOnce(Draft<'_>) -> T) -> io::Result<T> {
        if self.popped == self.oldest.len() {
            self.refill()?;
        }
        let mut rest = &self.oldest[self.popped..];
        let (key, value) = (take(&mut rest), take(&mut rest));
        let timestamp = take(&mut rest).and_then(<[u8]>::first_chunk);
        let timestamp = timestamp.copied().map(i64::from_le_bytes);
        let headers = std::iter::from_fn(|| Some((take(&mut rest)?, take(&mut rest))));
        let headers = &headers.collect::<Vec<_>>();
        (self.popped, self.len) = (self.oldest.len() - rest.len(), self.len - 1);
        Ok(then(Draft { key, value, headers, timestamp, partition: None }))
    }

    fn refill(&mut self) -> io::Result<()> {
        self.popped = 0;
        self.oldest.clear();
        if let (Some(file), Some(chunk)) = (&self.file, self.chunks.pop_front()) {
            self.oldest.resize((chunk.end - chunk.start) as usize, 0);
            return file.read_exact_at(&mut self.oldest, chunk.start);
        }
        std::mem::swap(&mut self.oldest, &mut self.newest);
        Ok(())
    }
}

fn put(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    out.extend_from_slice(&bytes.map_or(NULL, |bytes| bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes.unwrap_or_default());
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
    if length == NULL { None } else { rest.split_off(..length as usize) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_whole_and_in_order_through_memory_and_the_file() {
        let (long, headers) = (vec![7; CHUNK / 3], [(&b""[..], None), (b"a", Some(&b""[..]))]);
        let draft = |number: usize| Draft {
            key: [None, Some(&b""[..])][number % 2],
            value: [Some(&long[number..]), None, Some(&long[..number])][number % 3],
            headers: &headers[..number % 3],
            timestamp: (!number.is_multiple_of(5)).then_some(-(number as i64)),
            partition: None,
        };
        let (mut backlog, mut pushed, mut popped) = (Backlog::default(), 0, 0);
        for (pushes, pops) in [(2, 1), (40, 15), (20, 46), (30, 30)] {
            (pushed..pushed + pushes).for_each(|number| backlog.push(&draft(number)).unwrap());
            for number in popped..popped + pops {
                assert!(backlog.pop(|it| it == draft(number)).unwrap(), "record {number}");
            }
            (pushed, popped) = (pushed + pushes, popped + pops);
            assert_eq!(backlog.len(), (pushed - popped) as u64);
        }
        assert!(backlog.file.is_some());
    }
}
