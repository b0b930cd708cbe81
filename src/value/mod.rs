//! Reads numbers and dates as people write them, for keys, aggregates and partitions.
//!
//! `number.rs` and `date.rs` each parse one text alone, and say what [clues](crate::spec::Clues) it gives about its
//! column. A text such as `1,200` or `03/04/2026` has two readings. `reader.rs` chooses between them by what the flags
//! and the first rows have shown, and refuses a value that contradicts its column.

mod date;
mod date_format;
pub(crate) mod decimal;
pub(crate) mod digits;
mod faults;
mod initials;
mod number;
mod reader;
mod screen;

pub(crate) use date::{Instant, month_named};
pub(crate) use date_format::DateFormat;
pub(crate) use faults::{check_column, not_a_date, not_a_number};
pub(crate) use number::Number;
pub(crate) use reader::{Demand, ValueReader};
