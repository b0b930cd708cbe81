//! Makes the entry of one record of a join.

use super::members::MemberWriter;
use super::template::{Segment, Templates};
use crate::entry::{Batch, Entry, Position, put_length};
use crate::error::Result;
use crate::field::Parser;
use crate::key::numeric;
use crate::memory::{Buffer, Padded, unshared};
use crate::record::put_cell;
use crate::spec::{CellRows, Join, RowShape, Side, Spec};

/// What follows the group in a key. The length of the source tag is added to it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntryKind {
    Right = 0x00,
    Left = 0x10,
    /// A left record of a table whose key is empty or missing, and so matches nothing.
    KeylessLeft = 0x20,
}

impl EntryKind {
    #[inline(always)]
    pub(crate) fn of(entry: Entry) -> Self {
        match entry.key.load(entry.group_prefix_len) {
            [..0x10] => Self::Right,
            [..0x20] => Self::Left,
            _ => Self::KeylessLeft,
        }
    }
}

pub(crate) struct JoinEncoder<'a> {
    spec: &'a Spec,
    join: &'a Join,
    segments: Vec<Segment>,
    members: MemberWriter,
    payload: Buffer,
    segment: Buffer,
    text: Buffer,
}

impl<'a> JoinEncoder<'a> {
    /// `spec` is that of the side which `join` reads.
    pub(crate) fn new(spec: &'a Spec, join: &'a Join) -> Self {
        let segments = match &join.shape {
            RowShape::Cells(rows) => {
                std::mem::take(&mut Templates::new(rows, join.wanted).segments[join.reads as usize])
            }
            _ => Vec::new(),
        };
        let [payload, segment, text] = std::array::from_fn(|_| unshared::buffer());
        Self { spec, join, segments, members: MemberWriter::default(), payload, segment, text }
    }

    /// Gives back the memory that a long record took.
    pub(crate) fn shrink(&mut self) {
        [&mut self.payload, &mut self.segment, &mut self.text].into_iter().for_each(|buffer| buffer.reset(64 << 10));
    }

    /// Adds the entry of the record that `parser` has scanned. Its group is in `batch` already, from `start` to the end.
    /// `remainder` is as much of the record as the group does not hold.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        parser: &Parser,
        (record, remainder): (Padded, Padded),
        position: Position,
        start: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        let is_empty = |key| parser.key_text(key, record).is_empty();
        let kind = match self.join.reads {
            Side::Right => EntryKind::Right,
            _ if self.spec.table.is_none() => EntryKind::Left,
            _ if self.spec.keys.iter().any(is_empty) || parser.lacks_a_key(record) => EntryKind::KeylessLeft,
            _ => EntryKind::Left,
        };
        let group_len = batch.bytes.len() - start;
        numeric::put_number(kind as u8, position.tag.into(), 0, &mut batch.bytes);
        numeric::put_number(0, position.offset, 0, &mut batch.bytes);
        let key_len = batch.bytes.len() - start;
        let payload = match self.join.shape {
            RowShape::LeftRecord if kind != EntryKind::Right => remainder,
            _ => self.payload(parser, record)?,
        };
        Entry::pack_trailer(group_len, payload, &mut batch.bytes);
        batch.add_slot(start, key_len, 0);
        Ok(())
    }

    /// The segments of the record that `parser` has scanned. Each but the last follows its length.
    #[inline(always)]
    pub(super) fn payload(&mut self, parser: &Parser, record: Padded) -> Result<Padded<'_>> {
        self.payload.clear();
        match &self.join.shape {
            RowShape::LeftRecord => {}
            RowShape::Members { key_names, .. } => {
                self.members.put(self.join.reads, key_names, (self.spec, parser), record, &mut self.payload)?
            }
            RowShape::Cells(rows) => {
                let cells = Cells { rows, are_copied: rows.copies[self.join.reads as usize], parser, record };
                if let Some((last, earlier)) = self.segments.split_last() {
                    for segment in earlier {
                        self.segment.clear();
                        cells.put(segment, &mut self.text, &mut self.segment);
                        put_length(self.segment.len(), &mut self.payload);
                        self.payload.append(self.segment.padded());
                    }
                    cells.put(last, &mut self.text, &mut self.payload);
                }
            }
        }
        Ok(self.payload.padded())
    }
}

/// The cells or fields of one record, on their way into rows.
#[derive(Clone, Copy)]
struct Cells<'a, 'p> {
    rows: &'a CellRows,
    are_copied: bool,
    parser: &'a Parser<'p>,
    record: Padded<'a>,
}

impl Cells<'_, '_> {
    #[inline(always)]
    fn put(&self, segment: &Segment, text: &mut Buffer, out: &mut Buffer) {
        let (Self { rows, parser, record, .. }, mut is_first) = (*self, segment.starts_row);
        let mut begin_cell = |out: &mut Buffer| out.put([rows.separator], (!std::mem::take(&mut is_first)).into());
        let width = parser.width(record);
        for stretch in &segment.stretches {
            let present = stretch.places.start.min(width)..stretch.places.end.min(width);
            if self.are_copied && !present.is_empty() {
                begin_cell(out);
                out.append(
                    record.slice(parser.span(present.start, record).start..parser.span(present.end - 1, record).end),
                );
            } else {
                for place in present.clone() {
                    begin_cell(out);
                    self.put_one(place, text, out);
                }
            }
            for _ in present.len()..if stretch.is_padded { stretch.places.len() } else { 0 } {
                begin_cell(out);
                out.extend(rows.filler.bytes());
            }
        }
    }

    #[inline(always)]
    fn put_one(&self, place: usize, text: &mut Buffer, out: &mut Buffer) {
        if let Some(row) = self.parser.row() {
            text.clear();
            row.append_text(self.record, place, text);
            return put_cell(text, self.rows.framing, self.rows.separator, out);
        }
        match self.record.slice(self.parser.span(place, self.record)) {
            field if field.is_empty() => out.extend(self.rows.filler.bytes()),
            field => out.append(field),
        }
    }
}
