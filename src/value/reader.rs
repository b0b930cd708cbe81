//! Reads the values of a spec's fields, each as the flags and the first rows say that its column is written.
//!
//! How a value is read depends on the spec alone, so it is the same on every thread and every host. What a reader has
//! seen since can only make it refuse a value, and [`super::check_column`] refuses the same at the end.

use std::net::Ipv4Addr;

use super::date::{Doubt, Instant, WrittenDate};
use super::date_format::DateFormat;
use super::decimal::Decimal;
use super::expected::Expected;
use super::faults;
use super::number::Number;
use super::screen;
use crate::error::{Error, Result};
use crate::field::KeyText;
use crate::memory::{Buffer, Padded};
use crate::spec::{Clues, DecimalMark, Notation, Spec};

/// Where text is allowed too, a number with a larger exponent than any float has is more likely a hash.
const LARGEST_LIKELY_EXPONENT: i32 = 400;

pub(crate) enum NumberOrDate {
    Number(Decimal),
    Date(Instant),
}

pub(crate) struct ValueReader<'a> {
    spec: &'a Spec,
    pub notation: &'a Notation,
    date_format: Option<DateFormat<'a>>,
    /// One for each of [`Spec::parsed_fields`].
    columns: Vec<ColumnState>,
    /// The latest number that had full-width digits, with ordinary ones.
    narrowed: Buffer,
}

struct ColumnState {
    field: usize,
    /// What the flags and the first rows say.
    known: Clues,
    /// The choices among those, and the clues of the values that this reader has read.
    seen: Clues,
}

impl<'a> ValueReader<'a> {
    /// `default_mark` holds unless the spec's notation has a decimal mark.
    pub(crate) fn new(spec: &'a Spec, default_mark: Option<DecimalMark>) -> Self {
        let notation = spec.notation();
        let date_format = notation.date_format.as_deref().map(DateFormat::new);
        let mark = notation.decimal.or(default_mark).map_or_default(DecimalMark::clue);
        let given = mark | date_format.map_or_default(|format| format.order);
        let state = |field: usize| {
            // A sum or a match depends on the size of its numbers, as their order beside an unmarked one does.
            let size_matters = if spec.needs_size_of(field) { Clues::UNMARKED } else { Clues::NONE };
            let known = given.completed_by(notation.first_rows.get(&field).copied().unwrap_or_default()) | size_matters;
            ColumnState { field, known, seen: known.choices() | size_matters }
        };
        let columns = spec.parsed_fields().into_iter().map(state).collect();
        Self { spec, notation, date_format, columns, narrowed: Buffer::default() }
    }

    /// The clues of the values that it has read, for each of [`Spec::parsed_fields`].
    pub(crate) fn clues(&self) -> impl Iterator<Item = Clues> {
        self.columns.iter().map(|column| column.seen)
    }

    /// A quick test that is false for nearly all text that is no number and no date. `text` has no blanks around it.
    #[inline(always)]
    pub(crate) fn may_be_value(&self, text: Padded) -> bool {
        screen::may_be_value(text) || self.date_format.is_some()
    }

    /// Reads `text`, which has no blanks around it. Returns `None` if it is no number.
    #[inline(always)]
    pub(crate) fn number<'t>(
        &'t mut self,
        field: usize,
        text: KeyText<'t>,
        expected: Expected,
    ) -> Result<Option<Number<'t>>> {
        let (spec, column) = (self.spec, column_of(&mut self.columns, field));
        let Some(mut number) = parse_number(text, column.known, expected, &mut self.narrowed) else { return Ok(None) };
        let refuse = |error: Error| faults::offering_text(spec, field, error);
        if number.has_two_readings() {
            let Some(is_decimal) = column.is_mark_decimal(number.clues, self.notation) else {
                return Err(refuse(faults::ambiguous_number(number)));
            };
            if is_decimal {
                number = number.with_mark_as_decimal();
            }
            // Once the column has a mark, such a number says nothing more about it.
            if column.known.has_any(Clues::MARKS) {
                number.clues = number.clues.choices();
            }
        }
        column.note(number.clues).map_err(refuse)?;
        Ok(Some(number))
    }

    /// Reads a number for an aggregate, and gives it to `convert`. Returns `None` if it is missing.
    #[inline(never)]
    pub(crate) fn required_number<T>(
        &mut self,
        field: usize,
        value: KeyText,
        convert: impl FnOnce(&Number) -> Option<T>,
    ) -> Result<Option<T>> {
        let (notation, text) = (self.notation, value.text.bytes());
        if notation.is_null(text) {
            return Ok(None);
        }
        match self.number(field, value, Expected::Whole)?.and_then(|number| convert(&number)) {
            None if !notation.is_missing(text) => Err(faults::not_a_number()),
            converted => Ok(converted),
        }
    }

    /// Reads a value for `min` or `max`. Returns `None` if it is missing.
    #[inline(never)]
    pub(crate) fn number_or_date(&mut self, field: usize, value: KeyText) -> Result<Option<NumberOrDate>> {
        let text = value.text;
        if self.notation.is_null(text.bytes()) {
            return Ok(None);
        } else if let Some(date) = self.formatted_date(text, Expected::Whole) {
            return Ok(Some(NumberOrDate::Date(date)));
        } else if let Some(number) = self.number(field, value, Expected::Whole)?.and_then(|number| Decimal::of(&number))
        {
            return Ok(Some(NumberOrDate::Number(number)));
        }
        match self.date(field, text, Expected::Whole)? {
            None if !self.notation.is_missing(text.bytes()) => Err(faults::not_a_number_or_date()),
            date => Ok(date.map(NumberOrDate::Date)),
        }
    }

    /// Reads `text` in the user's format, if there is one.
    #[inline(always)]
    pub(crate) fn formatted_date(&self, text: Padded, expected: Expected) -> Option<Instant> {
        let (instant, rest) = self.date_format?.parse(text.bytes(), expected)?;
        is_end(rest, expected).then_some(instant)
    }

    /// Reads `text` in any of the usual spellings. Returns `None` if it is no date.
    #[inline(always)]
    pub(crate) fn date(&mut self, field: usize, text: Padded, expected: Expected) -> Result<Option<Instant>> {
        let (spec, column) = (self.spec, column_of(&mut self.columns, field));
        let Some(date) = parse_date(text, expected, self.date_format) else { return Ok(None) };
        let Some(instant) = date.instant(column.known.has_any(Clues::DAY_FIRST)) else { return Ok(None) };
        let refuse = |error: Error| faults::offering_text(spec, field, error);
        if date.doubt != Doubt::None {
            return Err(refuse(faults::doubtful_date(date.doubt, text.bytes())));
        }
        if !column.known.has_any(Clues::DATE_ORDERS) && date.has_two_readings() {
            return Err(refuse(faults::ambiguous_date(date, text.bytes())));
        }
        column.note(date.clues).map_err(refuse)?;
        Ok(Some(instant))
    }

    /// The clues that `text` gives if it is a number, whatever its column has shown.
    pub(crate) fn clues_of_number(&mut self, text: KeyText, expected: Expected) -> Option<Clues> {
        parse_number(text, Clues::NONE, expected, &mut self.narrowed).map(|number| number.clues)
    }

    /// The same for a date.
    pub(crate) fn clues_of_date(&self, text: Padded, expected: Expected) -> Option<Clues> {
        parse_date(text, expected, self.date_format).filter(|date| date.day(false).is_some()).map(|date| date.clues)
    }

    /// Whether some value of `field` would have two readings, if these were the `clues` of its first rows.
    pub(crate) fn is_in_doubt(&self, field: usize, clues: Clues, doubts_point: bool) -> bool {
        let column = self.columns.iter().find(|column| column.field == field);
        let clues = clues | column.map_or_default(|column| column.known);
        (doubts_point && clues.leave_point_in_doubt())
            || (clues.has_any(Clues::COMMA_OR_GROUP) && !clues.has_any(Clues::MARKS))
            || (clues.has_any(Clues::DAY_OR_MONTH) && !clues.has_any(Clues::DATE_ORDERS))
    }
}

impl ColumnState {
    /// Whether the mark is decimal in a number such as `1.200` or `1,200`, which has these `clues`, if that is known.
    #[inline(always)]
    fn is_mark_decimal(&self, clues: Clues, notation: &Notation) -> Option<bool> {
        let has_point = clues.has_any(Clues::POINT_OR_GROUP);
        if self.known.has_any(Clues::MARKS) {
            return Some(self.known.has_any(Clues::POINT) == has_point);
        }
        // Nothing has called for a choice so far. The point is taken as decimal, and its clue is checked at the end.
        let is_in_doubt =
            self.seen.has_any(Clues::COMMA) || (notation.doubts_point && self.known.leave_point_in_doubt());
        (has_point && !is_in_doubt).then_some(true)
    }

    #[inline(always)]
    fn note(&mut self, clues: Clues) -> Result<()> {
        if !self.seen.has_all(clues) {
            faults::check_value(self.seen, clues)?;
            self.seen |= clues;
        }
        Ok(())
    }
}

#[inline(always)]
fn column_of(columns: &mut [ColumnState], field: usize) -> &mut ColumnState {
    columns.iter_mut().find(|column| column.field == field).expect("the spec lists every field that is parsed")
}

#[inline(always)]
fn parse_number<'t>(
    text: KeyText<'t>,
    known: Clues,
    expected: Expected,
    narrowed: &'t mut Buffer,
) -> Option<Number<'t>> {
    let KeyText { text, is_literal: false } = text else { return Number::parse_literal(text.text) };
    // This spares the commonest dates a parse.
    if let [_, _, b'/', ..] | [_, _, _, _, b'-', _, _, b'-', ..] = text.bytes() {
        return None;
    }
    let text = if let [.., 0xEF, 0xBC, _] = text.bytes() { narrow(text.bytes(), narrowed) } else { text };
    let number = Number::parse(text)?;
    if expected != Expected::Anything {
        return Some(number);
    }
    let is_address = || str::from_utf8(text.bytes()).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok());
    let is_other_text = number.exponent > LARGEST_LIKELY_EXPONENT
        || (number.clues == Clues::COMMA && !known.has_any(Clues::COMMA) && is_address());
    (!is_other_text).then_some(number)
}

/// Replaces the full-width forms of digits and signs, which East Asian keyboards type, with those of ASCII.
#[cold]
fn narrow<'t>(mut text: &[u8], narrowed: &'t mut Buffer) -> Padded<'t> {
    narrowed.clear();
    while let Some((byte, rest)) = match text {
        [0xEF, 0xBC, last @ 0x81..=0x99, rest @ ..] => Some((last - 0x60, rest)),
        _ => text.split_first().map(|(&byte, rest)| (byte, rest)),
    } {
        narrowed.push(byte);
        text = rest;
    }
    narrowed.padded()
}

#[inline(always)]
fn parse_date(text: Padded, expected: Expected, format: Option<DateFormat>) -> Option<WrittenDate> {
    let is_month_first = format.is_some_and(|format| format.order == Clues::MONTH_FIRST);
    let (date, rest) = WrittenDate::parse(text.bytes(), expected, is_month_first)?;
    // A time that is not valid must not be passed over as the rest of the line.
    let skips_time =
        !date.has_time && matches!(rest, [_, b'0'..=b'9', b':', ..] | [_, b'0'..=b'9', b'0'..=b'9', b':', ..]);
    if is_end(rest, expected) && !skips_time { Some(date) } else { None }
}

/// Whether a date may be followed by `rest`.
#[inline(always)]
fn is_end(rest: &[u8], expected: Expected) -> bool {
    match rest {
        [] => true,
        [b' ' | b'\t' | b',' | b';' | b'|', ..] | [b':', b' ', ..] => expected == Expected::Prefix,
        _ => false,
    }
}
