//! Records that have been fetched and not yet handed out, copied out of librdkafka's own buffers.

use std::ops::Range;

use super::partition::PartitionKey;
use crate::filter::Filter;
use crate::kafka::native::{ClientResult, Message};
use crate::wire::put_bytes;
use crate::{Offset, TopicName};

const MAX_RECORDS: usize = 1024;
const MAX_BYTES: usize = 256 << 10;

/// One record. Its ranges index the bytes of the buffer that it is in.
pub struct FetchedRecord {
    pub origin: PartitionKey,
    pub offset: Offset,
    pub timestamp: i64,
    pub key: Option<Range<usize>>,
    pub value: Option<Range<usize>>,
    /// The names and values, encoded as in a batch on the disk.
    pub headers: Range<usize>,
}

/// The records of one poll, with the bytes that their ranges index.
pub struct FetchedRecords<'a> {
    pub topic: &'a TopicName,
    pub bytes: &'a [u8],
    pub records: &'a [FetchedRecord],
}

#[derive(Default)]
pub struct FetchBuffer {
    bytes: Vec<u8>,
    records: Vec<FetchedRecord>,
    /// How many of `records` have been handed out.
    taken: usize,
}

impl FetchBuffer {
    pub fn is_empty(&self) -> bool {
        self.taken == self.records.len()
    }

    /// Whether it has `most` records, or as much as it should hold in any case.
    pub fn is_full(&self, most: usize) -> bool {
        self.records.len() >= most.min(MAX_RECORDS) || self.bytes.len() >= MAX_BYTES
    }

    /// Copies a message in, if the filter selects it. Fails if librdkafka cannot parse its headers.
    pub fn push(
        &mut self,
        origin: PartitionKey,
        message: Message<'_>,
        filter: &Filter,
    ) -> ClientResult<()> {
        if !filter.selects_key(message.key()) || !filter.selects_value(message.value()) {
            return Ok(());
        }
        let headers = message.headers()?;
        if !filter.selects_headers(headers.clone()) {
            return Ok(());
        }
        if self.is_empty() {
            self.bytes.clear();
            self.records.clear();
            self.taken = 0;
        }
        let key = message.key().map(|key| self.copy(key));
        let value = message.value().map(|value| self.copy(value));
        let headers_start = self.bytes.len();
        for (name, value) in headers {
            put_bytes(&mut self.bytes, Some(name));
            put_bytes(&mut self.bytes, value);
        }
        self.records.push(FetchedRecord {
            origin,
            offset: Offset(message.offset()),
            timestamp: message.timestamp(),
            key,
            value,
            headers: headers_start..self.bytes.len(),
        });
        Ok(())
    }

    fn copy(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len()
    }

    /// Drops the waiting records of every partition for which `keeps` is false.
    pub fn retain(&mut self, keeps: impl Fn(&PartitionKey) -> bool) {
        self.records.drain(..self.taken);
        self.taken = 0;
        self.records.retain(|record| keeps(&record.origin));
    }

    /// Hands out up to `max` records, all of one of the consumer's `topics`.
    pub fn take<'a>(&'a mut self, max: usize, topics: &'a [TopicName]) -> FetchedRecords<'a> {
        let waiting = &self.records[self.taken..];
        let topic_index = waiting.first().map_or(0, |record| record.origin.topic_index);
        let is_of_topic = |record: &&FetchedRecord| record.origin.topic_index == topic_index;
        let count = waiting.iter().take(max).take_while(is_of_topic).count();
        self.taken += count;
        FetchedRecords {
            topic: &topics[topic_index],
            bytes: &self.bytes,
            records: &waiting[..count],
        }
    }
}
