//! The folds, which decide what becomes of entries with equal keys.

use crate::aggregate::Aggregator;
use crate::entry::{Entry, EntrySink, Layout};
use crate::error::Result;
use crate::memory::Buffer;

/// The fold of `-u` and `--per-group`, which keeps the first few records of each group.
pub(super) struct FirstOfGroup<S> {
    layout: Layout,
    most: u64,
    /// How many entries of the current group there have been.
    passed: u64,
    sink: S,
}

impl<S> FirstOfGroup<S> {
    pub(super) fn new(layout: Layout, most: u64, sink: S) -> Self {
        Self { layout, most, passed: 0, sink }
    }
}

impl<S: EntrySink> EntrySink for FirstOfGroup<S> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        self.passed = if self.layout.continues(entry, lcp) { self.passed + 1 } else { 1 };
        if self.passed > self.most {
            return Ok(());
        }
        // The entry has the same LCP with every entry of the previous group, and so with the one that was kept.
        self.sink.push(self.layout.single_copy(entry), lcp)
    }

    fn finish(&mut self) -> Result<()> {
        self.sink.finish()
    }
}

/// The fold of `--aggregate`: one entry for each key, with the states merged.
pub(super) struct MergedStates<'a, S> {
    aggregator: Aggregator<'a>,
    key: Buffer,
    state: Buffer,
    merged: Buffer,
    /// The group prefix length and the LCP of the entry that is being held back.
    held: Option<(usize, usize)>,
    sink: S,
}

impl<'a, S: EntrySink> MergedStates<'a, S> {
    pub(super) fn new(aggregator: Aggregator<'a>, sink: S) -> Self {
        let (key, state, merged) = Default::default();
        Self { aggregator, key, state, merged, held: None, sink }
    }

    #[inline(always)]
    fn release(&mut self) -> Result<()> {
        let Some((group_prefix_len, lcp)) = self.held.take() else { return Ok(()) };
        self.sink.push(Entry { key: self.key.padded(), group_prefix_len, payload: self.state.padded() }, lcp)
    }
}

impl<S: EntrySink> EntrySink for MergedStates<'_, S> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        if self.held.is_some() && lcp == entry.key.len() {
            if !self.aggregator.merge(&mut self.state, entry.payload.bytes(), &mut self.merged)? {
                std::mem::swap(&mut self.state, &mut self.merged);
            }
            return Ok(());
        }
        self.release()?;
        self.key.replace(entry.key);
        self.state.replace(entry.payload);
        self.held = Some((entry.group_prefix_len, lcp));
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.release()?;
        self.sink.finish()
    }
}
