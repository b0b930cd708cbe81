//! Hands out the records of a row of sources, a chunk of whole records at a time.

use std::sync::Arc;

use super::{Input, LONGEST_RECORD, Reading, Source};
use crate::bail;
use crate::spec::Framing;
use crate::sys::bytes::Buffer;
use crate::sys::counters::Counter;
use crate::sys::{Error, Result};

/// Every record comes out terminated, also the last of a source that lacked its terminator.
pub struct Chunks<'a> {
    framing: Framing,
    waiting: Box<dyn Iterator<Item = Result<Source<'a>>> + Send + 'a>,
    source: Option<Source<'a>>,
    /// Read, but not yet handed out.
    ahead: Buffer,
    ended: bool,
    /// Of the latest chunk and of the next, if the source numbers its lines. No chunk then spans two sources.
    origins: Option<(Origin, Origin)>,
}

/// Where a chunk starts.
#[derive(Clone)]
pub struct Origin {
    name: Arc<str>,
    line: u64,
}

impl Origin {
    /// The line of the byte after `before`, which is the start of the chunk.
    pub fn line_after(&self, before: &[u8]) -> u64 {
        self.line + memchr::memchr_iter(b'\n', before).count() as u64
    }

    /// Adds the file and the line to an error about a record that was counted from byte `start` of the chunk.
    pub fn locate(origin: Option<&Self>, error: Error, chunk: &[u8], start: usize) -> Error {
        match (origin, error) {
            (Some(origin), Error::BadRecord { at, cause }) => {
                Error::Trouble(format!("{}:{}: {cause}", origin.name, origin.line_after(&chunk[..start + at])))
            }
            (_, error) => error,
        }
    }
}

impl<'a> Chunks<'a> {
    /// Opens each input when its turn comes.
    pub fn of_inputs(reading: &'a Reading, inputs: &'a [Input], progress: &'a Counter) -> Self {
        Self::of_sources(reading.framing, inputs.iter().map(move |input| reading.open(input, progress)))
    }

    pub fn of_source(framing: Framing, source: Source<'a>) -> Self {
        Self::of_sources(framing, std::iter::once(Ok(source)))
    }

    fn of_sources(framing: Framing, sources: impl Iterator<Item = Result<Source<'a>>> + Send + 'a) -> Self {
        let waiting = Box::new(sources);
        Self { framing, waiting, source: None, ahead: Buffer::default(), ended: false, origins: None }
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

    /// That of the latest chunk.
    pub fn origin(&self) -> Option<Origin> {
        self.origins.as_ref().map(|pair| pair.0.clone())
    }

    /// Replaces `chunk` with about `size` bytes of records, or with one longer record. Returns false at the end.
    pub fn next(&mut self, chunk: &mut Buffer, size: usize) -> Result<bool> {
        chunk.recycle(size);
        chunk.extend(&self.ahead);
        self.ahead.reset(size);

        let (mut scanner, mut searched) = (self.framing.scanner(), 0);
        let end = loop {
            self.fill(chunk, searched + size)?;
            let fresh = &chunk[searched..];
            let is_too_long = chunk.len() > LONGEST_RECORD
                && scanner.clone().first_end(fresh).is_none_or(|end| searched + end - 1 > LONGEST_RECORD);
            let end = scanner.last_end(fresh).map(|end| searched + end);
            let is_cut_off = self.source.is_none() && end.unwrap_or(0) < chunk.len();
            if scanner.is_broken() || is_cut_off || (is_too_long && matches!(self.framing, Framing::Csv(_))) {
                return Err(self.quoting_fault(chunk));
            }
            match end {
                _ if is_too_long => {
                    let name = self.source.as_ref().map_or("the input", |source| &source.name);
                    bail!("{name}: a record is longer than the limit of 1 GiB; check how records end (-z is for NUL)");
                }
                Some(end) => break end,
                None if self.ended => return Ok(false),
                None => searched = chunk.len(),
            }
        };
        self.ahead.extend(&chunk[end..]);
        chunk.resize(end);
        if let Some((latest, next)) = &mut self.origins {
            *latest = next.clone();
            next.line = next.line_after(chunk);
        }
        Ok(true)
    }

    /// Names the first row of `chunk` whose quotes are wrong.
    #[cold]
    fn quoting_fault(&self, chunk: &[u8]) -> Error {
        let is_broken = |row: &[u8]| {
            let mut scanner = self.framing.scanner();
            scanner.last_end(row);
            scanner.is_broken()
        };
        let mut at = 0;
        for end in self.framing.scanner().ends(chunk) {
            if is_broken(&chunk[at..end]) {
                break;
            }
            at = end;
        }
        let cause = match self.framing.first_end(&chunk[at..]).map(|end| &chunk[at..at + end - 1]) {
            Some(row) if !row.contains(&b'\n') => "text follows a closing quote; write a quote within quotes twice",
            _ => "a quote is not closed; close it, and write a quote within quotes twice",
        };
        let error = Error::BadRecord { at, cause: cause.to_owned() };
        Origin::locate(self.origins.as_ref().map(|pair| &pair.1), error, chunk, 0)
    }

    /// Reads until `buffer` has `size` bytes or the last source ends.
    fn fill(&mut self, buffer: &mut Buffer, size: usize) -> Result<()> {
        while buffer.len() < size && !self.ended {
            let Some(source) = &mut self.source else {
                if self.origins.is_some() && !buffer.is_empty() {
                    break;
                }
                self.source = self.waiting.next().transpose()?;
                self.ended = self.source.is_none();
                let origin = |source: &Source| Some(Origin { name: source.name.as_str().into(), line: source.line? });
                self.origins = self.source.as_ref().and_then(origin).map(|origin| (origin.clone(), origin));
                continue;
            };
            // The buffer grows as it fills, so that a small input takes little memory.
            let most = size.min(buffer.capacity().max(4 * buffer.len()).max(16 << 10)) - buffer.len();
            if buffer.read_from(&mut source.reader, most).map_err(|error| source.failure(error))? == 0 {
                if buffer.last().is_some_and(|&last| last != self.framing.terminator()) {
                    buffer.put(*b"\r", (source.ends_rows_in_cr && !buffer.ends_with(b"\r")).into());
                    buffer.push(self.framing.terminator());
                }
                self.source = None;
            }
        }
        Ok(())
    }
}
