//! Encodes a key as GNU sort reads it, so that any text is valid: a number is what the text starts with, or else zero.

use md5::{Digest, Md5};

use super::collation::LevelBuffers;
use super::text::{self, invert};
use super::{Locale, general, hadoop_order, numeric, version};
use crate::memory::{Buffer, Padded, unshared};
use crate::spec::{Key, Order};

/// The rank of a value that is not in its key's ranking.
const UNLISTED: u32 = u32::MAX;

pub(super) struct LenientWriter {
    pub locale: Option<&'static Locale>,
    normalised: Buffer,
    respelled: Buffer,
    collating: LevelBuffers,
}

impl LenientWriter {
    pub(super) fn new(locale: Option<&'static Locale>) -> Self {
        Self {
            locale,
            normalised: unshared::buffer(),
            respelled: unshared::buffer(),
            collating: LevelBuffers::default(),
        }
    }

    /// A faster [`Self::encode`] for when there is no locale.
    #[inline(always)]
    pub(super) fn encode_plain(&mut self, key: &Key, field: Padded, out: &mut Buffer) {
        encode_in_c_locale(key, field, &mut self.normalised, out);
    }

    #[inline(always)]
    pub(super) fn encode<'t>(&'t mut self, key: &Key, mut field: Padded<'t>, out: &mut Buffer) {
        let Some(locale) = self.locale else { return self.encode_plain(key, field, out) };
        if key.fold_case || key.filter.is_some() {
            locale.normalise(field.bytes(), key, &mut self.normalised);
            field = self.normalised.padded();
        }
        match (key.order, &locale.collation) {
            (Order::Text | Order::Value, Some(collation)) => {
                collation.encode(field.bytes(), key.reverse, &mut self.collating, out)
            }
            (Order::Month, _) => out.push(locale.month(field.bytes()).0 ^ text::flip(key.reverse)),
            (order, _) if order.reads_value() => {
                locale.respell_number(field.bytes(), order, &mut self.respelled);
                encode_any(key, self.respelled.padded(), out)
            }
            _ => encode_any(key, field, out),
        }
    }

    /// Appends the collation of a whole record, if the locale has one.
    pub(super) fn encode_collated(&mut self, record: Padded, is_reversed: bool, out: &mut Buffer) {
        if let Some(collation) = self.locale.and_then(|locale| locale.collation.as_ref()) {
            collation.encode(record.bytes(), is_reversed, &mut self.collating, out);
        }
    }

    /// Gives back the memory that a long record took.
    pub(super) fn shrink(&mut self) {
        [&mut self.normalised, &mut self.respelled].into_iter().for_each(|buffer| buffer.reset(64 << 10));
    }
}

/// Whether the key that `encoded` ends with is not in its ranking.
#[inline(always)]
pub(crate) fn is_unlisted(key: &Key, encoded: &[u8]) -> bool {
    key.ranking.is_some() && encoded.ends_with(&[!text::flip(key.reverse); 4])
}

#[inline(always)]
fn encode_in_c_locale(key: &Key, field: Padded, normalised: &mut Buffer, out: &mut Buffer) {
    match (key.order, key.fold_case || key.filter.is_some()) {
        (Order::Text | Order::Value, false) => text::encode(field, text::flip(key.reverse), out),
        (Order::Numeric, false) => numeric::encode(field, text::flip(key.reverse), out),
        (_, false) => encode_any(key, field, out),
        (_, true) => {
            text::normalise(field, key, normalised);
            encode_any(key, normalised.padded(), out);
        }
    }
}

/// Encodes a key of any order. It is not inlined, which keeps the loop for the two commonest orders small.
#[inline(never)]
pub(super) fn encode_any(key: &Key, field: Padded, out: &mut Buffer) {
    let (start, flip) = (out.len(), text::flip(key.reverse));
    match key.order {
        // Of a key by value, only the text comes here. The other strict orders never do.
        Order::Text | Order::Value | Order::Date | Order::Coordinate => return text::encode(field, flip, out),
        Order::Numeric => return numeric::encode(field, flip, out),
        Order::Human => return numeric::encode_human(field, flip, out),
        Order::KeyFields => key.key_fields.iter().for_each(|fields| hadoop_order::encode(fields, field, out)),
        Order::Month => out.push(text::month(field)),
        Order::General => general::encode(field.bytes(), out),
        Order::Version => version::encode(field, out),
        // GNU sort orders by the same digest, so one --random-source gives the same bytes.
        Order::Random(salt) => out.extend(&Md5::new_with_prefix(salt).chain_update(field.bytes()).finalize()),
        // Where a record with an unlisted value is refused, a split point with one still goes last.
        Order::Listed => {
            let rank = key.ranking.as_ref().and_then(|ranking| ranking.rank(field.bytes()));
            out.put(rank.unwrap_or(UNLISTED).to_be_bytes(), 4);
            if rank.is_none() && key.ranking.as_ref().is_some_and(|ranking| ranking.admits_unlisted) {
                text::encode(field, 0, out);
            }
        }
    }
    if key.reverse {
        invert(&mut out[start..]);
    }
}
