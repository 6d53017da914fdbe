//! The records that a consumer hands out. They borrow from the mapped log, or from Kafka's fetch buffer,
//! so reading one copies nothing.

use std::{fmt, slice};

use crate::backend::{Backend, KafkaRecords};
#[cfg(feature = "kafka")]
use crate::kafka::consumer::FetchedRecord;
use crate::local::log::{Batch, Selection, Slot};
use crate::{Header, Offset, PartitionId, TopicName, wire};

/// The records of one poll: at least one, all of one topic.
#[derive(Clone)]
pub struct Records<'a> {
    topic: &'a TopicName,
    pub(crate) remaining: Remaining<'a>,
}

/// The records that have not been iterated over yet, after the memory that their fields lie in.
#[derive(Clone)]
pub(crate) enum Remaining<'a> {
    Local(&'a [Batch], slice::Iter<'a, Slot>),
    #[cfg(feature = "kafka")]
    Kafka(&'a [u8], slice::Iter<'a, FetchedRecord>),
}

impl<'a> Records<'a> {
    pub(crate) fn new(taken: Backend<Selection<'a>, KafkaRecords<'a>>) -> Self {
        match taken {
            Backend::Local(Selection { topic, batches, slots }) => {
                Self { topic, remaining: Remaining::Local(batches, slots.iter()) }
            }
            #[cfg(feature = "kafka")]
            Backend::Kafka(KafkaRecords { topic, bytes, records }) => {
                Self { topic, remaining: Remaining::Kafka(bytes, records.iter()) }
            }
        }
    }

    /// When the next of them was appended. Kafka tells only the record's own time.
    pub(crate) fn append_time(&self) -> i64 {
        match &self.remaining {
            Remaining::Local(batches, _) => batches.first().map_or(0, Batch::append_time),
            #[cfg(feature = "kafka")]
            Remaining::Kafka(_, records) => records.as_slice().first().map_or(0, |it| it.timestamp),
        }
    }

    /// Their topic.
    pub fn topic(&self) -> &'a TopicName {
        self.topic
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let fields = match &mut self.remaining {
            Remaining::Local(batches, slots) => {
                let slot = slots.next()?;
                Fields::Local(&batches[usize::from(slot.batch)], slot.index.into())
            }
            #[cfg(feature = "kafka")]
            Remaining::Kafka(bytes, records) => Fields::Kafka(bytes, records.next()?),
        };
        Some(Record { topic: self.topic, fields })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.remaining {
            Remaining::Local(_, slots) => slots.size_hint(),
            #[cfg(feature = "kafka")]
            Remaining::Kafka(_, records) => records.size_hint(),
        }
    }
}

impl ExactSizeIterator for Records<'_> {}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// A stored record, which has passed its checksum.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    topic: &'a TopicName,
    fields: Fields<'a>,
}

#[derive(Clone, Copy)]
enum Fields<'a> {
    Local(&'a Batch, usize),
    #[cfg(feature = "kafka")]
    Kafka(&'a [u8], &'a FetchedRecord),
}

impl<'a> Record<'a> {
    /// Its topic.
    #[inline]
    pub fn topic(&self) -> &'a TopicName {
        self.topic
    }

    /// Its partition.
    #[inline]
    pub fn partition(&self) -> PartitionId {
        match self.fields {
            Fields::Local(batch, _) => batch.partition,
            #[cfg(feature = "kafka")]
            Fields::Kafka(_, record) => record.origin.partition,
        }
    }

    /// Its offset in that partition.
    #[inline]
    pub fn offset(&self) -> Offset {
        match self.fields {
            Fields::Local(batch, index) => batch.offset(index),
            #[cfg(feature = "kafka")]
            Fields::Kafka(_, record) => record.offset,
        }
    }

    /// The time that it was given, or else that of its append, in milliseconds since 1970.
    pub fn timestamp(&self) -> i64 {
        match self.fields {
            Fields::Local(batch, index) => batch.time(index),
            #[cfg(feature = "kafka")]
            Fields::Kafka(_, record) => record.timestamp,
        }
    }

    /// Its key, if it has one.
    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        match self.fields {
            Fields::Local(batch, index) => batch.key(index),
            #[cfg(feature = "kafka")]
            Fields::Kafka(bytes, record) => bytes.get(record.key.clone()?),
        }
    }

    /// Its value, unless that is null.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        match self.fields {
            Fields::Local(batch, index) => batch.value(index),
            #[cfg(feature = "kafka")]
            Fields::Kafka(bytes, record) => bytes.get(record.value.clone()?),
        }
    }

    /// Its headers, in order.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + Clone + use<'a> {
        wire::headers(match self.fields {
            Fields::Local(batch, index) => batch.headers(index),
            #[cfg(feature = "kafka")]
            Fields::Kafka(bytes, record) => &bytes[record.headers.clone()],
        })
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record({}:{} at {})", self.topic, self.partition(), self.offset())
    }
}
