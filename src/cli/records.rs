//! The flags that say what the records of an input are, and what stands above them.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};

use super::remedies::explain;
use super::resources::parse_bytes;
use crate::counters::Counters;
use crate::memory::LONGEST_RECORD;
use crate::record::{DROPPED_COMMENTS, DROPPED_HEADERS, HeaderRule, InputFormat, RowOptions, Split};
use crate::spec::{Format, Framing, Preset, Spec, Table};
use crate::text::ByteString;

#[derive(clap::Args)]
#[command(next_help_heading = "Records")]
#[command(group = clap::ArgGroup::new("format").args(["csv", "tsv", "jsonl"]).conflicts_with("zero_terminated"))]
#[command(group = clap::ArgGroup::new("cells").args(["csv", "tsv"]))]
pub(super) struct RecordFlags {
    /// Records are the rows of a table with a header; quotes may hold separators and newlines
    #[arg(long)]
    csv: bool,
    /// Records are the rows of a tab-separated table with a header
    #[arg(long)]
    tsv: bool,
    /// Records are JSON objects, one a line
    #[arg(long)]
    jsonl: bool,
    /// The input has this format, which decides its header and its keys
    #[arg(long, value_name = "FORMAT", ignore_case = true, conflicts_with_all = ["format", "zero_terminated"])]
    #[arg(value_parser = PossibleValuesParser::new(Preset::ALL.map(|preset| preset.rules().name)).try_map(parse_preset))]
    pub preset: Option<Preset>,
    /// Records end with NUL, not newline
    #[arg(short, long)]
    zero_terminated: bool,
    /// The first N lines of each input are a header, which stays on top [alone: 1]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    header: Option<u64>,
    /// Treat leading lines that start with TEXT as header lines
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    header_prefix: Vec<OsString>,
    /// Lines that start with PREFIX are comments: leading ones stay on top, and later ones are left out and counted
    #[arg(long, value_name = "PREFIX", allow_hyphen_values = true)]
    #[arg(value_parser = OsStringValueParser::new().try_map(parse_prefix))]
    comment: Option<ByteString>,
    /// In a table, CHAR makes the next character ordinary, as a backslash does in MySQL's dumps
    #[arg(long, value_name = "CHAR", requires = "cells")]
    #[arg(value_parser = OsStringValueParser::new().try_map(parse_escape))]
    escape: Option<u8>,
    /// In TSV, quoted cells may hold tabs and newlines [default: if the first rows need it]
    #[arg(long, requires = "cells", overrides_with = "no_quotes")]
    quotes: bool,
    /// In a table, a quote is an ordinary character
    #[arg(long, requires = "cells")]
    no_quotes: bool,
    /// Each row of the table starts with its name, for which the header has no cell, as R writes it
    #[arg(long, requires = "cells")]
    row_names: bool,
    /// Every row under a table's header is data, even one that looks like a comment, a header or a total
    #[arg(long, requires = "cells")]
    all_rows: bool,
    /// Refuse a row with quotes or escapes that is longer than SIZE, from 1M to 1G [default: 32M]
    #[arg(long, value_name = "SIZE", requires = "cells", value_parser = parse_row_size)]
    max_row_size: Option<usize>,
}

fn parse_preset(name: String) -> Result<Preset, &'static str> {
    Preset::ALL
        .into_iter()
        .find(|preset| name.eq_ignore_ascii_case(preset.rules().name))
        .ok_or("there is no such format")
}

fn parse_prefix(prefix: OsString) -> Result<ByteString, &'static str> {
    let is_valid = !prefix.is_empty() && !prefix.as_bytes().contains(&b'\n');
    is_valid.then(|| ByteString::new(prefix)).ok_or("give the text that a comment starts with, such as '#'")
}

fn parse_escape(text: OsString) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\"" => Err("a doubled quote is understood without --escape"),
        &[byte] if !b"\r\n".contains(&byte) => Ok(byte),
        br"\\" => Ok(b'\\'),
        _ => Err(r"give one byte, such as '\'"),
    }
}

/// A smaller limit would apply only to the rows that happen to start a chunk.
fn parse_row_size(text: &str) -> Result<usize, &'static str> {
    let size = usize::try_from(parse_bytes(text)?).ok();
    size.filter(|size| (1 << 20..=LONGEST_RECORD).contains(size)).ok_or("give a size from 1M to 1G")
}

pub(super) fn parse_split(line: &str) -> Result<Split, String> {
    line.parse().map_err(|error| explain(&error))
}

impl RecordFlags {
    /// The framing before any input is read. A table's is decided later, with its separator.
    pub(super) fn framing(&self) -> Framing {
        self.preset
            .map_or(if self.zero_terminated { Framing::Nul } else { Framing::Lines }, |preset| preset.rules().framing)
    }

    /// The table that the flags ask for, with no columns yet.
    pub(super) fn table(&self) -> Option<Table> {
        let formats = [(self.csv, Format::Csv), (self.tsv, Format::Tsv), (self.jsonl, Format::Jsonl)];
        formats.into_iter().find(|pair| pair.0).map(|(_, format)| Table::new(format))
    }

    pub(super) fn has_cells(&self) -> bool {
        self.csv || self.tsv
    }

    pub(super) fn input_format(&self, spec: &Spec) -> InputFormat {
        let rule =
            HeaderRule { lines: self.header, prefixes: self.header_prefix.iter().map(ByteString::new).collect() };
        let options = RowOptions {
            comment: self.comment.clone(),
            escape: self.escape,
            quotes: (self.quotes || self.no_quotes).then_some(self.quotes),
            has_row_names: self.row_names,
            keeps_all_rows: self.all_rows,
            longest_row: self.max_row_size,
            preset: self.preset,
        };
        InputFormat::new(spec, rule, options)
    }
}

/// Says on standard error how many lines among the records were not records.
pub(super) fn report_dropped_lines(program: &str, counters: &Counters) {
    for (name, count) in counters.tallies() {
        if [DROPPED_COMMENTS, DROPPED_HEADERS].contains(&name) {
            let _ = std::io::stderr().write_all(format!("{program}: {name}: {count}\n").as_bytes());
        }
    }
}
