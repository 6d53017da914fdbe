//! The last line that a command has written to stderr, which as a rule says why it failed.

/// The most bytes of a command's own words that a message or a header quotes.
pub const MAX_QUOTE: usize = 1024;

/// Follows a stream, and keeps the start of its last line that is not blank.
#[derive(Default)]
pub struct LastLine {
    finished: Vec<u8>,
    unfinished: Vec<u8>,
}

impl LastLine {
    pub fn push(&mut self, bytes: &[u8]) {
        // A carriage return ends a line too, since a progress meter writes over its line with one.
        for (number, piece) in bytes.split(|byte| b"\r\n".contains(byte)).enumerate() {
            if number > 0 {
                if !self.unfinished.trim_ascii().is_empty() {
                    self.finished.clone_from(&self.unfinished);
                }
                self.unfinished.clear();
            }
            let room = MAX_QUOTE - self.unfinished.len();
            self.unfinished.extend_from_slice(&piece[..piece.len().min(room)]);
        }
    }

    pub fn text(&self) -> Option<String> {
        let lines = [&self.unfinished, &self.finished].map(|line| line.trim_ascii());
        lines.into_iter().find(|line| !line.is_empty()).map(quote)
    }
}

/// The start of some bytes as text of at most [`MAX_QUOTE`] bytes.
pub fn quote(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_QUOTE)]);
    text[..text.floor_char_boundary(MAX_QUOTE)].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_is_the_same_however_the_stream_is_cut() {
        let long = format!("a{}\n", "é".repeat(MAX_QUOTE));
        let table = [
            ("", None),
            (" \n\n", None),
            ("one\ntwo\n", Some("two")),
            ("one\ntwo", Some("two")),
            ("one\r\n  two\r\n \n\n", Some("two")),
            ("10%\r20%\rcurl: (7) refused\n", Some("curl: (7) refused")),
            (&long, Some(&long[..MAX_QUOTE - 1])),
        ];
        for (stream, expected) in table {
            for size in [1, 3, 4096] {
                let mut line = LastLine::default();
                for piece in stream.as_bytes().chunks(size) {
                    line.push(piece);
                }
                assert_eq!(line.text().as_deref(), expected, "{stream:?} in pieces of {size}");
            }
        }
    }
}
