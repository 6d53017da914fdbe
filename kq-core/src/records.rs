//! Records on their way out. They borrow from the mapped log, so reading one copies nothing.

use std::fmt;

use crate::local::log::{Batch, Run, Slot};
use crate::{Header, Offset, PartitionId, TopicName};

/// The records of one poll: at least one, all of one topic.
#[derive(Clone)]
pub struct Records<'a> {
    topic: &'a TopicName,
    batches: &'a [Batch],
    slots: std::slice::Iter<'a, Slot>,
}

impl<'a> Records<'a> {
    pub(crate) fn new(run: Run<'a>) -> Self {
        Self { topic: run.topic, batches: run.batches, slots: run.slots.iter() }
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
        let slot = self.slots.next()?;
        let batch = &self.batches[usize::from(slot.batch)];
        Some(Record { topic: self.topic, batch, index: slot.index.into() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.slots.size_hint()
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
    batch: &'a Batch,
    index: usize,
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
        self.batch.partition
    }

    /// Its offset in that partition.
    #[inline]
    pub fn offset(&self) -> Offset {
        self.batch.offset(self.index)
    }

    /// The time that it was given, or else that of its append, in milliseconds since 1970.
    pub fn timestamp(&self) -> i64 {
        self.batch.time(self.index)
    }

    /// Its key, if it has one.
    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        self.batch.key(self.index)
    }

    /// Its value, unless that is null.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        self.batch.value(self.index)
    }

    /// Its headers, in order.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + Clone + use<'a> {
        self.batch.headers(self.index)
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record({}:{} at {})", self.topic, self.partition(), self.offset())
    }
}
