//! Encodes the text of one key so that it compares as plain bytes.
//!
//! `docs/format.md` gives every encoding. To add a type of key:
//!
//! 1. Give it a variant of `spec::Order`, and a file here whose encodings compare as its values do and are never a
//!    prefix of each other. If any text is valid, call that from `encode_any` in `lenient.rs`, and handle it in
//!    `explain.rs`.
//! 2. If a text can be invalid, list it in `Order::reads_value`, or also in `Order::is_strict` if that holds in plain
//!    lines too, and call it from `encode_required` in `writer.rs`.
//! 3. Give it a letter in `spec_flags::ORDERS` and `cli/key_notation.rs`, and a flag in `cli/keys.rs`.

mod collation;
pub(crate) mod elided_digits;
mod explain;
mod general;
pub(crate) mod hadoop_order;
mod instant;
mod json_order;
mod lenient;
mod locale;
pub(crate) mod numeric;
pub(crate) mod text;
mod version;
mod writer;

pub(crate) use explain::explain;
pub(crate) use lenient::is_unlisted;
pub(crate) use locale::Locale;
pub(crate) use writer::{KeyWriter, keeps_text, take_text};
