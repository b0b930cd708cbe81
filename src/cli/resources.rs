//! The flags for memory, threads and scratch space.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::progress::Progress;
use crate::sort::{Budget, Resources};
use crate::spill::Compression;
use crate::sys::limits;
use crate::sys::scratch::Scratch;

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct ScratchFlags {
    /// Put scratch files here; repeat it to use several disks [default: $TMPDIR, else /tmp]
    #[arg(short = 'T', long, value_name = "DIR")]
    temporary_directory: Vec<PathBuf>,
    /// Show no progress bar
    #[arg(long)]
    no_progress: bool,
}

impl ScratchFlags {
    pub fn resources(&self, budget: Budget) -> Resources {
        Resources {
            budget,
            scratch: Scratch::new(self.temporary_directory.clone(), budget.threads),
            counters: Default::default(),
        }
    }

    /// The bar lasts until the result is dropped. It makes way for output unless that goes to a file.
    pub fn progress(&self, resources: &Resources, output_is_file: bool) -> Option<Progress> {
        (!self.no_progress).then(|| Progress::start(resources.counters.clone(), output_is_file)).flatten()
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Peak memory of the process, as in 256M, 4G or 50%; a bare number is KiB [default: 25%]
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = parse_memory)]
    buffer_size: Option<u64>,
    /// Work on N threads [default: one a core]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// When to keep a block of a spill LZ4-compressed
    #[arg(long, value_name = "WHEN", default_value = "if-halved")]
    spill_compression: CompressWhen,
    #[command(flatten)]
    pub scratch: ScratchFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CompressWhen {
    Never,
    IfHalved,
    IfSmaller,
}

impl ResourceFlags {
    pub fn resources(&self, fan_in: Option<usize>) -> Resources {
        let compression = match self.spill_compression {
            CompressWhen::Never => Compression::Never,
            CompressWhen::IfHalved => Compression::IfHalved,
            CompressWhen::IfSmaller => Compression::IfSmaller,
        };
        let budget = Budget::new(self.buffer_size, self.parallel.map(usize::from));
        self.scratch.resources(Budget { compression, fan_in: fan_in.unwrap_or(budget.fan_in), ..budget })
    }
}

pub fn parse_fan_in(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count >= 2).ok_or("a merge takes a whole number of runs, at least 2")
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    match text.strip_suffix('%') {
        Some(percent) => parse_scaled(percent, limits::memory() as f64 / 100.0),
        None => parse_size(text, 1024),
    }
}

pub fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    parse_size(text, 1).and_then(|size| if size > 0 { Ok(size) } else { Err("the size must not be zero") })
}

/// Units are powers of 1024, and a number without one counts in `default_unit`s.
fn parse_size(text: &str, default_unit: u32) -> Result<u64, &'static str> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match text[number.len()..].to_ascii_uppercase().as_bytes() {
        [] => default_unit.into(),
        b"B" => 1.0,
        [prefix] | [prefix, b'B'] | [prefix, b'I', b'B'] => {
            (1024u128 << (10 * b"KMGTPEZYRQ".iter().position(|known| known == prefix).ok_or(NOT_A_SIZE)?)) as f64
        }
        _ => return Err(NOT_A_SIZE),
    };
    parse_scaled(number, unit)
}

const NOT_A_SIZE: &str = "a size is a number and a unit, as in 64K, 256M or 2G";

fn parse_scaled(number: &str, unit: f64) -> Result<u64, &'static str> {
    let number = number.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    number.map(|number| (number * unit) as u64).ok_or(NOT_A_SIZE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_type_them() {
        for (text, bytes) in
            [("3", 3072), ("3b", 3), ("2k", 2048), ("1.5G", 3 << 29), ("256MB", 1 << 28), ("1 MiB", 1 << 20)]
        {
            assert_eq!(parse_memory(text), Ok(bytes), "{text}");
        }
        for text in ["", "M", "-1M", "1X", "1MM", "1,5G", "inf", "%"] {
            assert!(parse_memory(text).is_err(), "{text}");
        }
    }
}
