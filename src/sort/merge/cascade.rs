//! Writes runs to scratch, and merges them into longer runs when there are too many for one pass.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::pass::Pass;
use super::plan::{MergePlan, fan_in};
use crate::error::Result;
use crate::sort::budget::Budget;
use crate::sort::buffer::SortedBuffer;
use crate::sort::env::SortEnv;
use crate::sort::output::{OutputFormat, write_entries_to};
use crate::spill::{self, Segment, SpillWriter};
use crate::stream::ByteSink;
use crate::threads::{into_inner, lock, on_threads};

/// Each run in scratch takes a little memory, so some are merged early when there are this many.
const MOST_RUNS: usize = 4096;

/// Spills and merges runs until one pass can take all that are left, and then writes that pass.
pub(crate) fn merge_runs(
    env: SortEnv,
    mut stored: Vec<Segment>,
    mut buffers: Vec<SortedBuffer>,
    format: OutputFormat,
    sink: &mut dyn ByteSink,
) -> Result<()> {
    let budget = env.budget;
    stored.retain(|segment| !segment.data.is_empty() || segment.totals.entries > 0);
    buffers.iter_mut().for_each(SortedBuffer::trim);
    buffers.sort_by_key(|buffer| Reverse(buffer.used()));
    let mut memory;
    loop {
        memory = budget.merge_memory(buffers.iter().map(SortedBuffer::used).sum());
        let fits = fan_in(&budget, &stored, memory) == stored.len() && stored.len() + buffers.len() <= budget.fan_in;
        let is_roomy = || MergePlan::new(&env, &stored, &buffers, memory, format).is_roomy;
        if stored.is_empty() || buffers.is_empty() || (fits && is_roomy()) {
            break;
        }
        // Spill buffers to free memory for the merge, one per thread, in parallel.
        let (leaving, runs) = (buffers.split_off(buffers.len().saturating_sub(budget.threads)), Mutex::new(stored));
        spill_in_parallel(&budget, leaving, |buffer| spill_to_scratch(env, buffer, &runs))?;
        stored = into_inner(runs);
    }
    // Neighbours are merged from left to right, and then again from the left, so each sweep rewrites a run once.
    let mut start = 0;
    while let excess @ 1.. = stored.len() - fan_in(&budget, &stored, memory) {
        if start + 1 >= stored.len() {
            start = 0;
        }
        // No more runs are rewritten than it takes for the rest to fit the last pass.
        let count = fan_in(&budget, &stored[start..], memory).min(excess + 1);
        let merged = merge_to_scratch(env, stored.drain(start..start + count).collect(), memory)?;
        stored.insert(start, merged);
        start += 1;
    }
    Pass { env, stored, buffers: &buffers, memory }.write(format, &env.counters.writing, sink)
}

/// Spills and frees `buffers`, several at a time unless they have long records.
pub(crate) fn spill_in_parallel(
    budget: &Budget,
    buffers: Vec<SortedBuffer>,
    spill: impl Fn(&SortedBuffer) -> Result<()> + Sync,
) -> Result<()> {
    let has_long_records = buffers.iter().any(|buffer| buffer.longest() > budget.long_record());
    let threads = if has_long_records { 1 } else { budget.threads.min(buffers.len()) };
    let buffers = Mutex::new(buffers);
    on_threads(threads, || std::iter::from_fn(|| lock(&buffers).pop()).try_for_each(|buffer| spill(&buffer)))
}

/// Writes a buffer that is leaving memory, whether for scratch or for a map's spill.
pub(crate) fn write_buffer(
    env: &SortEnv,
    run: &SortedBuffer,
    format: OutputFormat,
    sink: &mut dyn ByteSink,
) -> Result<()> {
    env.counters.runs_spilled.add(1);
    write_entries_to(env, run.entries(env.layout), format, sink)
}

/// Writes `buffer` to scratch on this thread, and adds it to `runs`.
pub(crate) fn spill_to_scratch(mut env: SortEnv, buffer: &SortedBuffer, runs: &Mutex<Vec<Segment>>) -> Result<()> {
    let run = write_run(&env, |format, writer| write_buffer(&env, buffer, format, writer))?;
    let mut runs = lock(runs);
    runs.push(run);
    if runs.len() >= MOST_RUNS {
        // The other threads go on sorting, in their own memory.
        let memory = env.budget.merge_memory(env.budget.sort_memory()) / 2;
        env.budget.threads = 1;
        runs.sort_by_key(|run| run.totals.raw_bytes);
        let count = fan_in(&env.budget, &runs, memory);
        let merged = merge_to_scratch(env, runs.drain(..count).collect(), memory)?;
        runs.push(merged);
    }
    Ok(())
}

fn merge_to_scratch(env: SortEnv, stored: Vec<Segment>, memory: usize) -> Result<Segment> {
    env.counters.extra_merges.add(1);
    let pass = Pass { env, stored, buffers: &[], memory };
    write_run(&env, |format, writer| pass.write(format, &env.counters.merging, writer))
}

/// Writes a run to scratch. `fill` must give it blocks in the format that it is passed.
pub(super) fn write_run(
    env: &SortEnv,
    fill: impl FnOnce(OutputFormat, &mut SpillWriter) -> Result<()>,
) -> Result<Segment> {
    let format = OutputFormat::Blocks { size: env.budget.scratch_block_size() };
    Ok(spill::write_run_to_scratch(env.scratch, |writer| fill(format, writer))?.whole())
}
