//! A whole job: submitted into a folder of its own, scheduled over its hosts, recorded in a journal and committed.

mod commit;
mod connections;
pub mod control;
pub mod driver;
mod files;
pub mod folder;
mod inputs;
pub mod journal;
pub mod replay;
mod scheduler;
pub mod script;
mod server;
pub mod settings;
pub mod status;
pub mod submit;
