//! `mr-merge`: merges spills into one, partition by partition.

use std::path::PathBuf;

use crate::bail;
use crate::sort::{Engine, Resources};
use crate::spec::Ties;
use crate::spill::{Description, SpillFiles, SpillSet};
use crate::sys::Result;

pub struct MergeTask {
    pub spills: Vec<PathBuf>,
    pub partition: Option<u32>,
    /// The new spill's name, or `-` for standard output.
    pub output: PathBuf,
}

pub fn run(task: &MergeTask, resources: &Resources) -> Result<()> {
    let files = SpillFiles::create(&task.output)?;
    let mut set = SpillSet::open(&task.spills, &resources.scratch)?;
    let only_partition = match (task.partition, &set.fetched_partitions()[..]) {
        (Some(partition), _) => set.narrow(partition).map(|()| Some(partition))?,
        (None, []) => None,
        (None, &[only]) if !set.has_unfetched() || set.spec().partitions == 1 => Some(only),
        _ => bail!("these spills do not all hold the same partitions; choose one with --partition"),
    };
    let holdings = set.holdings(only_partition);
    holdings.refuse_doubles("leave one out")?;
    if set.spec().ties == Ties::InputOrder {
        holdings.refuse_mixed_plans()?;
    }
    let description =
        Description { spec: set.spec().clone(), only_partition, holds: holdings.iter().cloned().collect() };
    let segments = set.segments(only_partition)?;
    files.write(&description, |writer| Engine::new(set.spec(), resources).merge(segments, super::SPILL_FORM, writer))
}
