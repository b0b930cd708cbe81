//! The leading lines of an input, which are kept out of the sort, and the names of a table's columns.

use serde::{Deserialize, Serialize};

use super::syntax::LineEnd;
use crate::error::{Error, Location, Remedy, Result, excerpt};
use crate::spec::{Column, plain_name};
use crate::text::{ByteString, is_default, nonempty_lines, without_bom};

/// A header is any lines that start with one of `prefixes`, then `lines` more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeaderRule {
    /// If this is not given, a table's header is inferred, and other input has none.
    pub lines: Option<u64>,
    pub prefixes: Vec<ByteString>,
}

/// The header of one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    /// The input's name, for messages.
    pub input: String,
    pub text: ByteString,
    /// Where the records start, in bytes and in lines.
    pub len: u64,
    pub lines: u64,
    /// The separator of cells, if the input is a table that has rows or names.
    pub separator: Option<u8>,
    /// A table's columns, or the fields of the first JSON record.
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: TableShape,
}

/// What the first rows of a table show about how it was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableShape {
    pub line_end: LineEnd,
    /// How many cells most rows have.
    pub width: usize,
    /// Whether quotes may hold separators and newlines.
    pub has_quotes: bool,
    /// Whether it has unclosed quotes and uneven rows, so that a row's width cannot show that a quote has torn it.
    pub has_stray_quotes: bool,
    /// Whether each row starts with a cell that the header has no name for, as R writes them.
    pub has_row_names: bool,
    /// Whether a space follows each separator.
    pub has_spaces: bool,
}

impl Header {
    /// Whether the input had a header, or rows that show its format.
    pub(super) fn tells_anything(&self) -> bool {
        let has_text = !without_bom(self.text.bytes()).is_empty();
        has_text || self.separator.is_some() || !self.names.is_empty() || !is_default(&self.shape)
    }

    pub(crate) fn text_lines(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        nonempty_lines(self.text.bytes())
    }

    /// Finds `column` by its name. A number that no column has for a name is a position, counted from 1.
    pub(super) fn place_of(&self, column: &Column) -> Result<usize> {
        let (input, name) = (&self.input, excerpt(column.name.as_bytes()));
        let number = column.name.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let (cause, remedy) = match (&places_of(&column.name, &self.names)[..], number) {
            (&[place], _) if column.place.is_none() => return Ok(place),
            ([first, second, ..], _) => {
                (format!("columns {} and {} are both '{name}'", first + 1, second + 1), Remedy::ChooseColumn(first + 1))
            }
            (_, Some(place)) if place < self.names.len() || self.names.is_empty() => return Ok(place),
            _ if self.names.is_empty() => {
                let cause = format!("{input} has no header to find '{name}' in; give the column's number");
                return Err(Error::bad_input(cause));
            }
            _ => {
                let remedy = remedy_for_misspelling(&column.name, &self.names);
                (
                    format!("there is no column '{name}'"),
                    remedy.unwrap_or(Remedy::ChooseNameOrHeader(listed(&self.names))),
                )
            }
        };
        Err(Error::bad_input(cause).at(Location::Line(input.clone(), self.lines.max(1))).with_remedy(remedy))
    }
}

/// What to type instead of `wanted`, which is none of `names`, if it looks like a mistake in how a key is written.
pub(crate) fn remedy_for_misspelling(wanted: &str, names: &[String]) -> Option<Remedy> {
    let is_name = |name: &str| !places_of(name, names).is_empty();
    let is_key = |key: &str| is_name(key) || key.split_once(':').is_some_and(|(name, _)| is_name(name));
    let start = plain_name(wanted) + ":";
    let with_colon = names.iter().filter(|name| plain_name(name).starts_with(&start));
    if wanted.contains(',') && wanted.split(',').all(is_key) {
        Some(Remedy::GiveEachKey(wanted.split(',').map(|key| key.trim().to_owned()).collect()))
    } else if with_colon.clone().next().is_some() {
        Some(Remedy::EndNameWithColon(with_colon.take(10).map(|name| name.trim().to_owned()).collect()))
    } else {
        let name = wanted.rmatch_indices(':').map(|(at, _)| &wanted[..at]).find(|name| is_name(name))?;
        Some(Remedy::ChooseKeyType(name.to_owned()))
    }
}

/// Cells in quotes, for a message.
pub(crate) fn listed(cells: &[String]) -> String {
    const MOST: usize = 100;
    let shown = cells.iter().take(MOST).map(|cell| format!("'{}'", excerpt(cell.trim().as_bytes())));
    shown.chain((cells.len() > MOST).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
}

/// The columns that `wanted` may mean. An exact match wins, then one in another case, then one after a comment's `#`.
pub(super) fn places_of(wanted: &str, names: &[String]) -> Vec<usize> {
    let spellings: [fn(&str) -> String; 3] = [|name| name.trim().to_owned(), plain_name, uncommented_name];
    let matching = |spelling: fn(&str) -> String| -> Vec<_> {
        let wanted = spelling(wanted);
        (0..names.len()).filter(|&place| spelling(&names[place]) == wanted).collect()
    };
    spellings.into_iter().map(matching).find(|places| !places.is_empty()).unwrap_or_default()
}

fn uncommented_name(name: &str) -> String {
    plain_name(name.trim().trim_start_matches('#'))
}

/// Whether two headers name the same columns. Empty cells at their ends do not count.
pub(crate) fn are_same_names(a: &[String], b: &[String]) -> bool {
    let plain = |names: &[String], place: usize| names.get(place).map(|name| plain_name(name)).unwrap_or_default();
    (0..a.len().max(b.len())).all(|place| plain(a, place) == plain(b, place))
}
