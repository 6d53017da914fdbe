//! Values one after another: one a line, or pretty-printed.
//!
//! Brackets cannot tell where a broken value ends, so its layout does. It runs up to the next line
//! that is indented no further than it is, and does not start with a closing bracket or a comma.
//! That is the very next of JSON lines, and the next value of a pretty-printed file. If that line
//! could just as well continue the value, nothing tells, and the cutting ends.

use std::io::{self, Read};

use memchr::{memchr, memrchr};

use super::token::{count, is_space};
use super::{Fault, Trail, Values};
use crate::cut::{Flaw, Spot, Taker};

/// A line that starts with more white space than this is part of the value before it.
const MAX_MARGIN: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Telling,
    /// Over several lines, without indentation. Its parts would pass for records.
    Flat,
}

impl Layout {
    /// Judges by what has been scanned of a value, and the byte that the scan stopped at.
    pub fn of(bytes: &[u8], margin: usize) -> Self {
        let [bracket, rest @ ..] = bytes else { return Self::Telling };
        let (space, rest) = rest.split_at(count(rest, is_space));
        let is_at_margin = memrchr(b'\n', space).is_some_and(|at| space.len() - at - 1 <= margin);
        match (bracket, rest) {
            (b'[', [b']', ..]) => Self::Telling,
            (b'[', [_, ..]) | (b'{', [b'"', ..]) if is_at_margin => Self::Flat,
            _ => Self::Telling,
        }
    }
}

impl<R: Read, T: Taker> Values<'_, R, T> {
    pub(super) fn cut_stream(&mut self) -> io::Result<()> {
        while self.next_byte()?.is_some() {
            let spot = Spot::Line(self.line);
            match self.scan()? {
                Ok(()) => self.hand_over(spot)?,
                Err(fault) => self.pass_value(fault, spot)?,
            }
        }
        Ok(())
    }

    #[cold]
    fn pass_value(&mut self, fault: Fault, spot: Spot) -> io::Result<()> {
        let (flaw, bytes) = (self.flaw(fault), self.window.bytes());
        let scanned = &bytes[..bytes.len().min(self.scanner.at + 1)];
        if self.overflow.unwrap_or_else(|| Layout::of(scanned, self.margin)) == Layout::Flat {
            return Err(self.taker.give_up(flaw, spot));
        }
        self.taker.refuse(flaw, spot)?;
        let first_line = self.line;
        self.trail = Trail::default();
        self.set_held_aside()?;
        self.pass_line()?;
        while self.value_goes_on()? {
            self.pass_line()?;
        }
        self.taker.set_aside(b"", true)?;
        let next = self.window.bytes().iter().find(|&&byte| !is_space(byte));
        if next.is_some_and(|&byte| self.trail.could_go_on_with(byte)) {
            let why = format!("this may be part of the broken JSON of line {first_line}");
            return Err(self.taker.give_up(Flaw::Other(why), Spot::Line(self.line)));
        }
        Ok(())
    }

    fn pass_line(&mut self) -> io::Result<()> {
        loop {
            if let Some(at) = memchr(b'\n', self.window.bytes()) {
                return self.set_aside(at + 1);
            }
            self.set_aside(self.window.bytes().len())?;
            if !self.window.fill()? {
                return self.taker.set_aside(b"\n", false);
            }
        }
    }

    /// Whether the next line that is not blank belongs to the broken value.
    fn value_goes_on(&mut self) -> io::Result<bool> {
        let mut indent = 0;
        loop {
            match self.window.bytes().get(indent).copied() {
                _ if indent > MAX_MARGIN => return Ok(true),
                Some(b'\n') => {
                    self.window.consume(indent + 1);
                    (self.line, indent) = (self.line + 1, 0);
                }
                Some(byte) if is_space(byte) => indent += 1,
                Some(byte) => return Ok(indent > self.margin || b"}],".contains(&byte)),
                None if self.window.fill()? => {}
                None => return Ok(false),
            }
        }
    }
}
