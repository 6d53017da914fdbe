//! `--to`: the lines that a command has printed become records, which its commit then stores.

use std::io::{self, BufRead, Read};
use std::sync::OnceLock;

use kq_core::cli::internals::Spill;
use kq_core::cli::{Failure, Size};
use kq_core::{Consumer, NewRecord, Store, TopicName};

use super::policy::{Blame, Failed};
use super::spill::{self, SpillReader};

#[derive(Default)]
pub struct Results {
    /// The most bytes in a record of the topic.
    limit: OnceLock<u64>,
}

impl Results {
    /// Creates the topic if it is missing, so that the next stage of a pipeline finds it.
    pub fn prepare(&self, store: &Store, topic: &TopicName) -> Result<(), Failure> {
        let limit =
            super::ensure_topic(store, topic, &Default::default())?.settings.max_record_size;
        // Every member prepares the topic, and the first answer stands.
        let _ = self.limit.set(limit);
        Ok(())
    }

    /// Fails the attempt if a line is too long to be a record. That must be known before any line is
    /// emitted, since an emitted line cannot be taken back.
    pub fn check(&self, output: &Spill, key: Option<&[u8]>) -> Result<Result<(), Failed>, Failure> {
        let limit = self.limit.get().copied().unwrap_or(u64::MAX);
        let key_size = key.map_or(0, <[u8]>::len) as u64;
        if output.size() + key_size <= limit {
            return Ok(Ok(()));
        }
        let mut longest = 0;
        each_line(output, limit, |line| {
            longest = longest.max(line.len() as u64 + key_size);
            Ok(())
        })?;
        if longest <= limit {
            return Ok(Ok(()));
        }
        let how = format!("printed a line over the {} limit of the --to topic", Size(limit));
        Ok(Err(Failed { blame: Blame::Record, how }))
    }
}

/// Gives the consumer each line as a record, which its next commit stores.
pub fn emit(output: &Spill, key: Option<&[u8]>, consumer: &mut Consumer) -> Result<(), Failure> {
    each_line(output, u64::MAX, |line| {
        let record = NewRecord::new(line);
        Ok(consumer.emit(key.map_or(record, |key| record.key(key)))?)
    })
}

/// Calls `take` with each line. LF or CRLF ends a line, and the last line needs neither. To bound
/// memory, a line that is longer than `limit` comes in pieces, of which the first is also too long.
fn each_line(
    output: &Spill,
    limit: u64,
    mut take: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut reader = SpillReader::new(output);
    let mut line = Vec::new();
    let mut next = |line: &mut Vec<u8>| -> io::Result<bool> {
        line.clear();
        Ok((&mut reader).take(limit.saturating_add(2)).read_until(b'\n', line)? > 0)
    };
    while next(&mut line).map_err(spill::failed)? {
        take(line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line))?;
    }
    Ok(())
}
