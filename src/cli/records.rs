//! The flags that say what the records of an input are, and what stands above them.

use std::ffi::OsString;

use crate::record::{HeaderRule, Reading};
use crate::spec::{Format, Framing, Spec, Table};
use crate::sys::text::Text;

#[derive(clap::Args)]
#[command(next_help_heading = "Records")]
#[command(group = clap::ArgGroup::new("format").args(["csv", "tsv", "jsonl"]).conflicts_with("zero_terminated"))]
pub struct RecordFlags {
    /// Records are the rows of a table with a header; quotes may hold separators and newlines
    #[arg(long)]
    csv: bool,
    /// Records are the rows of a tab-separated table with a header
    #[arg(long)]
    tsv: bool,
    /// Records are JSON objects, one a line
    #[arg(long, conflicts_with_all = ["field_separator", "key"])]
    jsonl: bool,
    /// Records end with NUL, not newline
    #[arg(short, long)]
    zero_terminated: bool,
    /// The first N lines of each input are a header, which stays on top [alone: 1]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    header: Option<u64>,
    /// So are leading lines that start with TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    header_prefix: Vec<OsString>,
}

impl RecordFlags {
    /// That of CSV is settled with its separator, once the header has been read.
    pub fn framing(&self) -> Framing {
        if self.zero_terminated { Framing::Nul } else { Framing::Lines }
    }

    /// With no columns yet.
    pub fn table(&self) -> Option<Table> {
        let formats = [(self.csv, Format::Csv), (self.tsv, Format::Tsv), (self.jsonl, Format::Jsonl)];
        formats.into_iter().find(|pair| pair.0).map(|(_, format)| Table { format, columns: Vec::new(), width: None })
    }

    pub fn reading(&self, spec: &Spec) -> Reading {
        Reading::new(
            spec,
            HeaderRule { lines: self.header, prefixes: self.header_prefix.iter().map(Text::new).collect() },
        )
    }
}
