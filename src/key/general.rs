//! Floating-point numbers.
//!
//! GNU sort reads them with `strtold`, so on x86-64 two numbers tie when they round to the same 80-bit float. We round
//! the same way in software, which gives the same order on every machine.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;

use crate::memory::Buffer;

const NO_NUMBER: u8 = 0;
const NEGATIVE_NAN: u8 = 1;
const NAN: u8 = 2;
const NEGATIVE: u8 = 3;
const ZERO: u8 = 4;
const POSITIVE: u8 = 5;

enum Number<'a> {
    Finite(Digits<'a>),
    Infinite,
    Nan,
}

/// Whether the number is negative, the number, and what follows it.
fn parse(text: &[u8]) -> Option<(bool, Number<'_>, &[u8])> {
    let text = &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count()..];
    let (negative, text) = take_sign(text);
    let after = |word: &[u8]| {
        text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word)).map(|pair| pair.1)
    };
    let digits = after(b"0x").and_then(|rest| Digits::parse(rest, 16, b'p')).or_else(|| Digits::parse(text, 10, b'e'));
    (digits.map(|(digits, rest)| (negative, Number::Finite(digits), rest)))
        .or_else(|| Some((negative, Number::Infinite, after(b"infinity").or(after(b"inf"))?)))
        .or_else(|| Some((negative, Number::Nan, after(b"nan")?)))
}

/// The length of the number that starts `text`.
pub(super) fn number_len(text: &[u8]) -> usize {
    parse(text).map_or(0, |(_, _, rest)| text.len() - rest.len())
}

pub(super) fn encode(text: &[u8], out: &mut Buffer) {
    let Some((negative, number, _)) = parse(text) else { return out.push(NO_NUMBER) };
    let magnitude = match number {
        Number::Finite(digits) => digits.round(),
        Number::Infinite => X87DoubleExtended::INFINITY.to_bits(),
        Number::Nan => return out.push(if negative { NEGATIVE_NAN } else { NAN }),
    };
    if magnitude == 0 {
        return out.push(ZERO);
    }
    out.push(if negative { NEGATIVE } else { POSITIVE });
    out.put((if negative { !magnitude } else { magnitude } << 48).to_be_bytes(), 10);
}

pub(super) fn take_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

pub(super) fn take_digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count())
}

/// A number as it is written, without its sign.
struct Digits<'a> {
    radix: u32,
    integer: &'a [u8],
    fraction: &'a [u8],
    /// A power of 10, or of 2 if the digits are hexadecimal.
    exponent: i64,
}

impl<'a> Digits<'a> {
    /// Also returns what follows the number.
    #[inline]
    fn parse(text: &'a [u8], radix: u32, exponent_mark: u8) -> Option<(Self, &'a [u8])> {
        let (integer, rest) = take_digits(text, radix);
        let (fraction, mut rest) = rest.strip_prefix(b".").map_or((&[][..], rest), |rest| take_digits(rest, radix));
        let mut exponent = 0;
        if rest.first().is_some_and(|mark| mark.eq_ignore_ascii_case(&exponent_mark))
            && let (negative, unsigned) = take_sign(&rest[1..])
            && let (digits @ [_, ..], after) = take_digits(unsigned, 10)
        {
            let size = digits.iter().fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 40));
            (exponent, rest) = (if negative { -size } else { size }, after);
        }
        (integer.len() + fraction.len() > 0).then_some((Self { radix, integer, fraction, exponent }, rest))
    }

    /// The digits on both sides of the point.
    fn all(&self) -> impl Iterator<Item = u8> {
        self.integer.iter().chain(self.fraction).copied()
    }

    /// All the digits as one integer, if they are decimal and few enough to fit.
    #[inline]
    fn short_value(&self) -> Option<u64> {
        let fits = self.radix == 10 && self.integer.len() + self.fraction.len() <= 19;
        fits.then(|| self.all().fold(0, |value, digit| value * 10 + u64::from(digit - b'0')))
    }

    /// The bits of the nearest float.
    fn round(&self) -> u128 {
        let scale = self.exponent - self.fraction.len() as i64;
        if let Some(value) = self.short_value().filter(|_| scale.abs() <= 27) {
            return round_short(value, scale as i32);
        }
        // No value halfway between two floats has more digits, so those beyond matter only if any is not zero.
        const MOST_DIGITS: usize = 11_600;
        let all = || self.all().map(char::from);
        let zeros = all().take_while(|&digit| digit == '0').count();
        let mut digits: String = all().skip(zeros).take(MOST_DIGITS).collect();
        if digits.is_empty() {
            return 0;
        }
        if all().skip(zeros + MOST_DIGITS).any(|digit| digit != '0') {
            digits.push('1');
        }
        let point = self.integer.len() as i64 - zeros as i64;
        let text = match self.radix {
            10 => format!("0.{digits}e{}", (self.exponent + point).clamp(-6_000, 6_000)),
            _ => format!("0x0.{digits}p{}", (self.exponent + 4 * point).clamp(-20_000, 20_000)),
        };
        text.parse::<X87DoubleExtended>().expect("the text is well formed").to_bits()
    }
}

/// Rounds `value` x 10^`scale` with exact integer arithmetic, which needs 5^|`scale`| to fit in 63 bits.
fn round_short(value: u64, scale: i32) -> u128 {
    if value == 0 {
        return 0;
    }
    let normalised =
        |number: u128, power: i32| (number << number.leading_zeros(), power - number.leading_zeros() as i32);
    let fives = u128::from(5u64.pow(scale.unsigned_abs()));
    // The number is `wide` x 2^`power`, and a little more if `inexact`.
    let ((wide, power), inexact) = if scale >= 0 {
        (normalised(u128::from(value) * fives, scale), false)
    } else {
        let (dividend, power) = normalised(value.into(), scale);
        let quotient = dividend / fives;
        (normalised(quotient, power), quotient * fives != dividend)
    };
    let (mut mantissa, mut exponent, dropped) = (wide >> 64, power + 127 + 16_383, wide as u64);
    if dropped > 1 << 63 || (dropped == 1 << 63 && (inexact || mantissa & 1 == 1)) {
        mantissa += 1;
        if mantissa >> 64 == 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    (exponent as u128) << 64 | mantissa
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_round_as_the_float_library_rounds_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (value, scale) = (random.u64(..) >> random.u32(..64), random.i32(-27..=27));
            let expected = format!("{value}e{scale}").parse::<X87DoubleExtended>().unwrap().to_bits();
            assert_eq!(round_short(value, scale), expected, "{value}e{scale}");
        }
    }
}
