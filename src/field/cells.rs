//! The text of the columns that a spec uses, in one row of a table or one JSON record.

use std::ops::Range;

use super::json;
use crate::error::{Error, Remedy, Result, excerpt};
use crate::memory::{Buffer, Padded, unshared};
use crate::record::{Row, mask_non_finite};
use crate::spec::{Format, Spec, Table};
use crate::text::without_bom;

/// Where the text of a column is.
#[derive(Clone)]
enum CellText {
    InRecord(Range<usize>),
    /// The text had quotes or escapes, so it was copied without them to [`Cells::text`].
    Copied(Range<usize>),
    /// A value of JSON that is not a string, copied as it is written.
    Literal(Range<usize>),
    /// Only a JSON field can be missing.
    Missing,
}

/// Reads the columns of one record at a time.
pub(crate) struct Cells<'a> {
    spec: &'a Spec,
    table: &'a Table,
    /// Splits a row of CSV or TSV. It is `None` for JSON.
    pub(super) row: Option<Row>,
    text: Buffer,
    /// One for each column of the spec.
    cells: Vec<CellText>,
    /// Where the value of each column is written, in JSON.
    pub(super) json_values: Vec<Option<Range<usize>>>,
    /// A bit for each column that some record has had.
    pub seen: u64,
}

impl<'a> Cells<'a> {
    pub(crate) fn new(spec: &'a Spec, table: &'a Table) -> Self {
        let mut cells = unshared::vec();
        cells.resize(table.columns.len(), CellText::Missing);
        let seen = u64::MAX.checked_shl(cells.len() as u32).unwrap_or(0);
        let separator = spec.separator.or(table.format.separator()).filter(|_| table.format != Format::Jsonl);
        let row = separator.map(|separator| Row::new(spec.framing, separator, table.syntax));
        let mut json_values = unshared::vec();
        json_values.resize(cells.len(), None);
        Self { spec, table, row, text: unshared::buffer(), cells, json_values, seen }
    }

    /// Returns false for an empty row, which is no record.
    #[inline(always)]
    pub(crate) fn scan(&mut self, record: Padded) -> Result<bool> {
        self.text.reset(64 << 10);
        let Some(row) = &mut self.row else {
            // Files that were concatenated may each have had a byte order mark.
            let record = without_bom(record.bytes());
            return if record.trim_ascii().is_empty() { Ok(false) } else { self.scan_json(record).map(|()| true) };
        };
        row.split(record);
        let extent = row.extent(record.bytes());
        if let Some(width) = self.table.width.filter(|&width| extent > width) {
            return Err(too_many_cells(self.spec, record.bytes(), extent, width));
        }
        for (index, (column, cell)) in self.table.columns.iter().zip(&mut self.cells).enumerate() {
            let (start, place) = (self.text.len(), column.place.unwrap_or(usize::MAX));
            *cell = match row.plain_text(record, place) {
                Some(range) => CellText::InRecord(range),
                None => {
                    match column.is_whole_row {
                        true => row.append_all(record, &mut self.text),
                        false => row.append_text(record, place, &mut self.text),
                    }
                    CellText::Copied(start..self.text.len())
                }
            };
            let is_present = column.is_whole_row || place < self.table.width.unwrap_or(row.width());
            self.seen |= u64::from(is_present) << (index % 64);
        }
        Ok(extent > 0)
    }

    #[inline(never)]
    fn scan_json(&mut self, record: &[u8]) -> Result<()> {
        let broken = |why| Error::bad_input(format!("the JSON is broken ({why})")).with_remedy(Remedy::FixJsonLine);
        let record = str::from_utf8(record).map_err(|error| broken(error.to_string()))?;
        // Python writes NaN and Infinity, which the parser refuses. They are rare, so they cost a second try.
        let masked = || String::from_utf8_lossy_owned(mask_non_finite(record.as_bytes()));
        let picked = self.pick_json(record, record).or_else(|_| self.pick_json(&masked(), record));
        picked.map_err(|error| broken(excerpt(error.to_string().replace("at line 1 column", "at byte").as_bytes())))?;
        // A whole record is the only key if it is one.
        if self.table.columns.first().is_some_and(|column| column.is_whole_row) {
            self.text.clear();
            self.text.extend(record.trim_ascii().as_bytes());
            (self.cells[0], self.seen) = (CellText::Literal(0..self.text.len()), u64::MAX);
        }
        Ok(())
    }

    /// Finds the fields in `parsed`, and takes their text from the same offsets in `record`. A name that is spelled
    /// exactly wins over one that differs in case or blanks.
    fn pick_json(&mut self, parsed: &str, record: &str) -> serde_json::Result<()> {
        self.cells.fill(CellText::Missing);
        self.json_values.fill(None);
        let mut exact = 0u64;
        json::pick(parsed, &self.table.columns, &mut |column, value, is_exact| {
            let (bit, start) = (1 << (column % 64), self.text.len());
            if is_exact || exact & bit == 0 {
                let range = self.json_values[column].insert(parsed.substr_range(value).unwrap_or_default().into());
                let value = &record[range.clone()];
                json::append_text(value.as_bytes(), &mut self.text);
                self.cells[column] = match value {
                    "null" | "NaN" => CellText::Missing,
                    _ if value.starts_with('"') => CellText::Copied(start..self.text.len()),
                    _ => CellText::Literal(start..self.text.len()),
                };
                exact |= if is_exact { bit } else { 0 };
                self.seen |= bit;
            }
        })
    }

    #[inline(always)]
    pub(crate) fn get<'r>(&'r self, field: usize, record: Padded<'r>) -> Option<Padded<'r>> {
        match self.cells[field - 1].clone() {
            CellText::InRecord(range) => Some(record.slice(range)),
            CellText::Copied(range) | CellText::Literal(range) => Some(self.text.padded().slice(range)),
            CellText::Missing => None,
        }
    }

    #[inline(always)]
    pub(crate) fn is_literal(&self, field: usize) -> bool {
        matches!(self.cells[field - 1], CellText::Literal(_))
    }
}

#[cold]
fn too_many_cells(spec: &Spec, record: &[u8], extent: usize, width: usize) -> Error {
    let may_be_escaped = spec.framing.escape().is_none() && record.contains(&b'\\');
    let remedy = Remedy::QuoteSeparator { separator: excerpt(spec.separator.as_slice()), may_be_escaped };
    Error::bad_input(format!("the row has {extent} cells and the header {width}")).with_remedy(remedy)
}
