//! The row filter, which finds the lines among the records that are not records.
//!
//! The start of an input cannot show what comes later, so every row passes through here before it is parsed or given
//! to a mapper. Comments and copies of the header are left out and counted. A row that may or may not be a record, or
//! may be half of one, is refused.

mod table;
mod trailer;

use std::ops::Range;

use self::table::{ChunkChecks, TableChecks};
use self::trailer::TrailerCheck;
use super::{InputFormat, RowOptions, Scanner};
use crate::counters::Counters;
use crate::error::{Error, Location, Result};
use crate::memory::{Buffer, multiversion};

/// The row filter sees the line before a chunk only if it is no longer than this.
pub(super) const LONGEST_LINE_BEFORE: usize = 64 << 10;

/// The names of the counters of lines that were left out.
pub(crate) const DROPPED_COMMENTS: &str = "comment lines left out";
pub(crate) const DROPPED_HEADERS: &str = "repeated header lines left out";

pub(super) struct RowFilter<'a> {
    /// Finds the ends of the rows that have not been filtered yet.
    pub scanner: Scanner,
    options: RowOptions,
    table: Option<TableChecks>,
    /// Whether the first row is the one after the header.
    starts_file: bool,
    counters: &'a Counters,
}

/// A row that was left out of a chunk: the offset that it would have in what is left, and how many lines it had.
#[derive(Clone, Copy)]
pub(super) struct Dropped {
    pub at: usize,
    pub lines: u64,
}

impl<'a> RowFilter<'a> {
    /// Gives none if there is nothing to look for.
    pub(super) fn new(input_format: &InputFormat, starts_file: bool, counters: &'a Counters) -> Option<Self> {
        let (scanner, options) = (input_format.scanner_for(input_format.framing), input_format.options.clone());
        let table = TableChecks::new(input_format);
        let has_trailer = options.preset.is_some_and(|preset| preset.rules().trailer_mark.is_some());
        (table.is_some() || options.comment.is_some() || has_trailer).then_some(Self {
            scanner,
            options,
            table,
            starts_file,
            counters,
        })
    }

    /// Removes from `chunk` the rows that are not records. `before` is the last line before it that is not empty.
    pub(super) fn apply(&self, chunk: &mut Buffer, before: &[u8]) -> Result<Vec<Dropped>> {
        let (mut unwanted, mut comments, mut headers, mut start) = (Vec::new(), 0, 0, 0);
        let mut trailer = TrailerCheck::new(&self.options, before, self.starts_file);
        let follows_comment = self.options.is_comment(before);
        let mut checks = self.table.as_ref().map(|table| ChunkChecks::new(table, chunk, before, follows_comment));
        if self.options.comment.is_none() && checks.as_ref().is_some_and(|checks| checks.are_all_plain(chunk)) {
            return Ok(Vec::new());
        }
        multiversion!(self.scanner.clone().try_each_end(
            chunk,
            #[inline(always)]
            |end| {
                let at = std::mem::replace(&mut start, end);
                let (row, locate) = (&chunk[at..end - 1], |error: Error| error.at(Location::InChunk(at)));
                if self.options.is_comment(row) {
                    self.table.iter().try_for_each(|table| table.check_comment(row)).map_err(locate)?;
                    comments += 1;
                    unwanted.push(at..end);
                } else if let Some(checks) = &mut checks
                    && checks.is_header(row).map_err(locate)?
                {
                    headers += 1;
                    unwanted.push(at..end);
                } else if let Some(trailer) = &mut trailer
                    && !trailer.keeps(row).map_err(locate)?
                {
                    unwanted.push(at..end);
                }
                Ok::<_, Error>(())
            }
        ))?;
        let counts = [(DROPPED_COMMENTS, comments), (DROPPED_HEADERS, headers)];
        counts.into_iter().filter(|pair| pair.1 > 0).for_each(|(name, count)| self.counters.tally(name, count));
        Ok(remove(chunk, &unwanted))
    }

    /// As much of `line` as [`Self::apply`] needs of the line before a chunk. Its last byte that is not blank is `last`.
    pub(super) fn line_before<'l>(&self, line: &'l [u8], last: usize) -> &'l [u8] {
        match self.table {
            _ if last < LONGEST_LINE_BEFORE => line,
            None => &line[..LONGEST_LINE_BEFORE],
            Some(_) => &[],
        }
    }

    /// Whether an empty row may hold `byte`.
    pub(super) fn is_blank(&self, byte: u8) -> bool {
        self.table.as_ref().map_or(byte.is_ascii_whitespace(), |table| table.is_blank(byte))
    }

    /// Fails if the last line of a table may be a footer.
    pub(super) fn check_last_line(&self, line: &[u8]) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        if self.options.is_comment(line) { Ok(()) } else { table.check_last_line(line) }
    }
}

/// Takes `unwanted` out of `chunk`.
fn remove(chunk: &mut Buffer, unwanted: &[Range<usize>]) -> Vec<Dropped> {
    let (mut dropped, mut len) = (Vec::new(), unwanted.first().map_or(chunk.len(), |first| first.start));
    for (place, row) in unwanted.iter().enumerate() {
        let kept = row.end..unwanted.get(place + 1).map_or(chunk.len(), |next| next.start);
        let inner_lines = memchr::memchr_iter(b'\n', &chunk[row.start..row.end - 1]).count();
        dropped.push(Dropped { at: len, lines: 1 + inner_lines as u64 });
        chunk.copy_within(kept.clone(), len);
        len += kept.len();
    }
    chunk.resize(len);
    dropped
}
