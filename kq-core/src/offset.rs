//! Where a record is. Offsets and sequences count records; positions count bytes.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use crate::{Error, ErrorKind, Result, TopicName};

/// The most partitions that a topic can have.
pub(crate) const MAX_PARTITIONS: u32 = 1024;

/// A decoded number, if a topic can have that many partitions.
pub(crate) fn partition_count(number: u64) -> Option<usize> {
    (1..=MAX_PARTITIONS.into()).contains(&number).then_some(number as usize)
}

/// A record's number within its partition, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub(crate) u64);

/// A record's number within its topic: the written order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sequence(pub u64);

/// A byte's number within a segment file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub u64);

macro_rules! counts {
    ($($name:ty),*) => {$(
        impl Add<u64> for $name {
            type Output = Self;

            #[inline]
            fn add(self, count: u64) -> Self {
                Self(self.0.saturating_add(count))
            }
        }

        impl AddAssign<u64> for $name {
            #[inline]
            fn add_assign(&mut self, count: u64) {
                *self = *self + count;
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
counts!(Offset, Sequence, Position);

impl Offset {
    /// The offset with this number.
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    /// The offset's number.
    #[inline]
    pub fn get(self) -> u64 {
        self.0
    }

    /// The offset after this one.
    #[inline]
    pub fn next(self) -> Self {
        self + 1
    }

    /// How far this lies after `earlier`, or 0 if it does not.
    pub(crate) fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// A partition's number within its topic, from 0 to 1,023. Only a report on another program's topic
/// on Kafka can have a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId(u16);

impl PartitionId {
    /// The partition with this number, if a topic can have one.
    pub fn new(number: u32) -> Result<Self> {
        if number < MAX_PARTITIONS { Ok(Self(number as u16)) } else { Err(Self::out_of_range()) }
    }

    /// The partition's number.
    #[inline]
    pub fn get(self) -> u32 {
        self.0.into()
    }

    /// A partition that a cluster has named. kq reports on topics that are too wide for it to use.
    #[cfg(feature = "kafka")]
    pub(crate) fn on_kafka(number: impl TryInto<u16>) -> Option<Self> {
        number.try_into().ok().map(Self)
    }

    /// The partition at `index` in a list of a topic's partitions.
    #[inline]
    pub(crate) fn at(index: usize) -> Self {
        debug_assert!(index < MAX_PARTITIONS as usize);
        Self(index as u16)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// The first `count` partitions.
    pub(crate) fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(Self::at)
    }

    /// Turns a list with an offset for each partition, in order, into a map.
    pub(crate) fn label(offsets: Vec<Offset>) -> BTreeMap<Self, Offset> {
        Self::all(offsets.len()).zip(offsets).collect()
    }

    /// Fails if this partition is not one of the topic's `count` partitions.
    pub(crate) fn check_in(self, topic: &TopicName, count: usize) -> Result<()> {
        if self.index() < count {
            return Ok(());
        }
        let has = match count {
            1 => "only partition 0".to_owned(),
            _ => format!("partitions 0 to {}", count - 1),
        };
        let message = format!("topic '{topic}' has no partition {self}: it has {has}");
        Err(Error::new(ErrorKind::NotFound, message).in_partition(topic, self))
    }

    fn out_of_range() -> Error {
        Error::invalid("a partition is a number from 0 to 1023: a topic has at most 1,024")
    }
}

impl FromStr for PartitionId {
    type Err = Error;

    fn from_str(number: &str) -> Result<Self> {
        Self::new(number.parse().map_err(|_| Self::out_of_range())?)
    }
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One partition of one topic. It displays as `TOPIC:N`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct TopicPartition {
    /// The topic.
    pub topic: TopicName,
    /// The partition.
    pub partition: PartitionId,
}

impl TopicPartition {
    /// This partition of this topic.
    pub fn new(topic: &TopicName, partition: PartitionId) -> Self {
        Self { topic: topic.clone(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.topic, self.partition))
    }
}
