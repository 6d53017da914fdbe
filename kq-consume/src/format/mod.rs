//! How a record is printed.

mod json;

use std::io::Write;

use jiff::Timestamp;
use kq_core::cli::internals::write_lines;
use kq_core::cli::parse::{Bytes, unescape};
use kq_core::{Record, Records};

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    /// The value and a newline. It is a case of its own for speed.
    Line,
    Template(Vec<Piece>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(Bytes),
    Value,
    Key,
    ValueLength,
    BinaryValueLength,
    KeyLength,
    Topic,
    Partition,
    Offset,
    Millis,
    Time,
    Headers,
    Json,
}

impl Format {
    /// The value and `end`, after the key and a separator if there is one.
    pub fn plain(key_separator: Option<Bytes>, end: &[u8]) -> Self {
        let value = [Piece::Value, Piece::Text(end.into())];
        match (key_separator, end) {
            (None, b"\n") => Self::Line,
            (None, _) => Self::Template(value.into()),
            (Some(text), _) => Self::Template([[Piece::Key, Piece::Text(text)], value].concat()),
        }
    }

    /// A JSON object and `end`.
    pub fn json(end: &[u8]) -> Self {
        Self::Template(vec![Piece::Json, Piece::Text(end.into())])
    }

    /// What every record ends with, if that is known.
    pub fn end(&self) -> Option<&[u8]> {
        match self {
            Self::Line => Some(b"\n"),
            Self::Template(pieces) => match pieces.last()? {
                Piece::Text(text) if text.ends_with(b"\n") => Some(b"\n"),
                Piece::Text(text) if !text.is_empty() => Some(text),
                _ => None,
            },
        }
    }

    /// Whether a reader can find where a record ends, by a delimiter or by the value's length.
    pub fn is_framed(&self) -> bool {
        let is_length =
            |piece: &Piece| matches!(piece, Piece::ValueLength | Piece::BinaryValueLength);
        self.end().is_some()
            || matches!(self, Self::Template(pieces) if pieces.iter().any(is_length))
    }

    /// Whether a record's `text` has the delimiter in a place where the format does not put it. That
    /// includes one that starts in the value, as `||` does after a value that ends in `|`.
    pub fn is_ambiguous(&self, text: &[u8]) -> bool {
        let Some(end) = self.end() else { return false };
        let count = |text: &[u8]| {
            memchr::memchr_iter(end[0], text).filter(|&at| text[at..].starts_with(end)).count()
        };
        let in_piece = |piece: &Piece| if let Piece::Text(text) = piece { count(text) } else { 0 };
        let in_format = match self {
            Self::Line => 1,
            Self::Template(pieces) => pieces.iter().map(in_piece).sum(),
        };
        count(text) > in_format
    }

    /// Reads the text of `-f`.
    pub fn parse(mut text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once('%') {
            push_literal(before, &mut pieces);
            let mut rest = rest.chars();
            pieces.push(match rest.next() {
                Some('s') => Piece::Value,
                Some('k') => Piece::Key,
                Some('S') => Piece::ValueLength,
                Some('R') => Piece::BinaryValueLength,
                Some('K') => Piece::KeyLength,
                Some('t') => Piece::Topic,
                Some('p') => Piece::Partition,
                Some('o') => Piece::Offset,
                Some('T') => Piece::Millis,
                Some('I') => Piece::Time,
                Some('h') => Piece::Headers,
                Some('%') => Piece::Text([b'%'].into()),
                other => {
                    let token = String::from_iter(other);
                    return Err(format!("%{token} is none of %s %k %S %R %K %t %p %o %T %I %h %%"));
                }
            });
            text = rest.as_str();
        }
        push_literal(text, &mut pieces);
        Ok(Self::Template(pieces))
    }

    /// Writes the first `count` records, and adds to `ends` where in `out` each ends.
    pub fn write_all(
        &self,
        records: Records<'_>,
        count: usize,
        out: &mut Vec<u8>,
        mut ends: Option<&mut Vec<usize>>,
    ) {
        if *self == Self::Line {
            return write_lines(&records, count, out, ends);
        }
        for record in records.take(count) {
            self.write(&record, out);
            if let Some(ends) = &mut ends {
                ends.push(out.len());
            }
        }
    }

    pub fn write(&self, record: &Record<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Line => {
                out.extend_from_slice(record.value().unwrap_or_default());
                out.push(b'\n');
            }
            Self::Template(pieces) => {
                for piece in pieces {
                    piece.write(record, out);
                }
            }
        }
    }
}

impl Piece {
    fn write(&self, record: &Record<'_>, out: &mut Vec<u8>) {
        let length = |bytes: Option<&[u8]>| bytes.map_or(-1, |bytes| bytes.len() as i64);
        match self {
            Self::Text(text) => out.extend_from_slice(text),
            Self::Value => out.extend_from_slice(record.value().unwrap_or_default()),
            Self::Key => out.extend_from_slice(record.key().unwrap_or_default()),
            Self::ValueLength => write_number(length(record.value()), out),
            Self::BinaryValueLength => out.extend((length(record.value()) as i32).to_be_bytes()),
            Self::KeyLength => write_number(length(record.key()), out),
            Self::Topic => out.extend_from_slice(record.topic().as_str().as_bytes()),
            Self::Partition => write_number(record.partition().get(), out),
            Self::Offset => write_number(record.offset().get(), out),
            Self::Millis => write_number(record.timestamp(), out),
            Self::Time => match Timestamp::from_millisecond(record.timestamp()) {
                Ok(time) => {
                    // A write to a vector cannot fail.
                    let _ = write!(out, "{time:.3}");
                }
                // RFC 3339 cannot express a time after the year 9999.
                Err(_) => write_number(record.timestamp(), out),
            },
            Self::Headers => {
                // Headers are printed as kcat prints them: name=value,name=NULL.
                for (number, (name, value)) in record.headers().enumerate() {
                    if number > 0 {
                        out.push(b',');
                    }
                    out.extend_from_slice(name);
                    out.push(b'=');
                    out.extend_from_slice(value.unwrap_or(b"NULL"));
                }
            }
            Self::Json => json::write(record, out),
        }
    }
}

fn push_literal(text: &str, pieces: &mut Vec<Piece>) {
    if !text.is_empty() {
        pieces.push(Piece::Text(unescape(text).into()));
    }
}

fn write_number(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_percent_sign_starts_no_token() {
        let pieces = vec![Piece::Text((*b"%s").into()), Piece::Key];
        assert_eq!(Format::parse(r"\x25s%k"), Ok(Format::Template(pieces)));
    }

    #[test]
    fn only_a_delimiter_that_the_record_brings_is_ambiguous() {
        let table = [
            (r"%s\n", "a\n", false),
            (r"%s\n", "a\nb\n", true),
            (r"%s\n", "a\n\n", true),
            (r"%k\n%s\n", "k\na\n", false),
            (r"%k\n%s\n", "k\na\nb\n", true),
            (r"%s\0", "a\nb\0", false),
            ("%s||", "a|b||", false),
            ("%s||", "a|||", true),
            (r"%S\n%s", "3\na\nb", false),
        ];
        for (format, text, is_ambiguous) in table {
            let found = Format::parse(format).unwrap().is_ambiguous(text.as_bytes());
            assert_eq!(found, is_ambiguous, "{text:?}");
        }
    }

    #[test]
    fn an_unknown_or_unfinished_token_is_named() {
        assert!(Format::parse("%é").unwrap_err().starts_with("%é is none of"));
        assert!(Format::parse("100%").unwrap_err().starts_with("% is none of"));
    }
}
