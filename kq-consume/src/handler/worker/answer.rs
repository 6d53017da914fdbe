//! A worker's answers. Each is one line: a number from 0 to 255, and perhaps a space and some text.

use std::io::{self, BufRead};

use kq_core::cli::internals::Spill;

use crate::handler::capture::MAX_HELD;
use crate::handler::last_line::{MAX_QUOTE, quote};
use crate::handler::spill::{self, SpillReader};

pub struct Answer {
    pub code: u8,
    /// What follows the space, with the end of the line. It is empty if there is no space.
    pub text: Spill,
    /// The start of the line, for a message.
    pub line: String,
}

impl Answer {
    /// The start of the text, for a message.
    pub fn reason(&self) -> &str {
        self.line.split_once(' ').map_or("", |(_, text)| text.trim())
    }
}

/// What a worker's output has come to.
pub enum Reading {
    Unfinished,
    Answer(Answer),
    /// The start of a line that does not have the form of an answer.
    Malformed(String),
    /// The start of a line that has followed the answer.
    Surplus(String),
}

/// Puts an answer together from the pieces in which it arrives.
pub struct AnswerReader {
    /// The first bytes of the line.
    start: Vec<u8>,
    /// Set once the line has had a space.
    text: Option<Spill>,
}

impl AnswerReader {
    pub fn new() -> Self {
        Self { start: Vec::new(), text: None }
    }

    /// Takes all that the worker has printed since the last call.
    pub fn read(&mut self, output: &Spill) -> io::Result<Reading> {
        let mut output = SpillReader::new(output);
        loop {
            let bytes = output.fill_buf()?;
            if bytes.is_empty() {
                return Ok(self.judge_unfinished());
            }
            let end = bytes.iter().position(|&byte| byte == b'\n');
            let length = end.map_or(bytes.len(), |end| end + 1);
            self.push(&bytes[..length])?;
            output.consume(length);
            if end.is_some() {
                return Ok(match (self.finish(), output.fill_buf()?) {
                    (Reading::Answer(_), more @ [_, ..]) => Reading::Surplus(first_line(more)),
                    (reading, _) => reading,
                });
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let room = MAX_QUOTE - self.start.len();
        self.start.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if let Some(text) = &mut self.text {
            text.push(&[bytes])?;
        } else if let Some(space) = bytes.iter().position(|&byte| byte == b' ') {
            self.text.insert(spill::empty()).push(&[&bytes[space + 1..]])?;
        }
        Ok(())
    }

    /// A line without an end is given up once there is enough of it to show, or too much to hold.
    fn judge_unfinished(&self) -> Reading {
        let is_hopeless = self.start.len() == MAX_QUOTE && code(&self.start).is_none();
        if is_hopeless || self.text.as_ref().is_some_and(|text| text.size() > MAX_HELD) {
            return Reading::Malformed(first_line(&self.start));
        }
        Reading::Unfinished
    }

    fn finish(&mut self) -> Reading {
        let Self { start, text } = std::mem::replace(self, Self::new());
        let line = first_line(&start);
        match code(line.as_bytes()) {
            Some(code) => {
                Reading::Answer(Answer { code, text: text.unwrap_or_else(spill::empty), line })
            }
            None => Reading::Malformed(line),
        }
    }
}

/// The number before the first space.
fn code(line: &[u8]) -> Option<u8> {
    let word = line.split(|&byte| byte == b' ').next()?;
    let is_number = word.len() <= 3 && word.iter().all(u8::is_ascii_digit);
    str::from_utf8(word).ok().filter(|_| is_number)?.parse().ok()
}

/// The start of the first line, without its end.
pub fn first_line(bytes: &[u8]) -> String {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    quote(line.strip_suffix(b"\r").unwrap_or(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the reader makes of the output, if that comes in pieces of this size.
    fn read(output: &str, size: usize) -> String {
        let mut reader = AnswerReader::new();
        for piece in output.as_bytes().chunks(size) {
            let mut spill = spill::empty();
            spill.push(&[piece]).unwrap();
            return match reader.read(&spill).unwrap() {
                Reading::Unfinished => continue,
                Reading::Answer(Answer { code, text, .. }) => {
                    let text = text.read_at(0, usize::MAX).unwrap();
                    format!("{code}:{}", String::from_utf8(text).unwrap())
                }
                Reading::Malformed(line) => format!("malformed {line}"),
                Reading::Surplus(line) => format!("surplus {line}"),
            };
        }
        "unfinished".into()
    }

    #[test]
    fn a_line_means_the_same_however_it_is_cut() {
        let long = "x".repeat(70_000);
        let table: [(&str, &str); _] = [
            ("0\n", "0:"),
            ("0\r\n", "0:"),
            ("0 \n", "0:\n"),
            ("65 no  price\r\n", "65:no  price\r\n"),
            ("255\n", "255:"),
            (&format!("0 {long}\n"), &format!("0:{long}\n")),
            ("0", "unfinished"),
            ("0 half", "unfinished"),
            ("\n", "malformed "),
            ("ok\n", "malformed ok"),
            ("256\n", "malformed 256"),
            ("0000\n", "malformed 0000"),
            ("-1\n", "malformed -1"),
            ("+0\n", "malformed +0"),
            (" 0\n", "malformed  0"),
            ("0\tdone\n", "malformed 0\tdone"),
            (&long, &format!("malformed {}", &long[..MAX_QUOTE])),
        ];
        for (row, (output, meaning)) in table.into_iter().enumerate() {
            for size in [1, 3, usize::MAX] {
                assert!(read(output, size) == meaning, "row {row} in pieces of {size}");
            }
        }
    }

    #[test]
    fn an_answer_does_not_count_if_more_follows_it() {
        assert_eq!(read("0 one\ntwo\n", usize::MAX), "surplus two");
    }
}
