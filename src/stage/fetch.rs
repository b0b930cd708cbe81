//! `mr-fetch`: brings one partition of many spills into a folder. Blocks are checked, and copied as they are.

use std::path::PathBuf;

use crate::sort::Resources;
use crate::spill::folder::SpillFolder;
use crate::spill::{Description, Item, Segment, SpillFiles, SpillSet, SpillWriter};
use crate::sys::Result;
use crate::sys::counters::Counter;
use crate::sys::output::Outlet;

pub struct FetchTask {
    pub spills: Vec<PathBuf>,
    pub partition: u32,
    /// A folder, or `-` for a stream of spills on standard output.
    pub output: PathBuf,
}

pub fn run(task: &FetchTask, resources: &Resources) -> Result<()> {
    let folder = (task.output.as_os_str() != "-").then(|| SpillFolder::create(&task.output)).transpose()?;
    let mut set = SpillSet::open(&task.spills, &resources.scratch)?;
    set.narrow(task.partition)?;
    let segments = set.segments(Some(task.partition))?;
    let gauge = &resources.counters.writing;
    gauge.total.add(segments.iter().map(|segment| segment.data.len()).sum());
    for (spill, segment) in set.spills().iter().zip(segments) {
        let description = Description { only_partition: Some(task.partition), ..spill.description.clone() };
        let files = folder.as_ref().map_or_else(|| SpillFiles::create(&task.output), |folder| Ok(folder.add()?.1))?;
        files.write(&description, |writer| copy(segment, writer, &gauge.done))?;
    }
    folder.map_or(Ok(()), SpillFolder::publish)
}

fn copy(segment: Segment, writer: &mut SpillWriter, progress: &Counter) -> Result<()> {
    let expected = segment.totals;
    let mut reader = segment.into_reader();
    while let Item::Block(block) = reader.next_item()? {
        writer.write(reader.item_bytes())?;
        progress.add(block.block_len());
    }
    if writer.totals() == expected {
        Ok(())
    } else {
        Err(reader.damage("the blocks do not add up to the index's totals"))
    }
}
