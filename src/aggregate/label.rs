//! The keys of a group as its row shows them: from their encoding where that keeps their text, or else from a *label*
//! at the end of the state.

use super::aggregator::Aggregator;
use super::row::{Cell, CellKind, RowWriter};
use super::state::malformed;
use crate::error::Result;
use crate::field::Parser;
use crate::key::{take_text, text};
use crate::memory::{Buffer, Padded};

/// Appends the label of the record that `parser` has scanned.
#[inline(always)]
pub(super) fn put(Aggregator { spec, .. }: &Aggregator, parser: &Parser, record: Padded, out: &mut Buffer) {
    for (index, key) in spec.keys.iter().enumerate() {
        let text = parser.key_text(key, record);
        if spec.rows.is_some() {
            text::encode(text, 0, out);
            out.push(Cell::of(parser.key(key, record)).kind as u8);
        } else {
            out.put(*b"\t", (index > 0).into());
            if spec.has_format() { text::put_on_one_line(text.bytes(), out) } else { out.append(text) }
        }
    }
}

/// Writes a cell for each key. `keys` are the group's encoded keys, without the partition.
#[inline(always)]
pub(super) fn write(
    aggregator: &Aggregator,
    (mut keys, mut label): (Padded, Padded),
    spare: &mut Buffer,
    row: &mut RowWriter,
) -> Result<()> {
    if aggregator.has_label && aggregator.spec.rows.is_none() {
        row.number().append(label);
        return Ok(());
    }
    for key in &aggregator.spec.keys {
        spare.clear();
        let kind = if aggregator.has_label {
            text::take(label, 0, spare).filter(|rest| !rest.is_empty()).and_then(|rest| {
                label = rest.skip(1);
                CellKind::of(rest.bytes()[0])
            })
        } else {
            take_text(key, &mut keys, spare).map(|()| CellKind::Text)
        };
        row.cell(Cell { kind: kind.ok_or_else(malformed)?, text: spare })?;
    }
    Ok(())
}
