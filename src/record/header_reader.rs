//! Reads the header off the top of an input.

use std::io::{self, Read};
use std::ops::Range;

use super::raw::{Peeking, binary};
use super::resolve::{self, Resolver};
use super::syntax::{CrToNewline, LineEnd, with_every_cr_as_newline};
use super::{Header, InputFormat, Source};
use crate::error::{Error, Location, Remedy, Result};
use crate::spec::Format;
use crate::text::{ByteString, without_bom};

/// A header is held in memory, and a longer one is more likely a mistake.
const LONGEST: usize = 16 << 20;
/// An assembly may list millions of contigs.
const LONGEST_OF_PRESET: usize = 256 << 20;
/// The first input's quoting is decided from this many bytes.
const FIRST_SAMPLE_BYTES: usize = 1 << 20;
/// At most this many of a table's last header lines are read as rows, whose quotes may hold newlines.
const MOST_HEADER_ROWS: u64 = 64;

/// Takes the header off `source`.
pub(super) fn strip_header(source: &mut Source, input_format: &InputFormat) -> Result<Header> {
    let input = Peeking::new(std::mem::replace(&mut source.reader, Box::new(io::empty())));
    let terminator = input_format.framing.terminator();
    let mut reader = HeaderReader { input, source, input_format, terminator, blanks: Vec::new() };
    let mut header = Header { input: reader.source.name.clone(), ..Header::default() };
    let len = match input_format.format {
        None if input_format.options.preset.is_some() => reader.pass_preset_header(),
        None => reader.pass_by_rule(0),
        Some(format) => reader.read_table(format, &mut header),
    };
    let len = len.map_err(|error| reader.locate(error))?;

    let HeaderReader { mut input, terminator, blanks, .. } = reader;
    let mut text = input.split_off(len);
    (header.len, header.lines) = (len as u64, memchr::memchr_iter(terminator, &text).count() as u64);
    // An inferred header is written out without its empty rows.
    if input_format.rule.lines.is_none() && !blanks.is_empty() {
        let (mut places, mut blanks) = (0.., blanks.iter().peekable());
        text.retain(|_| {
            let at = places.next().unwrap_or(len);
            while blanks.next_if(|blank| blank.end <= at).is_some() {}
            blanks.peek().is_none_or(|blank| at < blank.start)
        });
    }
    if without_bom(&text).last().is_some_and(|&last| last != terminator) {
        text.extend((header.shape.line_end == LineEnd::CrLf).then_some(b'\r').into_iter().chain([terminator]));
    }
    header.text = ByteString::from_bytes(text);

    source.memory += input.peeked().len();
    source.first_line += header.lines;
    source.reader = match header.shape.line_end {
        LineEnd::Cr => Box::new(CrToNewline(input, input_format.scanner_for(input_format.framing_of(&header)))),
        _ => Box::new(input),
    };
    Ok(header)
}

/// Looks at the top of a source without consuming any of it. Offsets count from the source's start.
struct HeaderReader<'s, 'a> {
    input: Peeking<Box<dyn Read + Send + 'a>>,
    source: &'s Source<'a>,
    input_format: &'s InputFormat,
    terminator: u8,
    /// A table's empty rows, in order.
    blanks: Vec<Range<usize>>,
}

impl HeaderReader<'_, '_> {
    /// Returns at least `count` bytes, unless the source ends before.
    fn peek(&mut self, count: usize) -> Result<&[u8]> {
        self.input.peek(count).map_err(|error| self.source.failure(error))
    }

    /// Turns an error's offset into a file name and a line.
    fn locate(&self, error: Error) -> Error {
        let (seen, terminator) = (self.input.peeked(), self.terminator);
        let line_at = |at: usize| memchr::memchr_iter(terminator, &seen[..at.min(seen.len())]).count() as u64 + 1;
        error.in_file(&self.source.name, line_at)
    }

    /// Returns the end of the `count` lines from `at`.
    fn pass_lines(&mut self, mut at: usize, mut count: u64) -> Result<usize> {
        let terminator = self.terminator;
        while count > 0 {
            let rest = &self.peek(at + 1)?[at..];
            match memchr::memchr(terminator, rest) {
                Some(last) => (at, count) = (at + last + 1, count - 1),
                None if rest.is_empty() => break,
                None => at += rest.len(),
            }
            let longest = if self.input_format.options.preset.is_some() { LONGEST_OF_PRESET } else { LONGEST };
            if at > longest {
                let cause = format!("{}: the header is longer than {} MiB", self.source.name, longest >> 20);
                return Err(Error::bad_input(cause).with_remedy(Remedy::CheckHeaderFlags));
            }
        }
        Ok(at)
    }

    /// Returns the end of the lines from `at` that have a prefix.
    fn pass_prefixed(&mut self, mut at: usize) -> Result<usize> {
        'lines: loop {
            for prefix in self.input_format.header_prefixes() {
                // A byte order mark may stand before the prefix.
                let rest = &self.peek(at + 3 + prefix.len())?[at..];
                if !rest.is_empty() && without_bom(rest).starts_with(prefix) {
                    let end = self.pass_lines(at, 1)?;
                    if self.input_format.options.starts_trailer(&self.input.peeked()[at..end]) {
                        break;
                    }
                    at = end;
                    continue 'lines;
                }
            }
            return Ok(at);
        }
    }

    /// Returns the end of the lines from `at` that the `HeaderRule` describes.
    fn pass_by_rule(&mut self, at: usize) -> Result<usize> {
        self.pass_prefixed(at).and_then(|at| self.pass_lines(at, self.input_format.rule.lines.unwrap_or(0)))
    }

    /// Returns the end of the lines from `at` that have a prefix or that start with `marks`, and of the empty lines
    /// among them.
    fn pass_comments(&mut self, mut at: usize, marks: &[u8]) -> Result<usize> {
        let empty_lines: &[&[u8]] = if self.terminator == b'\r' { &[b"\r"] } else { &[b"\n", b"\r\n"] };
        loop {
            at = self.pass_prefixed(at)?;
            let rest = &self.peek(at + 2)?[at..];
            if let Some(blank) = empty_lines.iter().find(|blank| rest.starts_with(blank)) {
                resolve::add_blank(&mut self.blanks, at..at + blank.len());
                at += blank.len();
            } else if rest.first().is_some_and(|first| marks.contains(first)) {
                at = self.pass_lines(at, 1)?;
            } else {
                return Ok(at);
            }
        }
    }

    /// A byte order mark stays on top, and does not become part of the first contig's name.
    fn pass_preset_header(&mut self) -> Result<usize> {
        let start = self.peek(resolve::SAMPLE_BYTES)?;
        binary::refuse(start, "this is").map_err(|error| error.at(Location::InChunk(0)))?;
        if !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r') {
            return Err(Error::bad_record(0, r"the lines end in CR alone; convert them with tr '\r' '\n'"));
        }
        let at = start.len() - without_bom(start).len();
        self.pass_comments(at, b"").and_then(|at| self.pass_by_rule(at))
    }

    /// Passes Excel's first line `sep=;`, and returns its separator.
    fn declared_separator(&mut self, at: &mut usize) -> Result<Option<u8>> {
        let line = self.peek(*at + 8)?[*at..].split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let unquoted = line.strip_circumfix(b"\"", b"\"").unwrap_or(line);
        let Some((&separator, _)) = unquoted.split_last().filter(|pair| pair.1.eq_ignore_ascii_case(b"sep=")) else {
            return Ok(None);
        };
        *at = self.pass_lines(*at, 1)?;
        Ok(Some(separator))
    }

    /// Returns at least `size` bytes and a few lines from `at`, ending in newlines, and whether the input ends there.
    fn sample(&mut self, at: usize, mut size: usize) -> Result<(Vec<u8>, bool)> {
        let terminator = self.terminator;
        loop {
            let rest = &self.peek(at + size)?[at..];
            let is_whole = rest.len() < size;
            if is_whole || size >= LONGEST || memchr::memchr_iter(terminator, rest).nth(resolve::LEAST_ROWS).is_some() {
                let mut sample = if terminator == b'\r' { with_every_cr_as_newline(rest) } else { rest.to_vec() };
                sample.extend((is_whole && !sample.ends_with(b"\n")).then_some(b'\n'));
                return Ok((sample, is_whole));
            }
            size *= 2;
        }
    }

    /// Fills in all of `header` but its text, and returns where the records start.
    fn read_table(&mut self, format: Format, header: &mut Header) -> Result<usize> {
        let (input_format, start) = (self.input_format, self.peek(resolve::SAMPLE_BYTES)?);
        binary::refuse(start, "this is").map_err(|error| error.at(Location::InChunk(0)))?;
        if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0, ..] | [0, _, 0, ..] = start {
            let cause = "the text is UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8";
            return Err(Error::bad_record(0, cause));
        }
        // A byte order mark stays on top, and does not travel with the first row.
        let mut at = start.len() - without_bom(start).len();
        header.shape.line_end =
            LineEnd::detect(start, input_format.options.escape.or((format == Format::Jsonl).then_some(b'\\')));
        self.terminator = if header.shape.line_end == LineEnd::Cr { b'\r' } else { b'\n' };

        if format == Format::Jsonl {
            at = self.pass_by_rule(at)?;
            let (sample, is_whole) = self.sample(at, resolve::SAMPLE_BYTES)?;
            let names = resolve::json_fields(&sample, is_whole, &input_format.names);
            header.names = names.map_err(|cause| Error::bad_record(at, cause))?;
            return Ok(at);
        }

        let declared_separator = self.declared_separator(&mut at)?;
        let comments_start = at;
        // A `sep=` line counts as one of the rule's lines, unless that would leave no line for the names.
        let lines = input_format.rule.lines.map(|lines| lines - u64::from(declared_separator.is_some() && lines > 1));
        at = if lines.is_some() { self.pass_prefixed(at)? } else { self.pass_comments(at, b"#")? };
        at = self.pass_lines(at, lines.unwrap_or(0).saturating_sub(MOST_HEADER_ROWS))?;
        let size = if input_format.first.is_none() { FIRST_SAMPLE_BYTES } else { resolve::SAMPLE_BYTES };
        let (rows, is_whole) = self.sample(at, size)?;
        let seen = self.input.peeked();
        let (above, rows) = (&seen[..at], &rows[..]);
        let header_lines = lines.map(|lines| lines.min(MOST_HEADER_ROWS) as usize);
        let resolver =
            Resolver { input_format, above, comments_start, rows, is_whole, declared_separator, header_lines };
        let (end, blanks) = resolve::table(&resolver, header)?;
        self.blanks.extend(blanks);
        Ok(end.min(seen.len()))
    }
}
