//! The start of a data file: what the spill is, and how it is ordered.

use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twox_hash::XxHash3_64;

use super::format::{VERSION, append_crc};
use super::provenance::Provenance;
use crate::error::{Context, Error, Remedy, Result};
use crate::spec::Spec;
use crate::stream::{ByteSink, Checksum, Summing};
use crate::threads::lock;

pub(super) const MAGIC: &[u8; 8] = b"MRKSPILL";
pub(super) const JSON_LEN_AT: usize = 12;
pub(super) const IDENTITY_AT: usize = 16;
pub(super) const FIXED_LEN: usize = 28;
pub(super) const LONGEST_DESCRIPTION: usize = 64 << 20;

/// The JSON part of a spill's header.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Description<S = Spec> {
    pub spec: S,
    /// A fetch sets this, since it copies one partition and leaves the others behind.
    pub only_partition: Option<u32>,
    /// The map output that the spill contains.
    pub holds: Vec<Provenance>,
}

impl Description {
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        let Description { spec, only_partition, holds } =
            serde_json::from_slice(json).map_err(|why| why.to_string())?;
        let description = Self { spec: parse_spec(spec)?, only_partition, holds };
        if description.only_partition.is_some_and(|only| only >= description.spec.partitions) {
            return Err("no such partition".into());
        }
        Ok(description)
    }

    /// The partitions that the spill covers, including those with no records.
    pub(crate) fn partitions(&self) -> std::ops::Range<u32> {
        self.only_partition.map_or(0..self.spec.partitions, |only| only..only + 1)
    }
}

pub(crate) struct SpillHeader {
    /// A random number that the index repeats, so that an index of another spill is noticed.
    pub identity: u64,
    pub description: Description,
    pub len: u64,
}

/// All spills of a map have the same spec, which can be large. The last one parsed is cached so that they share it.
fn parse_spec(json: &RawValue) -> Result<Spec, String> {
    static LATEST: Mutex<Option<(u64, Spec)>> = Mutex::new(None);
    let (hash, mut latest) = (XxHash3_64::oneshot(json.get().as_bytes()), lock(&LATEST));
    if let Some((_, spec)) = latest.as_ref().filter(|pair| pair.0 == hash) {
        return Ok(spec.clone());
    }
    let spec: Spec = serde_json::from_str(json.get()).map_err(|why| why.to_string())?;
    // The error's remedy is for someone who is typing flags. An invalid stored spec is damage, which has its own.
    spec.validate().map_err(|why| why.cause().to_owned())?;
    Ok(latest.insert((hash, spec)).1.clone())
}

impl SpillHeader {
    /// Writes a header and returns its length. The description may be megabytes long, so it is serialised twice, first
    /// only to measure it, and is never held in memory as JSON.
    pub(super) fn write(identity: u64, description: &Description, sink: &mut dyn ByteSink) -> Result<u64> {
        let (len, crc) = write_json(description, None)?;
        if len > LONGEST_DESCRIPTION {
            let pieces = description.holds.len();
            let cause =
                format!("a spill's settings and its list of {pieces} pieces of map output take more than 64 MiB");
            return Err(Error::bad_input(cause).with_remedy(Remedy::ShortenSpillHeader));
        }
        let mut fixed =
            [&MAGIC[..], &VERSION.to_le_bytes(), &(len as u32).to_le_bytes(), &identity.to_le_bytes()].concat();
        append_crc(&mut fixed);
        sink.write(&fixed)?;
        write_json(description, Some(sink))?;
        sink.write(&crc.to_le_bytes())?;
        Ok((FIXED_LEN + len + 4) as u64)
    }
}

/// Writes the description to `sink`, if there is one, and returns its length and checksum.
fn write_json(description: &Description, sink: Option<&mut dyn ByteSink>) -> Result<(usize, u32)> {
    let mut summing = Summing { sink, sum: Checksum::default() };
    let mut writer = BufWriter::with_capacity(64 << 10, &mut summing);
    let written =
        serde_json::to_writer(&mut writer, description).map_err(io::Error::from).and_then(|()| writer.flush());
    drop(writer);
    written.context(|| "cannot write a spill").map(|()| (summing.sum.len as usize, summing.sum.crc))
}
