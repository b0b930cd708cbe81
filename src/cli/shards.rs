//! The flags that divide a result among several files.

use std::path::{Path, PathBuf};

use super::compression::CompressionFlags;
use crate::error::{Result, bail};
use crate::record::OutputCodec;
use crate::sort::Resources;
use crate::stage::Shards;
use crate::storage::{NewParts, part_name};

const MOST_SHARDS: usize = 100_000;

#[derive(clap::Args)]
pub(super) struct ShardFlags {
    /// Write N files of equal length in the folder of -o, or with a list such as 90,10, files of those shares
    #[arg(long, value_name = "N", value_parser = parse_weights, requires = "output", conflicts_with = "debug")]
    shards: Option<Weights>,
    /// With --shards: end the name of each file in SUFFIX, such as .jsonl
    #[arg(long, value_name = "SUFFIX", requires = "shards", allow_hyphen_values = true, value_parser = parse_suffix)]
    part_suffix: Option<String>,
}

#[derive(Clone)]
struct Weights(Vec<u32>);

fn parse_weights(text: &str) -> Result<Weights, String> {
    let numbers =
        text.split(',').map(|number| number.trim().trim_suffix('%').parse().ok().filter(|&number| number > 0));
    match numbers.collect::<Option<Vec<u32>>>().as_deref() {
        Some(&[count]) if count as usize <= MOST_SHARDS && !text.contains('%') => Ok(Weights(vec![1; count as usize])),
        Some(weights @ [_, _, ..]) if weights.len() <= MOST_SHARDS => Ok(Weights(weights.to_vec())),
        _ => Err(format!("give a count from 1 to {MOST_SHARDS}, or whole shares such as 90,10")),
    }
}

/// A digit would become part of the number.
pub(super) fn parse_suffix(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.contains('/') && !text.starts_with(|first: char| first.is_ascii_digit());
    is_valid.then(|| text.to_owned()).ok_or("give the end of a file's name, such as .jsonl")
}

impl ShardFlags {
    /// Claims the folder `output`, if shards are asked for, and takes the memory for compression off `resources`.
    pub(super) fn claim(
        &self,
        output: Option<&Path>,
        flags: &CompressionFlags,
        resources: &mut Resources,
    ) -> Result<Option<Shards>> {
        let Some((Weights(weights), output)) = self.shards.clone().zip(output) else { return Ok(None) };
        if output.as_os_str() == "-" {
            bail!("--shards writes a folder; give -o its name");
        }
        let suffix = self.part_suffix.as_deref().unwrap_or_default();
        let example = PathBuf::from(part_name(0, suffix));
        let ending = OutputCodec::ending_of_parts(flags.codec(Some(&example)), suffix);
        let (compression, budget) = (flags.compression(Some(&example))?, resources.budget);
        resources.budget = budget.beside(compression);
        Ok(Some(Shards {
            weights,
            compression,
            limits: (budget.threads, budget.memory),
            parts: NewParts::claim(output, ending)?,
        }))
    }
}
