//! Parses each record once, into an entry.

use twox_hash::XxHash3_64;

use super::fields::Fields;
use super::layout::Remainder;
use super::{Batch, Entry, Layout, general, invert, numeric, text, version};
use crate::bail;
use crate::spec::{Key, Order, Partitioner, Spec, Ties};
use crate::sys::Result;
use crate::sys::bytes::{Buffer, Padded};

/// Lengths are stored in 32 bits, and a block holds a little more than its last entry.
const LONGEST_ENTRY: usize = u32::MAX as usize - (16 << 20);

/// Where a record stands in the input, which orders ties under `-s` and `-u`.
#[derive(Clone, Copy)]
pub struct Position {
    pub split: u32,
    /// In bytes, since a thread can know that of its chunk without counting the records before it.
    pub offset: u64,
}

pub struct Encoder<'a> {
    spec: &'a Spec,
    layout: Layout,
    fields: Fields,
    ends: Vec<usize>,
    normalised: Buffer,
    pub records: u64,
    /// Whether any record had every field that a key starts in.
    pub has_key_fields: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(spec: &'a Spec, layout: Layout) -> Self {
        let fields = Fields::new(spec);
        Self {
            spec,
            layout,
            fields,
            ends: Vec::new(),
            normalised: Buffer::default(),
            records: 0,
            has_key_fields: false,
        }
    }

    /// Adds the first few of `records`, which are whole, to `batch`. Returns how many bytes they were.
    pub fn encode(&mut self, records: Padded, first: Position, batch: &mut Batch) -> Result<usize> {
        let mut ends = std::mem::take(&mut self.ends);
        self.spec.framing.find_ends(records, batch.size() / 2, &mut ends);
        if self.spec.keys.is_empty() {
            self.encode_all::<false>(records, &ends, first, batch);
        } else {
            self.encode_all::<true>(records, &ends, first, batch);
        }
        let start = ends.last().copied().unwrap_or(0);
        if batch.bytes.len() > LONGEST_ENTRY {
            bail!("the keys of a record of {start} bytes take more than 4 GiB; use fewer or shorter keys");
        }
        self.records += ends.len() as u64;
        self.ends = ends;
        Ok(start)
    }

    /// Compiled twice, so that the loop for whole lines has none of the code for keys.
    #[inline(never)]
    fn encode_all<const HAS_KEYS: bool>(
        &mut self,
        records: Padded,
        ends: &[usize],
        first: Position,
        batch: &mut Batch,
    ) {
        let mut start = 0;
        for &end in ends {
            let (position, entry_start) =
                (Position { offset: first.offset + start as u64, ..first }, batch.bytes.len());
            let key_len = self.encode_record(records.slice(start..end - 1), HAS_KEYS, position, &mut batch.bytes);
            batch.add_slot(entry_start, key_len, 0);
            start = end;
        }
    }

    /// Appends a packed entry, and returns the length of its key.
    #[inline(always)]
    fn encode_record(&mut self, record: Padded, has_keys: bool, position: Position, out: &mut Buffer) -> usize {
        let start = out.len();
        let remainder = if has_keys { self.encode_group(record, out) } else { record };
        let head = out.len() - start;
        match self.spec.ties {
            Ties::Record => out.append(remainder),
            Ties::ReversedRecord => text::encode(remainder, text::flip(true), out),
            Ties::InputOrder => {
                numeric::put_number(0, position.split.into(), 0, out);
                numeric::put_number(0, position.offset, 0, out);
            }
        }
        let key_len = out.len() - start;
        let payload = if self.layout.remainder == Remainder::Payload { remainder } else { Padded::EMPTY };
        Entry::pack_trailer(head, payload, out);
        key_len
    }

    /// Appends the partition and the keys, and returns what they leave of the record to be stored.
    #[inline(always)]
    fn encode_group<'r>(&mut self, record: Padded<'r>, out: &mut Buffer) -> Padded<'r> {
        let Partitioner::Hash { keys: hashed_keys } = self.spec.partitioner;
        let (start, prefix_len) = (out.len(), self.layout.prefix_len);
        if prefix_len > 0 {
            out.put([0; 4], prefix_len);
        }
        self.fields.scan(record);
        self.has_key_fields = self.has_key_fields || self.fields.count() >= self.spec.key_fields();
        let (mut hashed_end, mut key_end) = (0, 0);
        for (index, key) in self.spec.keys.iter().enumerate() {
            let range = self.fields.locate(key, record);
            key_end = range.end;
            encode_key(key, record.slice(range), &mut self.normalised, out);
            if index < hashed_keys {
                hashed_end = out.len();
            }
        }
        if prefix_len > 0 {
            let hash = XxHash3_64::oneshot(&out[start + prefix_len..hashed_end]);
            let partition = (hash % u64::from(self.spec.partitions)) as u32;
            for (byte, shift) in out[start..start + prefix_len].iter_mut().rev().zip((0..32).step_by(8)) {
                *byte = (partition >> shift) as u8;
            }
        }
        if self.layout.lead.is_some() { record.skip(key_end) } else { record }
    }
}

#[inline(always)]
fn encode_key(key: &Key, field: Padded, normalised: &mut Buffer, out: &mut Buffer) {
    match (key.order, key.fold_case || key.filter.is_some()) {
        (Order::Text, false) => text::encode(field, text::flip(key.reverse), out),
        (Order::Numeric, false) => numeric::encode(field, text::flip(key.reverse), out),
        (_, false) => encode_any(key, field, out),
        (_, true) => {
            text::normalise(field, key, normalised);
            encode_any(key, normalised.padded(), out);
        }
    }
}

/// Out of line, to keep the loop for the two commonest orders small.
#[inline(never)]
fn encode_any(key: &Key, field: Padded, out: &mut Buffer) {
    let (start, flip) = (out.len(), text::flip(key.reverse));
    match key.order {
        Order::Text => return text::encode(field, flip, out),
        Order::Numeric => return numeric::encode(field, flip, out),
        Order::Human => return numeric::encode_human(field, flip, out),
        Order::Month => out.push(text::month(field)),
        Order::General => general::encode(field.bytes(), out),
        Order::Version => version::encode(field, out),
    }
    if key.reverse {
        invert(&mut out[start..]);
    }
}
