//! The values of flags.

use std::time::Duration;

use bstr::ByteVec;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::units::parse_size;
use crate::{Error, Result, config};

/// Bytes that were typed with escapes. clap would take a `Vec` for a list of values.
pub type Bytes = Box<[u8]>;

/// Reads `\n`, `\t`, `\r`, `\0`, `\\` and `\xNN`. Any other backslash stays.
pub fn unescape(text: &str) -> Vec<u8> {
    Vec::unescape_bytes(text)
}

pub fn separator(text: &str) -> Result<Bytes> {
    if text.is_empty() {
        return Err(Error::invalid("a separator cannot be empty"));
    }
    Ok(unescape(text).into())
}

/// Reads `500ms`, `90s`, `2h`, `7d` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration> {
    let span = if text == "0" { Some(Span::new()) } else { text.parse::<Span>().ok() };
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let duration = span.and_then(exact).and_then(|d: SignedDuration| d.try_into().ok());
    duration.ok_or_else(|| Error::invalid("expected a time such as 500ms, 90s, 2h, 7d or 1h30m"))
}

pub fn partitions(text: &str) -> Result<u32> {
    let count = text.parse().map_err(|_| Error::invalid("a topic has 1 to 1,024 partitions"))?;
    config::check_partitions(count)
}

pub fn segment_size(text: &str) -> Result<u64> {
    config::check_segment_size(parse_size(text)?)
}

pub fn max_record_size(text: &str) -> Result<u64> {
    config::check_max_record_size(parse_size(text)?)
}

#[cfg(test)]
mod tests {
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
    fn escapes_give_bytes() {
        assert_eq!(unescape(r"\n\t\r\0\\\xff\x2C\qé"), b"\n\t\r\0\\\xff,\\q\xc3\xa9");
    }
}
