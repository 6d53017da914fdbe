//! One pass over one JSON value, which checks it, drops its white space and finds its field.
//!
//! It is given more and more of the value's bytes, and goes on from where it had got to.

mod members;
mod text;

use super::field::Search;
use super::token::{self, count};
use super::{Fault, Shape};

pub const MAX_DEPTH: usize = 128;

/// What may come next.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    Value,
    FirstElement,
    Name,
    FirstName,
    Colon,
    NextElement,
    NextName,
    /// The value is complete, and has yet to prove that it is more than the start of a line.
    LineEnd,
}

pub struct Scanner<'a> {
    shape: Shape,
    due: Due,
    /// How many objects and arrays are open.
    pub depth: usize,
    /// A bit for each of them, set for an object. The innermost is the lowest.
    objects: u128,
    /// Where the next token starts.
    pub at: usize,
    /// How many bytes of that token have been checked.
    checked: usize,
    /// The text of the bytes before `copied`. A value without white space is never copied.
    text: Vec<u8>,
    copied: usize,
    /// Whether the last value had white space, as this one then will.
    was_spaced: bool,
    /// By how much the escapes are longer than one byte each.
    escaped: usize,
    pub newlines: u64,
    pub is_ascii: bool,
    search: Search<'a>,
}

impl<'a> Scanner<'a> {
    pub fn new(shape: Shape, search: Search<'a>) -> Self {
        let (depth, objects, at, checked, text, copied, escaped, newlines) = Default::default();
        let (due, is_ascii) = (Due::Value, true);
        Self {
            shape,
            due,
            depth,
            objects,
            at,
            checked,
            text,
            copied,
            was_spaced: false,
            escaped,
            newlines,
            is_ascii,
            search,
        }
    }

    #[inline]
    pub fn restart(&mut self) {
        (self.due, self.depth, self.at, self.checked) = (Due::Value, 0, 0, 0);
        (self.copied, self.escaped, self.newlines, self.is_ascii) = (0, 0, 0, true);
        self.was_spaced = !self.text.is_empty();
        self.text.clear();
        self.search.restart();
    }

    /// Says whether the value ends within `bytes`. If it does, `at` is where.
    #[inline]
    pub fn scan(&mut self, bytes: &[u8], is_all: bool) -> Result<bool, Fault> {
        while let Some(&byte) = bytes.get(self.at) {
            match (self.due, byte) {
                (Due::Name | Due::FirstName, b'"')
                    if self.checked == 0 && self.plain_members(bytes) => {}
                (Due::Name | Due::FirstName, b'"') => {
                    let Some(end) = self.string(bytes)? else { return Ok(false) };
                    self.search.name(&bytes[self.at..end], self.depth);
                    (self.due, self.at) = (Due::Colon, end);
                }
                (Due::Value | Due::FirstElement, b'"') => {
                    let Some(end) = self.string(bytes)? else { return Ok(false) };
                    self.begin_value(byte, end);
                    self.end_value();
                }
                (Due::Value | Due::FirstElement, b'{' | b'[') => self.open(byte)?,
                (Due::Value | Due::FirstElement, _) if token::is_in_word(byte) => {
                    let Some(end) = self.word(bytes, is_all)? else { return Ok(false) };
                    self.begin_value(byte, end);
                    self.end_value();
                }
                (Due::FirstName | Due::NextName, b'}')
                | (Due::FirstElement | Due::NextElement, b']') => {
                    (self.depth, self.objects) = (self.depth - 1, self.objects >> 1);
                    self.at += 1;
                    self.search.end(self.depth);
                    self.end_value();
                }
                (Due::Colon, b':') | (Due::NextElement, b',') => self.step(Due::Value),
                (Due::NextName, b',') => self.step(Due::Name),
                (Due::LineEnd, _) if self.shape == Shape::Element || byte == b'\n' => {
                    return Ok(true);
                }
                // One object straight after another, as from two calls of curl.
                (Due::LineEnd, b'{') if self.first_byte(bytes) == b'{' => return Ok(true),
                (_, b' ' | b'\t' | b'\r' | b'\n') => self.drop_space(bytes),
                _ => return Err(Fault::Unexpected(self.expected(), byte)),
            }
        }
        Ok(self.due == Due::LineEnd && (is_all || self.shape == Shape::Element))
    }

    #[inline]
    fn step(&mut self, due: Due) {
        (self.due, self.at) = (due, self.at + 1);
    }

    #[inline]
    fn begin_value(&mut self, first_byte: u8, end: usize) {
        let start = self.text.len() + self.at - self.copied;
        self.search.value(first_byte, || start..start + end - self.at);
        self.at = end;
    }

    #[inline]
    fn end_value(&mut self) {
        self.due = match (self.depth, self.objects & 1 == 1) {
            (0, _) => Due::LineEnd,
            (_, true) => Due::NextName,
            (_, false) => Due::NextElement,
        };
    }

    #[inline]
    fn open(&mut self, bracket: u8) -> Result<(), Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.begin_value(bracket, self.at + 1);
        self.depth += 1;
        self.objects = self.objects << 1 | u128::from(bracket == b'{');
        self.due = if bracket == b'{' { Due::FirstName } else { Due::FirstElement };
        Ok(())
    }

    /// Where the string ends, if it does.
    #[inline(always)]
    fn string(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        let mut at = self.at + std::mem::take(&mut self.checked).max(1);
        let stopped = loop {
            at = bytes.len() - token::after_plain(&bytes[at..]).len();
            match bytes.get(at) {
                Some(b'"') => return Ok(Some(at + 1)),
                Some(b'\\') => match token::escape_length(&bytes[at..]) {
                    Some(length) if at + length > bytes.len() => break Ok(None),
                    Some(length) => (at, self.escaped) = (at + length, self.escaped + length - 1),
                    None => break Err(Fault::Escape),
                },
                Some(0x80..) => {
                    (at, self.is_ascii) = (at + count(&bytes[at..], |b| !b.is_ascii()), false);
                }
                Some(&byte) => break Err(Fault::InString(byte)),
                None => break Ok(None),
            }
        };
        self.checked = at - self.at;
        stopped
    }

    /// Where the word ends, if it does. In an array, one that runs to the end has been cut short.
    #[inline]
    fn word(&mut self, bytes: &[u8], is_all: bool) -> Result<Option<usize>, Fault> {
        self.checked += count(&bytes[self.at + self.checked..], token::is_in_word);
        let end = self.at + self.checked;
        if end == bytes.len() && (!is_all || self.shape == Shape::Element) {
            return Ok(None);
        }
        if !matches!(token::after_word(&bytes[self.at..end]), Some([])) {
            return Err(Fault::word(&bytes[self.at..end]));
        }
        self.checked = 0;
        Ok(Some(end))
    }

    fn expected(&self) -> &'static str {
        match self.due {
            Due::Value => "a value",
            Due::FirstElement => "a value or ']'",
            Due::Name => "a name in double quotes",
            Due::FirstName => "a name in double quotes or '}'",
            Due::Colon => "':'",
            Due::NextElement => "',' or ']'",
            Due::NextName => "',' or '}'",
            Due::LineEnd => "the end of the line",
        }
    }
}
