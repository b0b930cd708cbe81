//! Decides from the memory how many runs a pass takes, how many threads it has, and how large their ranges are.
//!
//! The *weight* of a run or a range is about how many bytes of output it makes.

use super::loser_tree::{LEAST_BATCH, leaf_batch_size};
use crate::sort::budget::Budget;
use crate::sort::buffer::SortedBuffer;
use crate::sort::env::SortEnv;
use crate::sort::output::OutputFormat;
use crate::spill::Segment;
use crate::stream::OrderedOutput;

/// Up to this many runs are merged at once, even if that leaves memory for only one thread.
const NARROW_MERGE: usize = 64;
/// A block at the boundary of two ranges is read for both. Ranges this many blocks long keep that to about 4%.
const BLOCKS_PER_RANGE: u64 = 24;
/// A range fills at least this many output chunks, so that setting it up costs little beside merging it.
const CHUNKS_PER_RANGE: u64 = 8;
/// Each thread gets at least this many ranges, so that the threads finish at about the same time.
const RANGES_PER_THREAD: u64 = 4;
/// What a reader of a stored run takes besides its blocks and batches.
const READER_OVERHEAD: usize = 4096;

pub(super) struct MergePlan {
    pub output: OrderedOutput,
    pub range_weight: u64,
    /// Whether the memory allows every thread, and ranges so long that the blocks which are read twice hardly matter.
    pub is_roomy: bool,
}

impl MergePlan {
    pub(super) fn new(
        env: &SortEnv,
        stored: &[Segment],
        buffers: &[SortedBuffer],
        memory: usize,
        format: OutputFormat,
    ) -> Self {
        let (budget, chunk_size) = (&env.budget, env.budget.io_size() as u64);
        // A sink that counts holds a record back, besides the one that it renders and its output.
        let holds_entries = format == OutputFormat::Counts || env.spec.is_aggregated() || env.spec.join().is_some();
        let sink_copies = if holds_entries { 4 } else { 1 };
        let buffer_reader =
            |buffer: &SortedBuffer| 2 * (LEAST_BATCH + if buffer.merges_in_place() { 0 } else { buffer.longest() });
        let per_thread = stored.iter().map(|segment| reader_memory(budget, segment)).sum::<usize>()
            + buffers.iter().map(buffer_reader).sum::<usize>()
            + sink_copies * buffers.iter().map(SortedBuffer::longest).max().unwrap_or(0)
            + thread_memory(budget, stored.len() + buffers.len());
        let weight = total_weight(stored, buffers);
        let useful_threads = budget.threads.min((weight / chunk_size) as usize).max(1);
        // Half of the memory is for output that waits its turn.
        let threads = useful_threads.min(memory / 2 / per_thread).max(1);
        let backlog = memory.saturating_sub(threads * per_thread);
        let mean_block = |segment: &Segment| segment.totals.output_bytes / segment.totals.blocks.max(1);
        let reread: u64 = stored.iter().map(mean_block).sum();
        let ideal = reread.saturating_mul(BLOCKS_PER_RANGE).max(CHUNKS_PER_RANGE * chunk_size);
        let range_weight = match threads {
            // Nothing waits for a single thread, so its ranges may be longer.
            1 => ideal.saturating_mul(4),
            _ => ideal.min((backlog / threads) as u64).min(weight / (RANGES_PER_THREAD * threads as u64)),
        };
        let is_roomy = threads == useful_threads
            && per_thread <= memory
            && (threads == 1 || (backlog / threads) as u64 >= (ideal / 4).min(weight / 8));
        let backlog = backlog.min(range_weight.saturating_mul(2 * threads as u64) as usize);
        Self { output: OrderedOutput { threads, backlog }, range_weight, is_roomy }
    }
}

/// How many runs from the start of `segments` one pass can take. That is at least two, if there are two.
pub(super) fn fan_in(budget: &Budget, segments: &[Segment], memory: usize) -> usize {
    let fitting = |limit: usize| {
        let (mut sum, mut largest, mut count) = (0, 0, 0);
        let fits = |segment: &&Segment| {
            let need = reader_memory(budget, segment);
            (sum, largest, count) = (sum + need, need.max(largest), count + 1);
            // The longest record is allowed for on top of the budget.
            let longest = if largest > budget.long_record() { largest } else { 0 };
            sum - longest + thread_memory(budget, count) <= limit
        };
        segments.iter().take(budget.fan_in).take_while(fits).count()
    };
    // One more pass is better than idling over half of the threads, but several more passes are not.
    let threads = budget.threads.div_ceil(2).max(budget.threads.min(2));
    fitting(memory / 2 / threads).max(fitting(memory).min(NARROW_MERGE)).max(2).min(segments.len())
}

/// What one thread needs to read `segment`: a block as stored and as decompressed, and the smallest batch.
fn reader_memory(budget: &Budget, segment: &Segment) -> usize {
    let block = segment.totals.largest_block.min(u32::MAX.into()) as usize;
    // A block much longer than usual may be one entry, and a batch holds two of those with room to grow.
    let long_entries = if block > 2 * budget.scratch_block_size() { 3 * block } else { 0 };
    2 * block + long_entries + 2 * LEAST_BATCH + READER_OVERHEAD
}

/// What a thread needs besides its readers: its output, and larger batches if the runs are few.
fn thread_memory(budget: &Budget, runs: usize) -> usize {
    2 * budget.io_size() + 2 * runs * (leaf_batch_size(budget.batch_size(), runs) - LEAST_BATCH)
}

pub(super) fn total_weight(stored: &[Segment], buffers: &[SortedBuffer]) -> u64 {
    let stored = stored.iter().map(|segment| segment.totals.output_bytes);
    stored.chain(buffers.iter().map(|buffer| buffer.used() as u64)).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sort::Resources;
    use crate::spec::Spec;

    #[test]
    fn a_pass_stays_within_its_memory_and_wastes_few_reads() {
        let (spec, resources) = (Spec::plain(), Resources::new(Some(1 << 20), Some(1), Vec::new()));
        let empty = crate::spill::write_run_to_scratch(&resources.scratch, |_| Ok(())).unwrap().whole();
        for (memory, threads, runs) in [(1, 2, 900), (16, 2, 300), (256, 2, 20), (256, 8, 4000), (4096, 32, 500)] {
            let budget = Budget { memory: memory << 20, threads, ..resources.budget };
            let (env, memory) = (SortEnv { budget, ..SortEnv::new(&spec, &resources) }, budget.merge_memory(0));
            let (mut run, block) = (empty.clone(), budget.scratch_block_size() as u64);
            (run.totals.largest_block, run.totals.output_bytes) = (block, budget.buffer_size() as u64);
            run.totals.blocks = run.totals.output_bytes / block;
            let runs = vec![run.clone(); fan_in(&budget, &vec![run; runs], memory)];
            let plan = MergePlan::new(&env, &runs, &[], memory, OutputFormat::Records);

            let OrderedOutput { threads: used, backlog } = plan.output;
            let blocks_held = used * runs.len() * 2 * block as usize;
            assert!(runs.len() >= 20 && 2 * used >= threads, "{} runs on {used} threads", runs.len());
            assert!(blocks_held + backlog <= memory, "{blocks_held} + {backlog} of {memory}");
            assert!(!plan.is_roomy || plan.range_weight >= 6 * block * runs.len() as u64);
        }
    }
}
