//! A record whose parts can still be looked at, which those of a `NewRecord` cannot.

use kq_core::{Header, NewRecord, PartitionId};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Draft<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [Header<'a>],
    pub timestamp: Option<i64>,
    pub partition: Option<PartitionId>,
}

impl<'a> Draft<'a> {
    #[inline]
    pub fn record(&self) -> NewRecord<'a> {
        let record = self.value.map_or(NewRecord::null(), NewRecord::new).headers(self.headers);
        let record = self.key.map_or(record, |key| record.key(key));
        let record = self.timestamp.map_or(record, |time| record.timestamp(time));
        self.partition.map_or(record, |partition| record.partition(partition))
    }
}
