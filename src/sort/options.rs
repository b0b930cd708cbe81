//! What a sort is told about its input, and what it learns about it.

use crate::encode::{Encoder, FieldsSeen};
use crate::error::Result;
use crate::record::InputFormat;
use crate::spec::Spec;

#[derive(Clone, Copy, Default)]
pub(crate) struct SortOptions<'a> {
    /// The source tag, which orders ties before their position in the input does. A map's is the number of its split.
    pub tag: u32,
    /// The size of all the input, if it is known.
    pub input_size: Option<u64>,
    /// If this is given, only so many records at the start of the result are right.
    pub limit: Option<u64>,
    /// Whether a key that no record has is an error.
    pub requires_keys: bool,
    /// Lets that error list the fields that the input does have.
    pub input_format: Option<&'a InputFormat>,
}

impl SortOptions<'_> {
    /// Every way into the engine ends with this check.
    pub(super) fn check_keys(&self, spec: &Spec, tally: InputTally) -> Result<()> {
        if self.requires_keys { tally.fields.check(tally.records, spec, self.input_format) } else { Ok(()) }
    }
}

/// What is known about the records that have been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct InputTally {
    pub records: u64,
    pub bytes: u64,
    pub fields: FieldsSeen,
}

impl InputTally {
    /// Adds `rows` that went through `encoder`. A table's empty rows are no records.
    pub(super) fn add(&mut self, rows: u64, encoder: &Encoder) {
        self.records += rows - encoder.empty_rows;
        self.fields.add(encoder.fields_seen());
    }
}
