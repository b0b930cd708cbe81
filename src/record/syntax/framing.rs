//! Finds where records end. A record's end is just past its terminator.

use super::quotes::{QUOTE, Quotes, in_part};
use crate::memory::{Padded, multiversion, scan};
use crate::spec::Framing;
use crate::text::ByteString;

impl Framing {
    #[inline(always)]
    pub(crate) fn scanner(self) -> Scanner {
        Scanner {
            terminator: self.terminator(),
            quotes: Quotes::of(self),
            comment: None,
            lines_passed: (self == Self::Fastq).then_some(0),
        }
    }

    /// Lists the record ends in about the first `enough` bytes of `records`. They are whole, so at least one is found.
    pub(crate) fn find_ends(self, records: Padded, enough: usize, ends: &mut Vec<usize>) {
        multiversion!(self.list_ends(records, enough, ends));
    }

    #[inline(always)]
    fn list_ends(self, records: Padded, enough: usize, ends: &mut Vec<usize>) {
        ends.clear();
        let (terminator, mut scanner) = ([self.terminator()], self.scanner());
        for at in (0..records.len().min(enough)).step_by(scan::WIDTH) {
            let mut found = scan::matches(records, at, terminator);
            if let Some(quotes) = &mut scanner.quotes {
                let block = &records.bytes()[at..records.len().min(at + scan::WIDTH)];
                found &= !quotes.hidden(block, scan::matches(records, at, [QUOTE]));
            }
            if let Some(passed) = &mut scanner.lines_passed {
                found = every_fourth(found, passed);
            }
            // Ends are pushed two at a time and the surplus is cut off, since their number is hard to predict.
            let count = ends.len() + found.count_ones() as usize;
            loop {
                let second = found & found.wrapping_sub(1);
                ends.extend([found, second].map(|bits| at + bits.trailing_zeros() as usize + 1));
                found = second & second.wrapping_sub(1);
                if found == 0 {
                    break;
                }
            }
            ends.truncate(count);
        }
        if ends.is_empty() {
            ends.extend(self.scanner().first_end(records.bytes()));
        }
    }
}

/// Finds the record ends in a stream that it is shown piece by piece, starting at the start of a record.
#[derive(Clone)]
pub(crate) struct Scanner {
    terminator: u8,
    quotes: Option<Quotes>,
    comment: Option<CommentMatcher>,
    /// How many lines of the current record have ended, if a record is four lines.
    lines_passed: Option<u8>,
}

/// Tells whether the current row starts with the prefix of a comment.
#[derive(Clone)]
struct CommentMatcher {
    prefix: ByteString,
    /// How much of the prefix the row starts with, unless it has differed.
    matched: Option<usize>,
}

impl CommentMatcher {
    fn is_found_after(&mut self, more: &[u8]) -> bool {
        let prefix = self.prefix.bytes();
        let agrees = |&matched: &usize| prefix[matched..].iter().zip(more).all(|(a, b)| a == b);
        self.matched = self.matched.filter(agrees).map(|matched| prefix.len().min(matched + more.len()));
        self.matched == Some(prefix.len())
    }
}

impl Scanner {
    /// Makes a row that starts with `prefix` end with its line, whatever quotes are in it.
    pub(crate) fn with_comments(self, prefix: Option<&ByteString>) -> Self {
        Self { comment: prefix.map(|prefix| CommentMatcher { prefix: prefix.clone(), matched: Some(0) }), ..self }
    }

    /// A bit for each terminator among the next [`scan::WIDTH`] bytes or fewer.
    #[inline(always)]
    fn terminators(&mut self, block: &[u8]) -> u64 {
        let found = scan::matches_in(block, self.terminator);
        match (&mut self.quotes, &mut self.comment) {
            (None, _) => self.lines_passed.as_mut().map_or(found, |passed| every_fourth(found, passed)),
            (Some(quotes), None) => found & !quotes.hidden(block, scan::matches_in(block, QUOTE)),
            (Some(quotes), Some(comment)) => found & !hidden_outside_comments(quotes, comment, block, found),
        }
    }

    /// Whether every terminator ends a record.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.quotes.is_none() && self.lines_passed.is_none()
    }

    pub(crate) fn ends(&mut self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let blocks = bytes.chunks(scan::WIDTH).zip((1..).step_by(scan::WIDTH));
        blocks.flat_map(move |(block, after)| scan::set_bits(self.terminators(block)).map(move |place| after + place))
    }

    pub(crate) fn first_end(mut self, bytes: &[u8]) -> Option<usize> {
        match self.is_plain() {
            true => memchr::memchr(self.terminator, bytes).map(|at| at + 1),
            false => self.ends(bytes).next(),
        }
    }

    /// Scans all of `bytes`, and returns the last record end in them.
    pub(crate) fn last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.is_plain() {
            return memchr::memrchr(self.terminator, bytes).map(|at| at + 1);
        }
        if let Some(passed) = &mut self.lines_passed {
            *passed = ((usize::from(*passed) + memchr::memchr_iter(b'\n', bytes).count()) % 4) as u8;
            return memchr::memrchr_iter(b'\n', bytes).nth((*passed).into()).map(|at| at + 1);
        }
        multiversion!({
            let mut last = None;
            for (block, after) in bytes.chunks(scan::WIDTH).zip((1..).step_by(scan::WIDTH)) {
                last = self.terminators(block).highest_one().map(|place| after + place as usize).or(last);
            }
            last
        })
    }

    /// As [`Self::ends`], for a loop that must be compiled as one piece with its caller.
    #[inline(always)]
    pub(crate) fn try_each_end<E>(
        &mut self,
        bytes: &[u8],
        mut visit: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        for (block, after) in bytes.chunks(scan::WIDTH).zip((1..).step_by(scan::WIDTH)) {
            let mut found = self.terminators(block);
            while found != 0 {
                visit(after + found.trailing_zeros() as usize)?;
                found &= found - 1;
            }
        }
        Ok(())
    }

    /// Scans all of `bytes`, and returns how many records ended there.
    pub(crate) fn count(&mut self, bytes: &[u8]) -> u64 {
        match self.is_plain() {
            true => memchr::memchr_iter(self.terminator, bytes).count() as u64,
            false => bytes.chunks(scan::WIDTH).map(|block| u64::from(self.terminators(block).count_ones())).sum(),
        }
    }

    /// Whether text has followed a closing quote in what was scanned.
    pub(crate) fn is_broken(&self) -> bool {
        self.quotes.as_ref().is_some_and(|quotes| quotes.is_broken)
    }
}

/// Keeps the bits of `newlines` that end a record of four lines.
#[inline(always)]
fn every_fourth(mut newlines: u64, lines_passed: &mut u8) -> u64 {
    let mut ends = 0;
    while newlines != 0 {
        *lines_passed = (*lines_passed + 1) % 4;
        ends |= if *lines_passed == 0 { newlines.isolate_lowest_one() } else { 0 };
        newlines &= newlines - 1;
    }
    ends
}

/// As [`Quotes::hidden`], but ignores the quotes in comment lines. `newlines` has a bit for each newline.
#[inline(never)]
fn hidden_outside_comments(quotes: &mut Quotes, comment: &mut CommentMatcher, block: &[u8], newlines: u64) -> u64 {
    let (quote_bits, mut hidden, mut start) = (scan::matches_in(block, QUOTE), 0, 0);
    for end in scan::set_bits(newlines | 1 << (block.len() - 1)).map(|last| last + 1) {
        let part = std::mem::replace(&mut start, end)..end;
        if comment.is_found_after(&block[part.clone()]) {
            quotes.restart_row();
        } else {
            hidden |= in_part(block, quote_bits, part, |line, bits| quotes.hidden(line, bits));
        }
        if (newlines & !hidden) >> (end - 1) & 1 == 1 {
            comment.matched = Some(0);
        }
    }
    hidden
}
