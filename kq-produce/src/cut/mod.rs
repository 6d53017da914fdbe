//! Cutting bytes into the texts of records, as they stream through a `window`.
//!
//! Nothing here knows of files or topics, so the tests and the fuzz targets drive it as it is. What
//! comes out does not depend on where the reads split.

mod delimited;
mod json;
mod separator;
#[cfg(test)]
mod tests;
mod window;

use std::io::{self, Read};

pub use self::delimited::Run;
pub use self::json::FieldPath;
use self::json::{Shape, Values};
pub use self::separator::Separator;
use self::window::Window;

pub enum Format {
    /// Text, however it was saved.
    Lines,
    /// Bytes, up to a separator.
    Delimited(Box<[u8]>),
    Whole,
    /// JSON values, and the field to find in each.
    Json(Option<FieldPath>),
    JsonArray(Option<FieldPath>),
    /// JSON values whose strings may hold any bytes.
    Envelopes,
}

/// Where in its input a record starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Line(u64),
    Record(u64),
    Element { line: u64, number: u64 },
    Whole,
}

/// Why some input is no record.
#[derive(Debug, PartialEq)]
pub enum Flaw {
    /// With whether it is a JSON array, whose elements might have been meant.
    TooLarge {
        is_array: bool,
    },
    Other(String),
}

/// Whoever the records are for. An error from any method ends the cutting.
pub trait Taker {
    /// Takes a record's text, with the JSON text of its field. Returns false to have it set aside.
    fn take(&mut self, text: &[u8], field: Option<&[u8]>, spot: Spot) -> io::Result<bool>;

    /// May take the good records at the start of a run, faster than one by one.
    fn take_run(&mut self, _run: &mut Run<'_>) -> io::Result<()> {
        Ok(())
    }

    /// Hears of a bad record, which is then set aside.
    fn refuse(&mut self, flaw: Flaw, spot: Spot) -> io::Result<()>;

    /// Takes the next bytes of a bad record, as they came.
    fn set_aside(&mut self, bytes: &[u8], is_end: bool) -> io::Result<()>;

    /// Whether bad records are set aside at all.
    fn goes_on(&self) -> bool;

    /// Hears of a flaw that hides where the next record starts.
    fn give_up(&mut self, flaw: Flaw, spot: Spot) -> io::Error;
}

impl Format {
    /// Whether the input is text, whose byte-order mark is no part of a record.
    pub fn is_text(&self) -> bool {
        !matches!(self, Self::Delimited(_) | Self::Whole)
    }

    /// Gives the taker every record. Little more than `limit` bytes of one are ever held.
    pub fn cut(&self, reader: impl Read, limit: usize, taker: &mut impl Taker) -> io::Result<()> {
        let window = Window::new(reader);
        let (shape, field) = match self {
            Self::Lines => return delimited::cut(window, b"\n", true, limit, taker),
            Self::Delimited(end) => return delimited::cut(window, end, false, limit, taker),
            Self::Whole => return delimited::whole(window, limit, taker),
            Self::Json(field) => (Shape::Value, field.as_ref()),
            Self::JsonArray(field) => (Shape::Element, field.as_ref()),
            Self::Envelopes => (Shape::Envelope, None),
        };
        Values::new(window, shape, field, limit, taker).cut()
    }
}
