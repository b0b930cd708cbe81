//! A whole job: submitted into a directory of its own, scheduled over its hosts, recorded in a journal and committed.

mod changes;
mod commit;
mod connections;
pub(crate) mod control;
pub(crate) mod dir;
pub(crate) mod driver;
mod files;
#[cfg(test)]
mod format_tests;
mod inputs;
pub(crate) mod journal;
mod lock;
mod mentions;
mod named_file;
mod notice;
pub(crate) mod replay;
mod scheduler;
pub(crate) mod script;
mod server;
mod settings;
pub(crate) mod status;
mod submit;

pub(crate) use changes::{Change, Ignored};
pub(crate) use dir::{JobDir, StateDir};
pub(crate) use journal::{Event, History, JobOutcome, Journal, Line};
pub(crate) use lock::JobLock;
pub(crate) use notice::{Notice, Notify};
pub(crate) use settings::{Cluster, RuntimeConfig, Settings};
pub(crate) use status::{JobState, JobStatus};
pub(crate) use submit::{JobJoin, Request};
