//! Saves space for a record that starts with its only key, if that is an integer in its usual spelling, such as `-12`.
//!
//! The encoded key already has the value, so the entry's tail holds only a *mark*, which is the length of that
//! spelling, and the rest of the record. Any other record with the same value, such as `012`, is kept whole, after the
//! mark [`BEFORE`] or [`AFTER`], which orders it as its bytes would.

use core::fmt::NumBuffer;

use super::numeric;
use crate::memory::{Buffer, Padded};

const BEFORE: u8 = 0;
const AFTER: u8 = 0x7F;
const MOST_DIGITS: usize = 15;

/// Appends the number that `field` starts with. Returns the mark, and how many bytes of `record` the tail leaves out.
#[inline(always)]
pub(crate) fn encode(field: Padded, record: Padded, flip: u8, out: &mut Buffer) -> (u8, usize) {
    let start = out.len();
    match numeric::encode_usual(field, flip, out) {
        Some(len) if len <= MOST_DIGITS => (len as u8, len),
        _ => compare_with_usual(out.padded().skip(start), record, flip),
    }
}

#[inline(never)]
fn compare_with_usual(key: Padded, record: Padded, flip: u8) -> (u8, usize) {
    let Some((is_negative, value)) = numeric::decode_integer(key, flip) else { return (AFTER, 0) };
    let mut digits = NumBuffer::new();
    let usual = if is_negative { -(value as i64) } else { value as i64 }.format_into(&mut digits).as_bytes();
    match record.bytes() {
        _ if usual.len() > MOST_DIGITS => (AFTER, 0),
        bytes if bytes.starts_with(usual) => (usual.len() as u8, usual.len()),
        bytes if bytes < usual => (BEFORE, 0),
        _ => (AFTER, 0),
    }
}

/// How many bytes of the record a tail with this mark leaves out.
#[inline(always)]
pub(crate) fn left_out(mark: u8) -> usize {
    if usize::from(mark) <= MOST_DIGITS { mark.into() } else { 0 }
}

/// Appends the `len` bytes that were left out.
#[inline(always)]
pub(crate) fn render(key: Padded, flip: u8, len: usize, out: &mut Buffer) {
    if len == 0 {
        return;
    }
    let (is_negative, value) = numeric::decode_integer(key, flip).unwrap_or_default();
    let (high, low) = (value / 100_000_000, value % 100_000_000);
    let digits = u128::from(eight_digits(high)) | u128::from(eight_digits(low)) << 64;
    // The sign takes the place of a leading zero.
    let text = (digits >> (8 * (16 - len))) ^ u128::from(u8::from(is_negative) * (b'0' ^ b'-'));
    out.put(text.to_le_bytes(), len);
}

/// Eight ASCII digits, the first in the lowest byte. Each step halves every lane: fours, then pairs, then digits.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = (fours.wrapping_mul(10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | fours.wrapping_sub(100 * hundreds) << 16;
    let tens = (pairs.wrapping_mul(103) >> 10) & 0x000F_000F_000F_000F;
    tens | pairs.wrapping_sub(10 * tens) << 8 | 0x3030_3030_3030_3030
}
