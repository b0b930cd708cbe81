//! Turns inputs into whole records, and compresses records again for output.
//!
//! An [`InputFormat`] opens an [`Input`] as a [`Source`], which is decompressed and past its header. [`Chunks`] then
//! cuts that into chunks of whole records. Each module uses only those listed after it.

pub(crate) mod split;

mod first_records;
mod key_order;

mod chunks;

mod open;

mod header_reader;
mod input;

mod source;

mod filter;

mod resolve;

mod input_format;

pub(crate) mod preset_header;

mod header;

mod restore;

mod compress;
mod raw;
mod syntax;

pub(crate) use chunks::{Chunks, Origin};
pub(crate) use compress::{OutputCodec, OutputCompression, compressing};
pub(crate) use filter::{DROPPED_COMMENTS, DROPPED_HEADERS};
pub(crate) use header::{Header, HeaderRule, are_same_names, listed, remedy_for_misspelling};
pub(crate) use input::Input;
pub(crate) use input_format::{InputFormat, RowOptions};
pub(crate) use key_order::read_ranking;
pub(crate) use raw::Codec;
pub(crate) use resolve::mask_non_finite;
pub(crate) use restore::{Restorer, restoring};
pub(crate) use source::Source;
pub(crate) use split::Split;
pub(crate) use syntax::{CELL_END, LineEnd, Row, Scanner, put_cell};
