//! Writes one part of a job's output: compressed if asked, counted, checksummed and synced.

use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Counting, counter};
use crate::spec::Framing;
use crate::sys::counters::Counters;
use crate::sys::output::{Outlet, Output};
use crate::sys::{Context, Result, shown};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartCodec {
    Gzip,
    Zstd,
}

impl PartCodec {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }
}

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
        super::copy_bytes(reader, "a part", &mut summing).map(|()| summing.sum)
    }
}

struct Summing<'a> {
    outlet: Option<&'a mut dyn Outlet>,
    sum: PartSum,
}

impl Write for Summing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sum.add(bytes);
        self.outlet.as_mut().map_or(Ok(()), |outlet| outlet.write(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outlet for Summing<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).context(|| "cannot write a part")
    }
}

struct Compressor<W>(W);

impl<W: Write + Send> Outlet for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).context(|| "cannot compress a part")
    }
}

pub fn write(
    path: &Path,
    (codec, framing): (Option<PartCodec>, Framing),
    counters: &Counters,
    fill: impl FnOnce(&mut Counting) -> Result<()>,
) -> Result<PartSum> {
    let mut output = Output::synced(path)?;
    let mut stored = Summing { outlet: Some(&mut output), sum: PartSum::default() };
    let fill = |outlet: &mut dyn Outlet| {
        let mut counted = Counting::new(outlet, framing);
        fill(&mut counted)?;
        // Or the part's last record would run into the next part's first.
        counted.terminate()?;
        counters.tally(counter::OUTPUT_RECORDS, counted.records);
        counters.tally(counter::OUTPUT_BYTES, counted.bytes);
        Ok(())
    };
    let failed = || format!("cannot write {}", shown(path));
    match codec {
        None => fill(&mut stored)?,
        Some(PartCodec::Gzip) => {
            let mut gzip = Compressor(flate2::write::GzEncoder::new(&mut stored, flate2::Compression::default()));
            fill_evenly(&mut gzip, fill)?;
            gzip.0.finish().context(failed)?;
        }
        Some(PartCodec::Zstd) => {
            let mut zstd = Compressor(zstd::Encoder::new(&mut stored, 0).context(failed)?);
            zstd.0.include_checksum(true).context(failed)?;
            fill_evenly(&mut zstd, fill)?;
            zstd.0.finish().context(failed)?;
        }
    }
    let sum = stored.sum;
    output.finish().map(|()| sum)
}

/// A compressor's bytes depend on how its input was cut, so it is given pieces of one size.
fn fill_evenly(compressor: &mut dyn Outlet, fill: impl FnOnce(&mut dyn Outlet) -> Result<()>) -> Result<()> {
    struct Even<'a>(&'a mut dyn Outlet, Vec<u8>);
    const PIECE: usize = 128 << 10;
    impl Outlet for Even<'_> {
        fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
            while let Some(rest_of_piece) = bytes.split_off(..PIECE - self.1.len()) {
                self.1.extend(rest_of_piece);
                self.0.write(&self.1)?;
                self.1.clear();
            }
            self.1.extend(bytes);
            Ok(())
        }
    }
    let mut even = Even(compressor, Vec::new());
    fill(&mut even)?;
    even.0.write(&even.1)
}
