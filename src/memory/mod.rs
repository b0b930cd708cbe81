//! Byte buffers and vector code for the inner loops.

mod arena;
mod buffer;
pub(crate) mod multiversion;
pub(crate) mod scan;
pub(crate) mod unshared;

pub(crate) use arena::{Arena, prefetch};
pub(crate) use buffer::{Buffer, LONGEST_RECORD, PAD, Padded, STEP};
pub(crate) use multiversion::multiversion;
