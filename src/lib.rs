//! Sorts and groups records that need not fit in memory, and reads the spills of the `mr-*` programs.
//!
//! A [`spec::Spec`] describes the order. A [`Sorter`] takes records, and a [`Cursor`] steps through the result.
//!
#![doc = concat!("```no_run\n", include_str!("../examples/library.rs"), "```")]
#![warn(missing_docs, unreachable_pub)]

#[cfg(fuzzing)]
#[path = "../fuzz/src/targets/mod.rs"]
pub mod fuzz;

// Each module uses only those listed after it. ARCHITECTURE.md says what is in each.
#[doc(hidden)]
pub mod cli;

mod report;

mod inspect;

mod job;

mod cluster;

mod stage;

mod sort;

mod transfer;

mod spill;

mod spec_flags;

mod encode;

mod join;

mod aggregate;

mod partition;

mod entry;

mod key;

mod value;

mod field;

mod record;

pub mod spec;

mod hadoop;

mod storage;

mod process;

mod files;

mod stream;

mod os;

mod memory;

mod counters;

mod threads;

mod error;

mod figures;

mod id;

mod text;

pub use error::{Error, ErrorKind, Location, Result};
pub use sort::{Cursor, Group, Record, Resources, Sorted, Sorter};
pub use spill::SpillSet;
pub use text::ByteString;
