//! Decimal numbers of any length (`-n`), and those with a unit (`-h`).

use super::{invert, past_blanks};
use crate::sys::bytes::{Buffer, Padded};

const ZERO: u8 = 0x80;
const LONG_INTEGER: u8 = ZERO + 9;
/// Twice an integer of this many digits, plus one, fits in 64 bits.
const SHORT_DIGITS: usize = 18;

/// As much of a text as reads as `[blanks][-]digits[.digits]`. Nothing at all is zero.
struct Decimal<'a> {
    negative: bool,
    integer: Integer<'a>,
    /// Without trailing zeros.
    fraction: &'a [u8],
    end: usize,
}

enum Integer<'a> {
    Short(u64),
    /// Without leading zeros.
    Long(&'a [u8]),
}

impl<'a> Decimal<'a> {
    #[inline(always)]
    fn parse(text: Padded<'a>) -> Self {
        let start = past_blanks(text, 0);
        let negative = text.bytes().get(start) == Some(&b'-');
        let (integer, mut end) = parse_integer(text, start + usize::from(negative));
        let mut fraction = &[][..];
        if text.bytes().get(end) == Some(&b'.') {
            let start = end + 1;
            end = digits(text, start).1;
            fraction = &text.bytes()[start..end];
            while let [kept @ .., b'0'] = fraction {
                fraction = kept;
            }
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
        let mut rest = self.fraction;
        while let [high, more @ ..] = rest {
            let (low, more) = more.split_first().unwrap_or((&b'0', &[]));
            out.push((2 * (10 * (high - b'0') + (low - b'0')) + u8::from(!more.is_empty())) ^ flip);
            rest = more;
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

/// Returns the integer whose digits start at `start`, and where they end.
#[inline(always)]
fn parse_integer(text: Padded<'_>, start: usize) -> (Integer<'_>, usize) {
    let (value, end) = digits(text, start);
    if end - start > SHORT_DIGITS {
        let all = &text.bytes()[start..end];
        let significant = &all[all.iter().take_while(|&&digit| digit == b'0').count()..];
        if significant.len() > SHORT_DIGITS {
            return (Integer::Long(significant), end);
        }
    }
    (Integer::Short(value), end)
}

/// Reads the digits from `at`, eight at a time. Returns their value modulo 2^64, and where they end.
#[inline(always)]
fn digits(text: Padded, mut at: usize) -> (u64, usize) {
    const ONES: u64 = u64::MAX / 0xFF;
    const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let mut value = 0u64;
    loop {
        let values = u64::from_le_bytes(text.load(at)) ^ (ONES * u64::from(b'0'));
        let above_nine = (((values & (ONES * 0x7F)) + ONES * 0x76) | values) & (ONES * 0x80);
        let count = (above_nine.trailing_zeros() as usize / 8).min(text.len() - at);
        // Each step joins neighbours: digits into pairs, pairs into fours, fours into the whole.
        let mut lanes = values.unbounded_shl(64 - 8 * count as u32);
        lanes = (lanes.wrapping_mul(10) + (lanes >> 8)) & 0x00FF_00FF_00FF_00FF;
        lanes = (lanes.wrapping_mul(100) + (lanes >> 16)) & 0x0000_FFFF_0000_FFFF;
        lanes = (lanes.wrapping_mul(10_000) + (lanes >> 32)) & 0xFFFF_FFFF;
        value = value.wrapping_mul(POWERS[count]).wrapping_add(lanes);
        at += count;
        if count < 8 {
            return (value, at);
        }
    }
}

/// Appends `base` plus the value's length in bytes, then those bytes.
#[inline(always)]
pub fn put_number(base: u8, value: u64, flip: u8, out: &mut Buffer) {
    let unused = value.leading_zeros() / 8;
    let len = 8 - unused as u8;
    out.push((base + len) ^ flip);
    out.put((value.unbounded_shl(8 * unused) ^ u64::from_ne_bytes([flip; 8])).to_be_bytes(), len.into());
}

#[inline(always)]
pub fn encode(text: Padded, flip: u8, out: &mut Buffer) {
    Decimal::parse(text).encode(flip, out);
}

/// The unit decides before the number does, so 2000K is less than 1M.
pub fn encode_human(text: Padded, flip: u8, out: &mut Buffer) {
    let number = Decimal::parse(text);
    let unit = text.bytes().get(number.end).map(|&unit| if unit == b'k' { b'K' } else { unit });
    let rank = b"KMGTPEZYRQ".iter().position(|&known| Some(known) == unit).filter(|_| !number.is_zero());
    let rank = rank.map_or(0, |index| index as u8 + 1);
    out.push(if number.negative { ZERO - rank } else { ZERO + rank } ^ flip);
    number.encode(flip, out);
}

/// Encodes the digits from `start`, and returns where they end.
pub fn encode_digits(text: Padded, start: usize, out: &mut Buffer) -> usize {
    let (integer, end) = parse_integer(text, start);
    integer.encode(false, 0, out);
    end
}
