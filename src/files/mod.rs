//! Files on a local or mounted file system: scratch space, claims, and outputs that appear whole or not at all.

mod claim;
pub(crate) mod cleanup;
mod output;
pub(crate) mod permissions;
pub(crate) mod region;
pub(crate) mod replace;
mod reserve;
pub(crate) mod scratch;
mod spool;
pub(crate) mod staged;
pub(crate) mod tmpfs;

pub(crate) use claim::{Claim, ClaimHolder, IfSilent};
pub(crate) use output::Output;
pub(crate) use region::{ReadableSink, Region, SharedFile};
pub(crate) use scratch::Scratch;
pub(crate) use spool::Spool;
pub(crate) use staged::OutputClaim;
