//! One sort key: which bytes of a record it takes, and how they compare.

use serde::{Deserialize, Serialize};

use super::ranking::Ranking;
use crate::hadoop::KeyFields;

/// One sort key. [`Key::field`] makes the usual kind, and `Key { reverse: true, ..key }` varies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    /// The key's first byte.
    pub start: KeyEdge,
    /// The key's last byte. Without one, the key runs to the end of the record.
    pub end: Option<KeyEdge>,
    /// How the key's text is compared.
    pub order: Order,
    /// Whether lower case compares as upper case.
    pub fold_case: bool,
    /// Which bytes are compared, if not all of them.
    pub filter: Option<Filter>,
    /// Whether greater keys come first.
    pub reverse: bool,
    /// The list that [`Order::Listed`] follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
    /// The parts of the key that [`Order::KeyFields`] compares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_fields: Option<KeyFields>,
}

/// The first or last byte of a key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyEdge {
    /// The field, counted from 1.
    pub field: usize,
    /// The byte in that field, counted from 1. At a key's end, 0 means the field's last byte.
    pub byte: usize,
    /// Whether the field's leading blanks are skipped before bytes are counted.
    pub skip_blanks: bool,
}

/// How the text of a key is compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// By its bytes, or by the spec's locale.
    Text,
    /// As an exact decimal number.
    Numeric,
    /// As a floating-point number, such as `1e-5`.
    General,
    /// As a size, such as `2K` or `1G`.
    Human,
    /// As a month's name, from `JAN` to `DEC`.
    Month,
    /// As a version, so that `chr2` comes before `chr10`.
    Version,
    /// By the hash of this salt and the text, so that equal keys stay together.
    Random([u8; 16]),
    /// By its position in [`Key::ranking`].
    Listed,
    /// As a point in time. Any other text is an error.
    Date,
    /// In CSV and TSV as a spreadsheet sorts: empty cells, numbers, dates and then text. In JSON as `jq` does.
    Value,
    /// As an integer, such as a position on a chromosome. Any other text is an error.
    Coordinate,
    /// As Hadoop's `KeyFieldBasedComparator` compares [`Key::key_fields`].
    KeyFields,
}

/// Which bytes of a key take part in comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Filter {
    /// Blanks, letters and digits.
    Dictionary,
    /// Printable characters.
    Printable,
}

impl Order {
    /// Whether the text must be one kind of value, so that a table's cell can be invalid or missing.
    pub(crate) fn reads_value(self) -> bool {
        matches!(self, Self::Numeric | Self::General | Self::Human | Self::Month | Self::Date)
    }

    /// Whether it can refuse a text even in plain lines, where GNU sort's orders take anything.
    pub(crate) fn is_strict(self) -> bool {
        matches!(self, Self::Date | Self::Value | Self::Coordinate)
    }
}

impl Key {
    /// An ascending key that is all of one field. Fields are counted from 1.
    pub fn field(field: usize, order: Order) -> Self {
        let [start, end] = [1, 0].map(|byte| KeyEdge { field, byte, skip_blanks: false });
        let end = Some(end);
        Self { start, end, order, fold_case: false, filter: None, reverse: false, ranking: None, key_fields: None }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.start.field > 0 && self.start.byte > 0 && self.end.is_none_or(|end| end.field > 0)
    }

    /// Whether the key's bytes compare as they are.
    pub(crate) fn is_verbatim(&self) -> bool {
        self.order == Order::Text && !self.fold_case && self.filter.is_none()
    }

    /// Whether the key follows the list of contigs in the input's header.
    pub(crate) fn follows_header(&self) -> bool {
        self.ranking.as_ref().is_some_and(|ranking| ranking.file.bytes().is_empty())
    }

    /// Whether the key starts at the record's first byte.
    pub(crate) fn starts_record(&self) -> bool {
        self.start == KeyEdge { field: 1, byte: 1, skip_blanks: false }
    }

    /// Whether all of `field` lies in the key.
    pub(crate) fn covers(&self, field: usize) -> bool {
        (self.start.field, self.start.byte) <= (field, 1)
            && self.end.is_none_or(|end| end.field > field || (end.field, end.byte) == (field, 0))
    }

    /// The field that the key consists of, if it is exactly one.
    pub(crate) fn whole_field(&self) -> Option<usize> {
        let field = self.start.field;
        self.end.is_some_and(|end| (self.start.byte, end.field, end.byte) == (1, field, 0)).then_some(field)
    }
}
