//! Turns records into entries, by finding their fields, encoding their keys and choosing their partitions.

mod encoder;
mod fields_seen;
mod inference;
mod membership;

pub(crate) use encoder::Encoder;
pub(crate) use fields_seen::FieldsSeen;
pub(crate) use inference::infer_notation;
pub(crate) use membership::{LeadingKeys, Membership};
