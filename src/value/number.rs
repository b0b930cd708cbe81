//! The one parser of numbers as people write them, such as `-1e-5`, `$1,200.50`, `1 200,5 €`, `12%` and `(30.00)`.

use super::digits::{count_digits, digits_end, value_of, value_of_sixteen};
use super::initials::Initials;
use crate::memory::{Buffer, Padded};
use crate::spec::{CURRENCIES, Clues, DecimalMark};

/// A key has every digit of its number, so this limits the key's length.
const LARGEST_EXPONENT: u32 = 10_000;
/// An integer of this many digits is converted while it is parsed.
const SHORT_DIGITS: usize = 16;

/// A number as it is written. If its clues say that it has two readings, its one mark is taken to group thousands.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a> {
    pub is_negative: bool,
    /// The digits before the decimal mark, with the marks that group them.
    integer: Padded<'a>,
    /// The value of those digits, if they are few.
    short_integer: Option<u64>,
    fraction: Padded<'a>,
    /// The power of ten that it is multiplied by.
    pub(super) exponent: i32,
    pub(super) clues: Clues,
}

impl<'a> Number<'a> {
    /// Parses all of `text`, which has no blanks around it.
    #[inline(always)]
    pub(crate) fn parse(text: Padded<'a>) -> Option<Self> {
        let (mut affixes, bytes) = (Affixes::default(), text.bytes());
        let start = if bytes.first()?.is_ascii_digit() { 0 } else { affixes.take_prefix(text)? };
        let integer = GroupedDigits::parse(text, start);
        let mut number = Self {
            is_negative: false,
            integer: text.slice(start..integer.end),
            short_integer: (integer.count <= SHORT_DIGITS).then_some(integer.value),
            fraction: Padded::EMPTY,
            exponent: 0,
            clues: integer.clues(),
        };
        let mut at = integer.end;
        if let Some(&mark @ (b'.' | b',')) = bytes.get(at) {
            let end = digits_end(text, at + 1);
            // An integer may end in a point, or in `,-` if it is a price.
            let is_price = end == at + 1 && bytes[at..].starts_with(b",-");
            if mark == integer.mark || (end == at + 1 && ((mark == b',' && !is_price) || integer.count == 0)) {
                return None;
            }
            number.fraction = text.slice(at + 1..end);
            number.clues = if end > at + 1 || is_price { DecimalMark::of(mark).clue() } else { number.clues };
            at = end + usize::from(is_price);
        }
        if at < bytes.len() {
            at = number.take_exponent(text, at)?;
            affixes.take_suffix(text.skip(at))?;
            number.exponent -= 2 * i32::from(affixes.is_percent);
        }
        if affixes.has_open_bracket {
            return None;
        }
        if affixes.implies_point && number.clues == Clues::COMMA_OR_GROUP {
            number.clues = Clues::POINT;
        }
        Some(Self { is_negative: affixes.is_negative, clues: number.clues | affixes.currency, ..number })
    }

    /// Parses a number of JSON. Its point is always decimal, and says nothing about the strings in its column.
    #[inline(never)]
    pub(crate) fn parse_literal(text: Padded<'a>) -> Option<Self> {
        let number = Self::parse(text)?;
        let number = if number.has_two_readings() { number.with_mark_as_decimal() } else { number };
        Some(Self { clues: Clues::UNMARKED, ..number })
    }

    /// Takes an exponent, if one starts `at`. Returns where it ends.
    #[inline(always)]
    fn take_exponent(&mut self, text: Padded, at: usize) -> Option<usize> {
        let (sign, start) = match text.bytes()[at..] {
            [b'e' | b'E', b'0'..=b'9', ..] => (1, at + 1),
            [b'e' | b'E', b'+', b'0'..=b'9', ..] => (1, at + 2),
            [b'e' | b'E', b'-', b'0'..=b'9', ..] => (-1, at + 2),
            _ => return Some(at),
        };
        let count = count_digits(text, start);
        let size = u32::try_from(value_of_sixteen(text, start, count)).ok().filter(|&size| size <= LARGEST_EXPONENT)?;
        // Nobody groups the thousands of a number that has an exponent.
        if self.has_two_readings() {
            let mark = if self.clues == Clues::POINT_OR_GROUP { Clues::POINT } else { Clues::COMMA };
            *self = Self { clues: mark, ..self.with_mark_as_decimal() };
        }
        self.exponent = sign * size as i32;
        Some(start + count)
    }

    #[inline(always)]
    pub(super) fn has_two_readings(&self) -> bool {
        self.clues.has_any(Clues::POINT_OR_GROUP | Clues::COMMA_OR_GROUP)
    }

    /// The other reading of a number that has two.
    #[inline(always)]
    pub(super) fn with_mark_as_decimal(self) -> Self {
        let mark = self.integer.len() - 4;
        let (integer, fraction) = (self.integer.slice(0..mark), self.integer.skip(mark + 1));
        Self { integer, fraction, short_integer: self.short_integer.map(|value| value / 1000), ..self }
    }

    /// The whole part and the digits of the fraction, if the whole part is short and there is no exponent.
    #[inline(always)]
    pub(crate) fn short_parts(&self) -> Option<(u64, Padded<'a>)> {
        self.short_integer.filter(|_| self.exponent == 0).map(|integer| (integer, self.fraction))
    }

    /// All of [`Self::digits`] as one integer, if they are few.
    #[inline(always)]
    pub(super) fn short_units(&self) -> Option<u64> {
        let places = Some(self.fraction.len()).filter(|&places| places <= SHORT_DIGITS)?;
        let whole = self.short_integer?.checked_mul(10u64.pow(places as u32))?;
        whole.checked_add(value_of_sixteen(self.fraction, 0, places))
    }

    /// The digits on both sides of the decimal mark.
    pub(super) fn digits(&self) -> impl Iterator<Item = u8> {
        self.integer.bytes().iter().chain(self.fraction.bytes()).copied().filter(u8::is_ascii_digit)
    }

    /// How many of [`Self::digits`] belong after the decimal point. Below zero, so many zeros follow them instead.
    #[inline(always)]
    pub(crate) fn places(&self) -> i64 {
        self.fraction.len() as i64 - i64::from(self.exponent)
    }

    /// Replaces `out` with the number as `[-]digits[.digits]`.
    #[inline(never)]
    pub(crate) fn write_plainly(self, out: &mut Buffer) {
        let (places, count) = (self.places(), self.digits().count() as i64);
        let zeros = |count: i64| std::iter::repeat_n(b'0', count.max(0) as usize);
        let point = (count - places).max(1);
        out.clear();
        out.put(*b"-", self.is_negative.into());
        for (digit, place) in zeros(places + 1 - count).chain(self.digits()).chain(zeros(-places)).zip(0..) {
            out.put(*b".", (place == point).into());
            out.push(digit);
        }
    }

    /// The number that all of `text` is, if that is whole and not negative, as the number of a partition must be.
    pub(crate) fn parse_index(text: Padded) -> Option<u32> {
        let number = Number::parse(text).filter(|number| !number.has_two_readings())?;
        let (integer, fraction) = number.short_parts()?;
        let is_whole = fraction.bytes().iter().all(|&digit| digit == b'0');
        u32::try_from(integer).ok().filter(|_| is_whole && !number.is_negative)
    }
}

/// The whole part of a number.
struct GroupedDigits {
    /// This is right only if the digits are few.
    value: u64,
    count: usize,
    end: usize,
    /// The mark between the groups, or 0. Each kind of space is a plain one here, and so is each apostrophe.
    mark: u8,
    marks: usize,
}

impl GroupedDigits {
    #[inline(always)]
    fn parse(text: Padded, start: usize) -> Self {
        let end = digits_end(text, start);
        let count = end - start;
        let value = value_of_sixteen(text, start, count.min(SHORT_DIGITS));
        let mut digits = Self { value, count, end, mark: 0, marks: 0 };
        if (1..=3).contains(&count) && text.load(start) != *b"0" {
            while digits.take_group(text) {}
        }
        digits
    }

    #[inline(always)]
    fn take_group(&mut self, text: Padded) -> bool {
        let rest = &text.bytes()[self.end..];
        let (mark, len) = match *rest {
            [mark @ (b',' | b'.' | b'\''), ..] => (mark, 1),
            [0xE2, 0x80, 0x99, ..] => (b'\'', 3),
            _ if let len @ 1.. = space_len(rest) => (b' ', len),
            _ => return false,
        };
        let (start, count) = (self.end + len, count_digits(text, self.end + len));
        // In India every group but the last has two digits.
        let is_group = count == 3 || matches!((count, rest), (2, [b',', _, _, b',', ..]));
        if !is_group || (self.marks > 0 && mark != self.mark) {
            return false;
        }
        self.value = self.value.wrapping_mul(if count == 3 { 1000 } else { 100 });
        self.value = self.value.wrapping_add(value_of(text, start, count));
        (self.count, self.end, self.mark, self.marks) = (self.count + count, start + count, mark, self.marks + 1);
        true
    }

    /// The clues of a number that has no fraction.
    #[inline(always)]
    fn clues(&self) -> Clues {
        match (self.mark, self.marks) {
            (b'.', 1) => Clues::POINT_OR_GROUP,
            (b',', 1) => Clues::COMMA_OR_GROUP,
            (b'.', _) => Clues::COMMA,
            (b',', _) => Clues::POINT,
            _ if self.value == 0 => Clues::NONE,
            _ => Clues::UNMARKED,
        }
    }
}

/// The length of the space that starts `text`, or 0. It may be one that does not break a line, or a thin one.
#[inline(always)]
pub(super) fn space_len(text: &[u8]) -> usize {
    match text {
        [b' ', ..] => 1,
        [0xC2, 0xA0, ..] => 2,
        [0xE2, 0x80, 0x89 | 0xAF, ..] => 3,
        _ => 0,
    }
}

/// What stands around the digits: at most one sign or pair of brackets, and one currency or percent sign.
#[derive(Default)]
struct Affixes {
    has_sign: bool,
    is_negative: bool,
    has_open_bracket: bool,
    is_percent: bool,
    currency: Clues,
    /// Whether the number follows a symbol after which `1,200` can only be twelve hundred.
    implies_point: bool,
    may_have_code: bool,
}

impl Affixes {
    /// Returns where the digits start.
    #[inline(always)]
    fn take_prefix(&mut self, text: Padded) -> Option<usize> {
        let mut at = 0;
        loop {
            let rest = &text.bytes()[at..];
            at += match *rest.first()? {
                b'0'..=b'9' | b'.' | b',' => return Some(at),
                sign @ (b'-' | b'+' | b'(') => {
                    self.has_open_bracket = sign == b'(';
                    self.set_sign(sign != b'+', 1)?
                }
                // The typographic minus, and the en dash.
                _ if let [0xE2, 0x88, 0x92, ..] | [0xE2, 0x80, 0x93, ..] = rest => self.set_sign(true, 3)?,
                _ if self.has_unit() => Some(space_len(rest)).filter(|&len| len > 0)?,
                // A sign may be set off from a currency, but not from the digits, as in a list.
                b' ' if !rest.get(1)?.is_ascii_digit() => 1,
                _ => {
                    let symbol = self.take_currency(text.skip(at))?;
                    self.may_have_code = matches!(symbol, "$" | "€" | "£" | "¥");
                    self.implies_point = matches!(symbol, "$" | "£" | "¥" | "₹" | "US$");
                    // With no space and no mark, letters and digits are more likely a name, such as PHP8.
                    let (is_word, after) =
                        (symbol.ends_with(|last: char| last.is_ascii_uppercase()), &rest[symbol.len()..]);
                    let is_amount = || space_len(after) > 0 || matches!(after, [.., b'.' | b',', _, _]);
                    (!is_word || is_amount()).then_some(symbol.len())?
                }
            };
        }
    }

    /// Takes all of `rest`.
    #[inline(always)]
    fn take_suffix(&mut self, mut rest: Padded) -> Option<()> {
        while let Some(&byte) = rest.bytes().first() {
            rest = rest.skip(match byte {
                b')' => std::mem::take(&mut self.has_open_bracket).then_some(1)?,
                b'-' => self.set_sign(true, 1)?,
                // In `$5 USD`, the code says which dollar it is.
                b' ' if std::mem::take(&mut self.may_have_code) => 1 + self.take_currency(rest.skip(1))?.len(),
                _ if self.has_unit() => return None,
                b'%' => {
                    self.is_percent = true;
                    1
                }
                _ if let len @ 1.. = space_len(rest.bytes()) => len,
                _ => self.take_currency(rest)?.len(),
            });
        }
        Some(())
    }

    /// Returns `len`, unless there is a sign already.
    #[inline(always)]
    fn set_sign(&mut self, is_negative: bool, len: usize) -> Option<usize> {
        self.is_negative = is_negative;
        (!std::mem::replace(&mut self.has_sign, true)).then_some(len)
    }

    #[inline(always)]
    fn has_unit(&self) -> bool {
        self.is_percent || self.currency != Clues::NONE
    }

    /// Returns the symbol that `text` starts with.
    #[inline(always)]
    fn take_currency(&mut self, text: Padded) -> Option<&'static str> {
        static INITIALS: Initials = Initials::NONE.with(CURRENCIES, false);
        INITIALS.admit(text.load(0)).then_some(())?;
        let start = text.load::<8>(0);
        let is_there = |symbol: &&&str| symbol.bytes().zip(start).all(|(a, b)| a == b) && symbol.len() <= text.len();
        CURRENCIES.iter().enumerate().find_map(|(index, symbols)| {
            symbols.iter().find(is_there).copied().inspect(|_| self.currency = Clues::currency(index))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<(String, String)> {
        let (text, mut plain) = (Buffer::from(text.as_bytes()), Buffer::default());
        let number = Number::parse(text.padded())?;
        number.write_plainly(&mut plain);
        Some((String::from_utf8(plain.to_vec()).unwrap(), Vec::from(number.clues).join(" ")))
    }

    #[test]
    fn each_spelling_has_its_value_and_its_clues() {
        for (text, value, clues) in [
            ("0", "0", ""),
            ("+5.", "5", "unmarked"),
            ("-.25", "-0.25", "point"),
            ("0,125", "0.125", "comma"),
            ("1.200", "1200", "point-or-group"),
            ("1.200e-2", "0.01200", "point"),
            ("25E3", "25000", "unmarked"),
            ("1234.567", "1234.567", "point"),
            ("$1,200", "1200", "point $"),
            ("€1,200", "1200", "comma-or-group €"),
            ("$ (1,200.50)", "-1200.50", "point $"),
            ("−1.200,50\u{a0}EUR", "-1200.50", "comma €"),
            ("1\u{202f}200,5", "1200.5", "comma"),
            ("CHF 1’200.05-", "-1200.05", "point CHF"),
            ("- $35.00 USD", "-35.00", "point USD"),
            ("–USD35.00", "-35.00", "point USD"),
            ("1.200,- €", "1200", "comma €"),
            ("12,34,567", "1234567", "point"),
            ("(7 %)", "-0.07", "unmarked"),
            ("1,000,000,000,000,000,000,001", "1000000000000000000001", "point"),
        ] {
            assert_eq!(read(text), Some((value.to_owned(), clues.to_owned())), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_number() {
        let texts =
            "|.|-|$|5,|1.2.3|1,23,45|1,200,5|n/a|1e|0x10|1 2|nan|1e99999|--1|-1-|(5|5)|-(5)|$5€|5%%|$5%|PHP8|- 5";
        texts.split('|').for_each(|text| assert_eq!(read(text), None, "{text}"));
    }
}
