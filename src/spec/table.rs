//! Records whose fields have names: `--csv`, `--tsv` and `--jsonl`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Csv,
    Tsv,
    Jsonl,
}

impl Format {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Csv => "--csv",
            Self::Tsv => "--tsv",
            Self::Jsonl => "--jsonl",
        }
    }

    /// What parts the cells of a clean file.
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Jsonl => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub format: Format,
    /// Those that the spec uses. Wherever it says field N, that is the Nth of these.
    pub columns: Vec<Column>,
    /// How many cells the header has, if the records must fit it.
    pub width: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// As the user typed it: a name, a number or a JSON path.
    pub name: String,
    /// In a row, from 0, once the header has been read.
    pub place: Option<usize>,
}

impl Table {
    /// The field that stands for `column`, which is added if it is new.
    pub fn field(&mut self, column: Column) -> usize {
        self.columns.iter().position(|known| known.name == column.name).map_or_else(
            || {
                self.columns.push(column);
                self.columns.len()
            },
            |index| index + 1,
        )
    }
}

impl Column {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), place: None }
    }

    /// From 1, as `-k` counts.
    pub fn numbered(number: usize) -> Self {
        Self { name: number.to_string(), place: number.checked_sub(1) }
    }

    pub fn is_numbered(&self) -> bool {
        self.place.is_some_and(|place| *self == Self::numbered(place + 1))
    }
}

/// A name as it compares: in one case, and without the blanks around it.
pub fn plain_name(name: &str) -> String {
    name.trim().to_lowercase()
}
