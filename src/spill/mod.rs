//! The on-disk format, as `docs/format.md` specifies it.
//!
//! Bytes from disk are untrusted: a checksum is checked before the lengths under it are used, and bytes that end
//! early are an error, never the end of the data.

mod block;
mod decode;
mod encode;
mod file;
pub mod folder;
mod header;
pub mod holding;
mod index;
mod packed;
mod reader;
mod set;
mod writer;

pub use block::{BlockHeader, Codec, Totals};
pub use decode::{BlockCursor, Step, walk};
pub use encode::{BlockEncoder, Compression, Drain, fence};
pub use file::{Segment, Spill};
pub use header::{Description, Header};
pub use index::{IndexRows, PartitionRow, partition_rows};
pub use packed::{Export, PackedSegment, unpack};
pub use reader::{Item, SpillReader};
pub use set::{SpillSet, open_all};
pub use writer::{SpillFiles, SpillWriter, write_to_scratch};

use crate::sys::Error;

const VERSION: u32 = 1;

/// The size at which the stages close a block.
pub const BLOCK_SIZE: usize = 64 << 10;

pub fn damage(name: &str, offset: u64, what: impl std::fmt::Display) -> Error {
    Error::Damage(format!("{name}: offset {offset}: {what}; run the stage that made it again"))
}

/// Appends the checksum of `bytes[start..]`.
fn seal(bytes: &mut Vec<u8>, start: usize) {
    bytes.extend(crc32fast::hash(&bytes[start..]).to_le_bytes());
}

/// Whether `bytes` end in the checksum of the rest.
fn is_sealed(bytes: &[u8]) -> bool {
    bytes.split_last_chunk().is_some_and(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == *crc)
}
