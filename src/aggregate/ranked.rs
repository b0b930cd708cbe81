//! The numbers of a field that has a percentile. Each is an entry, so the sort puts them in order.
//!
//! Which of them a percentile needs is known only once all have been counted. So a group's numbers are kept until its
//! end: in memory while they are few, and in scratch beyond that.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use super::row::{Cell, RowWriter};
use super::state::{malformed, write_number};
use crate::error::Result;
use crate::files::{Scratch, Spool};
use crate::key::numeric::{self, EncodedNumber};
use crate::memory::Buffer;
use crate::spec::Aggregate;
use crate::value::Number;
use crate::value::decimal::{Decimal, take};

/// [`Aggregate::WHOLE_SHARE`] is ten to this power.
const SHARE_PLACES: u32 = Aggregate::WHOLE_SHARE.ilog10();

/// Appends a number to a key. Its count of decimal places follows its value, since a sum keeps them. Returns `None` if
/// it has too many digits.
#[inline(always)]
pub(super) fn put_number(number: &Number, spare: &mut Buffer, out: &mut Buffer) -> Option<()> {
    if number.short_parts().is_none_or(|(_, fraction)| fraction.len() > 64) {
        Decimal::of(number)?;
    }
    numeric::encode_number(number, 0, spare, out);
    match number.places().max(0) {
        places @ ..0x80 => out.push(places as u8),
        places => out.put((0x8000 | places as u16).to_be_bytes(), 2),
    }
    Some(())
}

#[inline(always)]
pub(super) fn decode(mut bytes: &[u8]) -> Option<Decimal> {
    let number = EncodedNumber::take(&mut bytes, 0)?;
    Some(number.decimal(match *bytes {
        [places] => places.into(),
        [high, low] => u16::from_be_bytes([high & 0x7F, low]).into(),
        _ => return None,
    }))
}

/// Appends the payload of a number that occurs so many times. It has from 1 to 7 bytes.
#[inline(always)]
pub(super) fn put_copies(copies: u64, out: &mut Buffer) {
    out.put(copies.to_le_bytes(), (copies.bit_width().div_ceil(8) as usize).clamp(1, 7));
}

#[inline(always)]
pub(super) fn copies(payload: &[u8]) -> u64 {
    payload.iter().take(7).rev().fold(0, |copies, &byte| copies << 8 | u64::from(byte))
}

/// The numbers of one field in one group.
pub(super) struct RankedNumbers<'a> {
    /// For each different number so far, its copies (8 bytes), its length (4) and its bytes.
    numbers: Spool<'a>,
    count: u64,
    /// How many records had a number or none.
    pub records: u64,
    /// Whether an aggregate needs the sum, and whether one needs the least or the greatest number.
    needs: (bool, bool),
    sum: Option<Decimal>,
    least: Option<Decimal>,
    greatest: Option<Decimal>,
}

impl<'a> RankedNumbers<'a> {
    /// `aggregates` are all those of its field.
    pub(super) fn new(
        aggregates: impl Iterator<Item = Aggregate> + Clone,
        scratch: &'a Scratch,
        most_held: usize,
    ) -> Self {
        let needs = (
            aggregates.clone().any(|aggregate| matches!(aggregate, Aggregate::Sum(_) | Aggregate::Mean(_))),
            aggregates.clone().any(|aggregate| matches!(aggregate, Aggregate::Min(_) | Aggregate::Max(_))),
        );
        let (count, records, sum, least, greatest) = Default::default();
        Self { numbers: Spool::new(scratch, most_held), count, records, needs, sum, least, greatest }
    }

    pub(super) fn clear(&mut self) {
        self.numbers.clear();
        (self.count, self.records) = (0, 0);
        (self.sum, self.least, self.greatest) = (None, None, None);
    }

    /// Adds copies of a `number` that is no less than those before it. It is empty if it is missing.
    #[inline(always)]
    pub(super) fn add(&mut self, number: &[u8], copies: u64) -> Result<()> {
        self.records = self.records.wrapping_add(copies);
        if number.is_empty() {
            return Ok(());
        }
        if self.needs != (false, false) {
            let value = decode(number).ok_or_else(malformed)?;
            if self.needs.1 {
                combine(&mut self.least, value.clone(), |a, b| a.extreme(b, Ordering::Less));
                self.greatest = Some(value.clone());
            }
            combine(&mut self.sum, value.times(copies), Decimal::plus);
        }
        self.count = self.count.wrapping_add(copies);
        let item = self.numbers.next_item()?;
        item.put(copies.to_le_bytes(), 8);
        item.put((number.len() as u32).to_le_bytes(), 4);
        item.extend(number);
        Ok(())
    }

    pub(super) fn write(&self, aggregate: Aggregate, row: &mut RowWriter) -> Result<()> {
        match (aggregate, aggregate.share()) {
            (_, Some(_)) if self.count == 0 => row.cell(Cell::of(None)),
            (_, Some(share)) => self.percentile(share).and_then(|number| row.decimal(|out| number.write_trimmed(out))),
            (Aggregate::Min(_), _) => write_number(aggregate, self.least.as_ref(), self.count, row),
            (Aggregate::Max(_), _) => write_number(aggregate, self.greatest.as_ref(), self.count, row),
            _ => write_number(aggregate, self.sum.as_ref(), self.count, row),
        }
    }

    /// The first number has the rank 0, and the last has the whole share.
    fn percentile(&self, share: u32) -> Result<Decimal> {
        let (place, whole) = (u128::from(self.count - 1) * u128::from(share), u128::from(Aggregate::WHOLE_SHARE));
        let (rank, parts) = ((place / whole) as u64, (place % whole) as u64);
        let (mut passed, mut below, mut found) = (0u64, None, None);
        let mut search = |mut numbers: &[u8]| {
            while found.is_none() && !numbers.is_empty() {
                passed = passed.wrapping_add(u64::from_le_bytes(take(&mut numbers)?));
                let len = u32::from_le_bytes(take(&mut numbers)?);
                let number = numbers.split_off(..len as usize)?;
                if passed > rank && below.is_none() {
                    below = Some(decode(number)?);
                }
                if passed > rank + u64::from(parts > 0) {
                    found = Some(below.take()?.toward(decode(number)?, parts, SHARE_PLACES));
                }
            }
            found.is_none().then_some(())
        };
        let flow = |wants_more: Option<()>| wants_more.map_or(ControlFlow::Break(()), ControlFlow::Continue);
        self.numbers.read(|numbers| Ok(flow(search(numbers.bytes()))))?;
        found.ok_or_else(malformed)
    }
}

#[inline(always)]
fn combine(total: &mut Option<Decimal>, number: Decimal, with: impl FnOnce(Decimal, Decimal) -> Decimal) {
    *total = Some(match total.take() {
        Some(total) => with(total, number),
        None => number,
    });
}
