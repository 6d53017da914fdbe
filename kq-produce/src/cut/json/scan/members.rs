//! A short cut through the commonest JSON. It changes nothing but the speed.

use super::{Due, Scanner, token};

impl Scanner<'_> {
    /// Takes a run of members such as `"a":"b","c":1` in one stride, and says if there was one.
    #[inline]
    pub(super) fn plain_members(&mut self, bytes: &[u8]) -> bool {
        let (first, wanted) = (self.at, self.search.wanted(self.depth));
        let mut rest = &bytes[first..];
        while let Some((name, [b':', value @ ..])) = token::plain_string(rest)
            && let Some(after @ [end @ (b',' | b'}'), ..]) = token::after_plain_value(value)
        {
            if wanted.is_some_and(|wanted| token::is_same(name, wanted)) {
                self.search.note_name();
                self.at = bytes.len() - value.len();
                self.begin_value(value[0], bytes.len() - after.len());
            }
            if *end == b'}' {
                (self.due, self.at) = (Due::NextName, bytes.len() - after.len());
                return true;
            }
            rest = &after[1..];
        }
        self.at = bytes.len() - rest.len();
        if self.at > first {
            self.due = Due::Name;
        }
        self.at > first
    }
}
