//! Counts, sizes and durations as people write them, and the clock.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::{Error, Result};

/// Reads `64K`, `10MB` or `1.5GiB`. A bare K, M or G is a power of 1024, as it is to `sort` and `dd`.
pub fn parse_size(text: &str) -> Result<u64> {
    let units = parse_size::Config::new();
    let units = if text.ends_with(['B', 'b']) { units } else { units.with_binary() };
    units
        .parse_size(text)
        .map_err(|_| Error::invalid("expected a size such as 64K, 10MB or 1.5GiB"))
}

/// Displays a size exactly, in the largest unit that divides it, as [`parse_size`] reads it.
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
        match units.into_iter().find(|&(size, _)| self.0 > 0 && self.0.is_multiple_of(size)) {
            Some((size, unit)) => write!(f, "{} {unit}", self.0 / size),
            None => write!(f, "{} B", self.0),
        }
    }
}

/// Reads `500ms`, `90s`, `2h`, `7d` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let span = if text == "0" { Some(Span::new()) } else { text.parse::<Span>().ok() };
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let duration = span.and_then(exact).and_then(|d: SignedDuration| d.try_into().ok());
    duration.ok_or_else(|| Error::invalid("expected a time such as 500ms, 90s, 2h, 7d or 1h30m"))
}

/// Displays a duration to the millisecond, in the largest unit that divides it.
pub struct Time(pub Duration);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let millis = self.0.as_millis();
        let whole = units.into_iter().find(|&(size, _)| millis > 0 && millis.is_multiple_of(size));
        let (size, unit) = whole.unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}

/// "1 partition", "3 partitions".
pub fn plural(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// How long ago a time in milliseconds since 1970 was.
pub(crate) fn since(time: i64) -> Duration {
    Duration::from_millis(now().saturating_sub(time).max(0) as u64)
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis)
}

/// How long it is until a moment, or zero if that has passed.
pub fn time_until(time: i64) -> Duration {
    Duration::from_millis(time.saturating_sub(now()).max(0) as u64)
}

/// The moment `delay` after `time`. Both moments are in milliseconds since 1970.
pub fn time_after(time: i64, delay: Duration) -> i64 {
    time.saturating_add(delay.as_millis().try_into().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_units_are_binary_and_those_with_a_b_decimal() {
        let sizes = [
            ("100", 100),
            ("64K", 65_536),
            ("64k", 65_536),
            ("64KiB", 65_536),
            ("64kB", 64_000),
            ("10MB", 10_000_000),
            ("10M", 10 << 20),
            ("1.5GiB", 3 << 29),
        ];
        for (text, size) in sizes {
            assert_eq!(parse_size(text).unwrap(), size, "{text}");
            assert_eq!(parse_size(&Size(size).to_string()).unwrap(), size);
        }
        for text in ["", "K", "-1", "ten", "1X", "99999999999999999999G"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
