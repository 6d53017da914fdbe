//! How reports say that a group is paused.

use std::time::Duration;

use jiff::Timestamp;
use kq_core::GroupInfo;
use kq_core::cli::now;

use crate::listing;

/// When the group was paused, in UTC and to the second.
pub fn since(group: &GroupInfo) -> Option<String> {
    Some(format!("{:.0}", Timestamp::from_millisecond(group.paused_since?).ok()?))
}

/// How long the group has been paused.
pub fn duration(group: &GroupInfo) -> Option<Duration> {
    Some(Duration::from_millis(now().saturating_sub(group.paused_since?).max(0) as u64))
}

/// Reads "paused since MOMENT (AGE ago)".
pub fn phrase(group: &GroupInfo) -> Option<String> {
    Some(format!("paused since {} ({} ago)", since(group)?, listing::age(duration(group)?)))
}
