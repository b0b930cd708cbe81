//! The names of months and weekdays.

#[rustfmt::skip]
pub(super) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Each month in German, French, Spanish, Italian, Portuguese and Dutch. These share some short names with English, so
/// without them a column in one of those languages would be part dates and part text.
pub(super) const OTHER_MONTHS: [&[&str]; 12] = [
    &["januari", "janvier", "janeiro", "jänner", "enero", "gennaio"],
    &["februari", "février", "febrero", "febbraio", "fevereiro"],
    &["märz", "mrz", "mars", "marzo", "março", "maart", "mrt"],
    &["aprile", "avril", "abril"],
    &["maio", "mayo", "maggio", "mei"],
    &["junio", "juin", "junho", "giugno"],
    &["julio", "juillet", "julho", "luglio"],
    &["augustus", "août", "agosto"],
    &["septembre", "septiembre", "settembre", "setembro"],
    &["oktober", "octobre", "octubre", "ottobre", "outubro"],
    &["novembre", "noviembre", "novembro"],
    &["dezember", "décembre", "diciembre", "dicembre", "dezembro"],
];

/// The month, from 1, that all of `word` names in English: in full or shortened, and in any letter case.
pub(crate) fn month_named(word: &[u8]) -> Option<u8> {
    index_of_name(&MONTHS, word).map(|index| index as u8 + 1)
}

/// The month whose name in English or in one of [`OTHER_MONTHS`] is `word`, or starts with it.
#[inline(never)]
pub(super) fn month_in_any_language(word: &[u8]) -> Option<u8> {
    let is_start =
        |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let other = || OTHER_MONTHS.iter().position(|names| word.len() >= 3 && names.iter().any(is_start));
    month_named(word).or_else(|| other().map(|index| index as u8 + 1))
}

pub(super) fn is_weekday(word: &[u8]) -> bool {
    index_of_name(&WEEKDAYS, word).is_some()
}

#[inline(always)]
fn index_of_name(names: &[&str], word: &[u8]) -> Option<usize> {
    let lower = |word: &[u8]| word.first_chunk::<3>().map(|start| start.map(|letter| letter | 0x20));
    let start = lower(word)?;
    let index = names.iter().position(|name| lower(name.as_bytes()) == Some(start))?;
    let is_spelled = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
    (word.len() == 3 || [names[index], "Sept", "Tues", "Thur", "Thurs"].iter().any(is_spelled)).then_some(index)
}
