//! Turns records into entries, by finding their fields, encoding their keys and choosing their partitions.

mod encoder;
mod inference;
mod membership;
mod presence;

pub(crate) use encoder::{Encoder, Position};
pub(crate) use inference::{Inference, infer_notation};
pub(crate) use membership::{LeadingKeys, Membership};
pub(crate) use presence::FieldsSeen;
