//! Makes the row of a group from its entries, which come in order and with equal keys merged.

use super::aggregator::Aggregator;
use super::ranked::{self, RankedNumbers};
use super::row::{Cell, RowStyle, RowWriter, put_count};
use super::state::malformed;
use super::{label, state};
use crate::entry::{Entry, Layout};
use crate::error::Result;
use crate::files::Scratch;
use crate::memory::{Buffer, Padded};
use crate::spec::Aggregate;

pub(crate) struct GroupResult<'a> {
    aggregator: Aggregator<'a>,
    style: RowStyle,
    /// Whether a row is a count and then the keys, as `uniq -c` has it.
    counts_first: bool,
    partition_len: usize,
    /// The group prefix, which is empty before the first entry.
    group: Buffer,
    state: Buffer,
    columns: Vec<Column<'a>>,
    spare: Buffer,
}

/// What is known of the entries that have one column.
enum Column<'a> {
    None,
    Distinct(u64),
    Ranked(Box<RankedNumbers<'a>>),
}

impl<'a> GroupResult<'a> {
    /// About `memory` bytes of a group's numbers stay in memory.
    pub(crate) fn new(aggregator: Aggregator<'a>, counts_first: bool, scratch: &'a Scratch, memory: usize) -> Self {
        let (all, most_held) =
            (aggregator.aggregates.iter().enumerate(), memory / aggregator.ranked_fields().count().max(1));
        let column = |(column, aggregate): (usize, &Aggregate)| match aggregate {
            Aggregate::Distinct(_) => Column::Distinct(0),
            _ if aggregator.ranked_by(column) == Some(column) => {
                let served = all.clone().filter(|&(other, _)| aggregator.ranked_by(other) == Some(column));
                Column::Ranked(Box::new(RankedNumbers::new(served.map(|pair| *pair.1), scratch, most_held)))
            }
            _ => Column::None,
        };
        let (columns, (group, state, spare)) = (all.clone().map(column).collect(), Default::default());
        let (style, partition_len) = (RowStyle::of(aggregator.spec), Layout::of(aggregator.spec).partition_len);
        Self { aggregator, style, counts_first, partition_len, group, state, columns, spare }
    }

    /// Takes the next entry. If that starts a group, first appends the row of the last one to `out`.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: Entry, lcp: usize, out: &mut Buffer) -> Result<()> {
        if lcp < entry.group_prefix_len || self.group.is_empty() {
            self.end_group(out)?;
            self.group.replace(entry.key.slice(0..entry.group_prefix_len));
        }
        let Some((&column, value)) = entry.key.bytes()[entry.group_prefix_len..].split_first() else {
            self.state.replace(entry.payload);
            return Ok(());
        };
        match self.columns.get_mut(usize::from(column)) {
            Some(Column::Distinct(count)) => *count += 1,
            Some(Column::Ranked(numbers)) => numbers.add(value, ranked::copies(entry.payload.bytes()))?,
            _ => return Err(malformed()),
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn end_group(&mut self, out: &mut Buffer) -> Result<()> {
        // After a salvage, a group may have lost the state that its row is made from.
        if !self.group.is_empty() && (!self.aggregator.has_state || !self.state.is_empty()) {
            let group = (self.group.padded().skip(self.partition_len.min(self.group.len())), self.state.padded());
            let results = Results { aggregator: &self.aggregator, columns: &self.columns };
            results.write(group, self.counts_first, &self.style, &mut self.spare, out)?;
        }
        self.group.clear();
        self.state.clear();
        for column in &mut self.columns {
            match column {
                Column::None => {}
                Column::Distinct(count) => *count = 0,
                Column::Ranked(numbers) => numbers.clear(),
            }
        }
        Ok(())
    }
}

/// The results of a group. Without `columns`, they are those of its state alone.
struct Results<'r, 'a> {
    aggregator: &'r Aggregator<'a>,
    columns: &'r [Column<'a>],
}

impl Results<'_, '_> {
    fn ranked(&self, column: usize) -> Option<&RankedNumbers<'_>> {
        if let Column::Ranked(numbers) = self.columns.get(column)? { Some(numbers) } else { None }
    }

    fn write(
        &self,
        (keys, state): (Padded, Padded),
        counts_first: bool,
        style: &RowStyle,
        spare: &mut Buffer,
        out: &mut Buffer,
    ) -> Result<()> {
        let (aggregator, mut parts) = (self.aggregator, state.bytes());
        let count = match aggregator.ranked_fields().next().filter(|_| !aggregator.has_state) {
            Some((column, _)) => self.ranked(column).map(|numbers| numbers.records),
            None => state::take_count(&mut parts),
        };
        let (count, mut label) = (count.ok_or_else(malformed)?, parts);
        if aggregator.has_label {
            aggregator.in_state().try_for_each(|aggregate| state::skip(aggregate, &mut label)).ok_or_else(malformed)?;
        }
        if counts_first {
            put_count(count, out);
        }
        let mut row = style.start(out);
        label::write(aggregator, (keys, state.skip(state.len() - label.len())), spare, &mut row)?;
        if !counts_first {
            (0..aggregator.aggregates.len())
                .try_for_each(|column| self.write_cell(column, count, &mut parts, &mut row))?;
        }
        row.end();
        Ok(())
    }

    #[inline(always)]
    fn write_cell(&self, column: usize, count: u64, parts: &mut &[u8], row: &mut RowWriter) -> Result<()> {
        match (self.aggregator.aggregates[column], self.aggregator.ranked_by(column), self.columns.get(column)) {
            (Aggregate::Count, ..) => row.count(count),
            (_, _, Some(&Column::Distinct(distinct))) => row.count(distinct),
            (Aggregate::Distinct(_), ..) => row.count(0),
            (aggregate, Some(source), _) => match self.ranked(source) {
                Some(numbers) => numbers.write(aggregate, row)?,
                None => row.cell(Cell::of(None))?,
            },
            (aggregate, None, _) => state::write(aggregate, parts, row).ok_or_else(malformed)??,
        }
        Ok(())
    }
}

impl Aggregator<'_> {
    /// Whether the line that [`Self::describe`] gives for `entry` starts with its keys.
    pub(crate) fn shows_keys(&self, entry: Entry) -> bool {
        entry.key.len() == entry.group_prefix_len || (!self.has_state && !entry.payload.is_empty())
    }

    /// Appends a tab-separated line for one entry on its own: the row of a state, a distinct value under its aggregate's
    /// name, or a number under its aggregate's name and before its copies.
    pub(crate) fn describe(&self, entry: Entry, out: &mut Buffer) -> Result<()> {
        let (style, spare) = (RowStyle::lines(self.spec), &mut Buffer::default());
        let keys =
            entry.key.slice(Layout::of(self.spec).partition_len.min(entry.group_prefix_len)..entry.group_prefix_len);
        let Some((&column, value)) = entry.key.bytes()[entry.group_prefix_len..].split_first() else {
            return Results { aggregator: self, columns: &[] }.write((keys, entry.payload), false, &style, spare, out);
        };
        let (aggregate, mut row) = (self.aggregates.get(usize::from(column)).ok_or_else(malformed)?, style.start(out));
        match self.shows_keys(entry) {
            true => label::write(self, (keys, Padded::EMPTY), spare, &mut row)?,
            false => _ = row.number(),
        }
        row.number().extend(format!("{}:{}", aggregate.name(), aggregate.field().ok_or_else(malformed)?).as_bytes());
        if let Aggregate::Distinct(_) = aggregate {
            row.number().extend(value);
        } else {
            let cell = row.number();
            ranked::decode(value).inspect(|number| number.write(cell));
            row.count(ranked::copies(entry.payload.bytes()));
        }
        row.end();
        Ok(())
    }
}
