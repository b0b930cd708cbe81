//! Learns from the first rows how each column writes its numbers and dates.
//!
//! This only collects clues, and refuses nothing. A value that they leave with two readings, or that contradicts them,
//! is refused when it is encoded, where its line is known.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::field::{KeyText, Parser, trimmed};
use crate::key::KeyWriter;
use crate::memory::Padded;
use crate::record::InputFormat;
use crate::spec::{Clues, LineKind, Notation, Order, Spec};
use crate::value::{Demand, ValueReader};

/// So many bytes of records are the first rows.
const FIRST_ROWS: usize = 1 << 20;
/// While some value still has two readings, up to so many are. A file in order of time may stay on one day for long.
const FIRST_ROWS_IN_DOUBT: usize = 64 << 20;

pub(crate) struct Inference<'a> {
    spec: &'a Spec,
    parser: Parser<'a>,
    values: ValueReader<'a>,
    clues: BTreeMap<usize, Clues>,
    bytes_seen: usize,
}

/// Completes the spec's notation. `read` must give the first records of the inputs to [`Inference::observe`].
pub(crate) fn infer_notation(
    spec: &mut Spec,
    input_format: &InputFormat,
    has_mapper: bool,
    read: impl FnOnce(&mut Inference) -> Result<()>,
) -> Result<()> {
    let clues: BTreeMap<_, _> = spec.parsed_fields().into_iter().map(|field| (field, Clues::NONE)).collect();
    if clues.is_empty() || !input_format.describes_records(has_mapper) {
        return Ok(());
    }
    let (parser, values) = (Parser::new(spec), KeyWriter::new(spec)?.values);
    let mut inference = Inference { spec, parser, values, clues, bytes_seen: 0 };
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
        let is_in_doubt = |(&field, &clues)| self.values.is_in_doubt(field, clues, self.spec.table.is_some());
        self.bytes_seen < if self.clues.iter().any(is_in_doubt) { FIRST_ROWS_IN_DOUBT } else { FIRST_ROWS }
    }

    /// Takes some whole records, and returns whether it wants more.
    pub(crate) fn observe(&mut self, records: Padded) -> bool {
        let (spec, mut start) = (self.spec, 0);
        let summed: Vec<_> = self.clues.keys().copied().filter(|&field| spec.is_summed(field)).collect();
        for end in spec.framing.scanner().ends(records.bytes()) {
            let record = records.slice(std::mem::replace(&mut start, end)..end - 1);
            if !self.parser.scan(record).is_ok_and(|kind| kind == LineKind::Record) {
                continue;
            }
            let keys = spec.keys.iter().filter(|key| spec.parses(key));
            let keys = keys.map(|key| (key.start.field, key.order, Demand::of(key), self.parser.key(key, record)));
            let sums = summed
                .iter()
                .map(|&field| (field, Order::Numeric, Demand::Whole, Some(self.parser.value(field, record))));
            for (field, order, demand, text) in keys.chain(sums) {
                if let Some(KeyText { text, is_literal: false }) = text
                    && let Some(later) = clues_of(&mut self.values, trimmed(text), order, demand)
                {
                    self.clues.entry(field).and_modify(|clues| *clues = clues.then(later));
                }
            }
        }
        self.bytes_seen += records.len();
        self.wants_more()
    }
}

fn clues_of(values: &mut ValueReader, text: Padded, order: Order, demand: Demand) -> Option<Clues> {
    if values.notation.is_null(text.bytes())
        || (order != Order::Numeric && values.formatted_date(text, demand).is_some())
    {
        return None;
    }
    let of_number = if order == Order::Date { None } else { values.clues_of_number(text, demand) };
    of_number.or_else(|| values.clues_of_date(text, demand).filter(|_| order != Order::Numeric))
}
