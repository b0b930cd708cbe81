//! Parses each record once, into an entry.

use md5::{Digest, Md5};
use twox_hash::XxHash3_64;

use super::fields::Fields;
use super::layout::Remainder;
use super::{Aggregator, Batch, Entry, Layout, general, invert, numeric, text, version};
use crate::bail;
use crate::spec::{Aggregate, Key, Order, Partitioner, Ranking, Spec, Ties};
use crate::sys::bytes::{Buffer, Padded};
use crate::sys::error::excerpt;
use crate::sys::{Error, Result, shown};

/// Lengths are stored in 32 bits, and a block holds a little more than its last entry.
const LONGEST_ENTRY: usize = u32::MAX as usize - (16 << 20);

const UNLISTED: u32 = u32::MAX;

/// Where a record stands in the input, which orders ties under `-s` and `-u`.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub split: u32,
    /// In bytes, since a thread can know that of its chunk without counting the records before it.
    pub offset: u64,
    /// From 0. Only a shuffle needs it, and only then is it counted.
    pub record: u64,
}

pub struct Encoder<'a> {
    spec: &'a Spec,
    layout: Layout,
    fields: Fields,
    ends: Vec<usize>,
    spare: Buffer,
    pub records: u64,
    /// Whether any record had every field that a key starts in.
    pub has_key_fields: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(spec: &'a Spec, layout: Layout) -> Self {
        let fields = Fields::new(spec);
        Self { spec, layout, fields, ends: Vec::new(), spare: Buffer::default(), records: 0, has_key_fields: false }
    }

    /// Adds the first few of `records`, which are whole, to `batch`. Returns how many bytes they were.
    pub fn encode(&mut self, records: Padded, first: Position, batch: &mut Batch) -> Result<usize> {
        let mut ends = std::mem::take(&mut self.ends);
        self.spec.framing.find_ends(records, batch.size() / 2, &mut ends);
        match Aggregator::of(self.spec) {
            Some(aggregator) => self.encode_states(aggregator, records, &ends, batch)?,
            None if self.spec.keys.is_empty() => self.encode_all::<false>(records, &ends, first, batch)?,
            None => self.encode_all::<true>(records, &ends, first, batch)?,
        }
        let start = ends.last().copied().unwrap_or(0);
        if batch.bytes.len() > LONGEST_ENTRY {
            bail!("the keys of a record of {start} bytes take more than 4 GiB; use fewer or shorter keys");
        }
        self.records += ends.len() as u64;
        self.ends = ends;
        self.spare.reset(64 << 10);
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
    ) -> Result<()> {
        let mut record_start = 0;
        for (&end, number) in ends.iter().zip(first.record..) {
            let (record, out) = (records.slice(record_start..end - 1), &mut batch.bytes);
            let start = out.len();
            let (remainder, hashed_end) = if HAS_KEYS { self.encode_group(record, out)? } else { (record, start) };
            let head = out.len() - start;
            match self.spec.ties {
                Ties::Record => out.append(remainder),
                Ties::ReversedRecord => text::encode(remainder, text::flip(true), out),
                Ties::Shuffled(seed) => {
                    let both: [u8; 16] = bytemuck::cast([seed.to_le_bytes(), number.to_le_bytes()]);
                    out.put(twox_hash::XxHash64::oneshot(0, &both).to_be_bytes(), 8);
                    numeric::put_number(0, number, 0, out);
                }
                Ties::InputOrder => {
                    numeric::put_number(0, first.split.into(), 0, out);
                    numeric::put_number(0, first.offset + record_start as u64, 0, out);
                }
            }
            if HAS_KEYS {
                self.partition(record, &mut out[start..], hashed_end - start)?;
            }
            let key_len = out.len() - start;
            Entry::pack_trailer(
                head,
                if self.layout.remainder == Remainder::Payload { remainder } else { Padded::EMPTY },
                out,
            );
            batch.add_slot(start, key_len, 0);
            record_start = end;
        }
        Ok(())
    }

    /// Makes an entry with the state of each record, and one for each of its values that is to be counted.
    #[inline(never)]
    fn encode_states(
        &mut self,
        aggregator: Aggregator,
        records: Padded,
        ends: &[usize],
        batch: &mut Batch,
    ) -> Result<()> {
        let mut record_start = 0;
        for &end in ends {
            let (record, start) = (records.slice(record_start..end - 1), batch.bytes.len());
            let hashed_end = self.encode_group(record, &mut batch.bytes)?.1;
            self.partition(record, &mut batch.bytes[start..], hashed_end - start)?;
            let head = batch.bytes.len() - start;

            let (fields, state) = (&self.fields, &mut self.spare);
            state.clear();
            let started = aggregator.start(|field| fields.value(field, record), state);
            started.map_err(|field| {
                bad_value(fields, field, record, "a number such as -12.5 or 1e3; correct it, or leave the record out")
            })?;
            for (index, key) in self.spec.keys.iter().enumerate().filter(|_| aggregator.has_label) {
                state.put([b'\t'], (index > 0).into());
                state.append(record.slice(fields.locate(key, record)));
            }
            Entry::pack_trailer(head, state.padded(), &mut batch.bytes);
            batch.add_slot(start, head, 0);

            for (column, aggregate) in aggregator.aggregates.iter().enumerate() {
                if let &Aggregate::Distinct(field) = aggregate
                    && let value @ [_, ..] = fields.value(field, record)
                {
                    batch.add_slot(batch.bytes.len(), head + 1 + value.len(), 0);
                    batch.bytes.append_within(start, head);
                    batch.bytes.push(column as u8);
                    batch.bytes.extend(value);
                    Entry::pack_trailer(head, Padded::EMPTY, &mut batch.bytes);
                }
            }
            record_start = end;
        }
        Ok(())
    }

    /// Appends room for the partition, then the keys. Returns what they leave of the record to be stored, and where in
    /// `out` the keys that are hashed end.
    #[inline(always)]
    fn encode_group<'r>(&mut self, record: Padded<'r>, out: &mut Buffer) -> Result<(Padded<'r>, usize)> {
        let hashed_keys = if let Partitioner::Hash { keys } = self.spec.partitioner { keys } else { 0 };
        if self.layout.prefix_len > 0 {
            out.put([0; 4], self.layout.prefix_len);
        }
        self.fields.scan(record);
        self.has_key_fields = self.has_key_fields || self.fields.count() >= self.spec.key_fields();
        let (mut hashed_end, mut key_end) = (out.len(), 0);
        for (index, key) in self.spec.keys.iter().enumerate() {
            let range = self.fields.locate(key, record);
            key_end = range.end;
            let field = record.slice(range);
            encode_key(key, field, &mut self.spare, out);
            if let Some(ranking) = &key.ranking
                && out.ends_with(&[!text::flip(key.reverse); 4])
            {
                return Err(unlisted(ranking, field));
            }
            if index < hashed_keys {
                hashed_end = out.len();
            }
        }
        Ok((if self.layout.lead.is_some() { record.skip(key_end) } else { record }, hashed_end))
    }

    /// Fills in the partition at the start of `key`.
    #[inline(always)]
    fn partition(&self, record: Padded, key: &mut [u8], hashed_end: usize) -> Result<()> {
        let (prefix, rest) = key.split_at_mut(self.layout.prefix_len);
        let count = self.spec.partitions;
        let partition = match &self.spec.partitioner {
            &Partitioner::Field(field) => {
                let number = str::from_utf8(self.fields.value(field, record)).ok().and_then(|text| text.parse().ok());
                let expected = || format!("a partition from 0 to {}; correct it, or raise --partitions", count - 1);
                number
                    .filter(|&number| number < count)
                    .ok_or_else(|| bad_value(&self.fields, field, record, &expected()))?
            }
            _ if count == 1 => return Ok(()),
            Partitioner::Hash { .. } => {
                (XxHash3_64::oneshot(&rest[..hashed_end - prefix.len()]) % u64::from(count)) as u32
            }
            Partitioner::Cuts(cuts) => cuts.partition_point(|cut| cut.bytes() <= rest) as u32,
        };
        for (byte, shift) in prefix.iter_mut().rev().zip((0..32).step_by(8)) {
            *byte = (partition >> shift) as u8;
        }
        Ok(())
    }
}

#[cold]
fn unlisted(ranking: &Ranking, key: Padded) -> Error {
    Error::trouble(format!(
        "the key '{}' is not in the first column of {}; add it there",
        excerpt(key.bytes()),
        shown(&ranking.file)
    ))
}

#[cold]
fn bad_value(fields: &Fields, field: usize, record: Padded, expected: &str) -> Error {
    let (value, record) = (excerpt(fields.value(field, record)), excerpt(record.bytes()));
    Error::trouble(format!("field {field} of the record '{record}' is '{value}', not {expected}"))
}

#[inline(always)]
pub(super) fn encode_key(key: &Key, field: Padded, normalised: &mut Buffer, out: &mut Buffer) {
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
        // GNU sort orders by the same digest, so one --random-source gives the same bytes.
        Order::Random(salt) => out.extend(&Md5::new_with_prefix(salt).chain_update(field.bytes()).finalize()),
        // A record with an unlisted value is refused, and a cut at one goes last.
        Order::Listed => out.put(
            key.ranking.as_ref().and_then(|ranking| ranking.rank(field.bytes())).unwrap_or(UNLISTED).to_be_bytes(),
            4,
        ),
    }
    if key.reverse {
        invert(&mut out[start..]);
    }
}
