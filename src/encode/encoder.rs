//! Parses each record once, into an entry.

use super::FieldsSeen;
use crate::aggregate::{Aggregator, EntryMaker};
use crate::entry::{Batch, Entry, Layout, Position, Remainder, put_length};
use crate::error::{Error, Location, Remedy, Result, bail, excerpt, shown};
use crate::field::Parser;
use crate::join::JoinEncoder;
use crate::key::{KeyWriter, elided_digits, is_unlisted, numeric, text};
use crate::memory::{Buffer, Padded, multiversion, unshared};
use crate::partition::{hadoop_hash, hash_partition};
use crate::spec::{Key, LineKind, Partitioner, Spec, Ties};
use crate::value::Number;

/// Lengths are stored in 32 bits, and a block holds a little more than its last entry.
const LONGEST_ENTRY: usize = u32::MAX as usize - (16 << 20);

/// The loop over records is compiled for each of these, so that the simpler ones carry none of the others' code.
const WHOLE_RECORDS: u8 = 0;
const PLAIN_FIELDS: u8 = 1;
const ANYTHING: u8 = 2;

/// Where in the output the keys that are hashed end, and where those that make a group do.
struct KeyEnds<'r> {
    hashed: usize,
    grouping: usize,
    /// What the keys leave of the record to be stored.
    remainder: Padded<'r>,
}

pub(crate) struct Encoder<'a> {
    spec: &'a Spec,
    layout: Layout,
    group_keys: usize,
    parser: Parser<'a>,
    keys: KeyWriter<'a>,
    aggregates: Option<EntryMaker<'a>>,
    join: Option<JoinEncoder<'a>>,
    ends: Vec<usize>,
    spare: Buffer,
    /// How many records it has read, including empty rows.
    pub records: u64,
    /// How many of those made no entries.
    pub empty_rows: u64,
    /// Where the records of the latest entries start, unless every line makes one.
    pub starts: Vec<usize>,
    has_key_fields: bool,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(spec: &'a Spec, layout: Layout) -> Result<Self> {
        let (keys, aggregates) = (KeyWriter::new(spec)?, Aggregator::of(spec).map(EntryMaker::new));
        let join = spec.join().map(|join| JoinEncoder::new(spec, join));
        let parser = if join.is_some() { Parser::of_all_fields(spec) } else { Parser::new(spec) };
        // A record that lacks its coordinates is refused anyway, and a file may have nothing but a trailer.
        let has_key_fields = spec.has_coordinate_keys() && !spec.is_aggregated();
        let (spare, (ends, starts)) = (unshared::buffer(), Default::default());
        Ok(Self {
            spec,
            layout,
            group_keys: spec.group_key_count(),
            parser,
            keys,
            aggregates,
            join,
            ends,
            spare,
            records: 0,
            empty_rows: 0,
            starts,
            has_key_fields,
        })
    }

    pub(crate) fn fields_seen(&self) -> FieldsSeen {
        let present =
            self.parser.cells.as_ref().map_or(u64::from(self.has_key_fields).wrapping_neg(), |cells| cells.seen);
        let mut of_aggregates = self.aggregates.iter().flat_map(EntryMaker::clues);
        let clues = self.keys.values.clues().map(|of_keys| of_keys | of_aggregates.next().unwrap_or_default());
        // In format version 1, the keys follow the locale's decimal mark and the aggregates do not.
        FieldsSeen::new(present, clues.filter(|_| self.spec.notation.is_some() || self.spec.locale.is_none()))
    }

    /// Adds the first few of `records`, which are whole, to `batch`. Returns how many bytes they were.
    pub(crate) fn encode(&mut self, records: Padded, first: Position, batch: &mut Batch) -> Result<usize> {
        let mut ends = std::mem::take(&mut self.ends);
        self.spec.framing.find_ends(records, batch.size() / 2, &mut ends);
        self.starts.clear();
        let (spec, listed) = (self.spec, &ends[..]);
        match (self.aggregates.is_some() || self.join.is_some(), spec.has_plain_keys()) {
            (true, true) => multiversion!(self.encode_for_fold::<PLAIN_FIELDS>(records, listed, first, batch)),
            (true, false) => multiversion!(self.encode_for_fold::<ANYTHING>(records, listed, first, batch)),
            (false, true) if spec.keys.is_empty() => {
                multiversion!(self.encode_all::<WHOLE_RECORDS>(records, listed, first, batch))
            }
            (false, true) if self.layout.elided_digits_mask.is_some() => {
                multiversion!(self.encode_numbered(records, listed, batch))
            }
            (false, true) => multiversion!(self.encode_all::<PLAIN_FIELDS>(records, listed, first, batch)),
            (false, false) => multiversion!(self.encode_all::<ANYTHING>(records, listed, first, batch)),
        }?;
        let start = ends.last().copied().unwrap_or(0);
        if batch.bytes.len() > LONGEST_ENTRY {
            bail!("the keys of a record of {start} bytes take more than 4 GiB; use fewer or shorter keys");
        }
        self.records += ends.len() as u64;
        self.ends = ends;
        self.spare.reset(64 << 10);
        self.keys.shrink();
        self.aggregates.iter_mut().for_each(EntryMaker::shrink);
        self.join.iter_mut().for_each(JoinEncoder::shrink);
        Ok(start)
    }

    #[inline(always)]
    fn encode_all<const KIND: u8>(
        &mut self,
        records: Padded,
        ends: &[usize],
        first: Position,
        batch: &mut Batch,
    ) -> Result<()> {
        let (mut next_start, keeps_keyless) = (0, KIND == ANYTHING && self.spec.keeps_keyless_records());
        for (&end, number) in ends.iter().zip(first.record..) {
            let at = std::mem::replace(&mut next_start, end);
            let (record, out) = (records.slice(at..end - 1), &mut batch.bytes);
            let kind = if KIND == WHOLE_RECORDS { LineKind::Record } else { self.scan::<KIND>(record, at)? };
            let start = out.len();
            let whole = |end| KeyEnds { remainder: record, hashed: end, grouping: end };
            let KeyEnds { remainder, hashed: hashed_end, grouping } = match kind {
                LineKind::Empty => continue,
                LineKind::Record if KIND == WHOLE_RECORDS => whole(start),
                LineKind::Record => self.encode_group::<KIND>(record, at, out)?,
                _ => whole(self.encode_place_of(kind, out)),
            };
            let mut group_prefix_len = out.len() - start;
            // Only records are shuffled.
            let is_exempt = kind != LineKind::Record && matches!(self.spec.ties, Ties::Shuffled(_));
            match if is_exempt { Ties::InputOrder } else { self.spec.ties } {
                Ties::Record | Ties::ReversedRecord if KIND == ANYTHING => self.encode_tail(remainder, out),
                Ties::Record | Ties::ReversedRecord => {
                    append_tail(remainder, self.spec.ties == Ties::ReversedRecord, out)
                }
                Ties::Shuffled(seed) => {
                    let both: [u8; 16] = bytemuck::cast([seed.to_le_bytes(), number.to_le_bytes()]);
                    out.put(twox_hash::XxHash64::oneshot(0, &both).to_be_bytes(), 8);
                    numeric::put_number(0, number, 0, out);
                }
                Ties::InputOrder => {
                    numeric::put_number(0, first.tag.into(), 0, out);
                    numeric::put_number(0, first.offset + at as u64, 0, out);
                }
            }
            if KIND != WHOLE_RECORDS {
                self.partition(record, at, &mut out[start..], hashed_end - start)?;
            }
            // A record without a key is no duplicate of any other, so its position is in its group prefix too.
            if keeps_keyless && (kind != LineKind::Record || self.parser.lacks_a_key(record)) {
                let tail = start + group_prefix_len..out.len();
                group_prefix_len += tail.len();
                out.append_within(tail.start, tail.len());
            }
            let key_len = out.len() - start;
            let mut payload = if self.layout.remainder == Remainder::Payload { remainder } else { Padded::EMPTY };
            if KIND != WHOLE_RECORDS && self.layout.stores_group_len {
                self.spare.clear();
                put_length(if kind == LineKind::Record { grouping - start } else { key_len }, &mut self.spare);
                self.spare.append(payload);
                payload = self.spare.padded();
            }
            Entry::pack_trailer(group_prefix_len, payload, out);
            batch.add_slot(start, key_len, 0);
        }
        Ok(())
    }

    /// Encodes records whose only key is the number that they start with.
    #[inline(always)]
    fn encode_numbered(&mut self, records: Padded, ends: &[usize], batch: &mut Batch) -> Result<()> {
        let (key, prefix_len) = (&self.spec.keys[0], self.layout.partition_len);
        let (flip, is_reversed) = (text::flip(key.reverse), self.spec.ties == Ties::ReversedRecord);
        let is_partitioned = self.spec.partitions > 1 || matches!(self.spec.partitioner, Partitioner::Field(_));
        let has_fields = key.end.is_some() || is_partitioned;
        self.has_key_fields |= !has_fields;
        let mut next_start = 0;
        for &end in ends {
            let at = std::mem::replace(&mut next_start, end);
            let (record, out) = (records.slice(at..end - 1), &mut batch.bytes);
            let (start, mut field) = (out.len(), record);
            if has_fields {
                self.scan::<PLAIN_FIELDS>(record, at)?;
                field = record.slice(self.parser.fields.locate(key, record));
                out.put([0; 4], prefix_len);
            }
            let (mark, left_out) = elided_digits::encode(field, record, flip, out);
            let group_prefix_len = out.len() - start;
            out.push(mark ^ text::flip(is_reversed));
            let rest = record.skip(left_out);
            append_tail(rest, is_reversed, out);
            if is_partitioned {
                self.partition(record, at, &mut out[start..], group_prefix_len)?;
            }
            let key_len = out.len() - start;
            Entry::pack_trailer(group_prefix_len, Padded::EMPTY, out);
            batch.add_slot(start, key_len, 0);
        }
        Ok(())
    }

    /// Appends the whole record as the tie-break. [`Layout::render`] undoes this.
    #[inline(always)]
    fn encode_tail(&mut self, record: Padded, out: &mut Buffer) {
        let swapped = self.layout.swapped.map(|pair| {
            self.spare.replace(record);
            text::swap(&mut self.spare, pair);
            self.spare.padded()
        });
        let (record, is_reversed) = (swapped.unwrap_or(record), self.spec.ties == Ties::ReversedRecord);
        self.keys.encode_collated(record, is_reversed, out);
        append_tail(record, is_reversed, out);
    }

    /// Encodes the group of each record, and has the aggregate or the join make its entries from that.
    #[inline(always)]
    fn encode_for_fold<const KIND: u8>(
        &mut self,
        records: Padded,
        ends: &[usize],
        first: Position,
        batch: &mut Batch,
    ) -> Result<()> {
        let mut next_start = 0;
        for &end in ends {
            let at = std::mem::replace(&mut next_start, end);
            let (record, start) = (records.slice(at..end - 1), batch.bytes.len());
            let kind = self.scan::<KIND>(record, at)?;
            if kind != LineKind::Record {
                self.empty_rows += u64::from(kind != LineKind::Empty);
                continue;
            }
            let KeyEnds { hashed, remainder, .. } = self.encode_group::<KIND>(record, at, &mut batch.bytes)?;
            self.partition(record, at, &mut batch.bytes[start..], hashed - start)?;
            let position = Position { offset: first.offset + at as u64, ..first };
            if let Some(aggregates) = &mut self.aggregates {
                aggregates.add(&self.parser, record, position, start, batch).map_err(|error| bad_record(at, error))?;
            } else if let Some(join) = &mut self.join {
                let added = join.add(&self.parser, (record, remainder), position, start, batch);
                added.map_err(|error| bad_record(at, error))?;
            }
        }
        Ok(())
    }

    /// Finds the fields of the record that starts `at`.
    #[inline(always)]
    fn scan<const KIND: u8>(&mut self, record: Padded, at: usize) -> Result<LineKind> {
        let mut kind = LineKind::Record;
        if KIND == PLAIN_FIELDS {
            self.parser.fields.scan(record);
        } else {
            kind = self.parser.scan(record).map_err(|cause| bad_record(at, cause))?;
            if kind == LineKind::Empty { self.empty_rows += 1 } else { self.starts.push(at) }
        }
        self.has_key_fields = self.has_key_fields
            || self.parser.cells.is_some()
            || (kind == LineKind::Record && self.parser.fields.count() >= self.spec.fields_needed());
        Ok(kind)
    }

    /// Appends room for the partition, then a key that puts a line which is no record before or after all the records.
    /// Returns where in `out` it ends.
    #[cold]
    fn encode_place_of(&self, kind: LineKind, out: &mut Buffer) -> usize {
        out.put([0; 4], self.layout.partition_len);
        out.put([if kind == LineKind::Comment { 0 } else { 0xFF }; 16], 16);
        out.push((kind == LineKind::Trailer).into());
        out.len()
    }

    /// Appends room for the partition, then the keys.
    #[inline(always)]
    fn encode_group<'r, const KIND: u8>(
        &mut self,
        record: Padded<'r>,
        at: usize,
        out: &mut Buffer,
    ) -> Result<KeyEnds<'r>> {
        let hashed_keys = if let Partitioner::Hash { keys } = self.spec.partitioner { keys } else { 0 };
        if self.layout.partition_len > 0 {
            out.put([0; 4], self.layout.partition_len);
        }
        let (mut hashed, mut grouping, mut key_end) = (out.len(), out.len(), 0);
        for (index, key) in self.spec.keys.iter().enumerate() {
            if KIND == PLAIN_FIELDS {
                let range = self.parser.fields.locate(key, record);
                key_end = range.end;
                self.keys.encode_plain(key, record.slice(range), out);
            } else if let Err(expected) = self.keys.encode(key, self.parser.key(key, record), out) {
                let text = self.parser.key_text(key, record);
                return Err(bad_record(at, self.parser.bad_value(key.start.field, text, record, expected)));
            }
            if is_unlisted(key, out)
                && let Some(field) = self.parser.key(key, record)
            {
                return Err(bad_record(at, unlisted(key, field.text)));
            }
            hashed = if index < hashed_keys { out.len() } else { hashed };
            grouping = if index < self.group_keys { out.len() } else { grouping };
        }
        let remainder = if self.layout.leading_text_mask.is_some() { record.skip(key_end) } else { record };
        Ok(KeyEnds { remainder, hashed, grouping })
    }

    /// Fills in the partition at the start of `key`.
    #[inline(always)]
    fn partition(&self, record: Padded, at: usize, key: &mut [u8], hashed_end: usize) -> Result<()> {
        let (prefix, rest) = key.split_at_mut(self.layout.partition_len);
        let count = self.spec.partitions;
        let partition = match &self.spec.partitioner {
            &Partitioner::Field(field) => {
                let text = self.parser.value(field, record).text;
                let expected = || {
                    Error::bad_input(format!("not a partition from 0 to {}", count - 1))
                        .with_remedy(Remedy::RaisePartitions)
                };
                let fault = || bad_record(at, self.parser.bad_value(field, text, record, expected()));
                Number::parse_index(text).filter(|&number| number < count).ok_or_else(fault)?
            }
            _ if count == 1 => return Ok(()),
            Partitioner::Hash { .. } => hash_partition(&rest[..hashed_end - prefix.len()], count),
            &Partitioner::Fixed(partition) => partition,
            Partitioner::Java(how) => {
                let key = self.parser.key_text(&self.spec.keys[0], record);
                hadoop_hash::hash(how, key.bytes()) % count
            }
            Partitioner::Cuts(cuts) => cuts.partition_point(|cut| cut.bytes() <= &*rest) as u32,
        };
        for (byte, shift) in prefix.iter_mut().rev().zip((0..32).step_by(8)) {
            *byte = (partition >> shift) as u8;
        }
        Ok(())
    }
}

/// Nothing follows the tie-break in a key, so only a reversed one needs a terminator.
#[inline(always)]
fn append_tail(text: Padded, is_reversed: bool, out: &mut Buffer) {
    if is_reversed { text::encode(text, text::flip(true), out) } else { out.append(text) }
}

#[cold]
fn bad_record(at: usize, error: Error) -> Error {
    error.at(Location::InChunk(at))
}

#[cold]
fn unlisted(key: &Key, field: Padded) -> Error {
    let (file, value) =
        (key.ranking.as_ref().map_or_default(|ranking| shown(&ranking.file).to_string()), excerpt(field.bytes()));
    match key.follows_header() {
        true => {
            Error::bad_input(format!("the header does not list the contig '{value}'")).with_remedy(Remedy::ListContig)
        }
        false => Error::bad_input(format!("the key '{value}' is not listed in {file}; add it there")),
    }
}
