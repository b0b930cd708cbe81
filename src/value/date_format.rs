//! A format for dates that the user gives, in the letters of `strftime`.

use jiff::civil::Date;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::date::{Instant, with_time};
use super::expected::Expected;
use crate::spec::Clues;

/// The year of a date that has none. It is a leap year, so that every day is in it.
const DEFAULT_YEAR: i16 = 2000;

#[derive(Clone, Copy)]
pub(crate) struct DateFormat<'a> {
    text: &'a str,
    /// The order of day and month in the format, which then also holds for dates in the usual spellings.
    pub(super) order: Clues,
    /// Whether the parser of the usual spellings, which is faster, reads all that this format does.
    is_usual: bool,
}

impl<'a> DateFormat<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let letters: String =
            text.replace("%%", "").replace("%D", "%m%d%y").split('%').skip(1).flat_map(letter).collect();
        let (day, month) = (letters.find(['d', 'e']), letters.find('m'));
        let order = match day.zip(month) {
            _ if letters.starts_with(['Y', 'y']) => Clues::NONE,
            Some((day, month)) if day < month => Clues::DAY_FIRST,
            Some(_) => Clues::MONTH_FIRST,
            None => Clues::NONE,
        };
        let is_usual = matches!(text, "%d/%m/%Y" | "%m/%d/%Y" | "%d-%m-%Y" | "%m-%d-%Y" | "%d.%m.%Y" | "%Y-%m-%d");
        Self { text, order, is_usual }
    }

    /// Fails with the reason if `text` cannot read back a date that it writes.
    pub(crate) fn check(text: &str) -> Result<(), String> {
        if text.contains("%Q") || text.contains("%:Q") || text.contains("%Z") {
            return Err("a zone's name cannot be read; write it as plain text in the format, or use %z".to_owned());
        }
        let sample = Date::constant(2026, 3, 14).at(21, 5, 9, 0).to_zoned_datetime(TimeZone::UTC);
        let written = sample.and_then(|sample| strtime::format(text, &sample)).map_err(|error| error.to_string())?;
        if written == text {
            return Err("write it in the letters of strftime, such as %d/%m/%Y".to_owned());
        }
        let parts = strtime::parse(text, written).map_err(|error| error.to_string())?;
        if parts.day().is_some() && parts.year().is_some() && parts.month().is_none() {
            return Err("it has no month, which is %m, since %M is the minute".to_owned());
        }
        Ok(())
    }

    /// Reads a date at the start of `text`, and also returns what follows it.
    #[inline(always)]
    pub(super) fn parse<'t>(&self, text: &'t [u8], expected: Expected) -> Option<(Instant, &'t [u8])> {
        if self.is_usual { None } else { parse_with(self.text, text, expected) }
    }
}

/// The letter of a conversion, which may follow some flags.
fn letter(conversion: &str) -> Option<char> {
    conversion.chars().find(char::is_ascii_alphabetic)
}

#[inline(never)]
pub(super) fn parse_with<'t>(format: &str, text: &'t [u8], expected: Expected) -> Option<(Instant, &'t [u8])> {
    let (mut parts, len) = BrokenDownTime::parse_prefix(format, text).ok()?;
    if parts.timestamp().is_some() {
        let nanoseconds = parts.to_timestamp().ok()?.as_nanosecond();
        let (seconds, nanoseconds) = (nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000));
        return Some((Instant { seconds: seconds as i64, nanoseconds: nanoseconds as u32 }, &text[len..]));
    }
    // `%Y` would also take a year of two digits.
    if parts.year().is_some_and(|year| (0..100).contains(&year)) {
        return None;
    }
    let weeks = [parts.iso_week(), parts.sunday_based_week(), parts.monday_based_week()];
    if weeks == [None; 3] && parts.day_of_year().is_none() {
        parts.set_year(parts.year().or(Some(DEFAULT_YEAR))).ok()?;
        parts.set_month(parts.month().or(Some(1))).ok()?;
        parts.set_day(parts.day().or(Some(1))).ok()?;
        parts.set_weekday(None);
    }
    let (date, time) = (parts.to_date().ok()?, parts.to_time().ok()?);
    let seconds = (i32::from(time.hour()) * 60 + i32::from(time.minute())) * 60 + i32::from(time.second());
    let seconds = seconds - parts.offset().map_or(0, |offset| offset.seconds());
    let (instant, rest) = (Instant::on(date, seconds, time.subsec_nanosecond() as u32), &text[len..]);
    // A format that has only the day also serves dates that have a time.
    Some(if parts.hour().is_none() { with_time(instant, rest, expected) } else { (instant, rest) })
}
