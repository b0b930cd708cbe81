//! Computes a row of results for each group of records, in memory that does not grow with the group.
//!
//! A record becomes up to three kinds of entry. Entries with equal keys are merged wherever they meet.
//!
//! ```text
//! key                                 payload   for
//! | group |                           a state   count, sum, min, max, mean, first and last (state.rs)
//! | group | column | a text |         nothing   each distinct value
//! | group | column | a number |       a count   each value of a field that has a percentile (ranked.rs)
//! ```
//!
//! Sorting puts a group's entries together and its numbers in order, and `group.rs` then makes its row. Where the
//! numbers are entries anyway, all results for their field are computed from those, and there may be no state at all.
//!
//! To add an aggregate, give it a variant of `spec::Aggregate` with its methods, list it in `cli/groups.rs`, and handle
//! it in `state.rs` if its state can be merged, or else in `ranked.rs`.

mod aggregator;
mod group;
mod label;
mod names;
mod ranked;
mod row;
mod start;
mod state;

pub(crate) use aggregator::Aggregator;
pub(crate) use group::GroupResult;
pub(crate) use names::{name_columns, set_format};
pub(crate) use row::put_count;
pub(crate) use start::EntryMaker;
