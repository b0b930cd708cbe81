//! `mr-inspect`: shows what is in spills, and checks them.

pub mod dump;
pub mod report;
pub mod summary;
pub mod verify;
