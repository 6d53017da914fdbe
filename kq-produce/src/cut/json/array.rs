//! The elements of an array of any length, or of several arrays, as the pages of an API come.
//!
//! An element that is too large or too deep ends where its brackets balance. After a mistake of
//! syntax, quotes and brackets cannot be trusted, and nothing tells where the next one starts.

use std::io::{self, Read};

use super::fault::likely_cause;
use super::token::{describe, is_space};
use super::{Fault, Values};
use crate::cut::{Flaw, Spot, Taker};

impl<R: Read, T: Taker> Values<'_, R, T> {
    pub(super) fn cut_arrays(&mut self) -> io::Result<()> {
        let mut number = 0;
        while let Some(byte) = self.next_byte()? {
            if byte != b'[' {
                let advice = likely_cause(byte)
                    .unwrap_or("pick the array out with jq, or read whole values with -i json");
                let why = format!("expected a JSON array, but found {}; {advice}", describe(byte));
                return Err(self.taker.give_up(Flaw::Other(why), Spot::Line(self.line)));
            }
            self.window.consume(1);
            let mut goes_on = self.next_byte()? != Some(b']');
            while goes_on {
                number += 1;
                self.element(number)?;
                goes_on = self.comma()?;
            }
            self.window.consume(1);
        }
        Ok(())
    }

    #[inline]
    fn element(&mut self, number: u64) -> io::Result<()> {
        self.next_byte()?;
        let spot = Spot::Element { line: self.line, number };
        match self.scan()? {
            Ok(()) => self.hand_over(spot),
            Err(fault @ (Fault::TooLarge { .. } | Fault::TooDeep)) => {
                self.taker.refuse(self.flaw(fault), spot)?;
                self.pass_element()
            }
            Err(fault) => Err(self.taker.give_up(self.flaw(fault), spot)),
        }
    }

    /// Consumes a comma, or finds the end of the array.
    #[inline]
    fn comma(&mut self) -> io::Result<bool> {
        let fault = match self.next_byte()? {
            Some(b',') => {
                self.window.consume(1);
                return Ok(true);
            }
            Some(b']') => return Ok(false),
            Some(byte) => Fault::Unexpected("',' or ']'", byte),
            None => Fault::CutShort,
        };
        Err(self.taker.give_up(fault.into_flaw(None), Spot::Line(self.line)))
    }

    #[cold]
    fn pass_element(&mut self) -> io::Result<()> {
        self.set_held_aside()?;
        self.set_aside(self.scanner.at)?;
        let mut rest = Rest { depth: self.scanner.depth, is_in_string: false, is_escaped: false };
        loop {
            let bytes = self.window.bytes();
            let end = bytes.iter().position(|&byte| rest.ends_at(byte));
            self.set_aside(end.unwrap_or(bytes.len()))?;
            if end.is_some() || !self.window.fill()? {
                return self.taker.set_aside(b"\n", true);
            }
        }
    }
}

/// As much of the syntax as it takes to find an element's end.
struct Rest {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Rest {
    fn ends_at(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' if self.depth > 0 => self.depth -= 1,
            _ => return self.depth == 0 && (is_space(byte) || b"]},".contains(&byte)),
        }
        false
    }
}
