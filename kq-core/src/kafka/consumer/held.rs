//! Records that have been fetched and not yet handed out, copied out of librdkafka's buffers.

use std::ops::Range;

use crate::kafka::native::{Answer, Message};
use crate::wire::put_bytes;
use crate::{Offset, PartitionId};

const MAX_RECORDS: usize = 1024;
const MAX_BYTES: usize = 256 << 10;

/// A topic's place in the consumer's list, and one of its partitions.
pub type Source = (usize, PartitionId);

/// One record. Its ranges refer to the bytes that it came with.
pub struct Fetched {
    pub source: Source,
    pub offset: Offset,
    pub timestamp: i64,
    pub key: Option<Range<usize>>,
    pub value: Option<Range<usize>>,
    /// Names and values, as in a batch on the disk.
    pub headers: Range<usize>,
}

#[derive(Default)]
pub struct Held {
    bytes: Vec<u8>,
    records: Vec<Fetched>,
    handed: usize,
}

impl Held {
    pub fn is_empty(&self) -> bool {
        self.handed == self.records.len()
    }

    pub fn is_full(&self) -> bool {
        !self.is_empty() && (self.records.len() >= MAX_RECORDS || self.bytes.len() >= MAX_BYTES)
    }

    pub fn push(&mut self, source: Source, message: Message<'_>) -> Answer<()> {
        let headers = message.headers()?;
        if self.is_empty() {
            self.bytes.clear();
            self.records.clear();
            self.handed = 0;
        }
        let mut copy = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        let (key, value, start) =
            (message.key().map(&mut copy), message.value().map(copy), self.bytes.len());
        headers
            .flat_map(|(name, value)| [Some(name), value])
            .for_each(|it| put_bytes(&mut self.bytes, it));
        let (offset, timestamp) = (Offset(message.offset()), message.timestamp());
        self.records.push(Fetched {
            source,
            offset,
            timestamp,
            key,
            value,
            headers: start..self.bytes.len(),
        });
        Ok(())
    }

    pub fn retain(&mut self, keeps: impl Fn(&Source) -> bool) {
        self.records.drain(..std::mem::take(&mut self.handed));
        self.records.retain(|record| keeps(&record.source));
    }

    /// Hands out up to `max` records, all of one topic.
    pub fn take(&mut self, max: usize) -> (&[u8], &[Fetched]) {
        let rest = &self.records[self.handed..];
        let count = rest.iter().take(max).take_while(|it| it.source.0 == rest[0].source.0).count();
        self.handed += count;
        (&self.bytes, &rest[..count])
    }
}
