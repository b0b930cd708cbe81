//! Writes the cells of a row as tab-separated lines, CSV, TSV or JSON.

use core::fmt::NumBuffer;

use crate::error::{Error, Remedy, Result, excerpt};
use crate::field::KeyText;
use crate::key::text;
use crate::memory::Buffer;
use crate::record::put_cell;
use crate::spec::{Clues, DecimalMark, Framing, Notation, RowFormat, Spec};

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub kind: CellKind,
    pub text: &'a [u8],
}

/// States store these as their numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellKind {
    Missing = 0,
    Text = 1,
    /// A value of JSON that is not a string.
    Literal = 2,
}

impl<'a> Cell<'a> {
    pub(super) fn of(value: Option<KeyText<'a>>) -> Self {
        let Some(KeyText { text, is_literal }) = value else { return Self { kind: CellKind::Missing, text: &[] } };
        Self { kind: if is_literal { CellKind::Literal } else { CellKind::Text }, text: text.bytes() }
    }

    pub(super) fn text(text: &'a [u8]) -> Self {
        Self { kind: CellKind::Text, text }
    }
}

impl CellKind {
    pub(super) fn of(number: u8) -> Option<Self> {
        [Self::Missing, Self::Text, Self::Literal].get(usize::from(number)).copied()
    }
}

/// What all the rows of one output have in common.
pub(super) struct RowStyle {
    format: RowFormat,
    framing: Framing,
    separator: u8,
    /// For each column, whether its numbers get a decimal comma, as those of its field have.
    commas: Vec<bool>,
    /// Whether lines have their tabs, newlines and backslashes escaped. Those of plain lines are written as they are.
    escapes: bool,
    /// In JSON, what stands before each value.
    members: Vec<String>,
}

impl RowStyle {
    pub(super) fn of(spec: &Spec) -> Self {
        let ((framing, separator), rows) = (spec.dialect_of_rows(), spec.rows.clone().unwrap_or_default());
        let member = |(index, name)| format!("{}{}:", if index == 0 { '{' } else { ',' }, crate::text::to_json(name));
        let has_comma = |field: usize| match spec.notation() {
            _ if !matches!(rows.format, RowFormat::Csv | RowFormat::Tsv) => false,
            Notation { decimal: Some(mark), .. } => *mark == DecimalMark::Comma,
            Notation { first_rows, .. } => first_rows.get(&field).is_some_and(|clues| clues.has_any(Clues::COMMA)),
        };
        let of_results = spec.aggregates().iter().map(|aggregate| aggregate.numeric_field().is_some_and(has_comma));
        Self {
            format: rows.format,
            framing,
            separator,
            commas: spec.keys.iter().map(|_| false).chain(of_results).collect(),
            members: rows.names.iter().enumerate().map(member).collect(),
            ..Self::lines(spec)
        }
    }

    /// Tab-separated lines, whatever the spec's own format.
    pub(super) fn lines(spec: &Spec) -> Self {
        let (escapes, (commas, members)) = (spec.rows.is_some() || spec.table.is_some(), Default::default());
        Self { format: RowFormat::Lines, framing: spec.framing, separator: b'\t', commas, escapes, members }
    }

    pub(super) fn start<'a>(&'a self, out: &'a mut Buffer) -> RowWriter<'a> {
        RowWriter { style: self, start: out.len(), out, column: 0 }
    }
}

pub(super) struct RowWriter<'a> {
    style: &'a RowStyle,
    out: &'a mut Buffer,
    /// Where in `out` the row starts.
    start: usize,
    column: usize,
}

impl RowWriter<'_> {
    /// Starts a cell, and returns where to append a text that needs no quotes or escapes.
    #[inline(always)]
    pub(super) fn number(&mut self) -> &mut Buffer {
        match self.style.members.get(self.column).filter(|_| self.style.format == RowFormat::Jsonl) {
            Some(member) => self.out.extend(member.as_bytes()),
            None => self.out.put([self.style.separator], (self.column > 0).into()),
        }
        self.column += 1;
        self.out
    }

    /// Writes a cell with a number, which `write` spells with a decimal point.
    #[inline(always)]
    pub(super) fn decimal(&mut self, write: impl FnOnce(&mut Buffer)) -> Result<()> {
        if self.style.commas.get(self.column) != Some(&true) {
            write(self.number());
            return Ok(());
        }
        let mut number = Buffer::default();
        write(&mut number);
        text::swap(&mut number, *b".,");
        self.cell(Cell::text(&number))
    }

    #[inline(always)]
    pub(super) fn count(&mut self, count: u64) {
        self.number().extend(count.format_into(&mut NumBuffer::new()).as_bytes());
    }

    #[inline(always)]
    pub(super) fn cell(&mut self, Cell { kind, text }: Cell) -> Result<()> {
        let (style, out) = (self.style, self.number());
        match (style.format, kind) {
            (RowFormat::Jsonl, CellKind::Missing) => out.extend(b"null"),
            (RowFormat::Jsonl, CellKind::Text) => put_json_string(text, out)?,
            (RowFormat::Lines, _) if style.escapes => text::put_on_one_line(text, out),
            (RowFormat::Csv | RowFormat::Tsv, _) => put_cell(text, style.framing, style.separator, out),
            _ => out.extend(text),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn end(self) {
        // Nothing but separators would be an empty row, which is no record.
        if self.out.len() - self.start < self.column
            && self.style.format != RowFormat::Lines
            && self.style.framing.has_quotes()
        {
            self.out.extend(b"\"\"");
        }
        self.out.put(*b"}", (self.style.format == RowFormat::Jsonl).into());
        self.out.push(self.style.framing.terminator());
    }
}

fn put_json_string(text: &[u8], out: &mut Buffer) -> Result<()> {
    let mut rest = text;
    out.push(b'"');
    while let Some(chunk) = rest.utf8_chunks().next() {
        match chunk.valid() {
            valid if !valid.bytes().any(|byte| byte < b' ' || byte == b'\\' || byte == b'"') => {
                out.extend(valid.as_bytes())
            }
            valid => out.extend(crate::text::to_json(&valid).strip_circumfix('"', '"').unwrap_or_default().as_bytes()),
        }
        rest = match rest[chunk.valid().len()..] {
            [] => &[],
            // This is how half of a surrogate pair was read.
            [0xED, high @ 0xA0..0xC0, low @ 0x80..0xC0, ref after @ ..] => {
                out.extend(format!("\\u{:x}", 0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F)).as_bytes());
                after
            }
            _ => {
                let cause = format!("'{}' is not UTF-8, so JSON cannot hold it", excerpt(text));
                return Err(Error::bad_input(cause).with_remedy(Remedy::WriteCsv));
            }
        };
    }
    out.push(b'"');
    Ok(())
}

/// Appends a count as `uniq -c` does: right-aligned in seven columns, then a space.
#[inline(always)]
pub(crate) fn put_count(count: u64, out: &mut Buffer) {
    let mut digits = NumBuffer::new();
    let digits = count.format_into(&mut digits).as_bytes();
    out.put([b' '; 7], 7usize.saturating_sub(digits.len()));
    out.extend(digits);
    out.push(b' ');
}
