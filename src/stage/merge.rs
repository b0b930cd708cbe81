//! `mr-merge`: merges spills into one, partition by partition.

use std::path::{Path, PathBuf};

use super::combine;
use super::command::StageCommand;
use crate::error::{Remedy, Result, bail};
use crate::sort::{Resources, SortEnv, Sorted};
use crate::spill::{Description, Spill, SpillFiles, SpillSet, dir};

/// `output` is the new spill's name, or `-` for standard output.
pub(crate) fn run(
    spills: &[PathBuf],
    partition: Option<u32>,
    combiner: Option<&StageCommand>,
    output: &Path,
    resources: &Resources,
) -> Result<()> {
    let files = SpillFiles::create(output)?;
    let mut set = SpillSet::open(spills, &resources.scratch)?;
    let replaced = dir::file_pair(output).0.canonicalize().ok();
    let is_replaced =
        |spill: &Spill| replaced.is_some() && spill.path.as_ref().and_then(|path| path.canonicalize().ok()) == replaced;
    if let Some(spill) = set.spills().iter().find(|spill| partition.is_some() && is_replaced(spill)) {
        bail!(Remedy::NameAnotherOutput => "{} would lose its other partitions", spill.name);
    }
    let only_partition = match (partition, &set.fetched_partitions()[..]) {
        (Some(partition), _) => set.narrow(partition).map(|()| Some(partition))?,
        (None, []) => None,
        (None, &[only]) if !set.has_unfetched() || set.spec().partitions == 1 => Some(only),
        _ => bail!(Remedy::ChoosePartition => "these spills do not all hold the same partitions"),
    };
    let provenances = set.provenances(only_partition)?;
    provenances.refuse_duplicates(Remedy::DropDuplicate)?;
    let description =
        Description { spec: set.spec().clone(), only_partition, holds: provenances.iter().cloned().collect() };
    let segments = set.segments(only_partition)?;
    let combiner = combiner.filter(|_| segments.iter().any(|segment| segment.totals.records > 0));
    let env = combine::env_beside(combiner, SortEnv::new(set.spec(), resources))?;
    files.write(&description, |writer| combine::write_run(env, combiner, Sorted::of_segments(env, segments), writer))
}
