//! A short cut through the commonest JSON. It changes nothing but the speed.

use super::{Due, Scanner, token};

impl Scanner<'_> {
    /// Takes a run of members such as `"a":"b", "c": 1` in one stride, and says if there was one.
    #[inline]
    pub(super) fn plain_members(&mut self, bytes: &[u8]) -> bool {
        // Looking for spaces would slow down a value that has none.
        match self.was_spaced || !self.text.is_empty() {
            true => self.stride::<true>(bytes),
            false => self.stride::<false>(bytes),
        }
    }

    #[inline]
    fn stride<const IS_SPACED: bool>(&mut self, bytes: &[u8]) -> bool {
        let (first, wanted) = (self.at, self.search.wanted(self.depth));
        let at = |rest: &[u8]| bytes.len() - rest.len();
        let mut rest = &bytes[first..];
        while let Some((name, [b':', after_colon @ ..])) = token::plain_string(rest)
            && let value =
                after_colon.strip_prefix(b" ").filter(|_| IS_SPACED).unwrap_or(after_colon)
            && let Some(after @ [end @ (b',' | b'}'), ..]) = token::after_plain_value(value)
        {
            if value.len() < after_colon.len() {
                self.drop_byte(bytes, at(after_colon));
            }
            if wanted.is_some_and(|wanted| token::is_same(name, wanted)) {
                self.search.note_name();
                self.at = at(value);
                self.begin_value(value[0], at(after));
            }
            if *end == b'}' {
                (self.due, self.at) = (Due::NextName, at(after));
                return true;
            }
            rest = &after[1..];
            if IS_SPACED && let [b' ', next @ ..] = rest {
                self.drop_byte(bytes, at(rest));
                rest = next;
            }
        }
        self.at = at(rest);
        if self.at > first {
            self.due = Due::Name;
        }
        self.at > first
    }

    #[inline]
    fn drop_byte(&mut self, bytes: &[u8], at: usize) {
        self.text.extend_from_slice(&bytes[self.copied..at]);
        self.copied = at + 1;
    }
}
