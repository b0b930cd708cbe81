//! Why a value cannot be read. The cause of each error completes a sentence such as "'amount' is '1,200', ...".

use super::date::{Doubt, WrittenDate};
use super::date_format::parse_with;
use super::expected::Expected;
use super::number::Number;
use crate::error::{Error, Remedy, Result, excerpt};
use crate::memory::Buffer;
use crate::spec::{Clues, Order, Spec};

const UNDECIDED: &str = ", and the first rows do not show which";

#[cold]
pub(crate) fn not_a_number() -> Error {
    Error::bad_input("not a number").with_remedy(Remedy::FixValue)
}

#[cold]
pub(super) fn not_a_number_or_date() -> Error {
    Error::bad_input("not a number or a date").with_remedy(Remedy::FixValue)
}

#[cold]
pub(crate) fn not_a_date() -> Error {
    Error::bad_input("not a date").with_remedy(Remedy::FixDate)
}

#[cold]
pub(super) fn ambiguous_number(number: Number) -> Error {
    let mut readings = [number, number.with_mark_as_decimal()].map(|number| {
        let mut plain = Buffer::default();
        number.write_plainly(&mut plain);
        let plain = excerpt(&plain);
        if plain.contains('.') { plain.trim_end_matches('0').trim_suffix('.').to_owned() } else { plain }
    });
    if number.clues.has_any(Clues::POINT_OR_GROUP) {
        readings.reverse();
    }
    let [with_point, with_comma] = readings;
    Error::bad_input(format!("which may be {with_point} or {with_comma}{UNDECIDED}")).with_remedy(Remedy::ChooseDecimal)
}

#[cold]
pub(super) fn ambiguous_date(date: WrittenDate, text: &[u8]) -> Error {
    let [month_first, day_first] = [false, true]
        .map(|is_day_first| date.day(is_day_first).map_or_default(|day| day.strftime("%-d %B %Y").to_string()));
    let separator = if text.contains(&b'/') { "/" } else { "-" };
    let formats = ["%m/%d/%Y", "%d/%m/%Y"].map(|format| format.replace('/', separator));
    Error::bad_input(format!("which may be {month_first} or {day_first}{UNDECIDED}"))
        .with_remedy(Remedy::ChooseDateOrder(formats))
}

#[cold]
pub(super) fn doubtful_date(doubt: Doubt, text: &[u8]) -> Error {
    let (cause, formats) = match doubt {
        Doubt::Century => ("whose year has two digits", &["%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%d/%b/%y"][..]),
        Doubt::Dots => ("which has the month first, although a date with dots has the day first", &["%m/%d/%Y"][..]),
        _ => {
            return Error::bad_input("whose time zone is not known").with_remedy(Remedy::FixZone);
        }
    };
    let formats = formats.iter().flat_map(|format| ["/", "-", ".", " "].map(|mark| format.replace('/', mark)));
    let fitting = formats.filter(|format| parse_with(format, text, Expected::Whole).is_some());
    Error::bad_input(cause).with_remedy(Remedy::GiveDateFormat(fitting.collect()))
}

/// Fails if a value with `clues` cannot be in a column whose other values have shown `column`.
#[cold]
pub(super) fn check_value(column: Clues, clues: Clues) -> Result<()> {
    let Some((mut sides, remedy)) = contradiction(column | clues) else { return Ok(()) };
    if clues.has_any(sides[1].0) {
        sides.reverse();
    }
    let [(_, own), (_, others)] = sides;
    Err(Error::bad_input(format!("which has {own}, although its column has {others}")).with_remedy(remedy))
}

/// Checks the `clues` of all the values in a field. Each thread and each map could check only those that it read.
pub(crate) fn check_column(spec: &Spec, field: usize, clues: Clues) -> Result<()> {
    let name = spec.name_of_field(field);
    let error = match contradiction(clues) {
        Some(([(_, one), (_, other)], remedy)) => {
            Error::bad_input(format!("{name} has values with {one}, and others with {other}")).with_remedy(remedy)
        }
        None if spec.notation().doubts_point && clues.leave_point_in_doubt() => {
            let cause =
                format!("{name} has numbers written like 1.200, which may be 1.2 or 1200, and none shows which");
            Error::bad_input(cause).with_remedy(Remedy::ChooseDecimal)
        }
        None => return Ok(()),
    };
    Err(offering_text(spec, field, error))
}

/// If a column is read as values only by default, adds to the remedy that it can be compared as text instead.
#[cold]
pub(super) fn offering_text(spec: &Spec, field: usize, error: Error) -> Error {
    let is_untyped = spec.keys.iter().any(|key| key.start.field == field && key.order == Order::Value);
    let (Some(column), Some(first)) = (spec.column(field).filter(|_| is_untyped), error.remedy().cloned()) else {
        return error;
    };
    error.with_remedy(Remedy::OrCompareAsText(Box::new(first), column.name.clone()))
}

/// Two of `clues` that cannot both be true of one column, each with its description.
fn contradiction(clues: Clues) -> Option<([(Clues, String); 2], Remedy)> {
    let point = Clues::POINT | Clues::POINT_OR_GROUP;
    let (sides, remedy) = if clues.has_any(point) && clues.has_any(Clues::COMMA) {
        ([(point, "the notation 1,200.50"), (Clues::COMMA, "the notation 1.200,50")], Remedy::FixDecimalMark)
    } else if clues.has_all(Clues::DATE_ORDERS) {
        ([(Clues::DAY_FIRST, "the day first"), (Clues::MONTH_FIRST, "the month first")], Remedy::FixDateOrder)
    } else {
        let mut currencies = clues.currencies().map(|(clue, symbol)| (clue, format!("the currency {symbol}")));
        return Some(([currencies.next()?, currencies.next()?], Remedy::UseOneCurrency));
    };
    Some((sides.map(|(clue, words)| (clue, words.to_owned())), remedy))
}
