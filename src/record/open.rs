//! Opens inputs at their first record.
//!
//! The first header is read before any work, since the spec depends on it. Every other input must then agree with it.

use std::sync::{Arc, LazyLock, Mutex};

use super::filter::{LONGEST_LINE_BEFORE, RowFilter};
use super::header_reader::strip_header;
use super::raw::{Codec, Peeking, binary};
use super::source::read_failure;
use super::syntax::LineEnd;
use super::{Header, Input, InputFormat, Source};
use crate::counters::{Counter, Counters};
use crate::error::{Context, Result, shown};
use crate::spec::Spec;
use crate::storage::FileRange;

/// A row that may span lines is at most this long by default, so that a stray quote does not take all memory.
const LONGEST_ROW: usize = 32 << 20;

/// Counts the bytes that are read before the work starts, which no progress bar shows.
pub(super) static UNWATCHED: LazyLock<Counter> = LazyLock::new(Counter::default);

impl InputFormat {
    /// Reads the first header among `inputs` into this and into `spec`. A stream is left open where its records start.
    pub(crate) fn resolve(&mut self, spec: &mut Spec, inputs: &mut [Input], has_mapper: bool) -> Result<()> {
        let header = self.choose_first(Input::one_for_each_file(inputs).map(|input| self.header_of(input)))?;
        self.adopt(header, spec, has_mapper)
    }

    /// Reads an input's header. There is none if the input tells nothing about itself, as when it is empty.
    pub(crate) fn header_of(&self, input: &mut Input) -> Result<Option<Header>> {
        let whole = if let Input::Range(range) = input { &Input::File(range.path.clone()) } else { &*input };
        let mut source = self.open_text(whole, &UNWATCHED)?;
        let header = strip_header(&mut source, self)?;
        if input.is_stream() {
            *input = Input::Opened(input.path().to_owned(), Arc::new(Mutex::new(Some(source))));
        }
        Ok(Some(header).filter(Header::tells_anything))
    }

    /// Opens an input at its first record.
    pub(crate) fn open<'a>(&self, input: &Input, counters: &'a Counters) -> Result<Source<'a>> {
        if let (Some(format), Some(range)) = (&self.hadoop_format, input.range()) {
            let raw = input.open(false, &counters.reading.done)?;
            let codec = Codec::of_extension(&range.path).filter(|_| range.len() > 0);
            let text = Source::decoded(raw.name, codec, Peeking::new(raw.reader))?;
            return Ok(Source { reader: Box::new(format.reader(text.reader, range.start)), ..text });
        }
        let mut source = self.open_text(input, &counters.reading.done)?;
        match (input, input.range()) {
            (Input::Opened(..), _) => {}
            (_, Some(range)) if range.start > 0 => source.name += &format!(" (from byte {})", range.start),
            _ if self.has_header() => {
                self.check(&strip_header(&mut source, self)?, matches!(input, Input::Range(_)))?
            }
            _ => {}
        }
        source.filter =
            RowFilter::new(self, input.range().is_none_or(|range| range.start == 0), counters).map(Arc::new);
        if let (Some(_), Input::Range(range)) = (&source.filter, input) {
            let file = range.open().context(|| format!("cannot read {}", shown(&range.path)))?;
            let before = range.part(range.start.saturating_sub(LONGEST_LINE_BEFORE as u64)..range.start);
            source.text_before = before.read(0, LONGEST_LINE_BEFORE)?;
            source.ends_its_file = range.end == file.file_len;
        }
        let ends_in_crlf =
            |first: &Header| first.shape.line_end == LineEnd::CrLf || first.text.bytes().ends_with(b"\r\n");
        source.ends_rows_in_crlf = self.format.is_some() && self.first.as_ref().is_some_and(ends_in_crlf);
        Ok(self.limiting(source))
    }

    /// Refuses a binary format inside compressed data, such as BAM, since sorting could only destroy it.
    pub(super) fn open_text<'a>(&self, input: &Input, progress: &'a Counter) -> Result<Source<'a>> {
        let source = input.open(!self.keeps_compressed, progress)?;
        let Some(codec) = source.codec.filter(|_| !matches!(input, Input::Opened(..))) else { return Ok(source) };
        let mut text = Peeking::new(source.reader);
        let start = text.peek(binary::SIGNATURE_LEN).map_err(|error| read_failure(&source.name, Some(codec), error))?;
        binary::refuse(start, format_args!("{}: the {} data holds", source.name, codec.name()))?;
        Ok(Source { reader: Box::new(text), ..source })
    }

    /// Sets the limit for a row whose quotes or escapes may hold newlines.
    pub(crate) fn limiting<'a>(&self, source: Source<'a>) -> Source<'a> {
        let longest_row = self.options.longest_row.unwrap_or(LONGEST_ROW);
        Source { longest_row: self.framing.separator().map(|_| longest_row), ..source }
    }

    /// Where the records of a file start. There is no such place to cut at if it is compressed or its rows end in CR.
    pub(super) fn records_start(&self, file: &FileRange) -> Result<Option<u64>> {
        let mut source = Input::File(file.path.clone()).open(true, &UNWATCHED)?;
        if source.is_compressed() || !self.has_header() {
            return Ok((!source.is_compressed()).then_some(0));
        }
        let header = strip_header(&mut source, self)?;
        Ok((header.shape.line_end != LineEnd::Cr).then_some(header.len))
    }
}
