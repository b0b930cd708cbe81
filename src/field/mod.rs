//! Finds the fields of a record: between separators, in the cells of a table, or in JSON.

mod blanks;
mod cells;
mod delimited;
mod fastq;
pub(crate) mod json;
mod parser;

pub(crate) use blanks::{BLANKS, is_blank, past_blanks, trimmed};
pub(crate) use delimited::Fields;
pub(crate) use parser::{KeyText, Parser};
