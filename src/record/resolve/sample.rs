//! The first rows of a table under one separator and quoting, and what they show about which row is the header.

use std::ops::Range;

use super::resolver::{LEAST_ROWS, Resolver, SAMPLE_BYTES};
use crate::record::syntax::QUOTE;
use crate::spec::Framing;

const MOST_ROWS: usize = 256;

pub(super) struct Sample {
    pub separator: u8,
    pub framing: Framing,
    /// The rows that are neither empty nor comments.
    pub rows: Vec<SampleRow>,
    pub blanks: Vec<Range<usize>>,
    /// Whether a row that does not end follows them.
    pub is_cut_short: bool,
    /// Whether text follows a closing quote.
    pub is_broken: bool,
    pub quotes: QuoteFinding,
}

/// What the rows show about their quotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum QuoteFinding {
    Settled,
    /// Quotes are opened and never closed, so they are ordinary bytes.
    Stray,
    /// The row at this offset reads well both with quoting and without, or neither way.
    Ambiguous(usize),
}

pub(super) struct SampleRow {
    pub bytes: Range<usize>,
    pub cells: Vec<String>,
    /// How many cells there are up to the last that is not empty.
    pub extent: usize,
    follows_blank: bool,
    /// Whether it starts with a quote.
    pub is_quoted: bool,
    /// Whether it has separators, and a space after each.
    pub has_spaces: bool,
}

/// A candidate for the header.
#[derive(Default)]
pub(super) struct HeaderRow {
    /// The columns' names, which are none if the table has no header.
    pub names: Vec<String>,
    /// Where the names start, and whether with a quote.
    pub at: usize,
    pub is_quoted: bool,
    /// Where the records start, and which row of the sample that is.
    pub end: usize,
    pub first_record: usize,
}

impl Resolver<'_> {
    pub(super) fn sample(&self, separator: u8, framing: Framing) -> Sample {
        let (text, offset) = (self.rows, self.above.len());
        let (mut splitter, mut start) = (self.input_format.splitter(framing, separator), 0);
        let (mut rows, mut blanks) = (Vec::new(), Vec::<Range<usize>>::new());
        let (mut is_cut_short, mut scanner) = (!text.is_empty(), self.input_format.scanner_for(framing));
        for end in scanner.ends(text) {
            let (row, bytes) = (&text[start..end], offset + start..offset + end);
            if !self.input_format.options.is_comment(row) {
                let cells = splitter.texts(row);
                let is_spaced = |cell: &[u8]| matches!(cell, [] | [b' ' | QUOTE, ..]);
                let has_spaces = splitter.cells(row).skip(1).all(is_spaced)
                    && splitter.cells(row).skip(1).any(|cell| cell.starts_with(b" "));
                let follows_blank = blanks.last().is_some_and(|blank| blank.end == bytes.start);
                let is_quoted = row.starts_with(&[QUOTE]);
                match cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1) {
                    0 => add_blank(&mut blanks, bytes),
                    extent => rows.push(SampleRow { bytes, cells, extent, follows_blank, is_quoted, has_spaces }),
                }
            }
            (start, is_cut_short) = (end, end < text.len());
            let wanted = self.header_lines.unwrap_or(0) + LEAST_ROWS;
            if rows.len() >= MOST_ROWS || (rows.len() >= wanted && (end >= SAMPLE_BYTES || self.is_settled(&rows))) {
                break;
            }
        }
        let (is_broken, quotes) = (scanner.is_broken(), QuoteFinding::Settled);
        Sample { separator, framing, rows, blanks, is_cut_short, is_broken, quotes }
    }

    /// Whether a further input starts with the known names and a row of data, so that no more need be
    /// read. That matters when there are thousands of inputs.
    fn is_settled(&self, rows: &[SampleRow]) -> bool {
        self.input_format.known_names().is_some_and(|known| rows[0].cells == known)
            && rows[1].cells.iter().any(|cell| is_value(cell))
    }
}

impl SampleRow {
    /// How many cells are not empty.
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    fn cell(&self, place: usize) -> &str {
        self.cells.get(place).map_or_default(|cell| cell.trim())
    }
}

impl Sample {
    /// The reading in which `row` is the header.
    pub(super) fn header_at(&self, row: usize) -> HeaderRow {
        let SampleRow { ref bytes, ref cells, is_quoted, .. } = self.rows[row];
        HeaderRow { names: cells.clone(), at: bytes.start, is_quoted, end: bytes.end, first_record: row + 1 }
    }

    /// The cells of a column under `row`, less those that are missing, in comments, or in copies of the rows so far.
    fn column_under(&self, row: usize, place: usize) -> impl Iterator<Item = &str> {
        let (above, below) = self.rows.split_at(row + 1);
        let is_data = |other: &&SampleRow| {
            !other.cell(0).starts_with('#')
                && above.iter().all(|row| row.cell(0) != other.cell(0) || row.cells != other.cells)
        };
        below.iter().filter(is_data).map(move |row| row.cell(place)).filter(|cell| !is_missing(cell))
    }

    /// Whether all that stands under a cell of `row` is numbers or dates.
    fn has_values_under(&self, row: usize, place: usize) -> bool {
        self.column_under(row, place).next().is_some() && self.column_under(row, place).all(is_value)
    }

    fn cells_of(&self, row: usize) -> impl Iterator<Item = (usize, &str)> {
        self.rows[row].cells.iter().map(|cell| cell.trim()).enumerate().filter(|(_, cell)| !is_missing(cell))
    }

    /// Whether `row` has a number or a date where the rows under it have them too.
    fn shares_values(&self, row: usize) -> bool {
        let is_alone = self.rows.iter().skip(row + 1).all(|other| other.cells == self.rows[row].cells);
        self.cells_of(row)
            .any(|(place, cell)| is_value(cell) && (is_alone || self.column_under(row, place).any(is_value)))
    }

    /// Whether `row` has words above a column of numbers or dates, and so is not one of the rows under it.
    pub(super) fn looks_like_header(&self, row: usize) -> bool {
        row < self.rows.len()
            && !self.shares_values(row)
            && self.cells_of(row).any(|(place, _)| self.has_values_under(row, place))
    }

    /// Whether `row` has numbers, dates or the very words that the rows under it have.
    pub(super) fn looks_like_data(&self, row: usize) -> bool {
        let repeats = |(place, cell)| self.column_under(row, place).any(|other| other == cell);
        self.shares_values(row) || (self.cells_of(row).any(repeats) && !self.looks_like_header(row))
    }

    /// Whether `row` has words above several columns of numbers or dates, or above one and nothing else.
    pub(super) fn looks_like_units(&self, row: usize) -> bool {
        self.rows.len() > row + 2
            && self.rows[row].cells.len() > 1
            && self.looks_like_header(row)
            && self.cells_of(row).filter(|&(place, _)| self.has_values_under(row, place)).count()
                >= self.cells_of(row).count().min(2)
    }

    /// Whether an empty row sets `row` off from those above it, as it does a table from its title.
    pub(super) fn is_set_off(&self, row: usize) -> bool {
        self.rows[row].follows_blank && self.rows.get(row + 1).is_none_or(|next| !next.follows_blank)
    }
}

/// Notes an empty row. Adjacent ones are joined, so that any number of them takes little memory.
pub(crate) fn add_blank(blanks: &mut Vec<Range<usize>>, blank: Range<usize>) {
    match blanks.last_mut() {
        Some(last) if last.end == blank.start => last.end = blank.end,
        _ => blanks.push(blank),
    }
}

/// Whether a cell looks like a number, a date or a time, which the name of a column seldom does.
pub(crate) fn is_value(cell: &str) -> bool {
    cell.chars().find(|c| c.is_alphanumeric()).is_some_and(|first| first.is_ascii_digit())
        && !cell.contains(|c: char| (c.is_alphabetic() && !"eETZ".contains(c)) || c == '_')
}

fn is_missing(cell: &str) -> bool {
    ["", "-", ".", "NA", "N/A", "NULL", "NaN", "None", "\\N"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The number that occurs most, or the largest of those. It is 0 if there is none.
pub(super) fn commonest(numbers: impl Iterator<Item = usize>) -> usize {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_unstable();
    numbers.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

/// How many cells most of `rows` have.
pub(super) fn usual_width(rows: &[SampleRow]) -> usize {
    commonest(rows.iter().map(|row| row.cells.len()))
}

/// How many cells most of `rows` have, not counting the empty cells at their ends.
pub(super) fn usual_extent(rows: &[SampleRow]) -> usize {
    commonest(rows.iter().map(|row| row.extent))
}
