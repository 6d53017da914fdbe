//! A topic's settings, and their limits.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::offset::MAX_PARTITIONS;
use crate::units::{self, Size, parse_duration, parse_size};
use crate::{Error, ErrorKind, NewRecord, Result, TopicName};

/// A topic's settings. Start from the default, with which nothing is ever deleted, and set the fields
/// that matter, directly or through the methods of the same names.
///
/// Retention takes whole segments, oldest first, read or not. Producers apply it when they start a
/// segment, and [`Store::prune`](crate::Store::prune) at any time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicSettings {
    /// Delete what was appended longer ago than this.
    pub retention: Option<Duration>,
    /// Delete the oldest while the whole topic has more bytes than this.
    pub retention_size: Option<u64>,
    /// Delete what every group that has joined the topic has handled, if there is any such group.
    pub delete_consumed: bool,
    /// Have pruning keep only the last record of each key in a partition. One with a null value goes
    /// too, once every group has passed it.
    pub compact: bool,
    /// How new batches are compressed.
    pub compression: Compression,
    /// The size in bytes at which a partition starts a new segment file: 1 KiB or more, and
    /// 256 MiB by default. Retention may have it start one sooner.
    pub segment_size: u64,
    /// The most bytes that a record's key, value and headers may have together: up to 1 GiB, and
    /// 16 MiB by default.
    pub max_record_size: u64,
}

impl Default for TopicSettings {
    fn default() -> Self {
        Self {
            retention: None,
            retention_size: None,
            delete_consumed: false,
            compact: false,
            compression: Compression::None,
            segment_size: 256 << 20,
            max_record_size: 16 << 20,
        }
    }
}

impl TopicSettings {
    /// Sets [`retention`](#structfield.retention).
    #[must_use]
    pub fn retention(self, age: Duration) -> Self {
        Self { retention: Some(age), ..self }
    }

    /// Sets [`retention_size`](#structfield.retention_size).
    #[must_use]
    pub fn retention_size(self, bytes: u64) -> Self {
        Self { retention_size: Some(bytes), ..self }
    }

    /// Sets [`delete_consumed`](#structfield.delete_consumed).
    #[must_use]
    pub fn delete_consumed(self, delete_consumed: bool) -> Self {
        Self { delete_consumed, ..self }
    }

    /// Sets [`compact`](#structfield.compact).
    #[must_use]
    pub fn compact(self, compact: bool) -> Self {
        Self { compact, ..self }
    }

    /// Sets [`compression`](#structfield.compression).
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Sets [`segment_size`](#structfield.segment_size).
    #[must_use]
    pub fn segment_size(self, bytes: u64) -> Self {
        Self { segment_size: bytes, ..self }
    }

    /// Sets [`max_record_size`](#structfield.max_record_size).
    #[must_use]
    pub fn max_record_size(self, bytes: u64) -> Self {
        Self { max_record_size: bytes, ..self }
    }
}

/// How records are compressed on the disk. Readers need not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// Quickly.
    Lz4,
    /// Tightly.
    Zstd,
    /// Another program has given this to a topic on Kafka. kq cannot give it to one.
    Gzip,
    /// Like `Gzip`, this is only ever read from Kafka.
    Snappy,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
        })
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known =
            [Self::None, Self::Lz4, Self::Zstd].into_iter().find(|it| it.to_string() == name);
        known.ok_or_else(|| Error::invalid("the compression is none, lz4 or zstd"))
    }
}

/// Which of a topic's sizes the user has asked for. If a cluster refuses one of the others, the topic
/// gets the cluster's own.
#[derive(Clone, Copy, Default)]
pub struct ChosenSizes {
    /// The size of a segment.
    pub segment: bool,
    /// The limit on a record's size.
    pub record: bool,
}

impl ChosenSizes {
    /// The sizes that differ.
    pub(crate) fn between(before: &TopicSettings, after: &TopicSettings) -> Self {
        Self {
            segment: after.segment_size != before.segment_size,
            record: after.max_record_size != before.max_record_size,
        }
    }
}

/// Retention frees a segment at a time, so segments are kept small enough that it allows at least this
/// many in each partition.
const SEGMENTS_RETAINED: u32 = 4;
const MIN_SEGMENT: u64 = 1 << 10;

/// A limit that `none` takes away. clap would take an `Option` for a flag that may be left out.
#[derive(Clone, Copy, PartialEq)]
pub struct Limit<T>(pub Option<T>);

pub const NO_LIMIT: &str = "none";

/// Parses a retention from a flag or from `topic.toml`: a duration, or `none`.
pub fn retention(text: &str) -> Result<Limit<Duration>> {
    if text == NO_LIMIT {
        return Ok(Limit(None));
    }
    Ok(Limit(Some(check_retention(parse_duration(text)?)?)))
}

/// Parses a retention size, or `none`.
pub fn retention_size(text: &str) -> Result<Limit<u64>> {
    if text == NO_LIMIT {
        return Ok(Limit(None));
    }
    Ok(Limit(Some(check_retention_size(parse_size(text)?)?)))
}

/// Parses a segment size, which is 1 KiB or more.
pub fn segment_size(text: &str) -> Result<u64> {
    check_segment_size(parse_size(text)?)
}

/// Parses the limit on a record's size, which is up to 1 GiB.
pub fn max_record_size(text: &str) -> Result<u64> {
    check_max_record_size(parse_size(text)?)
}

fn check_segment_size(size: u64) -> Result<u64> {
    if size < MIN_SEGMENT {
        let size = Size(size);
        return Err(Error::invalid(format!("a segment size is at least 1 KiB, not {size}")));
    }
    Ok(size)
}

fn check_max_record_size(size: u64) -> Result<u64> {
    if !(1..=1 << 30).contains(&size) {
        let size = Size(size);
        return Err(Error::invalid(format!("a record's limit is from 1 B to 1 GiB, not {size}")));
    }
    Ok(size)
}

/// A retention of 0 is refused: to some programs it means no limit, and here it would delete everything.
fn check_retention(time: Duration) -> Result<Duration> {
    if !(1..=1 << 48).contains(&time.as_millis()) {
        return Err(Error::invalid("a retention is from 1ms to thousands of years, or none"));
    }
    Ok(time)
}

fn check_retention_size(size: u64) -> Result<u64> {
    if size < MIN_SEGMENT {
        let size = Size(size);
        return Err(Error::invalid(format!(
            "a retention size is at least 1 KiB or none, not {size}"
        )));
    }
    Ok(size)
}

/// Fails unless a topic can have so many partitions.
pub fn check_partitions(count: u32) -> Result<u32> {
    if !(1..=MAX_PARTITIONS).contains(&count) {
        return Err(Error::invalid(format!("a topic has 1 to 1,024 partitions, not {count}")));
    }
    Ok(count)
}

impl TopicSettings {
    pub(crate) fn check(&self) -> Result<()> {
        self.check_change(&Self::default())
    }

    /// Checks settings that are to replace `before`. A compression that kq cannot set may stay.
    pub(crate) fn check_change(&self, before: &Self) -> Result<()> {
        if self.compression != before.compression {
            self.compression.to_string().parse::<Compression>()?;
        }
        self.retention.map(check_retention).transpose()?;
        self.retention_size.map(check_retention_size).transpose()?;
        check_segment_size(self.segment_size)?;
        check_max_record_size(self.max_record_size)?;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn check_size(&self, topic: &TopicName, record: &NewRecord<'_>) -> Result<()> {
        #[cold]
        fn too_large(size: usize, limit: Size, topic: &TopicName) -> Error {
            let message =
                format!("a record of {size} bytes is over the {limit} limit of topic '{topic}'");
            Error::new(ErrorKind::TooLarge, message)
        }
        match record.size() {
            size if size as u64 <= self.max_record_size => Ok(()),
            size => Err(too_large(size, Size(self.max_record_size), topic)),
        }
    }

    /// Fails if the topic cannot go from `has` partitions to `wanted`. Says whether that is more.
    pub(crate) fn check_growth(
        &self,
        topic: &TopicName,
        has: usize,
        wanted: usize,
    ) -> Result<bool> {
        let refusal = if wanted < has {
            format!("has {has} partitions and cannot shrink to {wanted}")
        } else if wanted > has && self.compact {
            "is compacted and cannot grow, since a key that moved would keep its old value".into()
        } else {
            return Ok(wanted > has);
        };
        Err(Error::invalid(format!("topic '{topic}' {refusal}; copy it into a new topic")))
    }

    pub(crate) fn has_retention(&self) -> bool {
        self.retention.is_some() || self.retention_size.is_some() || self.delete_consumed
    }

    /// The size at which a segment is full.
    pub(crate) fn segment_limit(&self, partitions: usize) -> u64 {
        let share = |size| size / u64::from(SEGMENTS_RETAINED) / partitions as u64;
        self.retention_size.map_or(u64::MAX, share).clamp(MIN_SEGMENT, self.segment_size)
    }

    /// For how many milliseconds a segment takes records.
    pub(crate) fn segment_age(&self) -> Option<i64> {
        self.retention.map(|time| units::millis(time / SEGMENTS_RETAINED))
    }
}
