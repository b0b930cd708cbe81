//! The way of sorted entries out of the engine: through the fold, and then into records or blocks.
//!
//! A spill and a merge both end here, so each fold is written once. The sinks are chosen once for a run or a range.

mod fold;
mod join;
mod positions;
mod render;

pub(super) use render::ENTRY_HEADER_LEN;

use self::fold::{FirstOfGroup, MergedStates};
use self::join::JoinedRows;
use self::positions::{WithPositions, WithoutPositions};
use self::render::{AggregateRows, ChunkWriter, CountedRecords, PackedEntries, Records};
use super::env::SortEnv;
use crate::aggregate::{Aggregator, GroupResult};
use crate::entry::{Entry, EntrySink, EntrySource};
use crate::error::Result;
use crate::memory::{Buffer, multiversion};
use crate::spec::Fold;
use crate::spill::{BLOCK_SIZE, BlockEncoder, Drain};
use crate::stream::ByteSink;

/// The form in which entries leave the engine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OutputFormat {
    Records,
    /// Each record or key once, after its count, as `uniq -c` prints it.
    Counts,
    /// Each record after its position in the input, so that sorting these as whole records restores the input's order.
    /// Ties must be in input order.
    WithPositions,
    /// Records that were written [`Self::WithPositions`], without those.
    WithoutPositions,
    /// Packed entries, for a [`super::Cursor`].
    Entries,
    /// Blocks of about this size, for a [`crate::spill::SpillWriter`].
    Blocks {
        size: usize,
    },
}

impl OutputFormat {
    /// The blocks of a spill that another process will read.
    pub(crate) const SPILL: Self = Self::Blocks { size: BLOCK_SIZE };
}

/// Folds `entries` and passes them to `drain`, a chunk at a time. Whatever went there before them has keys below
/// `lower_bound`. `chunk` is an empty buffer, which a thread keeps from one range to the next.
pub(super) fn write_entries(
    env: &SortEnv,
    entries: impl EntrySource,
    format: OutputFormat,
    lower_bound: &[u8],
    chunk: &mut Buffer,
    drain: Drain,
) -> Result<()> {
    let (layout, size, aggregator) = (env.layout, env.budget.io_size(), Aggregator::of(env.spec));
    if let OutputFormat::Blocks { size: block_size } = format {
        let blocks = BlockEncoder::new(layout, (block_size, size), env.budget.compression, lower_bound, drain);
        return fold_and_feed(env, entries, blocks);
    }
    let (output, counts) = (ChunkWriter { chunk, size, drain }, format == OutputFormat::Counts);
    if format == OutputFormat::Entries {
        return fold_and_feed(env, entries, PackedEntries(output));
    }
    // The position is a cell of its own, so that a quote after it still starts one.
    let separator = env.spec.framing.separator();
    if format == OutputFormat::WithPositions {
        return fold_and_feed(env, entries, WithPositions { layout, separator, output });
    }
    env.counters.begin_output();
    match aggregator {
        Some(aggregator) => {
            let group = GroupResult::new(aggregator.clone(), counts, env.scratch, size);
            feed(entries, MergedStates::new(aggregator, AggregateRows { group, output }))
        }
        None if let Some(join) = env.spec.join() => feed(entries, JoinedRows::new(env, join, output)),
        None if format == OutputFormat::WithoutPositions => {
            feed(entries, WithoutPositions { layout, separator, output })
        }
        None if counts => feed(entries, CountedRecords::new(layout, output)),
        None => fold_and_feed(env, entries, Records { layout, output }),
    }
}

/// Works as [`write_entries`] does, when `entries` are all that `sink` gets.
pub(super) fn write_entries_to(
    env: &SortEnv,
    entries: impl EntrySource,
    format: OutputFormat,
    sink: &mut dyn ByteSink,
) -> Result<()> {
    let mut drain = |chunk: &mut Buffer| sink.write(chunk).map(|()| chunk.clear());
    write_entries(env, entries, format, &[], &mut Buffer::default(), &mut drain)
}

fn fold_and_feed(env: &SortEnv, entries: impl EntrySource, sink: impl EntrySink) -> Result<()> {
    match Aggregator::of(env.spec) {
        Some(aggregator) => feed(entries, MergedStates::new(aggregator, sink)),
        None => match env.spec.fold {
            Fold::None | Fold::Aggregate(_) | Fold::Join { .. } => feed(entries, sink),
            Fold::Unique => feed(entries, FirstOfGroup::new(env.layout, 1, sink)),
            Fold::PerGroup { count, .. } => feed(entries, FirstOfGroup::new(env.layout, count, sink)),
        },
    }
}

fn feed(entries: impl EntrySource, mut sink: impl EntrySink) -> Result<()> {
    multiversion!(entries.feed(&mut sink))?;
    sink.finish()
}

impl EntrySink for BlockEncoder<'_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        BlockEncoder::push(self, entry, lcp)
    }

    fn finish(&mut self) -> Result<()> {
        BlockEncoder::finish(self)
    }
}
