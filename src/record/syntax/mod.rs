//! The syntax of records: where each one ends, and where the cells of a row are.

mod framing;
mod line_ends;
mod quotes;
mod row;

pub(crate) use framing::Scanner;
pub(crate) use line_ends::{CrToNewline, LineEnd, with_every_cr_as_newline};
pub(super) use quotes::QUOTE;
pub(crate) use row::{CELL_END, Row, put_cell};
