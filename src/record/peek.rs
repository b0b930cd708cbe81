//! A reader that can look ahead, since a signature or a header has to be seen before it is known how to read it.

use std::io::{self, BufRead, Read};

const READ_SIZE: usize = 64 << 10;

/// Reads bypass its buffer once that is empty. It never reads again after the end, since a terminal would wait for a second one.
pub struct Peeking<R> {
    reader: R,
    buffer: Vec<u8>,
    consumed: usize,
    has_ended: bool,
}

impl<R: Read> Peeking<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), consumed: 0, has_ended: false }
    }

    /// The bytes that come next: at least `count`, unless the input ends before.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let missing = count.saturating_sub(self.buffer.len() - self.consumed);
        if missing > 0 && !self.has_ended {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            self.has_ended = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer)? < missing;
        }
        Ok(&self.buffer[self.consumed..])
    }
}

impl<R: Read> BufRead for Peeking<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.buffer.len() && !self.has_ended {
            self.buffer.resize(READ_SIZE, 0);
            let count = self.reader.read(&mut self.buffer);
            self.buffer.truncate(*count.as_ref().unwrap_or(&0));
            self.consumed = 0;
            self.has_ended = count? == 0;
        }
        Ok(&self.buffer[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl<R: Read> Read for Peeking<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.consumed == self.buffer.len() && !self.has_ended && !bytes.is_empty() {
            (self.buffer, self.consumed) = (Vec::new(), 0);
            return self.reader.read(bytes).inspect(|&count| self.has_ended = count == 0);
        }
        let count = self.fill_buf()?.read(bytes)?;
        self.consume(count);
        Ok(count)
    }
}
