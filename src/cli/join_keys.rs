//! The flags that say what a join matches and which rows it keeps, in `mr-join` and in a job.

use super::key_notation::{all_cells_key, field_named, parse_key, parse_named_key};
use super::records::RecordFlags;
use super::remedies;
use super::values::ValueFlags;
use crate::error::{Result, bail};
use crate::join::{JoinInput, JoinRequest, WantedColumns};
use crate::spec::{Fold, Join, Key, Order, Partitioner, RowShape, Side, Spec, Ties, WantedRows};

#[derive(clap::Args)]
#[command(next_help_heading = "Join")]
pub(super) struct JoinFlags {
    /// Match by the text of this column, JSON field or field number, or with a TYPE such as number, by its value
    #[arg(long, value_name = "NAME[=RIGHT_NAME][:TYPE]", allow_hyphen_values = true)]
    pub on: Vec<String>,
    /// Which rows the result has [default: inner]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    how: Option<How>,
    /// With --how semi or anti: match whole records, as comm and grep -Fxf do
    #[arg(long, requires = "how", conflicts_with = "on")]
    whole: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum How {
    /// A row for each pair of records that match
    Inner,
    /// Also the left records that have no match
    Left,
    /// Also the right records that have no match
    Right,
    /// Also the records of both that have no match
    #[value(alias = "outer")]
    Full,
    /// The left records that have a match, unchanged
    Semi,
    /// The left records that have no match, unchanged
    Anti,
}

/// The flags of other groups that say how both inputs are read.
pub(super) struct Reading<'a> {
    pub records: &'a RecordFlags,
    pub values: &'a ValueFlags,
    pub separator: Option<u8>,
    pub ignores_case: bool,
}

impl JoinFlags {
    pub(super) fn request(&self) -> JoinRequest {
        use How::*;
        let how = self.how.unwrap_or(Inner);
        let unpaired = [matches!(how, Left | Full | Anti), matches!(how, Right | Full)];
        let columns = if matches!(how, Semi | Anti) { WantedColumns::LeftRecord } else { WantedColumns::All };
        JoinRequest { rows: WantedRows { paired: how != Anti, unpaired }, columns, filler: Default::default() }
    }

    /// The two sides, before any of their input has been read.
    pub(super) fn inputs(&self, reading: &Reading) -> Result<[JoinInput; 2]> {
        remedies::call_keys("--on");
        let is_table = reading.records.table().is_some();
        if reading.records.preset.is_some() {
            bail!("a join has no presets; give --tsv, or -t '\\t' with --comment '#'");
        } else if self.whole && self.request().columns != WantedColumns::LeftRecord {
            bail!("--whole leaves no other columns to join; give --how semi or --how anti");
        } else if is_table && self.on.is_empty() && !self.whole {
            bail!("a join of tables needs a column to match; give --on NAME, or --on NAME=RIGHT_NAME");
        } else if !is_table && self.on.len() > 1 {
            bail!("plain lines are joined on one field; for more, give --tsv --header=0");
        }
        let [left, right] = Side::BOTH.map(|side| {
            let spec = self.spec(side, reading)?;
            Ok(JoinInput { input_format: reading.records.input_format(&spec), spec, first: Default::default() })
        });
        left.and_then(|left| Ok([left, right?]))
    }

    fn spec(&self, side: Side, &Reading { records, values, separator, ignores_case }: &Reading) -> Result<Spec> {
        // Until both inputs have been looked at, nothing is known about the rows.
        let join = Box::new(Join { reads: side, wanted: self.request().rows, shape: RowShape::LeftRecord });
        let (framing, table, fold) = (records.framing(), records.table(), Fold::Join { join, right: None });
        let mut spec = Spec { framing, separator, table, ties: Ties::InputOrder, fold, ..Spec::plain() };
        let global = if ignores_case { "f" } else { "" };
        spec.keys = match &self.on[..] {
            _ if self.whole && spec.table.is_some() => vec![all_cells_key(&mut spec, global)?],
            _ if self.whole => vec![parse_key("1", global)?],
            [] => vec![key(&mut spec, side, "1", global)?],
            all => all.iter().map(|text| key(&mut spec, side, text, global)).collect::<Result<_>>()?,
        };
        spec.partitioner = Partitioner::Hash { keys: spec.keys.len() };
        values.apply(&mut spec)?;
        if values.check_used(&spec).is_err() {
            bail!(
                "--decimal, --date-format and --null need a key that has a type; write --on NAME:number or NAME:date"
            );
        }
        Ok(spec)
    }
}

/// Reads one `--on` for one side.
fn key(spec: &mut Spec, side: Side, text: &str, global: &str) -> Result<Key> {
    let mut key = parse_named_key(text, global, |names| {
        field_named(spec, names.split_once('=').map_or(names, |(left, right)| [left, right][side as usize]))
    })?;
    if key.order == Order::Value {
        key.order = Order::Text;
    }
    if key.order.reads_value() && !spec.requires_value(&key) {
        bail!("in plain lines any word counts as a number; to match by value, give --csv or --tsv, with --header=0");
    }
    // The blanks before a word are no part of it.
    key.start.skip_blanks |= spec.table.is_none() && spec.separator.is_none();
    Ok(key)
}
