//! Finds the text of a record's keys and values, whatever its format.

use std::ops::Range;

use super::cells::Cells;
use super::delimited::Fields;
use super::{fastq, trimmed};
use crate::error::{Error, Remedy, Result, excerpt};
use crate::memory::Padded;
use crate::record::Row;
use crate::spec::{Framing, Key, LineKind, Spec};

/// The text of a key, or of a field that is aggregated.
#[derive(Clone, Copy)]
pub(crate) struct KeyText<'r> {
    pub text: Padded<'r>,
    /// Whether it is a value of JSON that is not a string, such as a number or an array.
    pub is_literal: bool,
}

/// Finds the keys and values of one record at a time.
pub(crate) struct Parser<'a> {
    spec: &'a Spec,
    pub fields: Fields,
    pub cells: Option<Cells<'a>>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Self {
        Self { spec, fields: Fields::new(spec), cells: spec.table.as_ref().map(|table| Cells::new(spec, table)) }
    }

    /// A parser for which [`Self::width`] and [`Self::span`] see past the fields that the spec names.
    pub(crate) fn of_all_fields(spec: &'a Spec) -> Self {
        Self { fields: Fields::all(spec.separator), ..Self::new(spec) }
    }

    /// The cells of the record that was last scanned, if it is CSV or TSV.
    #[inline(always)]
    pub(crate) fn row(&self) -> Option<&Row> {
        self.cells.as_ref()?.row.as_ref()
    }

    /// How many cells or fields the record has.
    #[inline(always)]
    pub(crate) fn width(&self, record: Padded) -> usize {
        if let Some(row) = self.row() { row.width() } else { self.fields.width(record) }
    }

    /// Where the cell or field at `place`, from 0, is written.
    #[inline(always)]
    pub(crate) fn span(&self, place: usize, record: Padded) -> Range<usize> {
        if let Some(row) = self.row() { row.cell(place) } else { self.fields.span(place, record) }
    }

    /// Where the value of a JSON field is written, counted from the end of any byte order mark.
    pub(crate) fn json_value(&self, field: usize) -> Option<Range<usize>> {
        self.cells.as_ref()?.json_values[field - 1].clone()
    }

    /// Only a table or a preset has lines that are not records.
    #[inline(always)]
    pub(crate) fn scan(&mut self, record: Padded) -> Result<LineKind> {
        if let Some(cells) = &mut self.cells {
            return Ok(if cells.scan(record)? { LineKind::Record } else { LineKind::Empty });
        }
        self.fields.scan(record);
        let Some(rules) = self.spec.preset.map(|preset| preset.rules()) else { return Ok(LineKind::Record) };
        match rules.kind_of(record.bytes()) {
            // The row filter has taken out those that are not in the trailer.
            LineKind::Empty if rules.trailer_mark.is_some() => Ok(LineKind::Trailer),
            LineKind::Record if self.spec.framing == Framing::Fastq => {
                fastq::check(record.bytes()).map(|()| LineKind::Record)
            }
            LineKind::Header => {
                let cause = format!("the line '{}' belongs to a header, but follows records", excerpt(record.bytes()));
                Err(Error::bad_input(cause).with_remedy(Remedy::GiveSeparateInputs))
            }
            kind => Ok(kind),
        }
    }

    /// The text of a key in the record that was last scanned. Only a JSON field can be missing.
    #[inline(always)]
    pub(crate) fn key<'r>(&'r self, key: &Key, record: Padded<'r>) -> Option<KeyText<'r>> {
        let Some(cells) = &self.cells else {
            return Some(KeyText { text: record.slice(self.fields.locate(key, record)), is_literal: false });
        };
        let (cell, is_literal) = (cells.get(key.start.field, record)?, cells.is_literal(key.start.field));
        Some(KeyText { text: if key.start.skip_blanks { trimmed(cell) } else { cell }, is_literal })
    }

    /// The same without its type, and empty if it is missing.
    #[inline(always)]
    pub(crate) fn key_text<'r>(&'r self, key: &Key, record: Padded<'r>) -> Padded<'r> {
        self.key(key, record).map_or(Padded::EMPTY, |key| key.text)
    }

    /// Whether a key of a table is missing, or is a string that stands for a missing value and is encoded as one. For a
    /// preset, whether the record is unplaced.
    pub(crate) fn lacks_a_key(&self, record: Padded) -> bool {
        if let Some(unplaced) = self.spec.preset.and_then(|preset| preset.rules().unplaced) {
            return self.spec.has_coordinate_keys()
                && self.key_text(&self.spec.keys[0], record).bytes() == unplaced.as_bytes();
        }
        let is_missing = |key: &Key, text: Padded| {
            self.spec.requires_value(key) && self.spec.notation().is_missing(trimmed(text).bytes())
        };
        let lacks = |key| self.key(key, record).is_none_or(|found| is_missing(key, found.text));
        self.cells.is_some() && self.spec.keys.iter().any(lacks)
    }

    /// A table's cell as it is, or any other field without the blanks around it. Only a JSON field can be missing.
    #[inline(always)]
    pub(crate) fn cell<'r>(&'r self, field: usize, record: Padded<'r>) -> Option<KeyText<'r>> {
        let Some(cells) = &self.cells else { return Some(self.value(field, record)) };
        Some(KeyText { text: cells.get(field, record)?, is_literal: cells.is_literal(field) })
    }

    /// A field without the blanks around it.
    #[inline(always)]
    pub(crate) fn value<'r>(&'r self, field: usize, record: Padded<'r>) -> KeyText<'r> {
        let (text, is_literal) = match &self.cells {
            Some(cells) => (cells.get(field, record).map_or(Padded::EMPTY, trimmed), cells.is_literal(field)),
            None => (self.fields.value(field, record), false),
        };
        KeyText { text, is_literal }
    }

    /// The error for a field whose `text` is invalid. The cause of `reason` completes the sentence: "not a number".
    #[cold]
    pub(crate) fn bad_value(&self, field: usize, text: Padded, record: Padded, reason: Error) -> Error {
        let mut name = self.spec.name_of_field(field);
        if self.cells.is_none() {
            name += &format!(" of the record '{}'", excerpt(record.bytes()));
        }
        let value = excerpt(trimmed(text).bytes());
        Error::bad_input(format!("{name} is '{value}', {reason}")).with_remedy(reason.remedy().cloned())
    }
}
