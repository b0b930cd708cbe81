//! `mr-reduce`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::compression::CompressionFlags;
use super::groups::row_format_parser;
use super::resources::{ResourceFlags, parse_fan_in};
use crate::error::Result;
use crate::spec::RowFormat;
use crate::stage::reduce::{self, ReduceTask};
use crate::stage::{Role, StageCommand};

/// Merge spills, and stream their records through a reducer
#[derive(clap::Parser)]
#[command(name = "mr-reduce", after_help = "Example:\n  mr-reduce fetched/0 --reducer 'uniq -c' -o part-00000")]
pub struct Flags {
    /// Spills, folders of spills, or - for a stream
    #[arg(value_name = "SPILL", required = true)]
    spills: Vec<PathBuf>,
    /// Write to FILE, which appears only when it is whole [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    compression: CompressionFlags,
    /// Take only this partition [default: each in turn]
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// Pass each partition's records through this bash command
    #[arg(long, value_name = "CMD")]
    reducer: Option<OsString>,
    /// Write an aggregate's rows in this format [default: as the maps were told, or lines for a reducer]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = row_format_parser())]
    output_format: Option<RowFormat>,
    /// Go on although a split is missing or doubled
    #[arg(long)]
    partial: bool,
    /// Run as one task of a job, with the settings in FILE
    #[arg(long, value_name = "FILE", exclusive = true, hide_short_help = true)]
    task: Option<PathBuf>,
    #[command(flatten)]
    resources: ResourceFlags,
    /// Merge at most N spills at once [default: as many as memory allows]
    #[arg(long, value_name = "N", value_parser = parse_fan_in)]
    factor: Option<usize>,
}

pub fn main(flags: Flags) -> Result<()> {
    if let Some(file) = &flags.task {
        return crate::stage::task::serve(file);
    }
    let mut resources = flags.resources.resources(flags.factor);
    let path = flags.output.as_deref().filter(|path| path.as_os_str() != "-");
    let reducer = flags.reducer.map(|script| StageCommand::new(Role::Reducer, &script));
    let task = ReduceTask {
        spills: flags.spills,
        partition: flags.partition,
        reducer,
        row_format: flags.output_format,
        partial: flags.partial,
    };
    flags
        .compression
        .write_output(path, &flags.resources, &mut resources, |resources, sink| reduce::run(&task, resources, sink))
}
