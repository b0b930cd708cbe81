//! Writes the cells of a row as tab-separated lines, CSV, TSV or JSON.

use core::fmt::NumBuffer;

use crate::error::{Error, Remedy, Result, excerpt};
use crate::field::KeyText;
use crate::key::text;
use crate::memory::Buffer;
use crate::record::put_cell;
use crate::spec::{Framing, RowFormat, Spec};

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
    separator: u8,
    /// Whether lines have their tabs, newlines and backslashes escaped. Those of plain lines are written as they are.
    escapes: bool,
    terminator: u8,
    /// In JSON, what stands before each value.
    members: Vec<String>,
}

impl RowStyle {
    pub(super) fn of(spec: &Spec) -> Self {
        let (framing, rows) = (spec.output_framing(), spec.rows.clone().unwrap_or_default());
        let member = |(index, name)| format!("{}{}:", if index == 0 { '{' } else { ',' }, crate::text::to_json(name));
        Self {
            format: rows.format,
            separator: framing.separator().unwrap_or(b'\t'),
            terminator: framing.terminator(),
            members: rows.names.iter().enumerate().map(member).collect(),
            ..Self::lines(spec)
        }
    }

    /// Tab-separated lines, whatever the spec's own format.
    pub(super) fn lines(spec: &Spec) -> Self {
        let (escapes, terminator) = (spec.rows.is_some() || spec.table.is_some(), spec.framing.terminator());
        Self { format: RowFormat::Lines, separator: b'\t', escapes, terminator, members: Vec::new() }
    }

    pub(super) fn start<'a>(&'a self, out: &'a mut Buffer) -> RowWriter<'a> {
        RowWriter { style: self, out, column: 0 }
    }
}

pub(super) struct RowWriter<'a> {
    style: &'a RowStyle,
    out: &'a mut Buffer,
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
            (RowFormat::Csv | RowFormat::Tsv, _) => put_cell(text, Framing::Csv(style.separator), style.separator, out),
            _ => out.extend(text),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn end(self) {
        self.out.put(*b"}", (self.style.format == RowFormat::Jsonl).into());
        self.out.push(self.style.terminator);
    }
}

fn put_json_string(text: &[u8], out: &mut Buffer) -> Result<()> {
    match str::from_utf8(text) {
        Ok(_) if !text.iter().any(|&byte| byte < b' ' || byte == b'\\' || byte == b'"') => {
            [b"\"", text, b"\""].into_iter().for_each(|part| out.extend(part))
        }
        Ok(text) => out.extend(crate::text::to_json(&text).as_bytes()),
        Err(_) => {
            let cause = format!("'{}' is not UTF-8, so JSON cannot hold it", excerpt(text));
            return Err(Error::bad_input(cause).with_remedy(Remedy::WriteCsv));
        }
    }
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
