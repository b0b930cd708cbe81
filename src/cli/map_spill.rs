//! `mr-map-spill`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::compression::CompressionFlags;
use super::keys::MapOutputFlags;
use super::records::report_dropped_lines;
use super::resources::ResourceFlags;
use crate::error::Result;
use crate::record::{Input, Split};
use crate::spec::Side;
use crate::stage::map::{self, MapSource};
use crate::stage::split::read_plan;
use crate::stage::{Role, StageCommand, learn_from_inputs};
use crate::storage;

/// Run a mapper, then partition and sort its output into spills
///
/// Without -t fields end at tabs, and without -k the key is the first field.
#[derive(clap::Parser)]
#[command(name = "mr-map-spill")]
#[command(mut_arg("compress", |flag| flag.requires("map_only")))]
#[command(mut_arg("compress_level", |flag| flag.requires("map_only")))]
#[command(after_help = "Example:\n  mr-map-spill book.txt --mapper \"tr -s ' ' '\\n'\" --partitions 4 -o spills/1")]
pub struct Flags {
    /// Files and folders to read; none, or -, is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Read this split, a line from mr-split
    #[arg(long, conflicts_with = "inputs", value_parser = super::records::parse_split)]
    split: Option<Split>,
    /// Take the header and the spelling of values from the first splits in FILE, as a job does
    #[arg(long, value_name = "FILE", requires = "split")]
    plan: Option<PathBuf>,
    /// The folder for the spills, or - for one spill on standard output
    #[arg(short, long, value_name = "DIR", required = true)]
    output: Option<PathBuf>,
    /// Pass each file's records through this bash command first
    #[arg(long, value_name = "CMD")]
    mapper: Option<OsString>,
    /// Pass each spill's records through this bash command, which must keep their keys
    #[arg(long, value_name = "CMD")]
    combiner: Option<OsString>,
    /// Write the records unsorted, to the file that -o names
    #[arg(long, conflicts_with_all = ["combiner", "aggregate", "per_group", "partitions", "cuts", "partition_field", "unique"])]
    map_only: bool,
    #[command(flatten)]
    compression: CompressionFlags,
    /// Run as one task of a job, with the settings in FILE
    #[arg(long, value_name = "FILE", exclusive = true, hide_short_help = true)]
    task: Option<PathBuf>,
    #[command(flatten)]
    shuffle: MapOutputFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    /// Sort and spill a buffer when it is this full
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = parse_percent)]
    spill_percent: u8,
}

/// Hadoop writes it as a fraction.
fn parse_percent(text: &str) -> Result<u8, &'static str> {
    let percent = match text.trim_end_matches('%').parse::<f64>() {
        Ok(fraction) if fraction <= 1.0 && text.contains('.') && !text.ends_with('%') => fraction * 100.0,
        number => number.unwrap_or(0.0),
    };
    (1.0..=100.0).contains(&percent).then_some((percent + 0.5) as u8).ok_or("give 1 to 100, or a fraction such as 0.8")
}

pub fn main(flags: Flags) -> Result<()> {
    if let Some(file) = &flags.task {
        return crate::stage::task::serve(file);
    }
    let mut spec = flags.shuffle.spec(flags.combiner.is_some(), false)?;
    let cuts = flags.shuffle.cuts_file()?;
    let mut inputs = flags.split.as_ref().map_or_else(|| inputs(flags.inputs), |split| Ok(split.inputs()))?;
    let mut input_format = flags.shuffle.keys.records.input_format(&spec);
    flags.split.iter().for_each(|split| input_format.follow_plan(split.framing));
    let planned = flags.plan.as_deref().map(read_plan).transpose()?;
    let mut all_inputs = planned.map(|splits| splits.iter().flat_map(Split::inputs).collect::<Vec<_>>());
    learn_from_inputs(
        &mut spec,
        &mut input_format,
        all_inputs.as_mut().unwrap_or(&mut inputs),
        flags.mapper.is_some(),
    )?;
    cuts.iter().try_for_each(|cuts| cuts.apply(&mut spec))?;
    let mapper = flags.mapper.map(|script| StageCommand::new(Role::Mapper, script));
    let source = MapSource { inputs, input_format, split: flags.split, mapper, side: Side::Left };
    let combiner = flags.combiner.map(|script| StageCommand::new(Role::Combiner, script));
    let mut resources = flags.resources.resources(None);
    resources.budget.spill_percent = flags.spill_percent;
    let path = flags.output.unwrap_or_default();
    if flags.map_only {
        let path = Some(path.as_path()).filter(|path| path.as_os_str() != "-");
        flags.compression.write_output(path, &flags.resources, &mut resources, |resources, sink| {
            map::run_unsorted(&source, &spec, &resources.counters, sink)
        })?;
    } else {
        let _progress = flags.resources.scratch.progress(&resources, true);
        map::run(&source, &spec, combiner.as_ref(), &path, &resources)?;
    }
    report_dropped_lines("mr-map-spill", &resources.counters);
    Ok(())
}

/// A folder stands for the files in it.
fn inputs(arguments: Vec<PathBuf>) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for input in Input::from_arguments(arguments) {
        match input {
            Input::File(path) if storage::is_dir(&path) => {
                inputs.extend(storage::list(&[path], Default::default())?.files.into_iter().map(Input::File))
            }
            input => inputs.push(input),
        }
    }
    Ok(inputs)
}
