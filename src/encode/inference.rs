//! Learns from the first rows how each column writes its numbers and dates.
//!
//! This only collects clues, and refuses nothing. A value that they leave with two readings, or that contradicts them,
//! is refused when it is encoded, where its line is known.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::field::{KeyText, Parser, trimmed};
use crate::key::KeyWriter;
use crate::memory::Padded;
use crate::record::InputFormat;
use crate::spec::{Clues, LineKind, Notation, Order, Spec};
use crate::value::{Expected, ValueReader};

/// So many bytes of records are the first rows.
const FIRST_ROWS: usize = 1 << 20;
/// Up to so many are while a column is empty, or a value has two readings. A log may stay on one day for long.
const FIRST_ROWS_IN_DOUBT: usize = 64 << 20;

pub(crate) struct Inference<'a> {
    spec: &'a Spec,
    parser: Parser<'a>,
    values: ValueReader<'a>,
    clues: BTreeMap<usize, Clues>,
    /// The fields that have had anything but a missing value.
    filled: BTreeSet<usize>,
    bytes_seen: usize,
}

/// Completes the spec's notation. `read` must give the first records of the inputs to [`Inference::observe`].
pub(crate) fn infer_notation(
    spec: &mut Spec,
    input_format: &InputFormat,
    has_mapper: bool,
    read: impl FnOnce(&mut Inference) -> Result<()>,
) -> Result<()> {
    let at_first = |field| (field, if spec.needs_size_of(field) { Clues::UNMARKED } else { Clues::NONE });
    let clues: BTreeMap<_, _> = spec.parsed_fields().into_iter().map(at_first).collect();
    if clues.is_empty() || !input_format.describes_records(has_mapper) {
        return Ok(());
    }
    let (parser, values) = (Parser::new(spec), KeyWriter::new(spec)?.values);
    let mut inference = Inference { spec, parser, values, clues, filled: BTreeSet::new(), bytes_seen: 0 };
    read(&mut inference)?;
    let (mut first_rows, mut doubts_point) = (inference.clues, spec.table.is_some());
    if has_mapper {
        // A mapper may pass decimal commas and currencies on, or may be there to convert them.
        doubts_point &= first_rows.values().any(|clues| clues.has_any(Clues::COMMA) || clues.leave_point_in_doubt());
        first_rows.values_mut().for_each(|clues| *clues = clues.without(Clues::COMMA | Clues::CURRENCIES));
    }
    spec.notation = Some(Notation { first_rows, doubts_point, ..spec.notation().clone() });
    Ok(())
}

impl Inference<'_> {
    fn wants_more(&self) -> bool {
        let is_open = |(field, &clues)| {
            !self.filled.contains(field) || self.values.is_in_doubt(*field, clues, self.spec.table.is_some())
        };
        self.bytes_seen <= FIRST_ROWS || (self.bytes_seen <= FIRST_ROWS_IN_DOUBT && self.clues.iter().any(is_open))
    }

    /// Takes some whole records, and returns whether it wants more.
    pub(crate) fn observe(&mut self, records: Padded) -> bool {
        let (spec, mut start) = (self.spec, 0);
        let summed: Vec<_> = self.clues.keys().copied().filter(|&field| spec.is_summed(field)).collect();
        for end in spec.framing.scanner().ends(records.bytes()) {
            let record = records.slice(std::mem::replace(&mut start, end)..end - 1);
            self.bytes_seen += record.len() + 1;
            if !self.wants_more() {
                return false;
            }
            if !self.parser.scan(record).is_ok_and(|kind| kind == LineKind::Record) {
                continue;
            }
            let keys = spec.keys.iter().filter(|key| spec.parses(key));
            let keys = keys.map(|key| (key.start.field, key.order, Expected::of(key), self.parser.key(key, record)));
            let sums = summed
                .iter()
                .map(|&field| (field, Order::Value, Expected::Whole, Some(self.parser.value(field, record))));
            for (field, order, expected, text) in keys.chain(sums) {
                let Some(text) = text.map(|found| KeyText { text: trimmed(found.text), ..found }) else { continue };
                if !self.values.notation.is_missing(text.text.bytes()) {
                    self.filled.insert(field);
                    let later = clues_of(&mut self.values, text, order, expected).unwrap_or_default();
                    self.clues.entry(field).and_modify(|clues| *clues = clues.completed_by(later));
                }
            }
        }
        true
    }
}

fn clues_of(values: &mut ValueReader, text: KeyText, order: Order, expected: Expected) -> Option<Clues> {
    if order != Order::Numeric && values.formatted_date(text.text, expected).is_some() {
        return None;
    }
    let of_number = if order == Order::Date { None } else { values.clues_of_number(text, expected) };
    of_number.or_else(|| values.clues_of_date(text.text, expected).filter(|_| order != Order::Numeric))
}
