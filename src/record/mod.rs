//! From inputs to whole records: opening, decompressing, framing, and planning splits. And compressing them again.

mod binary;
mod chunks;
mod compress;
mod decompress;
mod framing;
mod hadoop_blocks;
pub mod hadoop_lines;
mod header;
mod heading;
mod input;
mod peek;
mod quotes;
mod reading;
pub mod split;

pub use chunks::{Chunks, Origin};
pub use compress::{OutputCodec, OutputCompression, compressing};
pub use decompress::Codec;
pub use framing::Scanner;
pub use hadoop_blocks::BlockCodec;
pub use header::{Header, HeaderRule};
pub use input::{Input, Source};
pub use quotes::Row;
pub use reading::Reading;

pub const LONGEST_RECORD: usize = 1 << 30;
