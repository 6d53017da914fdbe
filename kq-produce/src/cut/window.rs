//! A buffer that slides over an input, and grows only to hold one long record.

use std::io::{self, Read};

/// Small enough to stay in the processor's cache between the read and the copy into a batch.
const SIZE: usize = 256 << 10;

pub struct Window<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// A terminal would wait for more after Ctrl-D, if it were read again.
    has_ended: bool,
}

impl<R: Read> Window<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: vec![0; SIZE], start: 0, end: 0, has_ended: false }
    }

    /// What has been read and not consumed.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Reads more, and returns false at the end of the input.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let wanted = self.end + SIZE / 2;
        if self.buffer.len() < wanted {
            self.buffer.try_reserve_exact((self.end / 4).max(SIZE))?;
            self.buffer.resize(self.buffer.capacity(), 0);
        }
        let room = self.end..self.buffer.len().min(self.end + SIZE);
        let count = self.reader.read(&mut self.buffer[room])?;
        (self.end, self.has_ended) = (self.end + count, count == 0);
        Ok(count > 0)
    }
}
