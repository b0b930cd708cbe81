//! `mr-fetch`.

use std::path::PathBuf;

use super::resources::ScratchFlags;
use crate::sort::Budget;
use crate::stage::fetch::{self, FetchTask};
use crate::sys::Result;

/// Bring one partition of many spills into a folder, verified
#[derive(clap::Parser)]
#[command(name = "mr-fetch", after_help = "Example:\n  mr-fetch --partition 0 maps/*.spill -o fetched/0")]
pub struct Flags {
    /// Spills, folders of spills, or - for a stream
    #[arg(value_name = "SPILL", required = true)]
    spills: Vec<PathBuf>,
    /// The partition to bring, from 0
    #[arg(long, value_name = "N")]
    partition: u32,
    /// The folder to put it in, or - for a stream
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    scratch: ScratchFlags,
}

pub fn main(flags: Flags) -> Result<()> {
    let resources = flags.scratch.resources(Budget::new(None, Some(1)));
    let _progress = flags.scratch.progress(&resources, true);
    fetch::run(&FetchTask { spills: flags.spills, partition: flags.partition, output: flags.output }, &resources)
}
