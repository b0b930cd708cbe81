//! Turns records into entries whose keys compare as plain bytes, and entries back into records.
//!
//! This is the only place that knows what the ordering options mean. `docs/format.md` gives every encoding.

mod aggregate;
mod batch;
mod cells;
mod collation;
pub mod cuts;
mod decimal;
mod encoder;
mod entry;
mod explain;
mod fields;
mod general;
mod hadoop_hash;
mod hadoop_order;
mod json;
mod layout;
mod locale;
mod membership;
mod numeric;
mod parser;
mod presence;
mod spelled;
mod text;
mod version;

pub use aggregate::{Aggregator, put_count};
pub use batch::Batch;
pub use encoder::{Encoder, Position};
pub use entry::{Entry, put_length, take_length};
pub use explain::explain;
pub use layout::Layout;
pub use locale::Locale;
pub use membership::{LeadingKeys, Membership, hash_partition};
pub use presence::FieldsSeen;

use crate::sys::bytes::Padded;

/// Newline counts too, where `-z` lets a record hold one.
const BLANKS: [u8; 3] = [b' ', b'\t', b'\n'];

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// The place of the first byte from `at` that is no blank.
#[inline(always)]
fn past_blanks(text: Padded, at: usize) -> usize {
    at + text.bytes()[at..].iter().take_while(|&&byte| is_blank(byte)).count()
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
