//! Decimal numbers of any length, and sizes with a unit.

use super::text::invert;
use crate::field::past_blanks;
use crate::memory::{Buffer, Padded};
use crate::value::Number;
use crate::value::decimal::Decimal;
use crate::value::digits::{count_digits, digits_end, value_of_sixteen};

const UNITS: &[u8] = b"KMGTPEZYRQ";
const ZERO: u8 = 0x80;
const LONG_INTEGER: u8 = ZERO + 9;
/// Twice an integer of this many digits, plus one, fits in 64 bits.
const SHORT_DIGITS: usize = 18;

/// The longest prefix of a text that matches `[blanks][-]digits[.digits]`. An empty prefix means zero.
struct LeadingNumber<'a> {
    negative: bool,
    integer: Integer<'a>,
    /// The digits after the point, without trailing zeros.
    fraction: Padded<'a>,
    end: usize,
}

enum Integer<'a> {
    Short(u64),
    /// The digits, without leading zeros.
    Long(&'a [u8]),
}

impl<'a> LeadingNumber<'a> {
    #[inline(always)]
    fn parse(text: Padded<'a>) -> Self {
        let start = if text.load::<1>(0)[0] > b' ' { 0 } else { past_blanks(text, 0) };
        let negative = (text.load(start) == *b"-") & (start < text.len());
        let (integer, mut end) = parse_integer(text, start + usize::from(negative));
        let mut fraction = Padded::EMPTY;
        if text.load(end) == *b"." && end < text.len() {
            let start = end + 1;
            end = digits_end(text, start);
            fraction = without_trailing_zeros(text.slice(start..end));
        }
        Self { negative, integer, fraction, end }
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        matches!(self.integer, Integer::Short(0)) & self.fraction.is_empty()
    }

    #[inline(always)]
    fn encode(&self, flip: u8, out: &mut Buffer) {
        let flip = flip ^ u8::from(self.negative & !self.is_zero()).wrapping_neg();
        self.integer.encode(!self.fraction.is_empty(), flip, out);
        for at in (0..self.fraction.len()).step_by(2) {
            let ([high, low], left) = (self.fraction.load(at), self.fraction.len() - at);
            let pair = 10 * (high & 0xF) + (low & 0xF) * u8::from(left > 1);
            out.push((2 * pair + u8::from(left > 2)) ^ flip);
        }
    }
}

impl Integer<'_> {
    #[inline(always)]
    fn encode(&self, has_fraction: bool, flip: u8, out: &mut Buffer) {
        match *self {
            Self::Short(value) => put_number(ZERO, 2 * value + u64::from(has_fraction), flip, out),
            Self::Long(digits) => {
                let start = out.len();
                out.push(LONG_INTEGER);
                out.put((digits.len() as u32).to_be_bytes(), 4);
                out.extend(digits);
                out.push(has_fraction.into());
                if flip != 0 {
                    invert(&mut out[start..]);
                }
            }
        }
    }
}

#[inline(always)]
fn without_trailing_zeros(digits: Padded) -> Padded {
    digits.slice(0..digits.bytes().iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1))
}

/// Returns the integer whose digits start at `start`, and where they end.
#[inline(always)]
fn parse_integer(text: Padded<'_>, start: usize) -> (Integer<'_>, usize) {
    let count = count_digits(text, start);
    if count == 16 {
        return parse_long_integer(text, start);
    }
    (Integer::Short(value_of_sixteen(text, start, count)), start + count)
}

#[inline(never)]
fn parse_long_integer(text: Padded<'_>, start: usize) -> (Integer<'_>, usize) {
    let end = digits_end(text, start);
    let all = &text.bytes()[start..end];
    let digits = &all[all.iter().take_while(|&&digit| digit == b'0').count()..];
    let value = || digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
    (if digits.len() > SHORT_DIGITS { Integer::Long(digits) } else { Integer::Short(value()) }, end)
}

/// Appends `base` plus the value's length in bytes, then those bytes.
#[inline(always)]
pub(crate) fn put_number(base: u8, value: u64, flip: u8, out: &mut Buffer) {
    let unused = value.leading_zeros() / 8;
    let len = 8 - unused as u8;
    out.push((base + len) ^ flip);
    out.put((value.wrapping_shl(8 * unused) ^ u64::from_ne_bytes([flip; 8])).to_be_bytes(), len.into());
}

#[inline(always)]
pub(crate) fn encode(text: Padded, flip: u8, out: &mut Buffer) {
    LeadingNumber::parse(text).encode(flip, out);
}

/// Like [`encode`]. For a short nonzero integer with no leading blank or zero, it also returns the length of its text.
#[inline(always)]
pub(crate) fn encode_usual(text: Padded, flip: u8, out: &mut Buffer) -> Option<usize> {
    let is_negative = text.load::<1>(0) == *b"-";
    let start = usize::from(is_negative).min(text.len());
    let count = count_digits(text, start);
    let is_usual = (1..16).contains(&count) & (text.load(start) != *b"0") & (text.load(start + count) != *b".");
    if !is_usual {
        encode_unusual(text, flip, out);
        return None;
    }
    put_number(ZERO, 2 * value_of_sixteen(text, start, count), flip ^ u8::from(is_negative).wrapping_neg(), out);
    Some(start + count)
}

#[inline(never)]
fn encode_unusual(text: Padded, flip: u8, out: &mut Buffer) {
    encode(text, flip, out);
}

/// Whether the number that `key` starts with is negative, and its magnitude, if it is a short integer.
#[inline(always)]
pub(crate) fn decode_integer(key: Padded, flip: u8) -> Option<(bool, u64)> {
    let [first, rest @ ..] = key.load::<9>(0);
    let is_negative = (first ^ flip) < ZERO;
    let flip = flip ^ u8::from(is_negative).wrapping_neg();
    let unused = 8u32.checked_sub(u32::from(first ^ flip ^ ZERO))?;
    let doubled = (u64::from_be_bytes(rest) ^ u64::from_ne_bytes([flip; 8])).unbounded_shr(8 * unused);
    doubled.is_multiple_of(2).then_some((is_negative, doubled / 2))
}

/// Encodes a number in any spelling as [`encode`] does its plain digits. `spare` is for writing those out.
#[inline(always)]
pub(crate) fn encode_number(number: &Number, flip: u8, spare: &mut Buffer, out: &mut Buffer) {
    let Some((integer, fraction)) = number.short_parts() else {
        number.write_plainly(spare);
        return encode_unusual(spare.padded(), flip, out);
    };
    let (integer, fraction) = (Integer::Short(integer), without_trailing_zeros(fraction));
    LeadingNumber { negative: number.is_negative, integer, fraction, end: 0 }.encode(flip, out);
}

/// Returns false, and appends nothing, unless all of `text` is an integer.
#[inline(always)]
pub(crate) fn encode_integer(text: Padded, flip: u8, out: &mut Buffer) -> bool {
    let number = LeadingNumber::parse(text);
    let is_integer =
        number.end == text.len() && number.fraction.is_empty() && text.bytes().last().is_some_and(u8::is_ascii_digit);
    if is_integer {
        number.encode(flip, out);
    }
    is_integer
}

/// A finite number as [`encode`] wrote it.
pub(crate) struct EncodedNumber<'a> {
    is_negative: bool,
    /// What the bytes of `long` and `pairs` are XORed with.
    flip: u8,
    /// The whole part is in one of these two.
    short: u64,
    long: &'a [u8],
    pairs: &'a [u8],
}

impl<'a> EncodedNumber<'a> {
    /// Takes it from the front of `bytes`, unless they are malformed.
    #[inline(always)]
    pub(crate) fn take(bytes: &mut &'a [u8], flip: u8) -> Option<Self> {
        let first = *bytes.split_off_first()? ^ flip;
        let (is_negative, sign) = (first < ZERO, u8::from(first < ZERO).wrapping_neg());
        let flip = flip ^ sign;
        let integer = |bytes: &[u8]| bytes.iter().fold(0u64, |value, byte| value << 8 | u64::from(byte ^ flip));
        let (doubled, long) = match first ^ sign {
            LONG_INTEGER => {
                let len = integer(bytes.split_off(..4)?) as usize;
                let digits = bytes.split_off(..len)?;
                (integer(bytes.split_off(..1)?), digits)
            }
            first => (integer(bytes.split_off(..usize::from(first - ZERO))?), &[][..]),
        };
        let len =
            if doubled % 2 == 1 { 1 + bytes.iter().position(|pair| (pair ^ flip).is_multiple_of(2))? } else { 0 };
        Some(Self { is_negative, flip, short: doubled / 2, long, pairs: bytes.split_off(..len)? })
    }

    /// Its value, with as many `places` as it was written with.
    #[inline(always)]
    pub(crate) fn decimal(&self, places: u32) -> Decimal {
        let fraction = (0..places as usize).map(|place| {
            let pair = self.pairs.get(place / 2).map_or(0, |pair| (pair ^ self.flip) / 2);
            if place % 2 == 0 { pair / 10 } else { pair % 10 }
        });
        let digits = self.long.iter().map(|digit| (digit ^ self.flip) & 0xF).chain(fraction);
        Decimal::of_digits(self.is_negative, self.short, digits, places)
    }
}

/// The length of the number, or the infinity, that `bytes` start with.
pub(super) fn encoded_len(bytes: &[u8], flip: u8) -> Option<usize> {
    let mut rest = bytes;
    match bytes.first()? {
        0x01 | 0xFE => Some(1),
        _ => EncodedNumber::take(&mut rest, flip).map(|_| bytes.len() - rest.len()),
    }
}

/// Infinity is one byte, below or above the first byte of every finite number.
pub(crate) fn encode_infinity(is_negative: bool, flip: u8, out: &mut Buffer) {
    out.push(if is_negative { 0x01 } else { 0xFE } ^ flip);
}

/// The unit decides before the number does, so 2000K is less than 1M.
pub(crate) fn encode_human(text: Padded, flip: u8, out: &mut Buffer) {
    let number = LeadingNumber::parse(text);
    let unit = text.bytes().get(number.end).map(|&unit| if unit == b'k' { b'K' } else { unit });
    let rank = UNITS.iter().position(|&known| Some(known) == unit).filter(|_| !number.is_zero());
    let rank = rank.map_or(0, |index| index as u8 + 1);
    out.push(if number.negative { ZERO - rank } else { ZERO + rank } ^ flip);
    number.encode(flip, out);
}

/// Encodes the digits from `start`, and returns where they end.
pub(crate) fn encode_digits(text: Padded, start: usize, out: &mut Buffer) -> usize {
    let (integer, end) = parse_integer(text, start);
    integer.encode(false, 0, out);
    end
}

/// The length of the number that starts `text`, with its unit if `has_unit`. It is 0 if there is no digit.
pub(crate) fn number_len(text: Padded, has_unit: bool) -> usize {
    let (end, bytes) = (LeadingNumber::parse(text).end, text.bytes());
    let is_unit = |unit: &u8| has_unit && (UNITS.contains(unit) || *unit == b'k');
    if bytes[..end].iter().any(u8::is_ascii_digit) { end + usize::from(bytes.get(end).is_some_and(is_unit)) } else { 0 }
}
