//! The one parser of dates as people and programs write them. It finds the parts, and `jiff` has the calendar.
//!
//! A date is `[weekday] day-month-year [time [zone]]`, where the day, month and year come in any usual order and
//! spelling. `docs/values.md` lists them. No format string could take them all in one pass.

use std::hint::select_unpredictable;

use jiff::civil::{Date, ISOWeekDate, Weekday};

use super::expected::Expected;
use super::months::{is_weekday, month_in_any_language};
use super::number::space_len;
use crate::spec::Clues;

/// The zones of RFC 2822, and others whose name has one meaning, with their minutes from UTC.
#[rustfmt::skip]
const ZONES: &[(&str, i32)] = &[
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("UT", 0), ("z", 0), ("utc", 0), ("gmt", 0), ("EST", -300), ("EDT", -240),
    ("CST", -360), ("CDT", -300), ("MST", -420), ("MDT", -360), ("PST", -480), ("PDT", -420), ("AKST", -540),
    ("AKDT", -480), ("HST", -600), ("WET", 0), ("WEST", 60), ("CET", 60), ("CEST", 120), ("EET", 120), ("EEST", 180),
    ("MSK", 180), ("SAST", 120), ("PKT", 300), ("HKT", 480), ("SGT", 480), ("JST", 540), ("KST", 540), ("AWST", 480),
    ("ACST", 570), ("ACDT", 630), ("AEST", 600), ("AEDT", 660), ("NZST", 720), ("NZDT", 780),
];

/// Names that are known to be zones, even in the middle of a line. The commonest have several meanings.
#[rustfmt::skip]
const OTHER_ZONES: [&str; 17] = [
    "IST", "BST", "AST", "ADT", "NST", "NDT", "IDT", "GST", "SST", "HDT", "WAT", "CAT", "EAT", "WIB", "WIT", "WITA", "BRT",
];

/// A point in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant {
    /// Whole seconds from the start of 1970 in UTC.
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl Instant {
    /// `seconds` count from the start of `date` in UTC.
    #[inline(always)]
    pub(super) fn on(date: Date, seconds: i32, nanoseconds: u32) -> Self {
        const EPOCH: Date = Date::constant(1970, 1, 1);
        Self { seconds: date.duration_since(EPOCH).as_secs() + i64::from(seconds), nanoseconds }
    }
}

/// Why the parts of a date may not say when it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Doubt {
    #[default]
    None,
    /// The year has two digits.
    Century,
    /// It is valid only with the month first, although it has dots.
    Dots,
    /// It ends in the name of a zone that is not known.
    Zone,
}

/// A date as it is written.
#[derive(Clone, Copy, Default)]
pub(super) struct WrittenDate {
    year: u32,
    /// If the clues say that the day and the month can change places, they are here as if the month came first.
    month: u32,
    day: u32,
    /// The time of day, less the zone's offset.
    seconds: i32,
    nanoseconds: u32,
    pub has_time: bool,
    pub clues: Clues,
    pub doubt: Doubt,
}

impl WrittenDate {
    /// Parses a date at the start of `text`, and also returns what follows it. Dots put the day first, unless the user
    /// has said that the month comes first.
    #[inline(always)]
    pub(super) fn parse(text: &[u8], expected: Expected, is_month_first: bool) -> Option<(Self, &[u8])> {
        let mut parser = Parser { rest: text, date: Self::default(), expected, is_month_first };
        let is_bracketed = parser.take(b'[');
        if parser.rest.first()?.is_ascii_digit() {
            parser.date_from_digits()?;
        } else {
            parser.attempt(|parser| parser.date_from_word())?;
        }
        if !parser.rest.is_empty() {
            parser.attempt(Parser::time_and_zone);
            _ = is_bracketed && parser.take(b']');
        }
        Some((parser.date, parser.rest))
    }

    /// The day, if there is such a day. `is_day_first` matters only where the spelling leaves that open.
    #[inline(always)]
    pub(super) fn day(&self, is_day_first: bool) -> Option<Date> {
        let swaps = (self.clues == Clues::DAY_FIRST) | ((self.clues == Clues::DAY_OR_MONTH) & is_day_first);
        let (month, day) = select_unpredictable(swaps, (self.day, self.month), (self.month, self.day));
        Date::new(self.year as i16, month as i8, day as i8).ok()
    }

    #[inline(always)]
    pub(super) fn instant(&self, is_day_first: bool) -> Option<Instant> {
        self.day(is_day_first).map(|day| Instant::on(day, self.seconds, self.nanoseconds))
    }

    #[inline(always)]
    pub(super) fn has_two_readings(&self) -> bool {
        self.clues == Clues::DAY_OR_MONTH && self.day != self.month
    }
}

/// Adds the time of day that starts `text`, if one does, to the start of a `day`. Also returns what follows it.
pub(super) fn with_time(day: Instant, text: &[u8], expected: Expected) -> (Instant, &[u8]) {
    let mut parser =
        Parser { rest: text, date: WrittenDate { year: 1, ..WrittenDate::default() }, expected, is_month_first: false };
    let has_time =
        text.first().is_some_and(|byte| !byte.is_ascii_digit()) && parser.attempt(Parser::time_and_zone).is_some();
    let WrittenDate { seconds, nanoseconds, doubt, .. } = parser.date;
    match has_time && doubt == Doubt::None {
        true => (Instant { seconds: day.seconds + i64::from(seconds), nanoseconds }, parser.rest),
        false => (day, text),
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a [u8],
    date: WrittenDate,
    expected: Expected,
    is_month_first: bool,
}

impl<'a> Parser<'a> {
    /// A date that starts with its year, its day, or its month as a number.
    #[inline(always)]
    fn date_from_digits(&mut self) -> Option<()> {
        match self.digits(8) {
            (first, len @ (1 | 2)) => self.year_last(first, len),
            (year, 4) => self.year_first(year),
            (all, 8) => {
                (self.date.year, self.date.month, self.date.day) = (all / 10_000, all / 100 % 100, all % 100);
                Some(())
            }
            _ => None,
        }
    }

    /// The rest of `2026-03-14`, `2026/Mar/14`, `2026-03` or `2026-W11-6`.
    #[inline(always)]
    fn year_first(&mut self, year: u32) -> Option<()> {
        let separator = self.take_any(b"-/.")?;
        if self.take(b'W') {
            return self.attempt(|parser| parser.week_date(year));
        }
        (self.date.year, self.date.month) = (year, self.number(1, 2).or_else(|| self.month())?);
        self.date.day = match self.take(separator) {
            true => self.number(1, 2)?,
            // Among other text, `2011-12` may be a season or a code.
            false => (self.expected != Expected::Anything && separator != b'.').then_some(1)?,
        };
        Some(())
    }

    #[cold]
    fn week_date(&mut self, year: u32) -> Option<()> {
        let week = self.number(2, 2)?;
        let day = if self.take(b'-') { self.number(1, 1)? } else { 1 };
        let date =
            ISOWeekDate::new(year as i16, week as i8, Weekday::from_monday_one_offset(day as i8).ok()?).ok()?.date();
        (self.date.year, self.date.month, self.date.day) = (date.year() as u32, date.month() as u32, date.day() as u32);
        Some(())
    }

    /// The rest of `03/14/2026`, `14.03.2026` or `14 Mar 2026`, after a first number of `first_len` digits.
    #[inline(always)]
    fn year_last(&mut self, first: u32, first_len: usize) -> Option<()> {
        let [separator @ (b'/' | b'-' | b'.'), b'0'..=b'9', ..] = *self.rest else {
            return self.attempt(|parser| parser.after_day(first));
        };
        self.rest = &self.rest[1..];
        let (second, second_len) = self.digits(2);
        self.take(separator).then_some(())?;
        self.year()?;
        // `1.2.10` is a version, and `1-2-10` is a score.
        if self.date.doubt == Doubt::Century && separator != b'/' && first_len + second_len < 4 {
            return None;
        }
        (self.date.month, self.date.day) = (first, second);
        match separator == b'.' && !self.is_month_first {
            true if second > 12 => self.date.doubt = Doubt::Dots,
            true => (self.date.day, self.date.month) = (first, second),
            false => {
                let otherwise = select_unpredictable(second > 12, Clues::MONTH_FIRST, Clues::DAY_OR_MONTH);
                self.date.clues = select_unpredictable(first > 12, Clues::DAY_FIRST, otherwise);
            }
        }
        Some(())
    }

    /// The rest of `14th March, 2026`, `14/Mar/2026`, `14MAR2026` or `14. 3. 2026`.
    #[inline(never)]
    fn after_day(&mut self, day: u32) -> Option<()> {
        self.ordinal_ending();
        let has_dot = self.take(b'.');
        self.separator();
        self.date.day = day;
        self.date.month = match self.month() {
            Some(month) => month,
            None => self.number(1, 2).filter(|_| has_dot && self.take(b'.'))?,
        };
        self.separator();
        self.year()
    }

    /// A date that starts with its weekday or its month: `Mar 14, 2026`, `March 2026`, or `Sat Mar 14 10:00:00 2026`.
    #[inline(never)]
    fn date_from_word(&mut self) -> Option<()> {
        if self.attempt(|parser| is_weekday(parser.name()).then_some(())).is_some() {
            self.separator();
            if self.rest.first()?.is_ascii_digit() {
                return self.date_from_digits();
            }
        }
        self.date.month = self.month()?;
        self.separator();
        if let Some(year) = self.number(4, 4) {
            (self.date.year, self.date.day) = (year, 1);
            return Some(());
        }
        self.date.day = self.number(1, 2)?;
        self.ordinal_ending();
        let has_time = self.attempt(Self::time_and_zone).is_some();
        self.separator();
        self.year()?;
        _ = has_time && self.attempt(Self::zone).is_some();
        Some(())
    }

    #[inline(always)]
    fn year(&mut self) -> Option<()> {
        self.date.year = match self.digits(5) {
            (year, 4) => year,
            (year, 2) => {
                self.date.doubt = Doubt::Century;
                2000 + year
            }
            _ => return None,
        };
        Some(())
    }

    #[inline(always)]
    fn time_and_zone(&mut self) -> Option<()> {
        // After a T, or right after the digits of a date, ISO 8601 allows a time without colons.
        let may_lack_colons = self.take_any(b"Tt").is_some() || self.rest.first()?.is_ascii_digit();
        if !may_lack_colons && self.take_any(b":_").is_none() {
            let has_mark = self.take_any(b",;\t").is_some();
            (self.spaces() || has_mark).then_some(())?;
            self.rest = self.rest.trim_prefix(b"at ").trim_prefix(b"- ");
        }
        let (mut hour, 1..) = self.digits(2) else { return None };
        // In a line, `10.05` may be a price.
        let mark = match *self.rest {
            [b':', ..] => Some(b':'),
            [b'.', _, _, b'.', _, _] | [b'.', _, _, b'.', _, _, b' ' | b'\t' | b',', ..] => Some(b'.'),
            [b'.', ..] if self.expected != Expected::Prefix => Some(b'.'),
            _ => None,
        };
        let next_part = |parser: &mut Self| {
            let is_marked = mark.map_or(may_lack_colons, |mark| parser.take(mark));
            let (part, 2) = parser.digits(2) else { return None };
            is_marked.then_some(part)
        };
        let minute = self.attempt(next_part);
        let second = minute.and_then(|_| self.attempt(next_part));
        if second.is_some() {
            self.fraction();
        }
        match self.attempt(Self::is_afternoon) {
            Some(is_afternoon) if hour <= 12 => hour = hour % 12 + 12 * u32::from(is_afternoon),
            None if minute.is_some() || may_lack_colons => {}
            _ => return None,
        }
        // A day may end at 24:00, and a minute may have a leap second.
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        (minute < 60 && second <= 60 && (hour < 24 || (hour, minute, second) == (24, 0, 0))).then_some(())?;
        (self.date.seconds, self.date.has_time) = (((hour * 60 + minute) * 60 + second) as i32, true);
        if !self.rest.is_empty() {
            self.rest = self.rest.trim_prefix(b" Uhr");
            self.attempt(Self::zone);
        }
        Some(())
    }

    /// Digits after the ninth are ignored.
    #[inline(always)]
    fn fraction(&mut self) {
        if let [b'.' | b',', b'0'..=b'9', ..] = self.rest {
            self.rest = &self.rest[1..];
            let (digits, len) = self.digits(9);
            self.date.nanoseconds = digits * 10u32.pow(9 - len as u32);
            while self.digits(9).1 > 0 {}
        }
    }

    /// Takes `AM` or `PM`, in any letter case and with or without dots.
    #[inline(always)]
    fn is_afternoon(&mut self) -> Option<bool> {
        self.spaces();
        let half = self.take_any(b"aApP")?;
        let has_dots = self.take(b'.');
        self.word().eq_ignore_ascii_case(b"m").then_some(())?;
        _ = has_dots && self.take(b'.');
        Some(half.eq_ignore_ascii_case(&b'p'))
    }

    /// Takes `Z`, `+01:00`, `EST` or `GMT+0100`. A zone's name after an offset says nothing more, and is passed over.
    #[inline(always)]
    fn zone(&mut self) -> Option<()> {
        let is_set_off = self.spaces();
        let name = self.word();
        let named = ZONES.iter().find(|zone| name == zone.0.as_bytes()).map(|zone| zone.1 * 60);
        if named.is_none() && !name.is_empty() {
            // The year may still follow.
            let is_in_date = self.expected != Expected::Prefix || self.date.year == 0;
            (OTHER_ZONES.iter().any(|zone| name == zone.as_bytes()) || (is_in_date && is_zone_name(name)))
                .then_some(())?;
            self.date.doubt = Doubt::Zone;
            return Some(());
        }
        // In a line, ` -12` is more likely the next field.
        let least_digits = match named {
            Some(_) => 1,
            None if is_set_off && self.expected == Expected::Prefix && self.date.year > 0 => 4,
            None => 2,
        };
        let offset = if named.unwrap_or(0) == 0 { self.attempt(|parser| parser.offset(least_digits)) } else { None };
        self.date.seconds -= offset.or(named)?;
        if !self.rest.is_empty() {
            self.attempt(Self::zone_remark);
        }
        Some(())
    }

    #[inline(always)]
    fn offset(&mut self, least_digits: usize) -> Option<i32> {
        let sign = if self.take_any(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.digits(5) {
            (both, 4) => (both / 100, both % 100),
            (hours, 1 | 2) if self.take(b':') => (hours, self.number(2, 2)?),
            (hours, len @ (1 | 2)) if len >= least_digits => (hours, 0),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) as i32 * 60)
    }

    /// Takes `(Central European Time)`, `[Europe/Paris]` or `CET`.
    fn zone_remark(&mut self) -> Option<()> {
        self.spaces();
        let Some(open) = self.take_any(b"([") else { return is_zone_name(self.word()).then_some(()) };
        self.rest = &self.rest[memchr::memchr(if open == b'(' { b')' } else { b']' }, self.rest)? + 1..];
        Some(())
    }

    /// Takes what `part` takes, or nothing if that fails. Every call that is not inlined goes through this too, since
    /// giving it a copy lets the parser itself stay in registers.
    #[inline(always)]
    fn attempt<T>(&mut self, part: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut tried = *self;
        let taken = part(&mut tried)?;
        *self = tried;
        Some(taken)
    }

    /// Takes at most `most` digits, and returns their value and their count.
    #[inline(always)]
    fn digits(&mut self, most: usize) -> (u32, usize) {
        let (mut value, mut len) = (0, 0);
        while len < most
            && let Some(digit @ b'0'..=b'9') = self.rest.get(len)
        {
            (value, len) = (value * 10 + u32::from(digit - b'0'), len + 1);
        }
        self.rest = &self.rest[len..];
        (value, len)
    }

    /// Takes a number that has from `least` to `most` digits, or nothing.
    #[inline(always)]
    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        self.attempt(|parser| {
            let (value, len) = parser.digits(most + 1);
            (least..=most).contains(&len).then_some(value)
        })
    }

    #[inline(always)]
    fn word(&mut self) -> &'a [u8] {
        let word;
        (word, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        word
    }

    /// Takes a word that may have accents, and any dot after it.
    #[inline(never)]
    fn name(&mut self) -> &'a [u8] {
        let (all, mut len) = (self.rest, 0);
        while let [b'a'..=b'z' | b'A'..=b'Z', ..] | [0xC3, _, ..] = all[len..] {
            len += 1 + usize::from(all[len] == 0xC3);
        }
        self.rest = all[len..].trim_prefix(b".");
        &all[..len]
    }

    #[inline(always)]
    fn month(&mut self) -> Option<u32> {
        self.attempt(|parser| month_in_any_language(parser.name())).map(u32::from)
    }

    fn ordinal_ending(&mut self) {
        if let [b's', b't', rest @ ..] | [b'n' | b'r', b'd', rest @ ..] | [b't', b'h', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    /// Takes what may stand beside the name of a month or a weekday.
    #[inline(always)]
    fn separator(&mut self) {
        self.take_any(b",-/\t");
        self.spaces();
    }

    /// Returns whether there were any.
    #[inline(always)]
    fn spaces(&mut self) -> bool {
        let before = self.rest.len();
        while let len @ 1.. = space_len(self.rest) {
            self.rest = &self.rest[len..];
        }
        self.rest.len() < before
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        self.take_any(&[byte]).is_some()
    }

    #[inline(always)]
    fn take_any<const N: usize>(&mut self, bytes: &[u8; N]) -> Option<u8> {
        let (&first, rest) = self.rest.split_first().filter(|pair| bytes.iter().any(|byte| byte == pair.0))?;
        self.rest = rest;
        Some(first)
    }
}

/// Nearly all zones have a short name in capitals that ends in T, for "time".
fn is_zone_name(word: &[u8]) -> bool {
    let is_short = matches!(word.len(), 3 | 4) && word.iter().all(u8::is_ascii_uppercase);
    is_short && (word.ends_with(b"T") || word == b"UTC" || word == b"MSK")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let (date, []) = WrittenDate::parse(text.as_bytes(), Expected::Whole, false)? else { return None };
        let Instant { seconds, nanoseconds } = date.instant(false)?;
        let instant = jiff::Timestamp::new(seconds, nanoseconds as i32).unwrap();
        Some(if date.doubt == Doubt::None { instant.to_string() } else { format!("{:?}", date.doubt) })
    }

    #[test]
    fn each_spelling_has_its_instant() {
        let days = "2026-03-14|2026/3/14|2026.03.14|20260314|2026-W11-6|14.03.2026|14. 3. 2026|03/14/2026|14/3/2026|\
            14-03-2026|14 Mar 2026|14-MAR-2026|14mar2026|14th March, 2026|Mar 14, 2026|Saturday, March 14th 2026|\
            Mar. 14, 2026|14. Mär. 2026|14 mars 2026|\
            2026-03-13 24:00|3/14/2026 12:00:00 AM";
        days.split('|').for_each(|text| assert_eq!(read(text).as_deref(), Some("2026-03-14T00:00:00Z"), "{text}"));
        let times = "2026-03-14T21:05:00Z|2026-03-14 22:05+01|20260314T160500-0500|20260314210500|14.03.2026, 21:05|\
            14.03.2026 - 21.05 Uhr|14/03/2026,21:05|\
            3/14/2026 9:05\u{202f}PM|Mar 14, 2026 at 9:05 p.m.|Sat, 14 Mar 2026 16:05:00 EST|\
            [14/Mar/2026:22:05:00 +0100]|Sat Mar 14 21:05:00 2026|Sat Mar 14 22:05:00 CET 2026|\
            Sat Mar 14 22:05:00 2026 +0100|Sat Mar 14 2026 22:05:00 GMT+0100 (Central European Time)|\
            2026-03-15T02:35:00.000+05:30[Asia/Kolkata]|2026-03-14 21:05:00 +0000 UTC|2026-03-14 21:05:00,0";
        times.split('|').for_each(|text| assert_eq!(read(text).as_deref(), Some("2026-03-14T21:05:00Z"), "{text}"));
        assert_eq!(read("1969-12-31 23:59:59.1234567891").unwrap(), "1969-12-31T23:59:59.123456789Z");
    }

    #[test]
    fn doubtful_and_impossible_dates_are_told_apart() {
        for (text, doubt) in [("3/14/26", "Century"), ("03.14.2026", "Dots"), ("14 Mar 2026 10:00 IST", "Zone")] {
            assert_eq!(read(text).as_deref(), Some(doubt), "{text}");
        }
        let texts = "|2026|2026-02-30|13/13/2026|1.2.10|14/03-2026|Marsh 14, 2026|2026-03-14 25:00|2026-03-14 13:00 PM|\
            2026-03-14 10|2026-03-14 10:00 +1|2026-03-14 10:00 EST+5|Mar 14|14 3 2026|2026-03-145";
        texts.split('|').for_each(|text| assert_eq!(read(text), None, "{text}"));
    }
}
