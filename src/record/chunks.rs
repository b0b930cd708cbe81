//! Hands out the records of a sequence of sources, a chunk of whole records at a time.

use std::sync::Arc;

use indicatif::HumanBytes;

use super::filter::{Dropped, RowFilter};
use super::{Input, InputFormat, Scanner, Source};
use crate::counters::Counters;
use crate::error::{Error, Location, Remedy, Result};
use crate::memory::{Buffer, LONGEST_RECORD};
use crate::spec::Framing;

/// Reads chunks of whole records. Each record has its terminator, even if its source ended without one.
pub(crate) struct Chunks<'a> {
    framing: Framing,
    scanner: Scanner,
    waiting: Box<dyn Iterator<Item = Result<Source<'a>>> + Send + 'a>,
    /// The latest source, and whether all of it has been read.
    source: Option<Source<'a>>,
    has_source_ended: bool,
    /// Bytes that have been read, but not yet handed out.
    ahead: Buffer,
    ended: bool,
    counts_lines: bool,
    /// The origins of the latest chunk and of the next, if lines are counted. No chunk then spans two sources.
    origins: Option<(Origin<'a>, Origin<'a>)>,
}

/// Where a chunk starts, and what it takes to filter it.
#[derive(Clone, Default)]
pub(crate) struct Origin<'a> {
    name: Arc<str>,
    terminator: u8,
    line: u64,
    filter: Option<Arc<RowFilter<'a>>>,
    /// The last line before the chunk that is not empty, and its number.
    line_before: (Vec<u8>, u64),
    dropped: Vec<Dropped>,
}

impl Origin<'_> {
    /// The line number of the byte that follows `before`, which is a prefix of the chunk.
    pub(crate) fn line_after(&self, before: &[u8]) -> u64 {
        let dropped = self.dropped.iter().take_while(|dropped| dropped.at <= before.len());
        let kept = memchr::memchr_iter(self.terminator, before).count() as u64;
        self.line + kept + dropped.map(|dropped| dropped.lines).sum::<u64>()
    }

    /// Turns an error's offset, which counts from byte `start` of `chunk`, into a file name and a line.
    pub(crate) fn locate(origin: Option<&Self>, error: Error, chunk: &[u8], start: usize) -> Error {
        let Some(origin) = origin else { return error };
        error.in_file(&origin.name, |offset| origin.line_after(&chunk[..start + offset]))
    }

    /// Removes the rows that are not records from a chunk of [`Chunks::next_unfiltered`], which may leave it empty.
    pub(crate) fn filter(&mut self, chunk: &mut Buffer) -> Result<()> {
        if let Some(filter) = self.filter.take() {
            let dropped = filter.apply(chunk, &self.line_before.0);
            self.dropped = dropped.map_err(|error| Self::locate(Some(self), error, chunk, 0))?;
        }
        Ok(())
    }

    /// Moves on to the end of `lines`.
    fn pass(&mut self, lines: &[u8]) {
        self.line = self.line_after(lines);
        let Some(filter) = &self.filter else { return };
        if let Some(last) = lines.iter().rposition(|&byte| !filter.is_blank(byte)) {
            let start = memchr::memrchr(b'\n', &lines[..last]).map_or(0, |end| end + 1);
            let end = memchr::memchr(b'\n', &lines[last..]).map_or(lines.len(), |len| last + len);
            let line = filter.line_before(&lines[start..end], last - start).to_vec();
            let lines_after = memchr::memchr_iter(b'\n', &lines[end..]).count() as u64;
            self.line_before = (line, self.line.saturating_sub(lines_after));
        }
    }
}

impl<'a> Chunks<'a> {
    /// Opens each input when its turn comes.
    pub(crate) fn of_inputs(input_format: &'a InputFormat, inputs: &'a [Input], counters: &'a Counters) -> Self {
        Self::of_sources(input_format.framing, inputs.iter().map(move |input| input_format.open(input, counters)))
    }

    pub(crate) fn of_source(framing: Framing, source: Source<'a>) -> Self {
        Self::of_sources(framing, std::iter::once(Ok(source)))
    }

    fn of_sources(framing: Framing, sources: impl Iterator<Item = Result<Source<'a>>> + Send + 'a) -> Self {
        Self {
            framing,
            scanner: framing.scanner(),
            waiting: Box::new(sources),
            source: None,
            has_source_ended: true,
            ahead: Buffer::default(),
            ended: false,
            counts_lines: !framing.can_seek(),
            origins: None,
        }
    }

    /// Gives every chunk an [`Origin`] if `is_needed`. That is not the default, since it takes a serial pass.
    pub(crate) fn counting_lines(self, is_needed: bool) -> Self {
        Self { counts_lines: self.counts_lines || is_needed, ..self }
    }

    /// Reads ahead to see whether all that is left is less than `size` bytes.
    pub(crate) fn ends_within(&mut self, size: usize) -> Result<bool> {
        let mut ahead = std::mem::take(&mut self.ahead);
        self.fill(&mut ahead, size)?;
        self.ahead = ahead;
        Ok(self.ended)
    }

    pub(crate) fn is_decompressing(&self) -> bool {
        self.source.as_ref().is_some_and(Source::is_compressed)
    }

    /// The origin of the latest chunk.
    pub(crate) fn origin(&self) -> Option<&Origin<'a>> {
        self.origins.as_ref().map(|pair| &pair.0)
    }

    /// Replaces `chunk` with about `size` bytes of records, or with one longer record. Returns false at the end.
    pub(crate) fn next(&mut self, chunk: &mut Buffer, size: usize) -> Result<bool> {
        while self.next_unfiltered(chunk, size)? {
            self.origins.iter_mut().try_for_each(|pair| pair.0.filter(chunk))?;
            if !chunk.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As [`Self::next`], but leaves [`Origin::filter`] to the caller, which can do that while others read.
    pub(crate) fn next_unfiltered(&mut self, chunk: &mut Buffer, size: usize) -> Result<bool> {
        chunk.recycle(size);
        chunk.extend(&self.ahead);
        self.ahead.reset(size);

        self.fill(chunk, size)?;
        let (mut scanner, mut searched) = (self.scanner.clone(), 0);
        let longest_row = self.source.as_ref().and_then(|source| source.longest_row);
        let longest = longest_row.unwrap_or(LONGEST_RECORD);
        let end = loop {
            let fresh = &chunk[searched..];
            let is_too_long = chunk.len() > longest
                && scanner.clone().first_end(fresh).is_none_or(|end| searched + end - 1 > longest);
            let end = scanner.last_end(fresh).map(|end| searched + end);
            let is_cut_off = self.has_source_ended && end.unwrap_or(0) < chunk.len();
            if is_cut_off && self.framing == Framing::Fastq {
                // The whole records go first, since a line that is missing from one of them may be the cause.
                if let Some(end) = end {
                    break end;
                } else if chunk.trim_ascii().is_empty() {
                    return self.next_unfiltered(chunk, size);
                }
            }
            if scanner.is_broken() || is_cut_off || (is_too_long && longest_row.is_some()) {
                return Err(self.framing_fault(chunk, is_too_long.then_some(longest)));
            }
            match end {
                _ if is_too_long => {
                    let name = self.source.as_ref().map_or("the input", |source| &source.name);
                    let cause = format!("{name}: a record is longer than the limit of 1 GiB");
                    return Err(Error::bad_input(cause).with_remedy(Remedy::CheckTerminator));
                }
                Some(end) => break end,
                None if self.ended => return Ok(false),
                None => searched = chunk.len(),
            }
            self.fill(chunk, searched + size)?;
        };
        self.ahead.extend(&chunk[end..]);
        chunk.resize(end);
        if let Some((latest, next)) = &mut self.origins {
            *latest = next.clone();
            next.pass(chunk);
        }
        Ok(true)
    }

    /// Names the first row of `chunk` whose quotes are wrong, that is cut off, or that is longer than `limit`.
    #[cold]
    fn framing_fault(&self, chunk: &[u8], limit: Option<usize>) -> Error {
        let is_broken = |row: &[u8]| {
            let mut scanner = self.scanner.clone();
            scanner.last_end(row);
            scanner.is_broken()
        };
        let mut at = 0;
        for end in self.scanner.clone().ends(chunk).filter(|_| limit.is_none()) {
            if is_broken(&chunk[at..end]) {
                break;
            }
            at = end;
        }
        let row = self.scanner.clone().first_end(&chunk[at..]).map(|end| &chunk[at..at + end - 1]);
        let has_backslash = memchr::memmem::find(row.unwrap_or(&chunk[at..]), b"\\\"").is_some();
        let suggests_escape = has_backslash && self.framing.escape().is_none();
        let (cause, remedy) = match (limit.map(|limit| HumanBytes(limit as u64)), row) {
            (Some(limit), _) => (
                &*format!("the row is longer than the limit of {limit}, so perhaps a quote is not closed"),
                Remedy::CloseQuoteOrRaiseLimit,
            ),
            (_, Some(row)) if !row.contains(&b'\n') => {
                ("text follows a closing quote", Remedy::FixQuotes { suggests_escape })
            }
            _ if self.framing == Framing::Fastq => ("the input ends within a record", Remedy::WriteFourLines),
            _ if !self.framing.has_quotes() => ("the input ends in an escape", Remedy::RemoveLastEscape),
            _ => ("a quote is not closed", Remedy::CloseQuote { suggests_escape }),
        };
        let error = Error::bad_record(at, cause).with_remedy(remedy);
        Origin::locate(self.origins.as_ref().map(|pair| &pair.1), error, chunk, 0)
    }

    /// Reads until `buffer` has `size` bytes or the last source ends.
    fn fill(&mut self, buffer: &mut Buffer, size: usize) -> Result<()> {
        while buffer.len() < size && !self.ended {
            let Some(source) = self.source.as_mut().filter(|_| !self.has_source_ended) else {
                if self.origins.is_some() && !buffer.is_empty() {
                    break;
                }
                self.open_next()?;
                continue;
            };
            // The buffer grows as it fills, so that a small input takes little memory.
            let most = size.min(buffer.capacity().max(4 * buffer.len()).max(16 << 10)) - buffer.len();
            if buffer.read_from(&mut source.reader, most).map_err(|error| source.failure(error))? == 0 {
                if buffer.last().is_some_and(|&last| last != self.framing.terminator()) {
                    buffer.put(*b"\r", (source.ends_rows_in_crlf && !buffer.ends_with(b"\r")).into());
                    buffer.push(self.framing.terminator());
                }
                (source.reader, self.has_source_ended) = (Box::new(std::io::empty()), true);
            }
        }
        Ok(())
    }

    fn open_next(&mut self) -> Result<()> {
        let has_file_ended = self.source.take().is_some_and(|source| source.ends_its_file);
        if let Some((_, Origin { name, filter: Some(filter), line_before: (last, line), .. })) = &self.origins
            && has_file_ended
        {
            filter.check_last_line(last).map_err(|error| error.at(Location::Line(name.to_string(), *line)))?;
        }
        self.source = self.waiting.next().transpose()?;
        (self.ended, self.has_source_ended) = (self.source.is_none(), self.source.is_none());
        self.origins = None;
        if let Some(source) = self.source.as_ref().filter(|source| self.counts_lines || source.filter.is_some()) {
            let (name, filter) = (source.name.as_str().into(), source.filter.clone());
            let mut origin = Origin { name, terminator: self.framing.terminator(), filter, ..Origin::default() };
            origin.pass(&source.text_before);
            origin.line = source.first_line;
            source.filter.iter().for_each(|filter| self.scanner = filter.scanner.clone());
            self.origins = Some((origin.clone(), origin));
        }
        Ok(())
    }
}
