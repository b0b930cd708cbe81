//! Finds the header of a table as people save it: under a title, among empty rows, with any usual separator.

use std::cmp::Reverse;

use super::quotes::Row;
use crate::spec::{Format, Framing, plain_name};
use crate::sys::bytes::Buffer;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows are looked at.
const SAMPLE_ROWS: usize = 64;
/// How many rows of a title may be as wide as the table.
const LONGEST_WIDE_TITLE: usize = 2;

/// One way to read the start of a table.
pub struct Guess {
    pub separator: u8,
    /// The title and the header, without the empty rows among them.
    pub text: Vec<u8>,
    /// Where the records start.
    pub end: usize,
    pub names: Vec<String>,
    /// Whether another row may as well be the header.
    pub is_doubtful: bool,
    has_title: bool,
    /// How many rows have the commonest number of cells, if that is more than one.
    agreement: usize,
}

struct SampleRow<'a> {
    bytes: &'a [u8],
    end: usize,
    width: usize,
    extent: usize,
}

pub struct Search<'a> {
    pub format: Format,
    /// Without one, it is found.
    pub separator: Option<u8>,
    /// Whether the first row is the header, whatever it looks like.
    pub has_no_title: bool,
    /// Whether a row with these names is the header.
    pub is_wanted: &'a dyn Fn(&[String]) -> bool,
    /// Whether `is_wanted` can tell. If not, the shape of the rows decides.
    pub knows_names: bool,
}

/// Only true TSV has no quoting.
pub fn framing(format: Format, separator: u8) -> Framing {
    if (format, separator) == (Format::Tsv, b'\t') { Framing::Lines } else { Framing::Csv(separator) }
}

impl Search<'_> {
    /// `start` ends in a newline. There is no guess if all its rows are empty.
    pub fn run(&self, start: &[u8]) -> Option<Guess> {
        let own = self.separator.or(self.format.separator())?;
        let others = SEPARATORS.into_iter().filter(|&other| other != own && self.separator.is_none());
        let guesses = [own].into_iter().chain(others).filter_map(|separator| self.guess(start, separator));
        let is_named = |guess: &Guess| self.knows_names && (self.is_wanted)(&guess.names);
        // One column of TSV may well have commas, in every row but its header.
        let is_plausible =
            |guess: &Guess| own != b'\t' || guess.separator == own || !guess.has_title || is_named(guess);
        // Where commas part the rows as evenly as another byte does, they are decimal commas.
        let merit = |guess: &Guess| {
            let is_named = is_named(guess);
            (
                is_named,
                is_named && guess.separator == own,
                guess.agreement,
                guess.agreement > 0 && guess.separator != b',',
            )
        };
        guesses.filter(is_plausible).min_by_key(|guess| Reverse(merit(guess)))
    }

    fn guess(&self, start: &[u8], separator: u8) -> Option<Guess> {
        let (framing, mut cells, mut row_start) = (framing(self.format, separator), Row::default(), 0);
        let split = |bytes: &[u8], cells: &mut Row| {
            let row = Buffer::from(&bytes[..bytes.len() - 1]);
            cells.split(row.padded(), framing, separator);
            row
        };
        let rows = framing.scanner().ends(start).map(|end| {
            let bytes = &start[std::mem::replace(&mut row_start, end)..end];
            split(bytes, &mut cells);
            SampleRow { bytes, end, width: cells.width(), extent: cells.extent(bytes) }
        });
        let rows: Vec<_> = rows.filter(|row| row.extent > 0).take(SAMPLE_ROWS).collect();
        let mut names = |row: &SampleRow| -> Vec<String> {
            let (row, mut text) = (split(row.bytes, &mut cells), Buffer::default());
            let name = |place| {
                text.clear();
                cells.append_text(row.padded(), place, &mut text);
                String::from_utf8_lossy(&text).into_owned()
            };
            (0..cells.width()).map(name).collect()
        };

        // A title is narrower than most rows, and a header has no numbers. Names that are asked for outweigh both.
        let (usual, _) = commonest(rows.iter().map(|row| row.extent))?;
        let full = rows.iter().position(|row| self.has_no_title || row.extent >= usual)?;
        let mut has_number = |row: &SampleRow| names(row).iter().any(|name| is_number(name));
        let has_numbers: Vec<_> = rows.iter().take(full + 1 + LONGEST_WIDE_TITLE).map(&mut has_number).collect();
        let later = (full + 1..has_numbers.len()).filter(|&place| !self.has_no_title && !has_numbers[place]);
        let named =
            (0..=full).rev().chain(later).find(|&place| self.knows_names && (self.is_wanted)(&names(&rows[place])));
        let place = named.unwrap_or(full);
        let may_be_data_or_title = has_numbers[full] && (full > 0 || has_numbers[full + 1..] == [false, true]);
        let may_follow_header = rows[..full].last().is_some_and(|row| row.extent > 1 && row.extent + 1 >= usual);
        Some(Guess {
            is_doubtful: !self.knows_names && !self.has_no_title && (may_be_data_or_title || may_follow_header),
            has_title: place > 0,
            separator,
            text: rows[..=place].iter().flat_map(|row| row.bytes).copied().collect(),
            end: rows[place].end,
            names: names(&rows[place]),
            agreement: commonest(rows.iter().map(|row| row.width)).filter(|pair| pair.0 > 1).map_or(0, |pair| pair.1),
        })
    }
}

/// Or a date, or a time.
fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(|c: char| c.is_alphabetic() || c == '_')
}

/// The value that occurs most, or the largest of those, and how often it does.
fn commonest(values: impl Iterator<Item = usize> + Clone) -> Option<(usize, usize)> {
    let counted = values.clone().map(|value| (value, values.clone().filter(|&other| other == value).count()));
    counted.max_by_key(|&(value, count)| (count, value))
}

/// The places that `wanted` may mean: those spelled as it is, or else in another case, or after the `#` of a comment.
pub fn places_of(wanted: &str, names: &[String]) -> Vec<usize> {
    let spellings: [fn(&str) -> String; 3] =
        [|name| name.trim().to_owned(), plain_name, |name| plain_name(name.trim().trim_start_matches('#'))];
    let matching = |spelling: fn(&str) -> String| -> Vec<_> {
        (0..names.len()).filter(|&place| spelling(&names[place]) == spelling(wanted)).collect()
    };
    spellings.into_iter().map(matching).find(|places| !places.is_empty()).unwrap_or_default()
}

/// Whether two headers name the same columns. Empty cells at their ends do not count.
pub fn are_same_names(a: &[String], b: &[String]) -> bool {
    let plain = |names: &[String], place: usize| names.get(place).map(|name| plain_name(name)).unwrap_or_default();
    (0..a.len().max(b.len())).all(|place| plain(a, place) == plain(b, place))
}
