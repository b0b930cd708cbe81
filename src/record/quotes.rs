//! CSV's quoting: which bytes are inside quotes, and so where a row's cells are.
//!
//! A quote opens only at the start of a cell, spaces aside. Anywhere else it is an ordinary byte, as in `5" pipe`.

use std::ops::Range;

use crate::spec::Framing;
use crate::sys::bytes::{Buffer, Padded};
use crate::sys::scan::{self, WIDTH};

const QUOTE: u8 = b'"';

/// Follows the quotes of a stream from the start of a row.
#[derive(Clone)]
pub struct Quotes {
    separator: u8,
    is_inside: bool,
    is_at_cell_start: bool,
    has_just_closed: bool,
    /// Whether text has followed a closing quote. Mostly that quote was meant to open, and one before it is unclosed.
    pub is_broken: bool,
}

impl Quotes {
    pub fn new(separator: u8) -> Self {
        Self { separator, is_inside: false, is_at_cell_start: true, has_just_closed: false, is_broken: false }
    }

    /// Takes the next [`WIDTH`] bytes or fewer, with a bit for each quote. Gives a bit for each byte inside quotes.
    #[inline(always)]
    pub fn inside(&mut self, block: &[u8], mut quotes: u64) -> u64 {
        let mut inside = u64::from(self.is_inside).wrapping_neg();
        let mut closed_before = self.has_just_closed.then_some(0);
        self.check_after_close(closed_before, block);
        while quotes != 0 {
            let at = quotes.trailing_zeros() as usize;
            quotes &= quotes - 1;
            // A doubled quote closes, and opens again.
            if self.is_inside || closed_before == Some(at) || self.starts_cell(&block[..at]) {
                (inside, self.is_inside) = (inside ^ u64::MAX << at, !self.is_inside);
                closed_before = (!self.is_inside).then_some(at + 1);
                self.check_after_close(closed_before, block);
            }
        }
        (self.is_at_cell_start, self.has_just_closed) = (self.starts_cell(block), closed_before == Some(block.len()));
        inside
    }

    #[inline(always)]
    fn starts_cell(&self, before: &[u8]) -> bool {
        let last = before.iter().rfind(|&&byte| byte != b' ' || byte == self.separator);
        last.map_or(self.is_at_cell_start, |&byte| byte == self.separator || byte == b'\n')
    }

    #[inline(always)]
    fn check_after_close(&mut self, place: Option<usize>, block: &[u8]) {
        if let Some(&next) = place.and_then(|place| block.get(place)) {
            self.is_broken |= next != self.separator && !matches!(next, QUOTE | b'\n' | b'\r' | b' ');
        }
    }
}

/// The cells of one row.
#[derive(Default)]
pub struct Row {
    ends: Vec<usize>,
}

impl Row {
    /// `row` has no newline at its end, but may have a CR.
    #[inline]
    pub fn split(&mut self, row: Padded, framing: Framing, separator: u8) {
        self.ends.clear();
        let mut quotes = Quotes::new(separator);
        for at in (0..row.len()).step_by(WIDTH) {
            let mut ends = scan::matches(row, at, [separator]);
            if let Framing::Csv(_) = framing {
                ends &= !quotes.inside(&row.bytes()[at..row.len().min(at + WIDTH)], scan::matches(row, at, [QUOTE]));
            }
            self.ends.extend(scan::places(ends).map(|end| at + end));
        }
        self.ends.push(row.len() - usize::from(row.bytes().ends_with(b"\r")));
    }

    /// How many cells there are.
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    fn cell(&self, place: usize) -> Range<usize> {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        start..self.ends[place].max(start)
    }

    /// How many cells there are up to the last with anything in it. An empty row has none.
    #[inline]
    pub fn extent(&self, row: &[u8]) -> usize {
        (0..self.width()).rfind(|&place| !row[self.cell(place)].trim_ascii().is_empty()).map_or(0, |last| last + 1)
    }

    /// Appends what a cell says, without its quoting. One past the row's end says nothing.
    #[inline]
    pub fn append_text(&self, row: Padded, place: usize, out: &mut Buffer) {
        let cell = if place < self.width() { row.slice(self.cell(place)) } else { Padded::EMPTY };
        let [QUOTE, inner @ .., QUOTE] = cell.bytes().trim_ascii() else { return out.append(cell) };
        let mut rest = inner;
        while let Some(at) = rest.windows(2).position(|pair| pair == [QUOTE; 2]) {
            out.extend(&rest[..=at]);
            rest = &rest[at + 2..];
        }
        out.extend(rest);
    }
}
