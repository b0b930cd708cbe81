//! How the numbers, dates and missing values of an input are written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::clues::Clues;
use crate::text::{ByteString, is_default};

/// The words that stand for a missing number or date, in any letter case.
const MISSING_WORDS: [&str; 6] = ["NA", "N/A", "NULL", "NaN", "\\N", "-"];

/// How numbers, dates and missing values are written. Start from the default and set what is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notation {
    /// The decimal mark of every column.
    #[serde(skip_serializing_if = "is_default")]
    pub decimal: Option<DecimalMark>,
    /// A format for dates, in the letters of `strftime`. It is tried before the usual spellings.
    #[serde(skip_serializing_if = "is_default")]
    pub date_format: Option<String>,
    /// Further texts that stand for a missing value.
    #[serde(skip_serializing_if = "is_default")]
    pub nulls: Vec<ByteString>,
    /// What the first rows show about each field.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) first_rows: BTreeMap<usize, Clues>,
    /// Whether the point in `1.200` may group thousands although nothing else suggests so. That is so in a table, which
    /// a person may have saved, and not in plain lines or in what a mapper prints.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) doubts_point: bool,
}

/// What divides the whole part of a number from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    /// As in `1,200.50`.
    Point,
    /// As in `1.200,50`.
    Comma,
}

impl DecimalMark {
    pub(crate) fn of(mark: u8) -> Self {
        if mark == b',' { Self::Comma } else { Self::Point }
    }

    pub(crate) fn symbol(self) -> char {
        if self == Self::Comma { ',' } else { '.' }
    }

    pub(crate) fn clue(self) -> Clues {
        if self == Self::Comma { Clues::COMMA } else { Clues::POINT }
    }
}

impl Notation {
    /// What a spec with no notation has.
    pub(super) const DEFAULT: &Self =
        &Self { decimal: None, date_format: None, nulls: Vec::new(), first_rows: BTreeMap::new(), doubts_point: false };

    /// What the user has said, without what was learnt from the input. It is `None` if that is nothing.
    pub(crate) fn as_given(&self) -> Option<Self> {
        Some(Self { first_rows: BTreeMap::new(), doubts_point: false, ..self.clone() })
            .filter(|given| !is_default(given))
    }

    /// Adds what the first rows of another input have shown, so that this can read the values of both.
    pub(crate) fn learn_from(&mut self, other: &Self) {
        for (&field, &later) in &other.first_rows {
            self.first_rows.entry(field).and_modify(|clues| *clues = clues.completed_by(later)).or_insert(later);
        }
    }

    /// Whether `text`, which has no blanks around it, is empty or is what the user calls missing.
    #[inline(always)]
    pub(crate) fn is_null(&self, text: &[u8]) -> bool {
        text.is_empty() || self.nulls.iter().any(|null| null.bytes().trim_ascii() == text)
    }

    /// Whether `text` stands for a missing value where a number or a date is required.
    pub(crate) fn is_missing(&self, text: &[u8]) -> bool {
        self.is_null(text) || MISSING_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    }
}
