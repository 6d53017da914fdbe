//! The names of topics and groups, checked when made.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::{Error, ErrorKind, Result};

/// A topic's name, by Kafka's rule: 1 to 249 of `A-Z a-z 0-9 . _ -`, and neither `.` nor `..`.
///
/// ```
/// use kq_core::TopicName;
///
/// assert!("orders.eu-1".parse::<TopicName>().is_ok());
/// assert!("../orders".parse::<TopicName>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicName(Arc<str>);

/// A consumer group's name: any text of 1 to 200 bytes without control characters. `str::parse`
/// makes one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName(Arc<str>);

impl FromStr for TopicName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
        let rule = if !name.chars().all(allowed) {
            "may hold only the letters A to Z and a to z, digits, '.', '_' and '-'"
        } else if !(1..=249).contains(&name.len()) {
            "has 1 to 249 characters"
        } else if matches!(name, "." | "..") {
            "cannot be '.' or '..'"
        } else {
            return Ok(Self(name.into()));
        };
        Err(Error::invalid(format!("a topic name {rule}")))
    }
}

impl FromStr for GroupName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let rule = if name.chars().any(char::is_control) {
            "cannot hold control characters"
        } else if !(1..=200).contains(&name.len()) {
            "has 1 to 200 bytes"
        } else {
            return Ok(Self(name.into()));
        };
        Err(Error::invalid(format!("a group name {rule}")))
    }
}

macro_rules! reads_as_text {
    ($($name:ty),*) => {$(
        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}
reads_as_text!(TopicName, GroupName);

/// The error for a `kind` of thing that is not among those `known` in a store.
pub(crate) fn lacking<'a>(
    store: impl fmt::Display,
    kind: &str,
    typed: &str,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    let hint = match nearest(typed, known) {
        Some(nearest) => format!("; the nearest is '{nearest}'"),
        None => format!(", which has no {kind}s yet"),
    };
    Error::new(ErrorKind::NotFound, format!("no {kind} '{typed}' in the store {store}{hint}"))
}

/// The name among `known` that is fewest typing slips away from `typed`.
fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.min_by_key(|name| strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topic_names_cannot_leave_the_store() {
        for name in ["", ".", "..", "a/b", "../a", "/a", "a b", "é", "a\0", "~a", &"x".repeat(250)]
        {
            assert!(name.parse::<TopicName>().is_err(), "{name:?}");
        }
        for name in ["a", "...", "-a", ".a", "A_b.9", &"x".repeat(249)] {
            assert_eq!(name.parse::<TopicName>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn group_names_are_any_short_text_without_control_characters() {
        for name in ["", "a\n", "\x1b[2J", "\u{9b}", &"é".repeat(101)] {
            assert!(name.parse::<GroupName>().is_err(), "{name:?}");
        }
        for name in ["..", "a/b", "\"q\" \\", "订单", &"é".repeat(100)] {
            assert_eq!(name.parse::<GroupName>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn the_nearest_name_forgives_case_and_swaps() {
        let known = ["audit", "orders", "others"];
        assert_eq!(nearest("odrers", known.into_iter()), Some("orders"));
        assert_eq!(nearest("AUDIT", known.into_iter()), Some("audit"));
        assert_eq!(nearest("a", [].into_iter()), None);
    }
}
