//! Reads numbers and dates as people write them, for keys, aggregates and partitions.
//!
//! `number.rs` and `date.rs` each parse one text alone, and say what [clues](crate::spec::Clues) it gives about its
//! column. A text such as `1,200` or `03/04/2026` has two readings. `reader.rs` chooses between them by what the flags
//! and the first rows have shown, and refuses a value that contradicts its column.

mod date;
mod date_format;
pub(crate) mod decimal;
pub(crate) mod digits;
mod expected;
mod faults;
mod initials;
mod months;
mod number;
mod reader;
mod screen;

pub(crate) use date::Instant;
pub(crate) use date_format::DateFormat;
pub(crate) use expected::Expected;
pub(crate) use faults::{check_column, not_a_date, not_a_number};
pub(crate) use months::month_named;
pub(crate) use number::Number;
pub(crate) use reader::{NumberOrDate, ValueReader};
