//! From inputs to whole records: opening, decompressing, framing, and planning splits.

mod chunks;
mod decompress;
mod framing;
mod input;
pub mod split;

pub use chunks::Chunks;
pub use input::{Input, Source};

pub const LONGEST_RECORD: usize = 1 << 30;
