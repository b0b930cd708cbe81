//! Finds the bytes of each key in a record, as GNU sort's `-t` and `-k` define them.

use std::ops::Range;

use super::{BLANKS, past_blanks, trimmed};
use crate::memory::{Padded, scan, unshared};
use crate::spec::{Key, KeyEdge, Spec};

/// The field boundaries of one record, found once for all its keys.
pub(crate) struct Fields {
    separator: Option<u8>,
    /// How many boundaries the keys can use.
    wanted: usize,
    /// Where each field but the last ends.
    ends: Vec<usize>,
}

impl Fields {
    pub(crate) fn new(spec: &Spec) -> Self {
        let wanted_by = |key: &Key| key.end.map_or(0, |end| end.field).max(key.start.field - 1);
        let wanted = spec.keys.iter().map(wanted_by).chain(spec.value_fields()).max().unwrap_or(0);
        Self { wanted, ..Self::all(spec.separator) }
    }

    /// Finds every field, whatever the keys are.
    pub(crate) fn all(separator: Option<u8>) -> Self {
        Self { separator, wanted: usize::MAX, ends: unshared::vec() }
    }

    #[inline(always)]
    pub(crate) fn scan(&mut self, record: Padded) {
        self.ends.clear();
        // Blanks at the start of a record lead its first field; they do not end one.
        let mut after_blank = 1;
        let mut at = 0;
        while self.ends.len() < self.wanted && at < record.len() {
            let mut ends = match self.separator {
                Some(separator) => scan::matches(record, at, [separator]),
                None => {
                    let blanks = scan::matches(record, at, BLANKS);
                    let follow_blanks = blanks << 1 | after_blank;
                    after_blank = blanks >> 63;
                    blanks & !follow_blanks
                }
            };
            while ends != 0 && self.ends.len() < self.wanted {
                self.ends.push(at + ends.trailing_zeros() as usize);
                ends &= ends - 1;
            }
            at += scan::WIDTH;
        }
    }

    /// How many fields the record has, counting no further than the keys need.
    pub(crate) fn count(&self) -> usize {
        self.ends.len() + 1
    }

    /// How many fields the record has as GNU join counts them. An empty record has none, and separating blanks at the end
    /// of a record start none.
    #[inline(always)]
    pub(crate) fn width(&self, record: Padded) -> usize {
        let may_lack_last = self.separator.is_none() || record.is_empty();
        self.count() - usize::from(may_lack_last && self.span(self.ends.len(), record).is_empty())
    }

    /// The field at `place`, from 0, without the blanks that separate it from the one before.
    #[inline(always)]
    pub(crate) fn span(&self, place: usize, record: Padded) -> Range<usize> {
        let edge = KeyEdge { field: place + 1, byte: 1, skip_blanks: self.separator.is_none() };
        self.after(edge, 0, record)..self.ends.get(place).copied().unwrap_or(record.len())
    }

    #[inline(always)]
    pub(crate) fn locate(&self, key: &Key, record: Padded) -> Range<usize> {
        let start = self.after(key.start, key.start.byte - 1, record);
        let end = match key.end {
            None => record.len(),
            Some(end) if end.byte == 0 => self.ends.get(end.field - 1).copied().unwrap_or(record.len()),
            Some(end) => self.after(end, end.byte, record),
        };
        start..end.max(start)
    }

    /// A field without the blanks or the CR around it.
    #[inline(always)]
    pub(crate) fn value<'r>(&self, field: usize, record: Padded<'r>) -> Padded<'r> {
        let start = self.after(KeyEdge { field, byte: 1, skip_blanks: false }, 0, record);
        trimmed(record.slice(start..self.ends.get(field - 1).copied().unwrap_or(record.len())))
    }

    /// The offset that is `bytes` past the start of the edge's field. As in GNU sort, it may lie in a later field.
    #[inline(always)]
    fn after(&self, edge: KeyEdge, bytes: usize, record: Padded) -> usize {
        let start = match edge.field {
            1 => 0,
            field => self.ends.get(field - 2).map_or(record.len(), |end| end + usize::from(self.separator.is_some())),
        };
        if bytes == 0 && !edge.skip_blanks {
            return start;
        }
        let start = if edge.skip_blanks { past_blanks(record, start) } else { start };
        start.saturating_add(bytes).min(record.len())
    }
}
