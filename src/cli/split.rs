//! `mr-split`.

use std::path::PathBuf;

use serde_json::json;

use super::keys::KeyFlags;
use super::records::{parse_split, report_dropped_lines};
use super::resources::parse_bytes;
use crate::counters::Counters;
use crate::error::{Result, shown};
use crate::files::Output;
use crate::record::Input;
use crate::record::split::{Split, plan};
use crate::spec::{Partitioner, Spec};
use crate::stage::{Grain, Role, Sampler, StageCommand, encoded_cuts, learn_from_inputs, map, split};
use crate::storage::{FileRange, ListPolicy, list};
use crate::stream::ByteSink;

/// Plan input splits: print one line for each, and copy no data
///
/// Splits end where records end. Small files share a split, and a compressed file is never cut.
#[derive(clap::Parser)]
#[command(name = "mr-split")]
#[command(after_help = "Example:\n  mr-split --size 64M logs/ | head -1 | xargs mr-split --cat")]
pub struct Flags {
    /// Files and folders; in folders, names that start with _ or . are skipped
    #[arg(value_name = "INPUT", required_unless_present_any = ["cat", "plan"])]
    inputs: Vec<PathBuf>,
    /// About how many bytes a split gets [default: 128M]
    #[arg(long, visible_alias = "split-size", value_parser = parse_bytes)]
    size: Option<u64>,
    /// Print the records of one split instead
    #[arg(long, value_name = "SPLIT", value_parser = parse_split, conflicts_with_all = ["inputs", "size", "json"])]
    cat: Option<Split>,
    /// Describe each split as a line of JSON
    #[arg(long)]
    json: bool,
    /// Print the cut keys for N ordered partitions instead, for --cuts; the flags below are for this
    #[arg(long, value_name = "N", conflicts_with_all = ["cat", "size", "json"])]
    sample: Option<u32>,
    /// Sample the output of this bash command
    #[arg(long, value_name = "CMD", requires = "sample")]
    mapper: Option<std::ffi::OsString>,
    /// Cut by the first N keys
    #[arg(long, value_name = "N", default_value = "1")]
    partition_keys: usize,
    /// Sample the splits in FILE, which has the lines of an earlier mr-split
    #[arg(long, value_name = "FILE", requires = "sample", conflicts_with = "inputs")]
    plan: Option<PathBuf>,
    /// Print the cuts as they compare, which only a map with the same keys can use
    #[arg(long, requires = "sample")]
    encoded: bool,
    /// Let a cut fall between records with equal keys, so that a hot key can span partitions
    #[arg(long, requires = "encoded", conflicts_with_all = ["partition_keys", "unique"])]
    within_groups: bool,
    #[command(flatten)]
    keys: KeyFlags,
}

pub fn main(flags: Flags) -> Result<()> {
    let mut output = Output::create(None)?;
    let keys = if flags.sample.is_some() { flags.keys.stage_spec()? } else { flags.keys.sort_spec()? };
    let partitioner = Partitioner::Hash { keys: flags.partition_keys };
    let mut spec = Spec { partitions: flags.sample.unwrap_or(1), partitioner, ..keys };
    spec.validate()?;
    if flags.within_groups {
        flags.keys.add_other_cells(&mut spec)?;
    }
    let files = list(&flags.inputs, ListPolicy::default())?.files;
    let mut input_format = flags.keys.records.input_format(&spec);
    let planned = flags.plan.as_deref().map(split::read_plan).transpose()?;
    let splits = planned.as_deref().unwrap_or(flags.cat.as_slice());
    let mut inputs: Vec<_> =
        files.iter().cloned().map(Input::File).chain(splits.iter().flat_map(Split::inputs)).collect();
    input_format.only_plans = flags.cat.is_none() && flags.sample.is_none() && !flags.keys.has_keys();
    splits.first().inspect(|split| input_format.follow_plan(split.framing));
    match flags.sample {
        Some(_) => learn_from_inputs(&mut spec, &mut input_format, &mut inputs, flags.mapper.is_some())?,
        None => input_format.resolve(&mut spec, &mut inputs, false)?,
    }
    if let Some(split) = &flags.cat {
        input_format.framing = split.framing;
        let counters = Counters::default();
        split::cat(split, &input_format, &counters, &mut output)?;
        report_dropped_lines("mr-split", &counters);
    } else if let Some(partitions) = flags.sample {
        let mapper = flags.mapper.map(|script| {
            map::with_header(&StageCommand::new(Role::Mapper, script).with(|mapper| mapper.silenced()), &input_format)
        });
        let grain = if flags.within_groups { Grain::Records } else { Grain::Keys(flags.partition_keys) };
        let splits = planned.map_or_else(|| plan(&files, u64::MAX / 2, &input_format), Ok)?;
        let sampler = Sampler { spec: &spec, mapper: mapper.as_ref(), partitions, grain };
        let cuts = split::sample(&splits, &input_format, &sampler)?;
        let lines: Vec<_> = match flags.encoded {
            true => encoded_cuts::lines(cuts.iter().map(|cut| &cut.key)).map(String::into_bytes).collect(),
            false => cuts.into_iter().map(|cut| cut.line).collect(),
        };
        lines.into_iter().try_for_each(|line| output.write(&[&line[..], b"\n"].concat()))?;
    } else {
        for split in plan(&files, flags.size.unwrap_or(split::DEFAULT_SIZE), &input_format)? {
            output.write((if flags.json { to_json(&split) } else { split.to_string() } + "\n").as_bytes())?;
        }
    }
    output.finish()
}

fn to_json(split: &Split) -> String {
    let describe =
        |range: &FileRange| json!({"path": shown(&range.path).to_string(), "start": range.start, "end": range.end});
    let ranges: Vec<_> = split.ranges.iter().map(describe).collect();
    json!({"split": split.to_string(), "number": split.number, "count": split.count, "ranges": ranges}).to_string()
}
