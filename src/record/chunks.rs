//! Hands out the records of a row of sources, a chunk of whole records at a time.

use super::{Header, Input, LONGEST_RECORD, Source};
use crate::bail;
use crate::spec::Framing;
use crate::sys::Result;
use crate::sys::bytes::Buffer;
use crate::sys::counters::Counter;

/// How inputs are read. By default they are decompressed, and have no header.
#[derive(Default)]
pub struct Reading {
    pub keeps_compressed: bool,
    pub header: Header,
}

impl Reading {
    pub fn usual() -> &'static Self {
        static USUAL: std::sync::LazyLock<Reading> = std::sync::LazyLock::new(Reading::default);
        &USUAL
    }

    /// Also returns how many lines the input's header had.
    pub fn open<'a>(&self, input: &Input, framing: Framing, progress: &'a Counter) -> Result<(Source<'a>, u64)> {
        let mut source = input.open(!self.keeps_compressed, progress)?;
        self.header.strip(&mut source, framing).map(|lines| (source, lines))
    }
}

/// Every record comes out terminated, also the last of a source that lacked its terminator.
pub struct Chunks<'a> {
    framing: Framing,
    waiting: Box<dyn Iterator<Item = Result<Source<'a>>> + Send + 'a>,
    source: Option<Source<'a>>,
    /// Read, but not yet handed out.
    ahead: Buffer,
    ended: bool,
}

impl<'a> Chunks<'a> {
    /// Opens each input when its turn comes.
    pub fn of_inputs(framing: Framing, inputs: &'a [Input], reading: &'a Reading, progress: &'a Counter) -> Self {
        let waiting = Box::new(inputs.iter().map(move |input| Ok(reading.open(input, framing, progress)?.0)));
        Self { framing, waiting, source: None, ahead: Buffer::default(), ended: false }
    }

    pub fn of_source(framing: Framing, source: Source<'a>) -> Self {
        Self {
            framing,
            waiting: Box::new(std::iter::empty()),
            source: Some(source),
            ahead: Buffer::default(),
            ended: false,
        }
    }

    /// Reads ahead to see whether all that is left is less than `size` bytes.
    pub fn ends_within(&mut self, size: usize) -> Result<bool> {
        let mut ahead = std::mem::take(&mut self.ahead);
        self.fill(&mut ahead, size)?;
        self.ahead = ahead;
        Ok(self.ended)
    }

    pub fn is_decompressing(&self) -> bool {
        self.source.as_ref().is_some_and(Source::is_compressed)
    }

    /// Replaces `chunk` with about `size` bytes of records, or with one longer record. Returns false at the end.
    pub fn next(&mut self, chunk: &mut Buffer, size: usize) -> Result<bool> {
        chunk.reset(size);
        chunk.extend(&self.ahead);
        self.ahead.reset(size);
        let mut searched = 0;
        let end = loop {
            self.fill(chunk, searched + size)?;
            let first_end = self.framing.first_end(&chunk[searched..]).map(|end| searched + end);
            if first_end.map_or(chunk.len(), |end| end - 1) > LONGEST_RECORD {
                let name = self.source.as_ref().map_or("the input", |source| &source.name);
                bail!("{name}: a record is longer than the limit of 1 GiB; check how records end (-z is for NUL)");
            }
            match self.framing.last_end(&chunk[searched..]) {
                Some(end) => break searched + end,
                None if self.ended => return Ok(false),
                None => searched = chunk.len(),
            }
        };
        self.ahead.extend(&chunk[end..]);
        chunk.resize(end);
        Ok(true)
    }

    /// Reads until `buffer` has `size` bytes or the last source ends.
    fn fill(&mut self, buffer: &mut Buffer, size: usize) -> Result<()> {
        while buffer.len() < size && !self.ended {
            let Some(source) = &mut self.source else {
                self.source = self.waiting.next().transpose()?;
                self.ended = self.source.is_none();
                continue;
            };
            // The buffer grows as it fills, so that a small input takes little memory.
            let most = size.min(buffer.capacity().max(4 * buffer.len()).max(16 << 10)) - buffer.len();
            if buffer.read_from(&mut source.reader, most).map_err(|error| source.failure(error))? == 0 {
                self.source = None;
                if buffer.last().is_some_and(|&last| last != self.framing.terminator()) {
                    buffer.push(self.framing.terminator());
                }
            }
        }
        Ok(())
    }
}
