//! Joins two inputs by sorting them together, so that the records with one key meet in a group.
//!
//! ```text
//! key                                  payload
//! | group | side and tag | offset |    the segments that this side gives to rows
//! ```
//!
//! A *segment* is a stretch of a finished row. They are made while the record is parsed anyway (`entries.rs`), so
//! nothing is stored that no row needs, and making a row only concatenates them (`rows.rs`). `template.rs` says which.
//!
//! In a group the right records come first. `sort/output/join.rs` keeps those, and streams the left ones past them.

mod entries;
mod members;
mod request;
mod rows;
mod template;

pub(crate) use entries::{EntryKind, JoinEncoder};
pub(crate) use request::{FirstRecord, JoinInput, JoinRequest, WantedColumns, no_match_message};
pub(crate) use rows::RowMaker;

/// The counter of left records that have a match.
pub(crate) const MATCHED_RECORDS: &str = "left records with a match";
