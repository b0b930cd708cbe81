//! The start of a data file: what the spill is, and how it is ordered.

use byteorder::{ByteOrder, LE};
use serde::{Deserialize, Serialize};

use super::holding::Holding;
use super::{VERSION, seal};
use crate::spec::Spec;

pub const MAGIC: &[u8; 8] = b"MRKSPILL";
pub const FIXED_LEN: usize = 28;
pub const LONGEST_DESCRIPTION: usize = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub spec: Spec,
    /// Set by a fetch, which leaves the other partitions behind.
    pub only_partition: Option<u32>,
    pub holds: Vec<Holding>,
}

impl Description {
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        let description: Self = serde_json::from_slice(json).map_err(|why| why.to_string())?;
        description.spec.validate().map_err(|why| why.to_string())?;
        if description.only_partition.is_some_and(|only| only >= description.spec.partitions) {
            return Err("no such partition".into());
        }
        Ok(description)
    }

    /// The partitions that the spill speaks for, whether or not they have records.
    pub fn partitions(&self) -> std::ops::Range<u32> {
        self.only_partition.map_or(0..self.spec.partitions, |only| only..only + 1)
    }
}

pub struct Header {
    pub identity: u64,
    pub description: Description,
}

impl Header {
    pub(super) fn encode(identity: u64, description: &Description) -> Vec<u8> {
        let json = crate::sys::text::to_json(description).into_bytes();
        let mut bytes = [&MAGIC[..], &[0; 16]].concat();
        LE::write_u32_into(&[VERSION, json.len() as u32], &mut bytes[8..16]);
        LE::write_u64(&mut bytes[16..], identity);
        seal(&mut bytes, 0);
        bytes.extend(json);
        seal(&mut bytes, FIXED_LEN);
        bytes
    }
}
