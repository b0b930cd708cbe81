//! The text of the columns that a spec uses, in one row of a table or one JSON record.

use std::ops::Range;

use super::json::{self, JsonText};
use crate::record::Row;
use crate::spec::{Format, Spec, Table};
use crate::sys::bytes::{Buffer, Padded};
use crate::sys::error::excerpt;

pub struct Cells<'a> {
    spec: &'a Spec,
    table: &'a Table,
    row: Row,
    text: Buffer,
    /// By column. A JSON field may be missing.
    found: Vec<Option<Range<usize>>>,
    /// A bit for each column that some record has had.
    pub seen: u64,
}

impl<'a> Cells<'a> {
    pub fn new(spec: &'a Spec, table: &'a Table) -> Self {
        let found = vec![None; table.columns.len()];
        let seen = u64::MAX.checked_shl(found.len() as u32).unwrap_or(0);
        Self { spec, table, row: Row::default(), text: Buffer::default(), found, seen }
    }

    /// Returns false for an empty row, which is no record. Fails with what is wrong.
    #[inline]
    pub fn scan(&mut self, record: Padded) -> Result<bool, String> {
        self.text.reset(64 << 10);
        match self.spec.separator.filter(|_| self.table.format != Format::Jsonl) {
            Some(separator) => self.scan_row(record, separator),
            None if record.bytes().trim_ascii().is_empty() => Ok(false),
            None => self.scan_json(record.bytes()).map(|()| true),
        }
    }

    #[inline]
    fn scan_row(&mut self, record: Padded, separator: u8) -> Result<bool, String> {
        self.row.split(record, self.spec.framing, separator);
        let extent = self.row.extent(record.bytes());
        if let Some(width) = self.table.width.filter(|&width| extent > width) {
            return Err(format!(
                "the row has {extent} cells and the header {width}; quote a value that has a '{}', or check --header",
                excerpt(&[separator])
            ));
        }
        for (index, (column, found)) in self.table.columns.iter().zip(&mut self.found).enumerate() {
            let (start, place) = (self.text.len(), column.place.unwrap_or(usize::MAX));
            self.row.append_text(record, place, &mut self.text);
            *found = Some(start..self.text.len());
            self.seen |= u64::from(place < self.table.width.unwrap_or(self.row.width())) << (index % 64);
        }
        Ok(extent > 0)
    }

    fn scan_json(&mut self, record: &[u8]) -> Result<(), String> {
        const REMEDY: &str = "each line must be one whole JSON object, in UTF-8";
        let record = str::from_utf8(record).map_err(|error| format!("the JSON is broken ({error}); {REMEDY}"))?;
        self.found.fill(None);
        let mut exact = 0u64;
        let picked = json::pick(record, &self.table.columns, &mut |column, value, is_exact| {
            let (bit, start) = (1 << (column % 64), self.text.len());
            if is_exact || exact & bit == 0 {
                let string = value.starts_with('"').then(|| serde_json::from_str::<JsonText>(value).ok()).flatten();
                self.text.extend(string.as_ref().map_or(value, |string| &string.0).as_bytes());
                self.found[column] = (value != "null").then_some(start..self.text.len());
                (exact, self.seen) = (exact | if is_exact { bit } else { 0 }, self.seen | bit);
            }
        });
        picked.map_err(|error| {
            let cause = error.to_string().replace("at line 1 column", "at byte");
            format!("the JSON is broken ({}); {REMEDY}", excerpt(cause.as_bytes()))
        })
    }

    #[inline]
    pub fn get(&self, field: usize) -> Option<Padded<'_>> {
        self.found[field - 1].clone().map(|range| self.text.padded().slice(range))
    }
}
