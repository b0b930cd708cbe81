//! Which kind of entry serves each aggregate of a spec, and how two entries with one key are merged.

use super::ranked;
use super::state::{self, malformed};
use crate::error::Result;
use crate::key::keeps_text;
use crate::memory::Buffer;
use crate::spec::{Aggregate, Key, Spec};

#[derive(Clone)]
pub(crate) struct Aggregator<'a> {
    pub(super) spec: &'a Spec,
    pub(super) aggregates: &'a [Aggregate],
    /// For each aggregate whose field has a percentile, the column of the first such percentile. The entries of the
    /// field's numbers have that column.
    ranked_by: Vec<Option<u8>>,
    /// Whether the state ends with the keys' text, because their encoding does not spell it out. Of the spellings in
    /// a group, the least is kept.
    pub(super) has_label: bool,
    pub(super) has_state: bool,
}

impl<'a> Aggregator<'a> {
    pub(crate) fn of(spec: &'a Spec) -> Option<Self> {
        let (aggregates, mut ranked_by) =
            (spec.is_aggregated().then(|| spec.aggregates())?, vec![None; spec.aggregates().len()]);
        for (column, percentile) in aggregates.iter().enumerate().rev().filter(|pair| pair.1.share().is_some()) {
            let of_field =
                aggregates.iter().zip(&mut ranked_by).filter(|pair| pair.0.numeric_field() == percentile.field());
            of_field.for_each(|(_, ranked_by)| *ranked_by = Some(column as u8));
        }
        let has_label = match spec.rows {
            Some(_) => !spec.keys.iter().all(|key| keeps_text(spec, key)),
            None => !(spec.has_plain_keys() && spec.keys.iter().all(Key::is_verbatim)),
        };
        let mut aggregator = Self { spec, aggregates, ranked_by, has_label, has_state: true };
        let is_all_ranked = aggregator.ranked_fields().count() > 0 && aggregator.in_state().count() == 0;
        aggregator.has_state = has_label || !is_all_ranked;
        Some(aggregator)
    }

    /// The column of the entries that the aggregate in `column` is computed from, if its field has a percentile.
    #[inline(always)]
    pub(super) fn ranked_by(&self, column: usize) -> Option<usize> {
        self.ranked_by[column].map(usize::from)
    }

    /// The fields whose numbers are entries, each after the column of those.
    #[inline(always)]
    pub(super) fn ranked_fields(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = self.aggregates.iter().enumerate().filter(|&(column, _)| self.ranked_by(column) == Some(column));
        all.filter_map(|(column, aggregate)| Some((column, aggregate.field()?)))
    }

    /// Whether the aggregate in `column` has a part of the state to itself.
    #[inline(always)]
    pub(super) fn is_in_state(&self, column: usize) -> bool {
        !matches!(self.aggregates[column], Aggregate::Count | Aggregate::Distinct(_))
            && self.ranked_by(column).is_none()
    }

    #[inline(always)]
    pub(super) fn in_state(&self) -> impl Iterator<Item = Aggregate> {
        (0..self.aggregates.len()).filter(|&column| self.is_in_state(column)).map(|column| self.aggregates[column])
    }

    /// Whether the state of many copies of a record differs from that of one only in its count.
    pub(crate) fn only_counts(&self) -> bool {
        self.aggregates.iter().all(|aggregate| matches!(aggregate, Aggregate::Count | Aggregate::Distinct(_)))
    }

    pub(crate) fn set_count(state: &mut [u8], count: u64) {
        state[..8].copy_from_slice(&count.to_le_bytes());
    }

    /// Merges the payload `other` into `own` if that keeps its length. If not, returns false with the result in `merged`.
    #[inline(always)]
    pub(crate) fn merge(&self, own: &mut [u8], other: &[u8], merged: &mut Buffer) -> Result<bool> {
        match (<&mut [u8; 8]>::try_from(&mut *own), <[u8; 8]>::try_from(other)) {
            // The state is only a count.
            (Ok(count), Ok(more)) => {
                *count = u64::from_le_bytes(*count).wrapping_add(u64::from_le_bytes(more)).to_le_bytes();
                return Ok(true);
            }
            // The entry of a distinct value has no payload, and that of a number has a shorter one than any state.
            _ if other.is_empty() => return Ok(true),
            _ if other.len() < 8 => {
                merged.clear();
                ranked::put_copies(ranked::copies(own) + ranked::copies(other), merged);
            }
            _ => self.merge_states(own, other, merged).ok_or_else(malformed)?,
        }
        let fits = merged.len() == own.len();
        if fits {
            own.copy_from_slice(merged);
        }
        Ok(fits)
    }

    #[inline(never)]
    fn merge_states(&self, mut a: &[u8], mut b: &[u8], out: &mut Buffer) -> Option<()> {
        out.clear();
        state::merge_counts(&mut a, &mut b, out)?;
        self.in_state().try_for_each(|aggregate| state::merge(aggregate, &mut a, &mut b, out))?;
        out.extend(a.min(b));
        Some(())
    }
}
