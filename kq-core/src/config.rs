//! A topic's settings, and their limits.

use crate::offset::MAX_PARTITIONS;
use crate::units::Size;
use crate::{Error, Result};

/// A topic's settings. Start from the default, and set the fields that matter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicSettings {
    /// The size in bytes at which a partition starts a new segment file: 1 KiB or more, and
    /// 256 MiB by default.
    pub segment_size: u64,
    /// The most bytes that a record's key, value and headers may have together: up to 1 GiB, and
    /// 16 MiB by default.
    pub max_record_size: u64,
}

impl Default for TopicSettings {
    fn default() -> Self {
        Self { segment_size: 256 << 20, max_record_size: 16 << 20 }
    }
}

pub fn check_segment_size(size: u64) -> Result<u64> {
    if size < 1 << 10 {
        return Err(Error::invalid(format!(
            "a segment size is at least 1 KiB, not {}",
            Size(size)
        )));
    }
    Ok(size)
}

pub fn check_max_record_size(size: u64) -> Result<u64> {
    if !(1..=1 << 30).contains(&size) {
        let size = Size(size);
        return Err(Error::invalid(format!("a record's limit is from 1 B to 1 GiB, not {size}")));
    }
    Ok(size)
}

pub fn check_partitions(count: u32) -> Result<u32> {
    if !(1..=MAX_PARTITIONS).contains(&count) {
        return Err(Error::invalid(format!("a topic has 1 to 1,024 partitions, not {count}")));
    }
    Ok(count)
}

impl TopicSettings {
    pub(crate) fn check(&self) -> Result<()> {
        check_segment_size(self.segment_size)?;
        check_max_record_size(self.max_record_size)?;
        Ok(())
    }
}
