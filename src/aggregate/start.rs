//! Makes the entries of one record.

use super::aggregator::Aggregator;
use super::{label, ranked, state};
use crate::entry::{Batch, Entry, Position};
use crate::error::{Error, Result};
use crate::field::Parser;
use crate::memory::{Buffer, Padded, unshared};
use crate::spec::{Aggregate, Clues};
use crate::value::{Number, ValueReader};

/// The payload of a number that occurs once.
const ONE_COPY: Padded = {
    const ROOM: [u8; 1 + crate::memory::PAD] = [1; _];
    Padded::new(&ROOM, 1)
};

pub(crate) struct EntryMaker<'a> {
    aggregator: Aggregator<'a>,
    values: ValueReader<'a>,
    spare: Buffer,
}

impl<'a> EntryMaker<'a> {
    pub(crate) fn new(aggregator: Aggregator<'a>) -> Self {
        Self { values: ValueReader::new(aggregator.spec, None), aggregator, spare: unshared::buffer() }
    }

    /// The clues of the values that it has read.
    pub(crate) fn clues(&self) -> impl Iterator<Item = Clues> {
        self.values.clues()
    }

    /// Gives back the memory that a long record took.
    pub(crate) fn shrink(&mut self) {
        self.spare.reset(64 << 10);
    }

    /// Adds the entries of the record that `parser` has scanned. Its group is in `batch` already, from `start` to the end.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        parser: &Parser,
        record: Padded,
        position: Position,
        start: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        let (Self { aggregator, values, spare }, group_len) = (self, batch.bytes.len() - start);
        let refuse = |field, reason: Error| parser.bad_value(field, parser.value(field, record).text, record, reason);
        // Each entry but the first needs its own copy of the group.
        let mut is_first = true;
        let mut begin = |batch: &mut Batch| {
            batch.bytes.append_within(start, if std::mem::take(&mut is_first) { 0 } else { group_len });
            batch.bytes.len() - group_len
        };
        let end = |batch: &mut Batch, own_start: usize, payload: Padded| {
            let key_len = batch.bytes.len() - own_start;
            Entry::pack_trailer(group_len, payload, &mut batch.bytes);
            batch.add_slot(own_start, key_len, 0);
        };

        if aggregator.has_state {
            spare.clear();
            spare.put(1u64.to_le_bytes(), 8);
            for aggregate in aggregator.in_state() {
                let field = aggregate.field().unwrap_or(1);
                let value = if aggregate.follows_input_order() {
                    parser.cell(field, record)
                } else {
                    Some(parser.value(field, record))
                };
                state::start(aggregate, (field, value), position, values, spare)
                    .map_err(|reason| refuse(field, reason))?;
            }
            if aggregator.has_label {
                label::put(aggregator, parser, record, spare);
            }
            let own_start = begin(batch);
            end(batch, own_start, spare.padded());
        }
        // A missing number makes an entry too, from which records are counted if there is no state.
        for (column, field) in aggregator.ranked_fields() {
            let own_start = begin(batch);
            batch.bytes.push(column as u8);
            let put = |number: &Number| ranked::put_number(number, spare, &mut batch.bytes);
            values.required_number(field, parser.value(field, record), put).map_err(|reason| refuse(field, reason))?;
            end(batch, own_start, ONE_COPY);
        }
        for (column, aggregate) in aggregator.aggregates.iter().enumerate() {
            if let &Aggregate::Distinct(field) = aggregate
                && let value = parser.value(field, record).text
                && !aggregator.spec.notation().is_null(value.bytes())
            {
                let own_start = begin(batch);
                batch.bytes.push(column as u8);
                batch.bytes.append(value);
                end(batch, own_start, Padded::EMPTY);
            }
        }
        Ok(())
    }
}
