//! The values of flags.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::{ByteSlice, ByteVec};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};

use super::internals::check_partitions;
pub use super::internals::{
    Limit, max_record_size, parse_duration as duration, parse_size as size, retention,
    retention_size, segment_size,
};

/// The error is what the flag expects.
type Result<T> = std::result::Result<T, String>;

/// Bytes that were typed with escapes. clap would take a `Vec` for a list of values.
pub type Bytes = Box<[u8]>;

/// Reads `\n`, `\t`, `\r`, `\0`, `\\` and `\xNN`. Any other backslash stays.
pub fn unescape(text: &str) -> Vec<u8> {
    Vec::unescape_bytes(text)
}

pub fn separator(text: &str) -> Result<Bytes> {
    if text.is_empty() {
        return Err("a separator cannot be empty".into());
    }
    Ok(unescape(text).into())
}

/// Like [`separator`], for what is printed after a record, which may be nothing.
pub fn terminator(text: &str) -> Result<Bytes> {
    Ok(unescape(text).into())
}

/// Reads `NAME=VALUE`, or `NAME` alone, which has no value.
pub fn header(text: &OsStr) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
    let bytes = text.as_bytes();
    match bytes.find_byte(b'=') {
        Some(at @ 1..) => Ok((bytes[..at].to_vec(), Some(bytes[at + 1..].to_vec()))),
        None if !bytes.is_empty() => Ok((bytes.to_vec(), None)),
        _ => Err(format!("a header is NAME=VALUE or NAME, and '{}' is not", text.display())),
    }
}

/// Reads RFC 3339, a local date with or without a time, `@EPOCH_SECONDS`, or a duration, meaning
/// that long ago. Gives milliseconds since 1970.
pub fn moment(text: &str) -> Result<i64> {
    moment_from(text, Timestamp::now(), TimeZone::system()).ok_or_else(|| {
        String::from(
            "expected a moment such as 2026-12-25, '2026-12-25 09:00', 2026-12-25T09:00:00Z, \
             @1798189200, or 2h for that long ago",
        )
    })
}

fn moment_from(text: &str, now: Timestamp, zone: TimeZone) -> Option<i64> {
    // A local time would parse with an offset too, and drop it, so the exact forms come first.
    let moment = (text.parse().ok())
        .or_else(|| from_epoch(text.strip_prefix('@')?))
        .or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
        .or_else(|| now.checked_sub(duration(text).ok()?).ok())?;
    // It is rounded up, so that whole milliseconds compare with the result as they do with the moment.
    let rounding = TimestampRound::new().smallest(Unit::Millisecond).mode(RoundMode::Ceil);
    Some(moment.round(rounding).ok()?.as_millisecond())
}

fn from_epoch(seconds: &str) -> Option<Timestamp> {
    let is_number = seconds.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    Timestamp::from_duration(format!("{seconds}s").parse().ok().filter(|_| is_number)?).ok()
}

pub fn partitions(text: &str) -> Result<u32> {
    let count = text.parse().map_err(|_| "a topic has 1 to 1,024 partitions")?;
    check_partitions(count).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn durations_need_a_unit_and_cannot_be_negative() {
        let millis =
            [("500ms", 500), ("1.5s", 1500), ("1h30m", 5_400_000), ("7d", 604_800_000), ("0", 0)];
        for (text, millis) in millis {
            assert_eq!(duration(text).unwrap(), Duration::from_millis(millis), "{text}");
        }
        for text in ["", "5", "-1s", "1s ago", "1mo", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_moment_is_exact_or_local_or_a_while_ago() {
        const NINE: i64 = 1_798_189_200_000;
        const HOUR: i64 = 3_600_000;
        let now = Timestamp::from_millisecond(NINE).unwrap();
        let moment = |text| moment_from(text, now, TimeZone::fixed(jiff::tz::offset(2)));
        let moments = [
            ("2026-12-25T09:00:00Z", NINE),
            ("2026-12-25T09:00:00.0001Z", NINE + 1),
            ("2026-12-25 10:00:00+01:00", NINE),
            ("2026-12-25 11:00", NINE),
            ("2026-12-25T11:00:00.250", NINE + 250),
            ("2026-12-25", NINE - 11 * HOUR),
            ("@1798189200", NINE),
            ("@1798189200.5", NINE + 500),
            ("@-1", -1000),
            ("1h30m", NINE - 3 * HOUR / 2),
            ("0", NINE),
        ];
        for (text, millis) in moments {
            assert_eq!(moment(text), Some(millis), "{text}");
        }
        for text in ["", "@", "1798189200", "@1798189200000", "2026-02-30", "25/12/2026", "-1h"] {
            assert_eq!(moment(text), None, "{text}");
        }
    }

    #[test]
    fn escapes_give_bytes() {
        assert_eq!(unescape(r"\n\t\r\0\\\xff\x2C\qé"), b"\n\t\r\0\\\xff,\\q\xc3\xa9");
    }
}
