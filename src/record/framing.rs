//! Finds where records end. A record's end is just past its terminator.

use super::quotes::Quotes;
use crate::spec::Framing;
use crate::sys::bytes::Padded;
use crate::sys::scan;

impl Framing {
    pub fn terminator(self) -> u8 {
        match self {
            Self::Lines | Self::Csv(_) => b'\n',
            Self::Nul => 0,
        }
    }

    /// Whether a record's end can be found from anywhere in it.
    pub fn can_seek(self) -> bool {
        !matches!(self, Self::Csv(_))
    }

    pub fn scanner(self) -> Scanner {
        let quotes = if let Self::Csv(separator) = self { Some(Quotes::new(separator)) } else { None };
        Scanner { terminator: self.terminator(), quotes }
    }

    /// The end of the record that `bytes` start with.
    pub fn first_end(self, bytes: &[u8]) -> Option<usize> {
        self.scanner().first_end(bytes)
    }

    /// Lists the ends in about the first `enough` bytes of `records`: at least one, since they are whole.
    pub fn find_ends(self, records: Padded, enough: usize, ends: &mut Vec<usize>) {
        crate::at_its_best!(self.list_ends(records, enough, ends));
    }

    #[inline(always)]
    fn list_ends(self, records: Padded, enough: usize, ends: &mut Vec<usize>) {
        ends.clear();
        let (terminator, mut scanner) = ([self.terminator()], self.scanner());
        for at in (0..records.len().min(enough)).step_by(scan::WIDTH) {
            let mut found = scan::matches(records, at, terminator);
            if let Some(quotes) = &mut scanner.quotes {
                let block = &records.bytes()[at..records.len().min(at + scan::WIDTH)];
                found &= !quotes.inside(block, scan::matches(records, at, [b'"']));
            }
            // Two are listed whether or not they are there, since their number is too irregular to predict.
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
            ends.extend(self.first_end(records.bytes()));
        }
    }
}

/// Goes through a stream of records from the start of one, a piece at a time.
#[derive(Clone)]
pub struct Scanner {
    terminator: u8,
    quotes: Option<Quotes>,
}

impl Scanner {
    /// A bit for each terminator among the next [`scan::WIDTH`] bytes or fewer.
    #[inline(always)]
    fn terminators(&mut self, block: &[u8]) -> u64 {
        let inside = self.quotes.as_mut().map_or(0, |quotes| quotes.inside(block, scan::matches_in(block, b'"')));
        scan::matches_in(block, self.terminator) & !inside
    }

    pub fn ends(mut self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let blocks = bytes.chunks(scan::WIDTH).zip((1..).step_by(scan::WIDTH));
        blocks.flat_map(move |(block, after)| scan::places(self.terminators(block)).map(move |place| after + place))
    }

    pub fn first_end(self, bytes: &[u8]) -> Option<usize> {
        match self.quotes {
            None => memchr::memchr(self.terminator, bytes).map(|at| at + 1),
            Some(_) => self.ends(bytes).next(),
        }
    }

    /// Passes all of `bytes`.
    pub fn last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.quotes.is_none() {
            return memchr::memrchr(self.terminator, bytes).map(|at| at + 1);
        }
        let blocks = bytes.chunks(scan::WIDTH).zip((1..).step_by(scan::WIDTH));
        blocks.fold(None, |last, (block, after)| {
            self.terminators(block).checked_ilog2().map(|place| after + place as usize).or(last)
        })
    }

    /// Passes all of `bytes`, and returns how many records ended there.
    pub fn count(&mut self, bytes: &[u8]) -> u64 {
        match self.quotes {
            None => memchr::memchr_iter(self.terminator, bytes).count() as u64,
            Some(_) => bytes.chunks(scan::WIDTH).map(|block| u64::from(self.terminators(block).count_ones())).sum(),
        }
    }

    /// Whether the quoting of what was passed is wrong.
    pub fn is_broken(&self) -> bool {
        self.quotes.as_ref().is_some_and(|quotes| quotes.is_broken)
    }
}
