//! The entry, which is what the engine sorts, and the way back from an entry to its record.

mod batch;
mod flow;
mod layout;
mod packed;
mod position;

pub(crate) use batch::Batch;
pub(crate) use flow::{BatchReader, EntrySink, EntrySource};
pub(crate) use layout::{Layout, Remainder};
pub(crate) use packed::{Entry, put_length, take_length};
pub(crate) use position::Position;
