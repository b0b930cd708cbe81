//! Finds and converts runs of decimal digits, many at a time.

use wide::u8x16;

use crate::memory::Padded;

/// How many of the sixteen bytes from `at` are digits, before any that is not.
#[inline(always)]
pub(crate) fn count_digits(text: Padded, at: usize) -> usize {
    let values = u8x16::from_array(text.load(at)) - u8x16::splat(b'0');
    let are_digits = values.min(u8x16::splat(9)).simd_eq(values).to_bitmask();
    (are_digits.trailing_ones() as usize).min(text.len() - at)
}

/// The value of `count` digits from `at`, at most eight.
#[inline(always)]
pub(crate) fn value_of(text: Padded, at: usize, count: usize) -> u64 {
    // Each step joins neighbours: digits into pairs, pairs into fours, fours into the whole.
    const TO_TOP: [u64; 9] = [0, 1 << 56, 1 << 48, 1 << 40, 1 << 32, 1 << 24, 1 << 16, 1 << 8, 1];
    let digits = u64::from_le_bytes(text.load(at)).wrapping_mul(TO_TOP[count]) & 0x0F0F_0F0F_0F0F_0F0F;
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(1 + (10_000 << 32)) >> 32
}

/// Where the digits from `at` end.
#[inline(always)]
pub(crate) fn digits_end(text: Padded, mut at: usize) -> usize {
    loop {
        let count = count_digits(text, at);
        at += count;
        if count < 16 {
            return at;
        }
    }
}

/// The value of `count` digits from `at`, at most sixteen.
#[inline(always)]
pub(crate) fn value_of_sixteen(text: Padded, at: usize, count: usize) -> u64 {
    let high = count.saturating_sub(8);
    value_of(text, at, high) * 100_000_000 + value_of(text, at + high, count - high)
}
