//! `mr-inspect`.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::print;
use super::resources::ScratchFlags;
use crate::inspect::dump::{Dump, Style};
use crate::inspect::summary::Summary;
use crate::inspect::verify::{Verdict, verify};
use crate::sort::{Budget, Resources};
use crate::spill::{self, Spill};
use crate::sys::output::Output;
use crate::sys::{Error, Result};

/// Explain and verify spill files
#[derive(clap::Parser)]
#[command(name = "mr-inspect", arg_required_else_help = false, after_help = "Example:\n  mr-inspect verify maps/")]
pub struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each spill's settings, records and sizes, by partition
    Summary(Spills),
    /// Print the records of each spill in turn
    Dump {
        /// Only those of this partition
        #[arg(long, value_name = "N")]
        partition: Option<u32>,
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        /// Escape each record and say where it is, as on a terminal
        #[arg(long)]
        escape: bool,
        #[command(flatten)]
        spills: Spills,
    },
    /// Check checksums, order, counts and the index; exit 1 if anything is damaged
    Verify(Spills),
}

#[derive(clap::Args)]
struct Spills {
    /// Spills, folders of spills, or - for a stream
    #[arg(value_name = "SPILL", required = true)]
    paths: Vec<PathBuf>,
    /// Print JSON, one object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scratch: ScratchFlags,
}

impl Spills {
    fn open<'a>(&'a self, resources: &'a Resources) -> impl Iterator<Item = Result<Spill>> + 'a {
        self.paths.iter().flat_map(|path| spill::open_all(path, &resources.scratch))
    }
}

pub fn main(flags: Flags) -> Result<()> {
    let (Action::Summary(spills) | Action::Dump { spills, .. } | Action::Verify(spills)) = &flags.action;
    let resources = spills.scratch.resources(Budget::new(None, Some(1)));
    let mut output = Output::create(None)?;
    match flags.action {
        Action::Summary(_) => {
            spills.open(&resources).try_for_each(|spill| print(&Summary::of(&spill?)?, spills.json, &mut output))?
        }
        Action::Dump { partition, limit, escape, .. } => {
            let style = match spills.json {
                true => Style::Json,
                false if escape || std::io::stdout().is_terminal() => Style::Escaped,
                false => Style::Raw,
            };
            let mut dump = Dump { style, partition, limit: limit.unwrap_or(u64::MAX) };
            spills.open(&resources).try_for_each(|spill| dump.print(&spill?, &mut output))?;
        }
        Action::Verify(_) => {
            let mut is_damaged = false;
            for spill in spills.open(&resources) {
                let progress = spills.scratch.progress(&resources, true);
                let verdict = verify(spill, &resources.counters.reading)?;
                drop(progress);
                is_damaged |= matches!(verdict, Verdict::Damaged { .. });
                print(&verdict, spills.json, &mut output)?;
            }
            if is_damaged {
                return Err(Error::Negative(String::new()));
            }
        }
    }
    output.finish()
}
