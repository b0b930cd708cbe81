//! `mr-reduce`: merges spills, and passes each partition's records through the reducer.

use std::path::PathBuf;

use super::command::StageCommand;
use super::copy::Counting;
use super::{counter, part};
use crate::aggregate::set_format;
use crate::error::{Remedy, Result, bail};
use crate::record::restoring;
use crate::sort::{OutputFormat, Resources, SortEnv, Sorted};
use crate::spec::RowFormat;
use crate::spill::{Segment, SpillSet};
use crate::stream::{ByteSink, copy_bytes};

pub(crate) struct ReduceTask {
    pub spills: Vec<PathBuf>,
    /// If this is not given, every partition that the spills hold is reduced in turn.
    pub partition: Option<u32>,
    pub reducer: Option<StageCommand>,
    /// The format of an aggregate's rows. By default it is that of the spills, or lines for a reducer.
    pub row_format: Option<RowFormat>,
    /// Whether splits may be missing or doubled.
    pub partial: bool,
}

pub(crate) fn run(task: &ReduceTask, resources: &Resources, sink: &mut dyn ByteSink) -> Result<()> {
    let mut set = SpillSet::open(&task.spills, &resources.scratch)?;
    let partitions = match task.partition {
        Some(partition) => set.narrow(partition).map(|()| vec![partition])?,
        None => set.covered_partitions(),
    };
    set.check_provenance(task.partition, task.partial)?;

    let mut spec = set.spec().clone();
    if let Some(format) = task.row_format.or(task.reducer.as_ref().map(|_| RowFormat::Lines)) {
        if spec.rows.is_none() && format != RowFormat::Lines {
            bail!(Remedy::GiveFormatToMaps => "these spills have no named columns to write as {}", format.name());
        }
        set_format(&mut spec, format)?;
    }
    let env = SortEnv::new(&spec, resources);
    let reduce = |partition, sink: &mut dyn ByteSink| {
        reduce_partition(env, partition, set.segments(Some(partition))?, task.reducer.as_ref(), sink)
    };
    if task.reducer.is_some() {
        return partitions.iter().try_for_each(|&partition| {
            part::write_records(&spec, &[], true, env.counters, sink, |part| reduce(partition, part))
        });
    }
    sink.write(spec.header_of_part(partitions[0]))?;
    restoring(&spec, sink, |sink| {
        if task.partition.is_none() && set.has_unfetched() {
            Sorted::of_segments(env, set.segments(None)?).write(OutputFormat::Records, sink)
        } else {
            partitions.iter().try_for_each(|&partition| reduce(partition, sink))
        }
    })
}

pub(super) fn reduce_partition(
    env: SortEnv,
    partition: u32,
    segments: Vec<Segment>,
    reducer: Option<&StageCommand>,
    sink: &mut dyn ByteSink,
) -> Result<()> {
    let Some(reducer) = reducer else {
        return Sorted::of_segments(env, segments).write(OutputFormat::Records, sink);
    };
    if reducer.skips_empty_input && segments.iter().all(|segment| segment.totals.records == 0) {
        return Ok(());
    }
    let feed = |input: &mut dyn ByteSink| {
        let mut input = Counting::new(input, env.spec.output_framing());
        let fed = Sorted::of_segments(env, segments).write(OutputFormat::Records, &mut input);
        env.counters.tally(counter::REDUCER_INPUT_RECORDS, input.records);
        fed
    };
    let reducer = reducer.with(|process| process.with_variable("MR_PARTITION", partition.to_string()));
    reducer.pipe_through(feed, |output| copy_bytes(output, "the reducer's output", sink))
}
