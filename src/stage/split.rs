//! `mr-split`: samples the keys of some files, or prints the records of a split.

use std::path::PathBuf;

use super::sample::Sampler;
use crate::record::split::{self, Split};
use crate::record::{Chunks, Reading};
use crate::sys::Result;
use crate::sys::counters::Counters;
use crate::sys::output::Outlet;

pub const DEFAULT_SIZE: u64 = 128 << 20;

/// The lines of a `--cuts` file.
pub fn sample(files: &[PathBuf], reading: &Reading, sampler: &Sampler) -> Result<Vec<Vec<u8>>> {
    let splits = split::plan(files, u64::MAX / 2, reading)?;
    let ranges: Vec<_> = splits.iter().flat_map(|split| &split.ranges).collect();
    let cuts = sampler.cuts(&ranges, |index, windows, size| ranges[index].sample(reading, windows, size))?;
    Ok(cuts.into_iter().map(|cut| cut.line).collect())
}

pub fn cat(split: &Split, reading: &Reading, counters: &Counters, outlet: &mut dyn Outlet) -> Result<()> {
    super::copy_records(Chunks::of_inputs(reading, &split.inputs(), counters), outlet)
}
