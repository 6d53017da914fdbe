//! `--to`: the lines that a command has printed become records, which its commit then stores.

use std::io::{self, BufRead, Read};
use std::sync::OnceLock;

use kq_core::cli::envelope::{self, Envelope};
use kq_core::cli::internals::Spill;
use kq_core::cli::{Failure, Size};
use kq_core::{Consumer, Header, NewRecord, Store, TopicName};

use super::policy::{Blame, Failed};
use super::spill::{self, SpillReader};
use crate::args::ResultFormat;

pub struct Results {
    format: ResultFormat,
    /// The most bytes in a record of the topic.
    limit: OnceLock<u64>,
}

impl Results {
    pub fn new(format: ResultFormat) -> Self {
        Self { format, limit: OnceLock::new() }
    }

    /// Creates the topic if it is missing, so that the next stage of a pipeline finds it.
    pub fn prepare(&self, store: &Store, topic: &TopicName) -> Result<(), Failure> {
        let limit =
            super::ensure_topic(store, topic, 1, &Default::default())?.settings.max_record_size;
        // Every member prepares the topic, and the first answer stands.
        let _ = self.limit.set(limit);
        Ok(())
    }

    fn limit(&self) -> u64 {
        self.limit.get().copied().unwrap_or(u64::MAX)
    }

    /// Fails the attempt if a line cannot be a record. That must be known before any line is emitted,
    /// since an emitted line cannot be taken back.
    pub fn check(&self, output: &Spill, key: Option<&[u8]>) -> Result<Result<(), Failed>, Failure> {
        let key_size = key.map_or(0, <[u8]>::len) as u64;
        if self.format == ResultFormat::Lines && output.size() + key_size <= self.limit() {
            return Ok(Ok(()));
        }
        self.each_record(output, key, |_| Ok(()))
    }

    /// Gives the consumer the records of an output that has passed [`Self::check`]. Its next commit
    /// stores them.
    pub fn emit(
        &self,
        output: &Spill,
        key: Option<&[u8]>,
        consumer: &mut Consumer,
    ) -> Result<(), Failure> {
        self.each_record(output, key, |record| Ok(consumer.emit(record)?))?
            .map_err(|failed| Failure::new(failed.how))
    }

    /// Calls `take` with the record of each line, up to the first line that cannot be one. `key` is
    /// for the records that do not say what their key is.
    fn each_record(
        &self,
        output: &Spill,
        key: Option<&[u8]>,
        mut take: impl FnMut(NewRecord<'_>) -> Result<(), Failure>,
    ) -> Result<Result<(), Failed>, Failure> {
        let too_long = || {
            let limit = Size(self.limit());
            let how = format!("printed a line over the {limit} limit of the --to topic");
            Ok(Err(Failed::new(Blame::Record, how)))
        };
        let longest_line = match self.format {
            ResultFormat::Lines => self.limit(),
            ResultFormat::Envelope => self.limit().saturating_mul(envelope::MAX_GROWTH as u64),
        };
        let (mut reader, mut buffer, mut number) = (SpillReader::new(output), Vec::new(), 0u64);
        while let Some(line) =
            next_line(&mut reader, longest_line, &mut buffer).map_err(spill::failed)?
        {
            number += 1;
            if line.len() as u64 > longest_line {
                return too_long();
            }
            let (envelope, headers): (Envelope<'_>, Vec<Header<'_>>);
            let record = match self.format {
                ResultFormat::Lines => with_key(NewRecord::new(line), key),
                ResultFormat::Envelope if line.trim_ascii().is_empty() => continue,
                ResultFormat::Envelope => {
                    envelope = match Envelope::parse(line) {
                        Ok(envelope) => envelope,
                        Err(why) => {
                            let how = format!(
                                "printed a bad result on line {number} ({why}; each line must be a whole envelope, as jq -c prints)"
                            );
                            return Ok(Err(Failed::new(Blame::Unknown, how)));
                        }
                    };
                    headers = envelope.headers().collect();
                    record_of(&envelope, key).headers(&headers)
                }
            };
            if record.size() as u64 > self.limit() {
                return too_long();
            }
            take(record)?;
        }
        Ok(Ok(()))
    }
}

/// An envelope's value, time and key. Its partition is that of another topic, and is left out.
fn record_of<'a>(envelope: &'a Envelope<'_>, default_key: Option<&'a [u8]>) -> NewRecord<'a> {
    let mut record = envelope.payload.as_deref().map_or(NewRecord::null(), NewRecord::new);
    if let Some(timestamp) = envelope.timestamp {
        record = record.timestamp(timestamp);
    }
    with_key(record, if envelope.has_key_field { envelope.key.as_deref() } else { default_key })
}

fn with_key<'a>(record: NewRecord<'a>, key: Option<&'a [u8]>) -> NewRecord<'a> {
    key.map_or(record, |key| record.key(key))
}

/// LF or CRLF ends a line, and the last line needs neither. To bound memory, only the start of a line
/// that is longer than `limit` is read, and that is also too long.
fn next_line<'a>(
    reader: &mut impl BufRead,
    limit: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Option<&'a [u8]>> {
    buffer.clear();
    if Read::take(reader, limit.saturating_add(2)).read_until(b'\n', buffer)? == 0 {
        return Ok(None);
    }
    Ok(Some(buffer.strip_suffix(b"\r\n").or(buffer.strip_suffix(b"\n")).unwrap_or(buffer)))
}
