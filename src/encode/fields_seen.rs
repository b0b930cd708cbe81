//! What can be checked only once all the records have been read, by whichever threads and maps. Every way to read
//! records notes what it has seen of their fields, and checks that here.
//!
//! A key that no record has would put all records in one group, which nobody means to do. And the values of a column
//! must all be written in one way.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Remedy, Result, shown};
use crate::record::{InputFormat, listed, remedy_for_misspelling};
use crate::spec::{Clues, Format, Spec};
use crate::text::is_default;
use crate::value::check_column;

/// The clues of further fields are compared only with those of the first rows, and within each thread.
const MOST_PARSED_FIELDS: usize = 16;

/// What has turned up in the fields that a spec names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FieldsSeen {
    /// A bit for each column of a table that some record has had. For lines, all bits or none.
    #[serde(skip_serializing_if = "is_default")]
    present: u64,
    #[serde(skip_serializing_if = "is_default")]
    clues: FieldClues,
}

/// The clues of each of [`Spec::parsed_fields`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<Clues>", from = "Vec<Clues>")]
struct FieldClues([Clues; MOST_PARSED_FIELDS]);

impl From<Vec<Clues>> for FieldClues {
    fn from(clues: Vec<Clues>) -> Self {
        Self(std::array::from_fn(|index| clues.get(index).copied().unwrap_or_default()))
    }
}

impl From<FieldClues> for Vec<Clues> {
    fn from(FieldClues(all): FieldClues) -> Self {
        all[..all.iter().rposition(|clues| !is_default(clues)).map_or(0, |last| last + 1)].to_vec()
    }
}

impl FieldsSeen {
    pub(super) fn new(present: u64, clues: impl Iterator<Item = Clues>) -> Self {
        Self { present, clues: Vec::from_iter(clues).into() }
    }

    pub(crate) fn all_if(are_all: bool) -> Self {
        Self { present: u64::from(are_all).wrapping_neg(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.present |= other.present;
        self.clues.0.iter_mut().zip(other.clues.0).for_each(|(own, more)| *own |= more);
    }

    /// Whether every field has been in some record.
    pub(crate) fn are_all(self) -> bool {
        self.present == u64::MAX
    }

    /// As spills and journals store it: whether all fields were present, and the rest.
    pub(crate) fn stored(self) -> (bool, Self) {
        if self.are_all() { (true, Self { present: 0, ..self }) } else { (false, self) }
    }

    /// What several maps have seen together, from [`Self::stored`].
    pub(crate) fn of_stored(maps: impl Iterator<Item = (bool, Self)>) -> Self {
        let mut all = Self::default();
        maps.flat_map(|(are_all, some)| [Self::all_if(are_all), some]).for_each(|seen| all.add(seen));
        all
    }

    /// Fails if the values of a field contradict each other, or if there were `records` and some field was in none.
    pub(crate) fn check(self, records: u64, spec: &Spec, input_format: Option<&InputFormat>) -> Result<()> {
        let mut columns = spec.parsed_fields().into_iter().zip(self.clues.0);
        columns.try_for_each(|(field, clues)| check_column(spec, field, clues))?;
        if records == 0 || self.are_all() {
            return Ok(());
        }
        let Some(table) = &spec.table else {
            let separator = spec.separator.map_or("blanks".to_owned(), |byte| format!("'{}'", [byte].escape_ascii()));
            let field = spec.fields_needed();
            let cause = format!("no record has a field {field} when fields end at {separator}");
            return Err(Error::bad_input(cause).with_remedy(Remedy::NameSeparator));
        };
        let absent = table.columns.iter().enumerate().filter(|(index, _)| self.present >> (index % 64) & 1 == 0);
        let names: Vec<_> = absent.clone().map(|(_, column)| format!("'{}'", shown(&column.name))).collect();
        let first = input_format.and_then(|input_format| input_format.first.as_ref());
        let cause = format!("{} {} in no record", names.join(" and "), if names.len() > 1 { "are" } else { "is" });
        Err(match first.filter(|first| table.format == Format::Jsonl && !first.names.is_empty()) {
            Some(first) => {
                let remedy =
                    absent.into_iter().find_map(|(_, column)| remedy_for_misspelling(&column.name, &first.names));
                let cause = format!("{cause}; the first of {} has {}", first.input, listed(&first.names));
                Error::bad_input(cause).with_remedy(remedy)
            }
            None => Error::bad_input(cause).with_remedy(Remedy::CheckKeys),
        })
    }
}
