//! The sink that turns each group of a join into its rows. `join/` says what is in the entries.

use std::ops::ControlFlow;

use super::render::ChunkWriter;
use crate::counters::Counters;
use crate::entry::{Entry, EntrySink, Layout, put_length, take_length};
use crate::error::Result;
use crate::files::Spool;
use crate::join::{EntryKind, MATCHED_RECORDS, RowMaker};
use crate::memory::Padded;
use crate::sort::env::SortEnv;
use crate::spec::{Join, RowShape, Side, WantedRows};

pub(super) struct JoinedRows<'a, 'd> {
    layout: Layout,
    wanted: WantedRows,
    /// There is none if a row is just the left record.
    rows: Option<RowMaker<'a>>,
    /// The payloads of the group's right records, each after its length, if any row needs them.
    rights: Spool<'a>,
    has_right: bool,
    has_match: bool,
    matched: u64,
    counters: &'a Counters,
    output: ChunkWriter<'a, 'd>,
}

impl<'a, 'd> JoinedRows<'a, 'd> {
    pub(super) fn new(env: &SortEnv<'a>, join: &'a Join, output: ChunkWriter<'a, 'd>) -> Self {
        Self {
            layout: env.layout,
            wanted: join.wanted,
            rows: (join.shape != RowShape::LeftRecord).then(|| RowMaker::new(join)),
            rights: Spool::new(env.scratch, output.size),
            has_right: false,
            has_match: false,
            matched: 0,
            counters: env.counters,
            output,
        }
    }

    /// Writes a row for each right record of the group, with `left` if that is given.
    #[inline(always)]
    fn write_rights(&mut self, left: Option<Padded>) -> Result<()> {
        let Self { rows: Some(rows), rights, output, .. } = self else { return Ok(()) };
        rights.read(
            #[inline(always)]
            |payloads| {
                let mut at = 0;
                while at < payloads.len() {
                    let len = take_length(payloads, &mut at);
                    rows.put([left, Some(payloads.slice(at..at + len))], output.chunk);
                    output.drain_if_full()?;
                    at += len;
                }
                Ok(ControlFlow::Continue(()))
            },
        )
    }

    #[inline(always)]
    fn write_left(&mut self, entry: Entry, has_match: bool) -> Result<()> {
        match &self.rows {
            None => self.layout.render(entry, self.output.chunk),
            Some(_) if has_match => return self.write_rights(Some(entry.payload)),
            Some(rows) => rows.put([Some(entry.payload), None], self.output.chunk),
        }
        self.output.drain_if_full()
    }

    #[inline(always)]
    fn end_group(&mut self) -> Result<()> {
        if self.wanted.unpaired[Side::Right as usize] && self.has_right && !self.has_match {
            self.write_rights(None)?;
        }
        self.rights.clear();
        (self.has_right, self.has_match) = (false, false);
        Ok(())
    }
}

impl EntrySink for JoinedRows<'_, '_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        if lcp < entry.group_prefix_len {
            self.end_group()?;
        }
        let WantedRows { paired, unpaired: [unpaired_left, unpaired_right] } = self.wanted;
        let kind = EntryKind::of(entry);
        if kind == EntryKind::Right {
            self.has_right = true;
            if self.rows.is_some() && (paired || unpaired_right) {
                let item = self.rights.next_item()?;
                put_length(entry.payload.len(), item);
                item.append(entry.payload);
            }
            return Ok(());
        }
        self.has_match = self.has_right && kind == EntryKind::Left;
        self.matched += u64::from(self.has_match);
        let is_wanted = if self.has_match { paired } else { unpaired_left };
        if is_wanted { self.write_left(entry, self.has_match) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        self.end_group()?;
        self.counters.tally(MATCHED_RECORDS, self.matched);
        self.output.drain()
    }
}
