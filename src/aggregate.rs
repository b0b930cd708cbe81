//! Computes aggregates through a *state*, which is made from one record, merged with others, and printed as a row.
//!
//! A group's state is the payload of the entry whose key is just the group. Each value for `distinct` is an entry of
//! its own, sorted right after that one, so a group of any size needs no more memory than another.
//!
//! To add an aggregate, give it a variant of `spec::Aggregate` with its methods, list it in `parse_aggregate` and the
//! help in `cli/keys.rs`, and handle it in `start`, `merge_columns` and `render` here. That serves a state of a fixed
//! size. One that needs every value must follow `distinct`, in `Encoder::encode_states` and `AggregateRows`.

use core::fmt::NumBuffer;
use std::cmp::Ordering;

use crate::entry::{Entry, Layout};
use crate::error::{Error, Result};
use crate::key::text;
use crate::memory::{Buffer, Padded};
use crate::spec::{Aggregate, Fold, Key, Spec};
use crate::value::decimal::{Decimal, take};

#[derive(Clone, Copy)]
pub(crate) struct Aggregator<'a> {
    pub aggregates: &'a [Aggregate],
    keys: &'a [Key],
    layout: Layout,
    /// Whether the state ends with the keys' text, because their encoding does not spell it out. Of the spellings in
    /// a group, the least is kept.
    pub has_label: bool,
}

impl<'a> Aggregator<'a> {
    pub(crate) fn of(spec: &'a Spec) -> Option<Self> {
        let Fold::Aggregate(aggregates) = &spec.fold else { return None };
        let has_label = !(spec.has_plain_keys() && spec.keys.iter().all(Key::is_verbatim));
        Some(Self { aggregates, keys: &spec.keys, layout: Layout::of(spec), has_label })
    }

    /// Appends the state of one record, without its label. `read` gives the number in a field, unless that is missing.
    #[inline(always)]
    pub(crate) fn start(&self, mut read: impl FnMut(usize) -> Result<Option<Decimal>>, out: &mut Buffer) -> Result<()> {
        out.put(1u64.to_le_bytes(), 8);
        for &aggregate in self.aggregates {
            if let Some(field) = aggregate.numeric_field() {
                let number = read(field)?;
                if let Aggregate::Mean(_) = aggregate {
                    out.put(u64::from(number.is_some()).to_le_bytes(), 8);
                }
                Decimal::store(number.as_ref(), out);
            }
        }
        Ok(())
    }

    /// Whether the state of many copies of a record differs from that of one only in its count.
    pub(crate) fn only_counts(&self) -> bool {
        self.aggregates.iter().all(|aggregate| aggregate.numeric_field().is_none())
    }

    pub(crate) fn set_count(state: &mut [u8], count: u64) {
        state[..8].copy_from_slice(&count.to_le_bytes());
    }

    /// Merges `other` into `state` if that keeps its length. If not, returns false with the result in `merged`.
    #[inline(always)]
    pub(crate) fn merge(&self, state: &mut [u8], other: &[u8], merged: &mut Buffer) -> Result<bool> {
        match (<&mut [u8; 8]>::try_from(&mut *state), <[u8; 8]>::try_from(other)) {
            // The state is only a count.
            (Ok(count), Ok(more)) => {
                *count = u64::from_le_bytes(*count).wrapping_add(u64::from_le_bytes(more)).to_le_bytes()
            }
            // The entry of a distinct value has no state.
            _ if other.is_empty() => {}
            _ => {
                self.merge_columns(state, other, merged).ok_or_else(malformed)?;
                if merged.len() != state.len() {
                    return Ok(false);
                }
                state.copy_from_slice(merged);
            }
        }
        Ok(true)
    }

    fn merge_columns(&self, mut a: &[u8], mut b: &[u8], out: &mut Buffer) -> Option<()> {
        let add_counts = |a: &mut &[u8], b: &mut &[u8], out: &mut Buffer| {
            out.put(take_count(a)?.wrapping_add(take_count(b)?).to_le_bytes(), 8);
            Some(())
        };
        out.clear();
        add_counts(&mut a, &mut b, out)?;
        for aggregate in self.aggregates {
            match aggregate {
                Aggregate::Count | Aggregate::Distinct(_) => continue,
                Aggregate::Mean(_) => add_counts(&mut a, &mut b, out)?,
                Aggregate::Sum(_) | Aggregate::Min(_) | Aggregate::Max(_) => {}
            }
            let number = match (Decimal::load(&mut a)?, Decimal::load(&mut b)?) {
                (Some(a), Some(b)) => Some(match aggregate {
                    Aggregate::Min(_) => a.extreme(b, Ordering::Less),
                    Aggregate::Max(_) => a.extreme(b, Ordering::Greater),
                    _ => a.plus(b),
                }),
                (a, b) => a.or(b),
            };
            Decimal::store(number.as_ref(), out);
        }
        out.extend(a.min(b));
        Some(())
    }

    /// Appends the row of a group. `distinct` has a count for each aggregate, which only `distinct:F` uses.
    pub(crate) fn render(&self, group: Padded, mut state: &[u8], distinct: &[u64], out: &mut Buffer) -> Result<()> {
        let start = out.len();
        if !self.has_label {
            self.decode_keys(group, out);
        }
        let count = take_count(&mut state).ok_or_else(malformed)?;
        for (aggregate, &distinct) in self.aggregates.iter().zip(distinct) {
            out.push(b'\t');
            match aggregate {
                Aggregate::Count => out.extend(count.format_into(&mut NumBuffer::new()).as_bytes()),
                Aggregate::Distinct(_) => out.extend(distinct.format_into(&mut NumBuffer::new()).as_bytes()),
                _ => out.extend(number_text(*aggregate, &mut state).ok_or_else(malformed)?.as_bytes()),
            }
        }
        if self.has_label {
            out.extend(state);
            out[start..].rotate_right(state.len());
        }
        out.push(self.layout.terminator);
        Ok(())
    }

    /// Appends the count of a group that has no other aggregate, then its keys.
    pub(crate) fn render_count(&self, group: Padded, mut state: &[u8], out: &mut Buffer) -> Result<()> {
        put_count(take_count(&mut state).ok_or_else(malformed)?, out);
        if self.has_label {
            out.extend(state)
        } else {
            self.decode_keys(group, out)
        }
        out.push(self.layout.terminator);
        Ok(())
    }

    /// Appends a line for one entry on its own: the row of a state, or a distinct value under its aggregate's name.
    pub(crate) fn describe(&self, entry: Entry, out: &mut Buffer) -> Result<()> {
        let Some((&column, value)) = entry.key.bytes()[entry.group_prefix_len..].split_first() else {
            return self.render(entry.key, entry.payload.bytes(), &vec![0; self.aggregates.len()], out);
        };
        let Some(Aggregate::Distinct(field)) = self.aggregates.get(usize::from(column)) else {
            return Err(malformed());
        };
        out.extend(format!("\tdistinct:{field}\t").as_bytes());
        out.extend(value);
        out.push(self.layout.terminator);
        Ok(())
    }

    fn decode_keys(&self, group: Padded, out: &mut Buffer) {
        let mut rest = group.skip(self.layout.partition_len.min(group.len()));
        for (index, key) in self.keys.iter().enumerate() {
            let flip = text::flip(key.reverse);
            let is_last = index + 1 == self.keys.len();
            let len =
                if is_last { rest.len() } else { memchr::memchr(flip, rest.bytes()).map_or(rest.len(), |end| end + 1) };
            text::decode(rest.slice(0..len), flip, out);
            out.put(*b"\t", (!is_last).into());
            rest = rest.skip(len);
        }
    }
}

/// Appends a count as `uniq -c` does: right-aligned in seven columns, then a space.
#[inline(always)]
pub(crate) fn put_count(count: u64, out: &mut Buffer) {
    let mut digits = NumBuffer::new();
    let digits = count.format_into(&mut digits).as_bytes();
    out.put([b' '; 7], 7usize.saturating_sub(digits.len()));
    out.extend(digits);
    out.push(b' ');
}

fn take_count(state: &mut &[u8]) -> Option<u64> {
    take(state).map(u64::from_le_bytes)
}

/// Takes one result from `state`. If the group had no values, a sum is 0 and the other results are empty.
fn number_text(aggregate: Aggregate, state: &mut &[u8]) -> Option<String> {
    let count = if let Aggregate::Mean(_) = aggregate { Some(take_count(state)?) } else { None };
    Some(match (Decimal::load(state)?, count) {
        (Some(sum), Some(count)) => sum.mean(count),
        (Some(number), None) => number.to_string(),
        (None, _) => if let Aggregate::Sum(_) = aggregate { "0" } else { "" }.to_owned(),
    })
}

fn malformed() -> Error {
    Error::damaged("a spill holds a malformed aggregate; run the stage that made it again")
}
