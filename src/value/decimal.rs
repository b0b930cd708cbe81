//! Exact decimal arithmetic for aggregates: 128 bits while that is enough, and any size beyond.

use core::fmt::NumBuffer;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use super::number::Number;
use crate::memory::Buffer;

/// The most digits in a value. The cost of arithmetic grows with their square.
const MOST_DIGITS: usize = 10_000;

/// A mean is rounded to this many more places than its sum has.
const MEAN_PLACES: u32 = 10;

/// `units` x 10^-`places`. The places are kept as they were written, so 1.50 + 2.50 is 4.00.
#[derive(Clone)]
pub(crate) struct Decimal {
    units: Units,
    places: u32,
}

#[derive(Clone)]
enum Units {
    Small(i128),
    Large(BigInt),
}

const NONE: u8 = 0;
const SMALL: u8 = 1;
const LARGE: u8 = 2;

impl Decimal {
    /// Returns `None` if the number has too many digits.
    #[inline(always)]
    pub(crate) fn of(number: &Number) -> Option<Self> {
        let mut units = match number.short_units().map(i128::from) {
            Some(size) => Units::Small(if number.is_negative { -size } else { size }),
            None => Self::long_units(*number)?,
        };
        let places = number.places();
        if places < 0 {
            units = Self { units, places: 0 }.large_at(places.unsigned_abs() as u32).into();
        }
        Some(Self { units, places: places.max(0) as u32 })
    }

    #[inline(never)]
    fn long_units(number: Number) -> Option<Units> {
        let digits: Vec<_> = number.digits().take(MOST_DIGITS + 1).map(|digit| digit - b'0').collect();
        let sign = if number.is_negative { Sign::Minus } else { Sign::Plus };
        BigInt::from_radix_be(sign, &digits, 10).filter(|_| digits.len() <= MOST_DIGITS).map(Units::from)
    }

    /// The number that is `whole`, followed by more `digits` from 0 to 9, of which the last `places` are its fraction.
    #[inline(always)]
    pub(crate) fn of_digits(
        is_negative: bool,
        whole: u64,
        digits: impl Iterator<Item = u8> + Clone,
        places: u32,
    ) -> Self {
        let small = digits.clone().try_fold(whole, |units, digit| units.checked_mul(10)?.checked_add(digit.into()));
        let units = match small.map(i128::from) {
            Some(size) => Units::Small(if is_negative { -size } else { size }),
            None => {
                let all: Vec<_> = whole.to_string().bytes().map(|digit| digit - b'0').chain(digits).collect();
                BigInt::from_radix_be(if is_negative { Sign::Minus } else { Sign::Plus }, &all, 10)
                    .unwrap_or_default()
                    .into()
            }
        };
        Self { units, places }
    }

    /// The units at `places`, which are no fewer than its own, if they fit.
    #[inline]
    fn small_at(&self, places: u32) -> Option<i128> {
        match self.units {
            Units::Small(units) if places == self.places => Some(units),
            Units::Small(units) => units.checked_mul(10i128.checked_pow(places - self.places)?),
            Units::Large(_) => None,
        }
    }

    fn large_at(&self, places: u32) -> BigInt {
        let scale = BigInt::from(10).pow(places - self.places);
        match &self.units {
            Units::Small(units) => scale * units,
            Units::Large(units) => scale * units,
        }
    }

    #[inline]
    pub(crate) fn plus(self, other: Self) -> Self {
        let places = self.places.max(other.places);
        let small = self.small_at(places).zip(other.small_at(places)).and_then(|(a, b)| a.checked_add(b));
        let units = small.map_or_else(|| (self.large_at(places) + other.large_at(places)).into(), Units::Small);
        Self { units, places }
    }

    #[inline]
    pub(crate) fn times(self, factor: u64) -> Self {
        if factor == 1 {
            return self;
        }
        let small = self.small_at(self.places).and_then(|units| units.checked_mul(factor.into()));
        Self { units: small.map_or_else(|| (self.large_at(self.places) * factor).into(), Units::Small), ..self }
    }

    /// The number that lies so many `parts` of the way to `other`, where the whole way is 10^`places` parts.
    pub(crate) fn toward(self, other: Self, parts: u64, places: u32) -> Self {
        let sum = self.times(10u64.pow(places) - parts).plus(other.times(parts));
        Self { places: sum.places + places, ..sum }
    }

    /// The lesser or the greater, as `side` says. Of equal values it takes the one with more places, so that the result
    /// does not depend on the order of merging.
    #[inline]
    pub(crate) fn extreme(self, other: Self, side: Ordering) -> Self {
        let places = self.places.max(other.places);
        let order = match (self.small_at(places), other.small_at(places)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.large_at(places).cmp(&other.large_at(places)),
        };
        if order == side || (order.is_eq() && self.places == places) { self } else { other }
    }

    /// This sum divided by `count`, rounded half away from zero.
    pub(crate) fn mean(&self, count: u64) -> Self {
        let (places, count) = (self.places + MEAN_PLACES, count.max(1));
        let units = match self.small_at(places).filter(|units| units.unsigned_abs() < 1 << 120) {
            Some(units) => Units::Small((2 * units + units.signum() * i128::from(count)) / (2 * i128::from(count))),
            None => {
                let units = self.large_at(places);
                let half = BigInt::from_biguint(units.sign(), count.into());
                ((units * 2u8 + half) / (2 * u128::from(count))).into()
            }
        };
        Self { units, places }
    }

    /// Appends the number with all its places.
    pub(crate) fn write(&self, out: &mut Buffer) {
        let (mut text, short) =
            (NumBuffer::new(), self.small_at(self.places).and_then(|units| i64::try_from(units).ok()));
        let units = match short {
            Some(units) => units.format_into(&mut text),
            None => &self.large_at(self.places).to_string(),
        };
        let (sign, digits) = units.as_bytes().split_at(units.starts_with('-').into());
        let (integer, fraction) = digits.split_at(digits.len().saturating_sub(self.places as usize));
        out.put(*b"-", sign.len());
        out.extend(if integer.is_empty() { b"0" } else { integer });
        out.put(*b".", (self.places > 0).into());
        (fraction.len()..self.places as usize).for_each(|_| out.push(b'0'));
        out.extend(fraction);
    }

    /// Appends the number without zeros at the end of its fraction.
    pub(crate) fn write_trimmed(&self, out: &mut Buffer) {
        self.write(out);
        let zeros = out.iter().rev().take(self.places as usize).take_while(|&&digit| digit == b'0').count();
        out.resize(out.len() - zeros - usize::from(zeros > 0 && zeros == self.places as usize));
    }

    /// Appends a value to a state. All values that fit in 128 bits have one length, so a state can be updated in place.
    #[inline]
    pub(crate) fn store(value: Option<&Self>, out: &mut Buffer) {
        let Some(Self { units, places }) = value else { return out.push(NONE) };
        out.push(if matches!(units, Units::Small(_)) { SMALL } else { LARGE });
        out.put(places.to_le_bytes(), 4);
        match units {
            Units::Small(units) => out.put(units.to_le_bytes(), 16),
            Units::Large(units) => {
                let bytes = units.to_signed_bytes_le();
                out.put((bytes.len() as u32).to_le_bytes(), 4);
                out.extend(&bytes);
            }
        }
    }

    /// Takes what [`Self::store`] wrote from the front of `bytes`. The outer `None` means malformed bytes.
    #[inline]
    pub(crate) fn load(bytes: &mut &[u8]) -> Option<Option<Self>> {
        let [kind] = take(bytes)?;
        if kind == NONE {
            return Some(None);
        }
        let places = Some(u32::from_le_bytes(take(bytes)?)).filter(|&places| places as usize <= 2 * MOST_DIGITS)?;
        let units = match kind {
            SMALL => Units::Small(i128::from_le_bytes(take(bytes)?)),
            _ => {
                let len = u32::from_le_bytes(take(bytes)?) as usize;
                Units::Large(BigInt::from_signed_bytes_le(bytes.split_off(..len)?))
            }
        };
        Some(Some(Self { units, places }))
    }
}

#[inline]
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl From<BigInt> for Units {
    fn from(units: BigInt) -> Self {
        i128::try_from(&units).map_or(Self::Large(units), Self::Small)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Decimal {
        Decimal::of(&Number::parse(Buffer::from(text.as_bytes()).padded()).unwrap()).unwrap()
    }

    fn text(write: fn(&Decimal, &mut Buffer), number: Decimal) -> String {
        let mut out = Buffer::default();
        write(&number, &mut out);
        String::from_utf8(out.to_vec()).unwrap()
    }

    #[test]
    fn sums_are_exact_at_any_size() {
        let largest = i128::MAX.to_string();
        for (a, b, sum) in [
            ("0.1", "+.2", "0.3"),
            ("1.50", "-2.5", "-1.00"),
            ("1e3", "25E-3", "1000.025"),
            (&largest, "1", "170141183460469231731687303715884105728"),
            ("1e40", "-1e-3", "9999999999999999999999999999999999999999.999"),
        ] {
            let mut stored = Buffer::default();
            Decimal::store(Some(&number(a).plus(number(b))), &mut stored);
            assert_eq!(text(Decimal::write, Decimal::load(&mut &stored[..]).unwrap().unwrap()), sum);
        }
    }

    #[test]
    fn means_are_rounded_and_trimmed() {
        let mean = |sum, count| text(Decimal::write_trimmed, number(sum).mean(count));
        assert_eq!([mean("20", 2), mean("-2", 3), mean("0", 3)], ["10", "-0.6666666667", "0"]);
        assert_eq!(mean("-2e40", 3), format!("-{}.6666666667", "6".repeat(40)));
    }
}
