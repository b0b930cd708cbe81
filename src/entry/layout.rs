//! Where in an entry its record is kept, so that the record can be rendered again. No byte of it is stored twice.

use super::Entry;
use super::packed::take_length;
use crate::key::{elided_digits, text};
use crate::memory::{Buffer, Padded};
use crate::spec::{Fold, Order, RowShape, Spec, Ties};

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The length of the partition number that starts every key.
    pub partition_len: usize,
    /// Set if the only key is the text that the record starts with, which is then not stored again. This is the mask
    /// that the key's bytes are XORed with.
    pub leading_text_mask: Option<u8>,
    /// The same for a number at the start of the record, if its digits can be rebuilt from the key.
    pub elided_digits_mask: Option<u8>,
    pub remainder: Remainder,
    /// Set if the tie-break starts with the record's collation key. This is the byte that ends that key.
    collation_end: Option<u8>,
    /// A table's separator and the usual one. The tie-break swaps them, so that ties go as they would in a usual file.
    pub swapped: Option<[u8; 2]>,
    folds_groups: bool,
    /// Whether a group is only the first keys. A payload then starts with their length.
    pub stores_group_len: bool,
    has_tag: bool,
    pub terminator: u8,
}

/// Where the rest of the record is kept. The *tail* is the tie-break at the end of the key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Remainder {
    Tail,
    ReversedTail,
    Payload,
}

impl Layout {
    pub(crate) fn of(spec: &Spec) -> Self {
        let leading_text_mask = match &spec.keys[..] {
            _ if spec.join().is_some_and(|join| join.shape != RowShape::LeftRecord) => None,
            [key] if key.is_verbatim() && key.starts_record() && spec.has_plain_keys() => Some(text::flip(key.reverse)),
            _ => None,
        };
        let remainder = match spec.ties {
            // An aggregate keeps no records, but its state in the payload stands for their size.
            _ if spec.is_aggregated() => Remainder::Payload,
            Ties::Record => Remainder::Tail,
            Ties::ReversedRecord => Remainder::ReversedTail,
            Ties::InputOrder | Ties::Shuffled(_) => Remainder::Payload,
        };
        let stores_group_len = matches!(spec.fold, Fold::PerGroup { .. });
        let elided_digits_mask = match &spec.keys[..] {
            [key]
                if key.order == Order::Numeric
                    && key.starts_record()
                    && spec.has_plain_keys()
                    && remainder != Remainder::Payload
                    && !stores_group_len =>
            {
                Some(text::flip(key.reverse))
            }
            _ => None,
        };
        let collates = spec.locale.as_ref().is_some_and(|locale| locale.collates);
        let separators = spec.separator.zip(spec.table.as_ref().and_then(|table| table.format.separator()));
        Self {
            collation_end: collates.then_some(text::flip(remainder == Remainder::ReversedTail)),
            swapped: separators.filter(|pair| pair.0 != pair.1).map(<[u8; 2]>::from),
            partition_len: (u32::BITS - (spec.partitions - 1).leading_zeros()).div_ceil(8) as usize,
            leading_text_mask,
            elided_digits_mask,
            remainder,
            folds_groups: spec.fold != Fold::None && !spec.keys.is_empty(),
            stores_group_len,
            has_tag: spec.ties == Ties::InputOrder && !spec.is_aggregated() && spec.join().is_none(),
            terminator: spec.framing.terminator(),
        }
    }

    /// Keeps the record apart from the key, which can then be changed.
    pub(crate) fn with_record_in_payload(self) -> Self {
        Self { remainder: Remainder::Payload, elided_digits_mask: None, ..self }
    }

    /// Stores each record whole, so that records of different formats can be rendered alike.
    pub(crate) fn for_mixed_formats(self) -> Self {
        Self { leading_text_mask: None, ..self }
    }

    /// The tag of the input that the entry came from. Only a tie-break by input order has one.
    pub(crate) fn source_tag(self, entry: Entry) -> Option<u32> {
        let (&len, digits) = entry.key.bytes()[entry.group_prefix_len..].split_first().filter(|_| self.has_tag)?;
        Some(digits.iter().take(len.into()).fold(0, |tag, &byte| tag << 8 | u32::from(byte)))
    }

    /// The offset of the entry's record in its input, if ties are in input order.
    #[inline(always)]
    pub(crate) fn input_offset(self, entry: Entry) -> u64 {
        let tail = &entry.key.bytes()[entry.group_prefix_len..];
        let digits = tail.first().and_then(|&tag_len| tail.get(usize::from(tag_len) + 2..)).unwrap_or_default();
        digits.iter().fold(0, |offset, &byte| offset << 8 | u64::from(byte))
    }

    /// Whether equal keys mean equal records, so that one entry can stand for many.
    pub(crate) fn counts_copies(self) -> bool {
        self.remainder != Remainder::Payload && !self.stores_group_len
    }

    /// How many more times than once the entry's record occurs.
    #[inline(always)]
    pub(crate) fn further_copies(self, entry: Entry) -> u64 {
        if entry.payload.is_empty() || !self.counts_copies() { 0 } else { entry.payload.word(0).swap_bytes() }
    }

    #[inline(always)]
    pub(crate) fn single_copy(self, entry: Entry<'_>) -> Entry<'_> {
        if self.counts_copies() { Entry { payload: Padded::EMPTY, ..entry } } else { entry }
    }

    /// Whether an entry that shares `lcp` key bytes with the one before must stay in the same range as that one,
    /// because it has the same key or is in the same group of a fold.
    #[inline(always)]
    pub(crate) fn continues(self, entry: Entry, lcp: usize) -> bool {
        lcp >= self.group_len(entry)
    }

    /// How much of its key an entry shares with those that it must stay with.
    #[inline(always)]
    pub(crate) fn group_len(self, entry: Entry) -> usize {
        match self.folds_groups {
            true if self.stores_group_len => take_length(entry.payload, &mut 0).min(entry.key.len()),
            true => entry.group_prefix_len,
            false => entry.key.len(),
        }
    }

    /// The part of the payload that has the record.
    #[inline(always)]
    fn stored_record(self, entry: Entry<'_>) -> Padded<'_> {
        let mut start = 0;
        if self.stores_group_len {
            take_length(entry.payload, &mut start);
        }
        entry.payload.skip(start.min(entry.payload.len()))
    }

    pub(crate) fn partition_len(self) -> usize {
        self.partition_len
    }

    /// What the keys of `partition` start with.
    pub(crate) fn prefix(self, partition: u32) -> Vec<u8> {
        partition.to_be_bytes()[4 - self.partition_len..].to_vec()
    }

    pub(crate) fn partition(self, key: &[u8]) -> u32 {
        key.iter().take(self.partition_len).fold(0, |number, &byte| number << 8 | u32::from(byte))
    }

    /// Appends one copy of the entry's record, with its terminator.
    #[inline(always)]
    pub(crate) fn render(self, entry: Entry, out: &mut Buffer) {
        if let Some(flip) = self.leading_text_mask {
            text::decode(
                entry.key.slice(self.partition_len.min(entry.group_prefix_len)..entry.group_prefix_len),
                flip,
                out,
            );
        }
        if let Some(flip) = self.elided_digits_mask {
            elided_digits::render(
                entry.key.skip(self.partition_len.min(entry.group_prefix_len)),
                flip,
                self.elided_len(entry),
                out,
            );
        }
        let start = out.len();
        match self.remainder {
            Remainder::Tail => out.append(self.tail(entry)),
            Remainder::ReversedTail => text::decode(self.tail(entry), text::flip(true), out),
            Remainder::Payload => out.append(self.stored_record(entry)),
        }
        if let Some(pair) = self.swapped.filter(|_| self.remainder != Remainder::Payload) {
            text::swap(&mut out[start..], pair);
        }
        out.push(self.terminator);
    }

    #[inline(always)]
    fn elided_len(self, entry: Entry) -> usize {
        let mark =
            || entry.key.load::<1>(entry.group_prefix_len)[0] ^ text::flip(self.remainder == Remainder::ReversedTail);
        self.elided_digits_mask.map_or(0, |_| elided_digits::left_out(mark()))
    }

    /// The part of the key that has the record.
    #[inline(always)]
    fn tail(self, entry: Entry<'_>) -> Padded<'_> {
        let tail = entry
            .key
            .skip(entry.key.len().min(entry.group_prefix_len + usize::from(self.elided_digits_mask.is_some())));
        let Some(end) = self.collation_end else { return tail };
        tail.skip(memchr::memchr(end, tail.bytes()).map_or(0, |at| at + 1))
    }

    /// The length that [`Self::render`] gives, or more if the record has bytes that are stored escaped.
    #[inline(always)]
    pub(crate) fn rendered_len(self, entry: Entry) -> usize {
        let leading_text_mask = self
            .leading_text_mask
            .map_or(self.elided_len(entry), |_| entry.group_prefix_len.saturating_sub(self.partition_len + 1));
        leading_text_mask
            + match self.remainder {
                Remainder::Tail => self.tail(entry).len() + 1,
                Remainder::ReversedTail => self.tail(entry).len(),
                Remainder::Payload => self.stored_record(entry).len() + 1,
            }
    }

    /// The entry's record without its terminator, for a message or a listing.
    pub(crate) fn record(self, entry: Entry) -> Vec<u8> {
        let mut record = Buffer::default();
        self.render(entry, &mut record);
        record[..record.len() - 1].to_vec()
    }
}
