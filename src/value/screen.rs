//! Tells most text from numbers and dates without a branch, so that a column of text sorts about as fast by value.

use wide::u8x32;

use super::initials::Initials;
use super::months::{MONTHS, OTHER_MONTHS, WEEKDAYS};
use crate::memory::Padded;
use crate::spec::CURRENCIES;

/// The words that can be the first in a number or a date, unless a time of day with a colon comes before them.
static FIRST_WORDS: Initials = Initials::NONE
    .with(CURRENCIES, false)
    .with(&OTHER_MONTHS, true)
    .with(&[&MONTHS, &WEEKDAYS, &["st", "nd", "rd", "th", "at", "am", "pm", "a.", "p.", "inf", "Uhr"]], true);

/// A value has a digit near its start, or else a sign, as `-inf` has. And its first letter starts one of a few words, or
/// stands alone among digits, as in `1e5`, `2026-03-14T10`, `20260314100000Z` and `2026-W11`.
#[inline(always)]
pub(super) fn may_be_value(text: Padded) -> bool {
    let (start, within) = (u8x32::from(text.load::<32>(0)), !u32::MAX.unbounded_shl(text.len().min(32) as u32));
    let in_range = |bytes: u8x32, least: u8, most: u8| {
        let above = bytes - u8x32::splat(least);
        above.min(u8x32::splat(most - least)).simd_eq(above).to_bitmask() & within
    };
    // Each full-width digit starts with EF.
    let has_digit = in_range(start, b'0', b'9') | in_range(start, 0xEF, 0xEF) != 0;
    let letters = in_range(start | u8x32::splat(0x20), b'a', b'z');
    let first = (letters | in_range(start, b':', b':')).trailing_zeros() as usize;
    let word = text.load::<2>(first.min(text.len()));
    let is_fitting = (letters.unbounded_shr(first as u32) & 1 == 0)
        | FIRST_WORDS.admit(word)
        | ((word[0] | 0x20 == b'e') & letters.is_power_of_two())
        | (matches!(word, [b'T' | b't' | b'W', b'0'..=b'9'] | [b'Z', _]) & (first > 4));
    (has_digit | matches!(text.load(0), [b'-' | b'+'])) & is_fitting
}
