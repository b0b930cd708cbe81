//! From inputs to whole records: opening, decompressing, framing, and planning splits. And compressing them again.

mod chunks;
mod compress;
mod decompress;
mod framing;
mod header;
mod input;
pub mod split;

pub use chunks::{Chunks, Reading};
pub use compress::{OutputCodec, compressing};
pub use header::Header;
pub use input::{Input, Source};

pub const LONGEST_RECORD: usize = 1 << 30;
