//! Sizes as people write them, and the clock.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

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

/// Milliseconds since 1970.
pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64)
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
