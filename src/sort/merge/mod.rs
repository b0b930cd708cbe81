//! Merges sorted runs.
//!
//! `cascade.rs` merges runs into longer ones until a single pass can take them all. `pass.rs` runs a pass: `ranges.rs`
//! divides it into key ranges, and a thread merges each range with the tree of `loser_tree.rs`.

mod cascade;
mod loser_tree;
mod pass;
mod plan;
mod ranges;
mod text;

pub(super) use cascade::{merge_runs, spill_in_parallel, spill_to_scratch, write_buffer};
pub(super) use text::{TextInputs, TextMerge, TextRun, merge_text};
