//! The library behind the `mr-*` programs. Each module uses only those listed after it.

pub mod cli;

pub mod streaming;

pub mod inspect;

pub mod job;

pub mod cluster;

pub mod stage;

pub mod sort;

pub mod transfer;

pub mod spill;

pub mod key;

pub mod record;

pub mod spec;

pub mod sys;
