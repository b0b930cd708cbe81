//! Reads records into sorted buffers, on every thread.
//!
//! Each thread runs a `RunBuilder`, which takes chunks from one shared input, encodes them into a buffer from the
//! [`BufferPool`], and sorts the buffer when it is full. A sorted buffer stays in memory until a thread needs its room,
//! and that thread spills it. So reading goes on while others sort and spill, the last runs never leave memory, and an
//! input that fits is never spilled.

mod collapse;
mod contenders;
mod hash_table;
mod pool;
mod run_builder;

pub(super) use pool::BufferPool;
pub(super) use run_builder::Ingest;
