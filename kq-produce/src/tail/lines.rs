//! Making records of a log's lines.
//!
//! In a log a record is always one line, even if it is JSON. So a run can start after any line, and
//! a line that was cut short spoils no other.

use memchr::memmem;

use crate::buffer::Buffer;
use crate::cut::{Boundary, Cutter, Flaw, Format, InputLocation, Output, TextBlock};
use crate::error::Error;
use crate::sink::Sink;

/// What white space may add to a record in a line of JSON.
const JSON_GROWTH: usize = 2;
const JSON_ROOM: usize = 64 << 10;

pub struct LineCutter<'a> {
    lines: Cutter<'a>,
    json: Option<JsonCutter<'a>>,
}

impl<'a> LineCutter<'a> {
    pub fn new(format: &'a Format, limit: usize, start: Boundary) -> Self {
        let growth = match format {
            Format::Json(_) => JSON_GROWTH,
            Format::Envelopes => kq_core::cli::envelope::MAX_GROWTH,
            _ => return Self { lines: Cutter::resume(format, limit, start), json: None },
        };
        let json = JsonCutter { format, limit, cutter: None, text: Buffer::holding(b"") };
        let lines = Cutter::resume(&Format::Lines, limit * growth + JSON_ROOM, start);
        Self { lines, json: Some(json) }
    }

    pub fn cut(
        &mut self,
        text: &mut Buffer,
        is_end: bool,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let cut = match &mut self.json {
            Some(json) => self.lines.cut(text, is_end, &mut JsonLines { json, sink }),
            None => self.lines.cut(text, is_end, sink),
        };
        cut.map_err(|error| sink.problems.explain(error))
    }

    pub fn boundary(&self) -> Boundary {
        self.lines.boundary()
    }
}

struct JsonCutter<'a> {
    format: &'a Format,
    limit: usize,
    /// A cutter, and the number of the line that it expects.
    cutter: Option<(Cutter<'a>, u64)>,
    text: Buffer,
}

/// Has each line cut as an input of its own.
struct JsonLines<'o, 'a, 's> {
    json: &'o mut JsonCutter<'a>,
    sink: &'o mut Sink<'s>,
}

impl Output for JsonLines<'_, '_, '_> {
    type Error = Error;

    fn take(&mut self, line: &[u8], _: Option<&[u8]>, at: InputLocation) -> Result<bool, Error> {
        let JsonCutter { format, limit, cutter, text } = self.json;
        let InputLocation::Line(number) = at else { return Ok(false) };
        let (cutter, expected) = match cutter {
            Some(known) if known.1 == number => known,
            _ => {
                let start = Boundary { position: 0, line: number };
                cutter.insert((Cutter::resume(format, *limit, start), number))
            }
        };
        *expected += 1;
        text.hold_line(line);
        cutter.cut(text, true, self.sink).map_err(|error| self.sink.problems.explain(error))?;
        Ok(true)
    }

    fn take_block(&mut self, _: &mut TextBlock<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn refuse(&mut self, flaw: Flaw, location: InputLocation) -> Result<(), Error> {
        self.sink.refuse(flaw, location)
    }

    fn set_aside(&mut self, bytes: &[u8], is_end: bool) -> Result<(), Error> {
        self.sink.set_aside(bytes, is_end)
    }

    fn keeps_bad_records(&self) -> bool {
        self.sink.keeps_bad_records()
    }
}

/// The bytes that end a line in the file, which for UTF-16 are not those that are cut.
pub struct LineEnd<'a> {
    bytes: &'a [u8],
    /// A line ends at a multiple of this.
    alignment: u64,
}

impl<'a> LineEnd<'a> {
    pub fn new(format: &'a Format, encoding: Option<&encoding_rs::Encoding>) -> Self {
        let (bytes, alignment): (&[u8], _) = match format {
            Format::Delimited(separator) => (separator, 1),
            _ if encoding == Some(encoding_rs::UTF_16LE) => (b"\n\0", 2),
            _ if encoding == Some(encoding_rs::UTF_16BE) => (b"\0\n", 2),
            _ => (b"\n", 1),
        };
        Self { bytes, alignment }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_utf_16(&self) -> bool {
        self.alignment > 1
    }

    /// The position after the last line that ends in these bytes, which start at `position`.
    pub fn last_in(&self, bytes: &[u8], position: u64) -> Option<u64> {
        let mut ends =
            memmem::rfind_iter(bytes, self.bytes).map(|at| position + (at + self.len()) as u64);
        ends.find(|end| end % self.alignment == 0)
    }
}
