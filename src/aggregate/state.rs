//! A group's state: its count of records, a part for each aggregate that has one, and perhaps a label.
//!
//! A part is made from one record, merged with another, and written as a cell. `docs/format.md` has their bytes.

use std::cmp::Ordering;

use super::row::{Cell, CellKind, RowWriter};
use crate::entry::Position;
use crate::error::{Error, Result};
use crate::field::KeyText;
use crate::memory::Buffer;
use crate::spec::Aggregate;
use crate::value::decimal::{Decimal, take};
use crate::value::{Instant, NumberOrDate, ValueReader};

/// Starts the part of a date. That of a number starts with a lesser byte.
const DATE: u8 = 3;
/// The length of a source tag and an offset, or of the seconds and nanoseconds of a date. Both compare as bytes.
const RANK_LEN: usize = 12;

/// Appends the part for one record, whose `field` is `value`.
#[inline(always)]
pub(super) fn start(
    aggregate: Aggregate,
    (field, value): (usize, Option<KeyText>),
    position: Position,
    values: &mut ValueReader,
    out: &mut Buffer,
) -> Result<()> {
    match (aggregate, value) {
        (Aggregate::First(_) | Aggregate::Last(_), _) => {
            out.put(position.tag.to_be_bytes(), 4);
            out.put(position.offset.to_be_bytes(), 8);
            put_cell(Cell::of(value), out);
        }
        (Aggregate::Min(_) | Aggregate::Max(_), Some(value)) => match values.number_or_date(field, value)? {
            Some(NumberOrDate::Number(number)) => Decimal::store(Some(&number), out),
            Some(NumberOrDate::Date(Instant { seconds, nanoseconds })) => {
                out.push(DATE);
                out.put((seconds ^ i64::MIN).to_be_bytes(), 8);
                out.put(nanoseconds.to_be_bytes(), 4);
                put_cell(Cell::of(Some(value)), out);
            }
            None => Decimal::store(None, out),
        },
        _ => {
            let number = value.map_or(Ok(None), |value| values.required_number(field, value, Decimal::of))?;
            if let Aggregate::Mean(_) = aggregate {
                out.put(u64::from(number.is_some()).to_le_bytes(), 8);
            }
            Decimal::store(number.as_ref(), out);
        }
    }
    Ok(())
}

/// Takes a part from the front of `a` and of `b`, and appends what they make together. `None` means malformed bytes.
#[inline(always)]
pub(super) fn merge(aggregate: Aggregate, a: &mut &[u8], b: &mut &[u8], out: &mut Buffer) -> Option<()> {
    let is_least = matches!(aggregate, Aggregate::Min(_) | Aggregate::First(_));
    let side = if is_least { Ordering::Less } else { Ordering::Greater };
    if aggregate.follows_input_order() {
        let (a, b) = (take_ranked_cell(a)?.0, take_ranked_cell(b)?.0);
        out.extend(if is_least { a.min(b) } else { a.max(b) });
        return Some(());
    }
    if let Aggregate::Mean(_) = aggregate {
        merge_counts(a, b, out)?;
    }
    match (take_value(a)?, take_value(b)?) {
        (Value::Number(Some(a)), Value::Number(Some(b))) => {
            let is_sum = matches!(aggregate, Aggregate::Sum(_) | Aggregate::Mean(_));
            Decimal::store(Some(&if is_sum { a.plus(b) } else { a.extreme(b, side) }), out)
        }
        (Value::Number(a), Value::Number(b)) => Decimal::store(a.or(b).as_ref(), out),
        (Value::Date(a, _), Value::Date(b, _)) => put_date(if is_least { a.min(b) } else { a.max(b) }, out),
        // As in a key by value, numbers come before dates.
        (Value::Date(date, _), Value::Number(number)) | (Value::Number(number), Value::Date(date, _)) => {
            if is_least && number.is_some() { Decimal::store(number.as_ref(), out) } else { put_date(date, out) }
        }
    }
    Some(())
}

/// Takes a part from the front of `state`, and writes its result. The outer `None` means malformed bytes.
pub(super) fn write(aggregate: Aggregate, state: &mut &[u8], row: &mut RowWriter) -> Option<Result<()>> {
    if aggregate.follows_input_order() {
        return Some(row.cell(take_ranked_cell(state)?.1));
    }
    let count = if let Aggregate::Mean(_) = aggregate { take_count(state)? } else { 0 };
    Some(match take_value(state)? {
        Value::Date(_, cell) => row.cell(cell),
        Value::Number(number) => write_number(aggregate, number.as_ref(), count, row),
    })
}

/// Takes a part from the front of `state`.
pub(super) fn skip(aggregate: Aggregate, state: &mut &[u8]) -> Option<()> {
    match aggregate {
        Aggregate::First(_) | Aggregate::Last(_) => take_ranked_cell(state).map(drop),
        Aggregate::Mean(_) => take_count(state).and_then(|_| take_value(state)).map(drop),
        _ => take_value(state).map(drop),
    }
}

/// Writes a sum, a least or a greatest `number`, or the mean of a sum of `count` numbers. The sum of none is 0.
pub(super) fn write_number(
    aggregate: Aggregate,
    number: Option<&Decimal>,
    count: u64,
    row: &mut RowWriter,
) -> Result<()> {
    match (aggregate, number) {
        (Aggregate::Mean(_), Some(sum)) => row.decimal(|out| sum.mean(count).write_trimmed(out)),
        (_, Some(number)) => row.decimal(|out| number.write(out)),
        (Aggregate::Sum(_), None) => row.decimal(|out| out.push(b'0')),
        (_, None) => row.cell(Cell::of(None)),
    }
}

#[inline(always)]
pub(super) fn take_count(state: &mut &[u8]) -> Option<u64> {
    take(state).map(u64::from_le_bytes)
}

#[inline(always)]
pub(super) fn merge_counts(a: &mut &[u8], b: &mut &[u8], out: &mut Buffer) -> Option<()> {
    out.put(take_count(a)?.wrapping_add(take_count(b)?).to_le_bytes(), 8);
    Some(())
}

enum Value<'a> {
    Number(Option<Decimal>),
    /// Its bytes after [`DATE`], and the cell among those.
    Date(&'a [u8], Cell<'a>),
}

#[inline(always)]
fn take_value<'a>(state: &mut &'a [u8]) -> Option<Value<'a>> {
    let Some(rest) = state.strip_prefix(&[DATE]) else { return Decimal::load(state).map(Value::Number) };
    *state = rest;
    take_ranked_cell(state).map(|(bytes, cell)| Value::Date(bytes, cell))
}

fn put_date(bytes: &[u8], out: &mut Buffer) {
    out.push(DATE);
    out.extend(bytes);
}

fn put_cell(Cell { kind, text }: Cell, out: &mut Buffer) {
    out.push(kind as u8);
    out.put((text.len() as u32).to_le_bytes(), 4);
    out.extend(text);
}

/// Takes a cell that follows its rank. Returns the bytes of both, and the cell.
fn take_ranked_cell<'a>(state: &mut &'a [u8]) -> Option<(&'a [u8], Cell<'a>)> {
    let mut rest = state.get(RANK_LEN..)?;
    let (kind, len) = (CellKind::of(*rest.split_off_first()?)?, u32::from_le_bytes(take(&mut rest)?));
    let text = rest.split_off(..len as usize)?;
    Some((state.split_off(..state.len() - rest.len())?, Cell { kind, text }))
}

pub(super) fn malformed() -> Error {
    Error::damaged("a spill holds a malformed aggregate; run the stage that made it again")
}
