//! The place of a record in the input.

/// Where a record stands in the input, which orders ties under `-s` and `-u`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    /// The source tag, which tells one input or split from another.
    pub tag: u32,
    /// The offset is in bytes, since a thread knows that of its chunk without counting the records before it.
    pub offset: u64,
    /// The record's number from 0. It is counted only for `--shuffle`.
    pub record: u64,
}
