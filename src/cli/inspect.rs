//! `mr-inspect`.

use std::ffi::OsString;
use std::fmt;
use std::io::IsTerminal;
use std::num::{NonZeroU64, NonZeroUsize};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::program::print;
use super::resources::ScratchFlags;
use crate::error::{Context, Error, Result, excerpt};
use crate::figures::counted;
use crate::files::Output;
use crate::hadoop::JavaHash;
use crate::inspect::diff::diff;
use crate::inspect::dump::{Dump, DumpStyle};
use crate::inspect::find::find;
use crate::inspect::salvage::{Salvage, Salvaged};
use crate::inspect::selection::Selection;
use crate::inspect::skew::Skew;
use crate::inspect::summary::SpillSummary;
use crate::inspect::verify::{SpillHealth, verify};
use crate::os::sizes::{Memory, parse_memory};
use crate::sort::{Budget, Resources};
use crate::spec::{Fold, Partitioner, Spec};
use crate::spill::{self, DamagedSpill, Spill, SpillSet};
use crate::stream::ByteSink;

const EXAMPLES: &str = "Examples:
  mr-inspect skew maps/
  mr-inspect find 'chr1\\t5000' maps/
  mr-inspect verify maps/
  mr-inspect salvage maps/1.spill -o saved/1";

/// Explain, search, verify and salvage spill files
#[derive(clap::Parser)]
#[command(name = "mr-inspect", arg_required_else_help = false, after_help = EXAMPLES)]
pub struct Flags {
    #[command(subcommand)]
    action: InspectAction,
}

#[derive(clap::Subcommand)]
enum InspectAction {
    /// Show each spill's settings and sizes, and each partition's records and key range
    #[command(after_help = "Example:\n  mr-inspect summary maps/1.spill")]
    Summary {
        /// Read the key ranges even of more than 32 partitions
        #[arg(long)]
        all_keys: bool,
        #[command(flatten)]
        spills: SpillArguments,
    },
    /// Print the records of each spill in turn
    #[command(after_help = "Example:\n  mr-inspect dump maps/ --partition 3 --limit 10")]
    Dump(DumpFlags),
    /// Show which spills, partitions and blocks hold a key; exit 1 if none does
    #[command(after_help = "Example:\n  mr-inspect find guest maps/")]
    Find {
        /// The first key or keys, parted by \t
        #[arg(allow_negative_numbers = true)]
        key: OsString,
        /// Show at most N records from each partition of each spill
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: u64,
        #[command(flatten)]
        spills: SpillArguments,
    },
    /// Show the balance of the partitions and the heaviest keys, over all the spills
    #[command(after_help = "Example:\n  mr-inspect skew maps/ --top 3")]
    Skew {
        /// Show N keys; with 0, only the indexes are read
        #[arg(long, value_name = "N", default_value_t = 10)]
        top: usize,
        #[command(flatten)]
        spills: SpillArguments,
    },
    /// Check checksums, order, counts, partitions and the index; exit 1 if anything is damaged
    #[command(after_help = "Example:\n  mr-inspect verify maps/")]
    Verify(SpillArguments),
    /// Copy the intact blocks to a new spill with a new index; exit 1 if anything is lost
    #[command(after_help = "Example:\n  mr-inspect salvage maps/1.spill -o saved/1")]
    Salvage {
        /// The new spill; a folder for a folder or several spills; or - for a stream
        #[arg(short, long, value_name = "NAME")]
        output: PathBuf,
        /// Where a header is lost, take the settings of this spill of the same job
        #[arg(long, value_name = "SPILL")]
        like: Option<PathBuf>,
        #[command(flatten)]
        spills: SpillArguments,
    },
    /// Show the first records that only A (<) or only B (>) has; exit 1 if there are any
    #[command(after_help = "Example:\n  mr-inspect diff first/ second/")]
    Diff {
        /// A spill, a folder of spills, or - for a stream
        a: PathBuf,
        /// Another
        b: PathBuf,
        /// Stop after N differences
        #[arg(long, value_name = "N", default_value = "10")]
        limit: NonZeroU64,
        #[command(flatten)]
        common: CommonFlags,
    },
}

#[derive(clap::Args)]
struct DumpFlags {
    /// Only those of this partition
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// Only those of this block, counted from 0 in each spill
    #[arg(long, value_name = "N")]
    block: Option<u64>,
    /// Only those from this key on; part several keys by \t
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    from: Option<OsString>,
    /// Only those up to and including this key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    to: Option<OsString>,
    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Escape each record and say where it is, as on a terminal
    #[arg(long)]
    escape: bool,
    #[command(flatten)]
    spills: SpillArguments,
}

#[derive(clap::Args)]
struct SpillArguments {
    /// Spills, folders of spills, or - for a stream
    #[arg(value_name = "SPILL", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Args)]
struct CommonFlags {
    /// Print JSON, one object a line
    #[arg(long)]
    json: bool,
    /// Peak memory of the process, as in 256M, 4G or 50%; a bare number is KiB [default: 25%]
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = parse_memory, help_heading = "Resources")]
    buffer_size: Option<Memory>,
    /// Work on N threads [default: one a core]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    parallel: Option<NonZeroUsize>,
    #[command(flatten)]
    scratch: ScratchFlags,
}

impl CommonFlags {
    fn resources(&self) -> Resources {
        let budget = Budget::new(self.buffer_size.map(Memory::bytes), self.parallel.map(usize::from));
        // Each thread holds up to 4 MiB of blocks and output. Two of them fit in what a process may use beyond -S.
        self.scratch.resources(Budget { threads: budget.threads.min(2 + (budget.memory >> 22)), ..budget })
    }
}

impl SpillArguments {
    fn open<'a>(&'a self, resources: &'a Resources) -> impl Iterator<Item = Result<Spill>> + 'a {
        self.paths.iter().flat_map(|path| spill::open_all(path, &resources.scratch))
    }
}

impl InspectAction {
    fn common(&self) -> &CommonFlags {
        match self {
            Self::Diff { common, .. } => common,
            Self::Summary { spills, .. }
            | Self::Dump(DumpFlags { spills, .. })
            | Self::Find { spills, .. }
            | Self::Skew { spills, .. }
            | Self::Verify(spills)
            | Self::Salvage { spills, .. } => &spills.common,
        }
    }
}

pub fn main(Flags { action }: Flags) -> Result<()> {
    let (resources, json) = (&action.common().resources(), action.common().json);
    let mut output = match &action {
        InspectAction::Salvage { output, .. } if output.as_os_str() == "-" => standard_error()?,
        _ => Output::create(None)?,
    };
    let progress = action.common().scratch.progress(resources, output.is_file());
    let sink = &mut InspectOutput { output: &mut output, resources };
    // Commands that ask no question leave this as it is.
    let mut is_positive = true;
    match action {
        InspectAction::Summary { all_keys, spills } => {
            spills.open(resources).try_for_each(|spill| print(&SpillSummary::of(&spill?, all_keys)?, json, sink))?
        }
        InspectAction::Dump(flags) => dump(flags, resources, sink)?,
        InspectAction::Find { key, limit, spills } => find_all(&key.into_vec(), limit, &spills, sink)?,
        InspectAction::Skew { top, spills } => {
            let set = SpillSet::open(&spills.paths, &resources.scratch)?;
            let mut skew = Skew::of(&set, top, resources)?;
            skew.advice = advise(&skew, set.spec(), top > 0);
            print(&skew, json, sink)?
        }
        InspectAction::Verify(spills) => is_positive = verify_all(&spills, resources, sink)?,
        InspectAction::Salvage { output, like, spills } => {
            let salvage = Salvage { spills: spills.paths, output, like };
            let salvaged = salvage.run(resources, &mut |damage| print(&damage, json, sink))?;
            is_positive = salvaged.is_complete;
            print(&salvaged, json, sink)?
        }
        InspectAction::Diff { a, b, limit, .. } => {
            let (a, b) = (SpillSet::open(&[a], &resources.scratch)?, SpillSet::open(&[b], &resources.scratch)?);
            let mut count = 0;
            diff([&a, &b], resources, |difference| {
                count += 1;
                print(&difference, json, sink).map(|()| count < limit.get())
            })?;
            is_positive = count == 0;
        }
    }
    drop(progress);
    output.finish()?;
    if is_positive { Ok(()) } else { Err(Error::negative(String::new())) }
}

/// Where results go. It takes the progress bar off the terminal before it writes.
struct InspectOutput<'a> {
    output: &'a mut Output,
    resources: &'a Resources,
}

impl ByteSink for InspectOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.resources.counters.begin_output();
        self.output.write(bytes)
    }
}

impl fmt::Display for Salvaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (records, blocks) = (counted(self.records, "record"), counted(self.blocks, "block"));
        let lost = self.lost_records.map_or("an unknown number".to_owned(), |lost| lost.to_string());
        write!(f, "{}: kept {records} in {blocks}, and lost {lost}", self.output)?;
        if self.is_complete { Ok(()) } else { f.write_str("; it is marked, so mr-reduce needs --partial") }
    }
}

fn standard_error() -> Result<Output> {
    let descriptor = std::os::fd::AsFd::as_fd(&std::io::stderr()).try_clone_to_owned();
    Ok(Output::stream("standard error", descriptor.context(|| "cannot write standard error")?))
}

fn dump(flags: DumpFlags, resources: &Resources, sink: &mut dyn ByteSink) -> Result<()> {
    let DumpFlags { partition, block, from, to, limit, escape, spills } = flags;
    let style = match spills.common.json {
        true => DumpStyle::Json,
        false if escape || std::io::stdout().is_terminal() => DumpStyle::Escaped,
        false => DumpStyle::Raw,
    };
    let selection = Selection { partition, block, from: from.map(OsString::into_vec), to: to.map(OsString::into_vec) };
    let mut dump = Dump { style, selection, limit, threads: resources.budget.threads };
    spills.open(resources).try_for_each(|spill| dump.print(&spill?, sink))
}

fn find_all(key: &[u8], limit: u64, spills: &SpillArguments, sink: &mut InspectOutput) -> Result<()> {
    let mut is_found = false;
    for spill in spills.open(sink.resources) {
        find(&spill?, key, limit, |found| {
            is_found = true;
            print(&found, spills.common.json, sink)
        })?;
    }
    let key = excerpt(key).replace("\\\\", "\\");
    if is_found { Ok(()) } else { Err(Error::negative(format!("no record has the key '{key}'"))) }
}

/// Returns whether every spill is valid.
fn verify_all(spills: &SpillArguments, resources: &Resources, sink: &mut dyn ByteSink) -> Result<bool> {
    let (json, mut is_valid) = (spills.common.json, true);
    for path in &spills.paths {
        for opened in DamagedSpill::open_all(path, &resources.scratch)? {
            let health = verify(opened, resources, &mut |damage| print(&damage, json, sink))?;
            is_valid &= matches!(health, SpillHealth::Valid { .. });
            print(&health, json, sink)?;
        }
    }
    Ok(is_valid)
}

/// A partition that is this many times as large as the mean delays a job.
const UNEVEN: f64 = 1.5;

fn advise(skew: &Skew, spec: &Spec, knows_keys: bool) -> Vec<String> {
    let advice: &[&str] = match (skew.hot_key(), &spec.partitioner) {
        _ if skew.total.records == 0 => &["There are no records."],
        _ if spec.partitions == 1 => &["One reducer gets everything. To share the work, raise --partitions."],
        _ if skew.partitions.len() == 1 => {
            &["These spills hold one partition. To compare it with the others, give the maps' spills."]
        }
        _ if skew.imbalance < UNEVEN => &["The partitions are even enough."],
        (Some(key), _) => return advise_on_hot_key(spec, key),
        _ if !knows_keys => &["The partitions are uneven. To see whether one key is the cause, leave out --top 0."],
        (_, Partitioner::Java(JavaHash::Fields(fields))) if !fields.ranges.is_empty() => &[
            "The job partitions by a part of each key, and these are whole keys. A part may be hot although no key is.",
            "To see, dump the largest partition and count its fields with mr-sort --count --top.",
        ],
        (_, Partitioner::Hash { .. } | Partitioner::Java(_)) => &[
            "No one key is the cause: a few heavy ones have met in a partition, or there are too few keys.",
            "Try another --partitions, or cut by a sample with --total-order.",
        ],
        (_, Partitioner::Cuts(_)) => &["The cuts do not fit these keys. Take new ones with mr-split --sample."],
        (_, Partitioner::Field(_) | Partitioner::Fixed(_)) => {
            &["The mapper chooses the partitions. Have it spread its records more evenly."]
        }
    };
    advice.iter().map(|&line| line.to_owned()).collect()
}

fn advise_on_hot_key(spec: &Spec, key: &str) -> Vec<String> {
    let mut advice =
        vec![format!("The key '{key}' alone is more than a partition's share, so more partitions will not help.")];
    if spec.fold == Fold::None {
        advice.push("If the reducer counts or sums, shrink the key in the maps with --aggregate or --combiner.".into());
    }
    advice.push(match spec.partitioner {
        Partitioner::Hash { keys } => format!(
            "If its records need not meet, spread them by {}--partition-keys {}.",
            if keys < spec.keys.len() { "" } else { "one more -k and " },
            keys + 1
        ),
        _ => "If its records need not meet, have the mapper add a suffix that spreads them.".into(),
    });
    advice.push("If it stands for a missing value, drop it in the mapper.".into());
    advice
}
