//! `mr-split`: lists the splits of some files, or prints the records of one.

use std::path::PathBuf;

use super::sample::Sampler;
use crate::record::split::{self, Split};
use crate::record::{Chunks, Reading};
use crate::spec::Framing;
use crate::sys::Result;
use crate::sys::counters::Counter;
use crate::sys::output::Outlet;

pub const DEFAULT_SIZE: u64 = 128 << 20;

pub fn plan(paths: &[PathBuf], size: u64, framing: Framing) -> Result<Vec<Split>> {
    split::plan(&split::list(paths, None)?.files, size, framing)
}

/// The lines of a `--cuts` file.
pub fn sample(paths: &[PathBuf], sampler: &Sampler) -> Result<Vec<Vec<u8>>> {
    let framing = sampler.spec.framing;
    let splits = plan(paths, u64::MAX / 2, framing)?;
    let ranges: Vec<_> = splits.iter().flat_map(|split| &split.ranges).collect();
    let cuts = sampler.cuts(&ranges, |index, windows, size| ranges[index].sample(framing, windows, size))?;
    Ok(cuts.into_iter().map(|cut| cut.line).collect())
}

pub fn cat(split: &Split, outlet: &mut dyn Outlet) -> Result<()> {
    super::copy_records(
        Chunks::of_inputs(split.framing, &split.inputs(), Reading::usual(), &Counter::default()),
        outlet,
    )
}
