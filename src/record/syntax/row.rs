//! The cells of one row of a table, and their text.

use std::ops::Range;
use std::str::Utf8Chunk;

use super::quotes::{QUOTE, Quotes, parities};
use crate::memory::scan::{self, WIDTH};
use crate::memory::{Buffer, Padded, unshared};
use crate::spec::{CellSyntax, Framing};

/// Follows each cell in the text of a whole row. It is the least byte that a key stores without an escape.
pub(crate) const CELL_END: u8 = 2;
/// In the text of a whole row, a byte up to this one is escaped as two bytes: this one, then the byte plus this one.
const LOW_BYTE: u8 = 3;

/// Splits rows into cells, and remembers where the cells of the latest row end.
#[derive(Clone)]
pub(crate) struct Row {
    framing: Framing,
    separator: u8,
    syntax: CellSyntax,
    ends: Vec<usize>,
    /// Whether the row has no quotes, escapes or padding, so that each cell's text is exactly its bytes.
    is_plain: bool,
    /// Whether the row has no escapes or padding, and no quotes but one pair at the start of a cell.
    is_simple: bool,
}

impl Row {
    pub(crate) fn new(framing: Framing, separator: u8, syntax: CellSyntax) -> Self {
        Self { framing, separator, syntax, ends: unshared::vec(), is_plain: false, is_simple: false }
    }

    /// Finds the cells of `row`, which has no newline at its end. It may have a CR, or two from Python on Windows.
    #[inline(always)]
    pub(crate) fn split(&mut self, row: Padded) {
        self.is_simple = matches!(self.framing, Framing::Csv(_)) && !self.syntax.skips_space && self.split_simple(row);
        if !self.is_simple {
            self.split_any(row);
        }
        self.ends.push(row.bytes().iter().rposition(|&byte| byte != b'\r').map_or(0, |last| last + 1));
    }

    /// Returns false unless every other quote starts a cell. It takes two blocks at a time and has no branch for a
    /// quote, so that the processor can predict it in most tables.
    #[inline(always)]
    fn split_simple(&mut self, row: Padded) -> bool {
        self.ends.clear();
        let (mut all_quotes, mut stray, mut inside, mut starts_cell) = (0, 0, 0u64, 1);
        for at in (0..row.len()).step_by(2 * WIDTH) {
            let mut ends = 0;
            for half in [0, WIDTH] {
                let at = row.len().min(at + half);
                let quotes = scan::matches(row, at, [QUOTE]);
                inside = parities(quotes) ^ (inside >> (WIDTH - 1)).wrapping_neg();
                let separators = scan::matches(row, at, [self.separator]) & !inside;
                stray |= quotes & inside & !(separators << 1 | starts_cell);
                (all_quotes, starts_cell) = (all_quotes | quotes, separators >> (WIDTH - 1));
                ends |= u128::from(separators) << half;
            }
            self.ends.extend((0..ends.count_ones()).map(|_| {
                let end = at + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                end
            }));
        }
        self.is_plain = all_quotes == 0;
        stray == 0
    }

    #[inline(always)]
    fn split_any(&mut self, row: Padded) {
        self.ends.clear();
        self.is_plain = self.framing.escape().is_none() && !self.syntax.skips_space;
        let mut quotes = Quotes::of(self.framing);
        for at in (0..row.len()).step_by(WIDTH) {
            let mut ends = scan::matches(row, at, [self.separator]);
            let quote_bits = scan::matches(row, at, [QUOTE]);
            self.is_plain &= quote_bits == 0;
            // A quote in a later block depends on what stands before it, so only the last block can be passed over.
            if let Some(quotes) = quotes.as_mut().filter(|_| !self.is_plain || at + WIDTH < row.len()) {
                ends &= !quotes.hidden(&row.bytes()[at..row.len().min(at + WIDTH)], quote_bits);
            }
            self.ends.extend(scan::set_bits(ends).map(|end| at + end));
        }
    }

    /// Splits `row`, which may have its newline, and gives the text of every cell. Bytes that are not UTF-8 become
    /// `\xNN`, so that different words in another encoding stay different.
    pub(crate) fn texts(&mut self, row: &[u8]) -> Vec<String> {
        let (row, mut text) = (Buffer::from(row.trim_suffix(b"\n")), Buffer::default());
        self.split(row.padded());
        let text_of = |place| {
            text.clear();
            self.append_text(row.padded(), place, &mut text);
            let escaped = |chunk: Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
            str::from_utf8(&text).map_or_else(|_| text.utf8_chunks().map(escaped).collect(), str::to_owned)
        };
        (0..self.width()).map(text_of).collect()
    }

    /// How many cells there are.
    pub(crate) fn width(&self) -> usize {
        self.ends.len()
    }

    /// Where the cell at `place` is written.
    #[inline(always)]
    pub(crate) fn cell(&self, place: usize) -> Range<usize> {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        start..self.ends[place].max(start)
    }

    /// The cells as they are written.
    pub(crate) fn cells<'r>(&self, row: &'r [u8]) -> impl Iterator<Item = &'r [u8]> {
        (0..self.width()).map(|place| &row[self.cell(place)])
    }

    /// How many cells there are up to the last with anything in it. An empty row has none.
    #[inline(always)]
    pub(crate) fn extent(&self, row: &[u8]) -> usize {
        (0..self.width()).rfind(|&place| !row[self.cell(place)].trim_ascii().is_empty()).map_or(0, |last| last + 1)
    }

    /// Where the text of a cell stands in the row, unless it takes [`Self::append_text`] to get it.
    #[inline(always)]
    pub(crate) fn plain_text(&self, row: Padded, place: usize) -> Option<Range<usize>> {
        let cell = ((self.is_plain | self.is_simple) && place < self.width()).then(|| self.cell(place))?;
        if !self.is_simple {
            return Some(cell);
        }
        // It takes no branch to leave out quotes. A cell with blanks after its closing quote goes the slow way.
        let is_quote = |at: usize| (row.load(at) == [QUOTE]) & (cell.len() > 1);
        let (opens, closes) = (is_quote(cell.start), is_quote(cell.end.saturating_sub(1)));
        (opens == closes).then(|| cell.start + usize::from(opens)..cell.end - usize::from(opens))
    }

    /// Appends a cell's text, without its quotes and escapes. A cell past the row's end is empty.
    #[inline(always)]
    pub(crate) fn append_text(&self, row: Padded, place: usize, out: &mut Buffer) {
        let cell = if place < self.width() { row.slice(self.cell(place)) } else { Padded::EMPTY };
        match (cell.bytes().trim_ascii(), self.framing.escape()) {
            ([QUOTE, inner @ .., QUOTE], escape) if !self.syntax.keeps_quotes => unescape(inner, true, escape, out),
            (_, escape) => {
                let cell = cell.skip((self.syntax.skips_space && place > 0 && cell.bytes().starts_with(b" ")).into());
                if escape.is_some() { unescape(cell.bytes(), false, escape, out) } else { out.append(cell) }
            }
        }
    }

    /// Appends the text of all cells as one string, which compares as the cells do one after another. Empty cells at
    /// the end are left out, so that a row equals one that lacks them.
    #[inline(always)]
    pub(crate) fn append_all(&self, row: Padded, out: &mut Buffer) {
        let (start, text) = (out.len(), row.slice(0..self.ends[self.width() - 1]));
        if !self.is_plain || text.bytes().iter().fold(u8::MAX, |least, &byte| least.min(byte)) <= LOW_BYTE {
            self.append_each(row, out);
        } else {
            out.append(text);
            out.push(CELL_END);
            self.ends.iter().for_each(|end| out[start + end] = CELL_END);
        }
        let last = out[start..].iter().rposition(|&byte| byte != CELL_END);
        out.resize(start + last.map_or(0, |last| last + 2));
    }

    #[inline(never)]
    fn append_each(&self, row: Padded, out: &mut Buffer) {
        for place in 0..self.width() {
            let start = out.len();
            self.append_text(row, place, out);
            if out[start..].iter().any(|&byte| byte <= LOW_BYTE) {
                let cell = out[start..].to_vec();
                out.resize(start);
                for byte in cell {
                    if byte <= LOW_BYTE { out.put([LOW_BYTE, byte + LOW_BYTE], 2) } else { out.push(byte) }
                }
            }
            out.push(CELL_END);
        }
    }
}

/// Appends `text` as a cell, with the quotes or escapes that it needs under `framing`.
#[inline(always)]
pub(crate) fn put_cell(text: &[u8], framing: Framing, separator: u8, out: &mut Buffer) {
    let ends_cell = |byte: u8| (byte == separator) | (byte == b'\n') | (byte == b'\r');
    // `\N` is a database's NULL, which is read as it is written.
    if let Some(escape) = framing.escape().filter(|_| text != br"\N") {
        let is_special = |byte: u8| ends_cell(byte) || byte == QUOTE || byte == escape;
        return text.iter().for_each(|&byte| out.extend(&[escape, byte][usize::from(!is_special(byte))..]));
    }
    let needs_quotes = match separator {
        _ if !framing.has_quotes() => false,
        // TSV has quotes only where it must, since many of its readers know none.
        b'\t' => text.iter().any(|&byte| ends_cell(byte)) || text.trim_ascii_start().starts_with(&[QUOTE]),
        _ => text.iter().any(|&byte| ends_cell(byte) | (byte == QUOTE)),
    };
    if !needs_quotes {
        return out.extend(text);
    }
    out.push(QUOTE);
    text.iter().for_each(|&byte| out.put([byte; 2], 1 + usize::from(byte == QUOTE)));
    out.push(QUOTE);
}

fn unescape(mut text: &[u8], is_quoted: bool, escape: Option<u8>, out: &mut Buffer) {
    let starts_pair = |pair: &[u8]| Some(pair[0]) == escape || (is_quoted && pair == [QUOTE; 2]);
    while let Some(at) = text.windows(2).position(starts_pair) {
        out.extend(&text[..at]);
        // These are the sequences that MySQL and PostgreSQL write. `\N` is their NULL, which is not the letter N.
        out.extend(match &text[at..at + 2] {
            b"\\0" => b"\0",
            b"\\b" => b"\x08",
            b"\\n" => b"\n",
            b"\\r" => b"\r",
            b"\\t" => b"\t",
            b"\\Z" => b"\x1A",
            b"\\N" => b"\\N",
            pair => &pair[1..],
        });
        text = &text[at + 2..];
    }
    out.extend(text);
}
