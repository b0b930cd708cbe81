//! Writes one part of a job's output: compressed if asked, counted, checksummed and synced.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::task::Recipe;
use super::{Counting, counter};
use crate::record::{OutputCompression, compressing};
use crate::sort::Resources;
use crate::sys::Result;
use crate::sys::output::{Outlet, Output, copy_bytes};

/// Enough to know a part again, after a transfer or a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartSum {
    pub len: u64,
    pub crc: u32,
}

impl PartSum {
    fn add(&mut self, bytes: &[u8]) {
        let mut crc = crc32fast::Hasher::new_with_initial(self.crc);
        crc.update(bytes);
        *self = Self { len: self.len + bytes.len() as u64, crc: crc.finalize() };
    }

    /// Sums all that `reader` has, and passes it to `outlet` if there is one.
    pub fn of(reader: impl Read, outlet: Option<&mut dyn Outlet>) -> Result<Self> {
        let mut summing = Summing { outlet, sum: Self::default() };
        copy_bytes(reader, "a part", &mut summing).map(|()| summing.sum)
    }
}

struct Summing<'a> {
    outlet: Option<&'a mut dyn Outlet>,
    sum: PartSum,
}

impl Outlet for Summing<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.sum.add(bytes);
        self.outlet.as_mut().map_or(Ok(()), |outlet| outlet.write(bytes))
    }
}

pub fn write(
    path: &Path,
    recipe: &Recipe,
    header: &[u8],
    resources: &Resources,
    fill: impl FnOnce(&mut Counting) -> Result<()>,
) -> Result<PartSum> {
    let (mut output, Resources { budget, counters, .. }) = (Output::synced(path)?, resources);
    let mut stored = Summing { outlet: Some(&mut output), sum: PartSum::default() };
    let compression = OutputCompression::new(recipe.codec, recipe.compress_level)?;
    compressing(compression, (budget.threads, budget.memory), &mut stored, |outlet| {
        outlet.write(header)?;
        let mut counted = Counting::new(outlet, recipe.spec.output_framing());
        fill(&mut counted)?;
        // Or the part's last record would run into the next part's first.
        counted.terminate()?;
        counters.tally(counter::OUTPUT_RECORDS, counted.records);
        counters.tally(counter::OUTPUT_BYTES, counted.bytes);
        Ok(())
    })?;
    let sum = stored.sum;
    output.finish().map(|()| sum)
}
