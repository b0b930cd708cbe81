//! Finds where records end. A record's end is just past its terminator.

use crate::spec::Framing;
use crate::sys::bytes::Padded;
use crate::sys::scan;

impl Framing {
    pub fn terminator(self) -> u8 {
        match self {
            Self::Lines => b'\n',
            Self::Nul => 0,
        }
    }

    /// The first end in `bytes`, which may start anywhere in a record.
    pub fn first_end(self, bytes: &[u8]) -> Option<usize> {
        memchr::memchr(self.terminator(), bytes).map(|at| at + 1)
    }

    /// The last end in `bytes`, which may start anywhere in a record.
    pub fn last_end(self, bytes: &[u8]) -> Option<usize> {
        memchr::memrchr(self.terminator(), bytes).map(|at| at + 1)
    }

    /// Lists the ends in about the first `enough` bytes of `records`: at least one, since they are whole.
    pub fn find_ends(self, records: Padded, enough: usize, ends: &mut Vec<usize>) {
        ends.clear();
        let terminator = [self.terminator()];
        for at in (0..records.len().min(enough)).step_by(scan::WIDTH) {
            let mut found = scan::matches(records, at, terminator);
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
