//! Quotes and escapes, which make a separator or a newline an ordinary byte.
//!
//! A quote opens only at the start of a cell, spaces aside. Anywhere else it is an ordinary byte, as in `5" pipe`.

use std::ops::Range;

use crate::memory::scan::{self, WIDTH};
use crate::spec::Framing;

pub(crate) const QUOTE: u8 = b'"';

/// Follows the quotes and escapes of a stream from the start of a row.
#[derive(Clone)]
pub(super) struct Quotes {
    separator: u8,
    escape: Option<u8>,
    has_quotes: bool,
    is_inside: bool,
    is_after_escape: bool,
    is_at_cell_start: bool,
    has_just_closed: bool,
    /// Whether a quote has been seen. Until then, following the quotes one by one costs nothing.
    has_seen_quote: bool,
    /// Whether text has followed a closing quote. Usually that quote was meant to open, and an earlier one is unclosed.
    pub is_broken: bool,
}

impl Quotes {
    /// Gives none if `framing` has neither quotes nor escapes.
    #[inline(always)]
    pub(super) fn of(framing: Framing) -> Option<Self> {
        Some(Self {
            separator: framing.separator()?,
            escape: framing.escape(),
            has_quotes: framing.has_quotes(),
            is_inside: false,
            is_after_escape: false,
            is_at_cell_start: true,
            has_just_closed: false,
            has_seen_quote: false,
            is_broken: false,
        })
    }

    /// Takes the next 64 bytes or fewer, with a bit for each quote. Gives a bit for each quoted or escaped byte.
    #[inline(always)]
    pub(super) fn hidden(&mut self, block: &[u8], quotes: u64) -> u64 {
        self.has_seen_quote |= quotes != 0;
        if let Some(escape) = self.escape {
            self.inside_or_escaped(block, if self.has_quotes { quotes } else { 0 }, escape)
        } else if self.has_seen_quote
            && let Ok(whole) = block.try_into()
            && let Some(inside) = self.inside_if_regular(whole, quotes)
        {
            inside
        } else {
            self.inside(block, quotes)
        }
    }

    /// Takes a block all at once, with no branch for each quote, if its quotes are *regular*: each one is at an end of
    /// its cell, or is doubled. Otherwise changes nothing.
    #[inline(always)]
    fn inside_if_regular(&mut self, block: &[u8; WIDTH], quotes: u64) -> Option<u64> {
        let inside = parities(quotes) ^ u64::from(self.is_inside).wrapping_neg();
        let (opening, closing, last) = (quotes & inside, quotes & !inside, WIDTH - 1);
        let cell_ends = scan::matches_in_whole(*block, [self.separator, b'\n']);
        let after_closing = closing << 1 | u64::from(self.has_just_closed);
        let may_open = cell_ends << 1 | u64::from(self.is_at_cell_start) | after_closing;
        let trailing = after_closing & !(cell_ends | quotes);
        if opening & !may_open != 0 || (trailing != 0 && trailing & !scan::matches_in_whole(*block, *b"\r") != 0) {
            return None;
        }
        (self.is_inside, self.has_just_closed) = (inside >> last == 1, closing >> last == 1);
        self.is_at_cell_start = if block[last] == b' ' { self.starts_cell(block) } else { cell_ends >> last & 1 == 1 };
        Some(inside)
    }

    /// Forgets what was scanned of the current row, which has turned out to be a comment.
    pub(super) fn restart_row(&mut self) {
        (self.is_inside, self.is_after_escape) = (false, false);
        (self.is_at_cell_start, self.has_just_closed) = (true, false);
    }

    #[inline(never)]
    fn inside_or_escaped(&mut self, block: &[u8], quotes: u64, escape: u8) -> u64 {
        let (mut hidden, mut at) = (0, 0);
        while at < block.len() {
            if std::mem::take(&mut self.is_after_escape) {
                (hidden, at) = (hidden | 1 << at, at + 1);
                continue;
            }
            let end = memchr::memchr(escape, &block[at..]).map_or(block.len(), |place| at + place + 1);
            hidden |= in_part(block, quotes, at..end, |part, quotes| self.inside(part, quotes));
            (self.is_after_escape, at) = (block[end - 1] == escape, end);
        }
        hidden
    }

    #[inline(always)]
    fn inside(&mut self, block: &[u8], mut quotes: u64) -> u64 {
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

/// A bit for each byte that follows an odd number of `quotes`, counting itself.
#[inline(always)]
pub(super) fn parities(quotes: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift)
}

/// Runs `scan` on a non-empty `part` of `block`. The masks, a bit for each byte, are shifted to the part and back.
pub(super) fn in_part(block: &[u8], bits: u64, part: Range<usize>, scan: impl FnOnce(&[u8], u64) -> u64) -> u64 {
    let (start, mask) = (part.start, u64::MAX >> (64 - part.len()));
    (scan(&block[part], bits >> start & mask) & mask) << start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_regular_quotes_is_read_as_it_is_quote_by_quote() {
        let pieces = ["a", "bc", ",", ",", "\n", "\r\n", " ", ",\"x,\n\",", ",\"\",", ",\"a\"\"b\"\n", "\""];
        let (mut random, mut regular) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let usable = pieces.len() - usize::from(random.bool());
            let text: String = (0..100).map(|_| pieces[random.usize(..usable)]).collect();
            let mut slow = Quotes::of(Framing::Csv(b',')).unwrap();
            for block in text.as_bytes().as_chunks::<WIDTH>().0 {
                let (quotes, mut fast) = (scan::matches_in(block, QUOTE), slow.clone());
                let state = |of: &Quotes| (of.is_inside, of.is_at_cell_start, of.has_just_closed, of.is_broken);
                let inside = slow.inside(block, quotes);
                if let Some(found) = fast.inside_if_regular(block, quotes) {
                    assert_eq!((found, state(&fast)), (inside, state(&slow)), "{}", block.escape_ascii());
                    regular += 1;
                }
            }
        }
        assert!(regular > 3000);
    }
}
