//! What a broken value leaves open, as far as its quotes and brackets tell.

use super::token::is_space;

#[derive(Default)]
pub struct Trail {
    depth: usize,
    /// A bit for each open bracket, set for an object. The innermost is the lowest.
    objects: u128,
    is_in_string: bool,
    is_escaped: bool,
    /// The last byte that is not white space, and whether a string holds it.
    last: (u8, bool),
}

impl Trail {
    pub fn follow(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                b'\n' => (self.is_in_string, self.is_escaped) = (false, false),
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'[' | b'{' => {
                    self.depth += 1;
                    self.objects = self.objects << 1 | u128::from(byte == b'{');
                }
                b']' | b'}' if self.depth > 0 => {
                    (self.depth, self.objects) = (self.depth - 1, self.objects >> 1);
                }
                _ => {}
            }
            if !is_space(byte) {
                self.last = (byte, self.is_in_string);
            }
        }
    }

    /// Whether a line that starts with `byte` could be the value's next.
    pub fn could_go_on_with(&self, byte: u8) -> bool {
        match self.last {
            _ if self.depth == 0 => false,
            // A quote that is missing earlier in the line would hide this bracket.
            (b'[', _) | (b':', false) => true,
            (b',' | b'{', false) => self.objects & 1 == 0 || byte == b'"',
            _ => false,
        }
    }
}
