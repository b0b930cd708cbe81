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
    /// The most fields that a record had, as far as the keys care.
    pub most_fields: usize,
}

impl<'a> Encoder<'a> {
    pub fn new(spec: &'a Spec, layout: Layout) -> Self {
        let fields = Fields::new(spec);
        Self { spec, layout, fields, ends: Vec::new(), normalised: Buffer::default(), records: 0, most_fields: 0 }
    }

    /// Adds the first few of `records`, which are whole, to `batch`. Returns how many bytes they were.
    pub fn encode(&mut self, records: Padded, first: Position, batch: &mut Batch) -> Result<usize> {
        let mut ends = std::mem::take(&mut self.ends);
        self.spec.framing.find_ends(records, batch.size() / 2, &mut ends);
        let mut start = 0;
        for &end in &ends {
            let position = Position { offset: first.offset + start as u64, ..first };
            let entry_start = batch.bytes.len();
            let key_len = self.encode_record(records.slice(start..end - 1), position, &mut batch.bytes);
            if batch.bytes.len() - entry_start > LONGEST_ENTRY {
                bail!("the keys of a record of {} bytes take more than 4 GiB; use fewer or shorter keys", end - start);
            }
            batch.add_slot(entry_start, key_len, 0);
            start = end;
        }
        self.records += ends.len() as u64;
        self.ends = ends;
        Ok(start)
    }

    /// Appends a packed entry, and returns the length of its key.
    #[inline(always)]
    fn encode_record(&mut self, record: Padded, position: Position, out: &mut Buffer) -> usize {
        let start = out.len();
        let remainder = if self.spec.keys.is_empty() { record } else { self.encode_group(record, out) };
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
        out.put([0; 4], prefix_len);
        self.fields.scan(record);
        self.most_fields = self.most_fields.max(self.fields.count());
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
    let field = if key.fold_case || key.filter.is_some() {
        text::normalise(field, key, normalised);
        normalised.padded()
    } else {
        field
    };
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
