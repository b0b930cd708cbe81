//! `mr-join`.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use super::compression::CompressionFlags;
use super::join_keys::{JoinFlags, Reading};
use super::key_notation::one_separator;
use super::records::{RecordFlags, report_dropped_lines};
use super::resources::ResourceFlags;
use super::startup::print_error;
use super::values::ValueFlags;
use crate::error::{Result, bail, shown};
use crate::join::{JoinInput, JoinRequest, MATCHED_RECORDS, WantedColumns, no_match_message};
use crate::record::Input;
use crate::spec::{Framing, JoinColumn, Side};
use crate::stage::WholeJoin;
use crate::text::ByteString;

/// Join two files of any size, which need not be sorted
///
/// Plain lines take the flags of GNU join. CSV, TSV and JSON Lines are joined by name. Compressed input is read directly.
#[derive(clap::Parser)]
#[command(name = "mr-join", mut_arg("preset", |flag| flag.hide(true)))]
#[command(mut_arg("header", |flag| flag.help("The first N lines of each input are a header, whose last lines are joined [alone: 1]")))]
#[command(after_help = "Example:\n  mr-join --csv orders.csv customers.csv --on customer=id --how left")]
pub struct Flags {
    /// The left input, or - for standard input
    left: PathBuf,
    /// The right input, or - for standard input
    right: PathBuf,
    /// Write to FILE, which may be an input and is replaced only when the result is whole
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    output: Option<PathBuf>,
    #[command(flatten)]
    compression: CompressionFlags,
    /// Read compressed files as the bytes that they are
    #[arg(long)]
    no_decompress: bool,
    #[command(flatten)]
    join: JoinFlags,
    #[command(flatten)]
    gnu: GnuFlags,
    #[command(flatten)]
    records: RecordFlags,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "As in GNU join")]
struct GnuFlags {
    /// Match by this field of the left input [default: 1]
    #[arg(short = '1', value_name = "FIELD", conflicts_with_all = ["on", "whole"])]
    left_field: Option<NonZeroU32>,
    /// Match by this field of the right input [default: 1]
    #[arg(short = '2', value_name = "FIELD", conflicts_with_all = ["on", "whole"])]
    right_field: Option<NonZeroU32>,
    /// Match by this field of both inputs
    #[arg(short = 'j', value_name = "FIELD", conflicts_with_all = ["on", "whole", "left_field", "right_field"])]
    field: Option<NonZeroU32>,
    /// Fields end at this byte; '\t' is a tab, and with '' a line is one field [default: blanks]
    #[arg(short = 't', value_name = "SEP", allow_hyphen_values = true, conflicts_with = "jsonl")]
    separator: Vec<OsString>,
    /// Match lower case with upper case
    #[arg(short, long)]
    ignore_case: bool,
    /// Also print the records of input N, 1 or 2, that have no match
    #[arg(short = 'a', value_name = "N", conflicts_with = "how", value_parser = clap::value_parser!(u8).range(1..=2))]
    also_unpaired: Vec<u8>,
    /// Print only the records of input N, 1 or 2, that have no match
    #[arg(short = 'v', value_name = "N", conflicts_with = "how", value_parser = clap::value_parser!(u8).range(1..=2))]
    only_unpaired: Vec<u8>,
    /// Print these fields, as in 0,1.2,2.3, where 0 is the key; auto gives all lines the fields of the first ones
    #[arg(short = 'o', value_name = "FORMAT")]
    fields: Vec<String>,
    /// Print TEXT for a field that is empty or missing
    #[arg(short = 'e', value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "format")]
    filler: Option<OsString>,
    /// Ignored: the inputs need not be sorted
    #[arg(long, alias = "nocheck-order", hide = true)]
    check_order: bool,
}

pub fn main(mut flags: Flags) -> Result<()> {
    if [&flags.left, &flags.right].iter().all(|path| path.as_os_str() == "-") {
        bail!("both inputs are standard input; give one as a file, or as <(command)");
    }
    flags.join.on.extend(flags.gnu.on());
    let (records, values) = (&flags.records, &flags.values);
    let reading = Reading {
        records,
        values,
        separator: flags.gnu.separator(records.framing())?,
        ignores_case: flags.gnu.ignore_case,
    };
    let mut sides = flags.join.inputs(&reading)?;
    sides.iter_mut().for_each(|side| side.input_format.keeps_compressed = flags.no_decompress);
    let request = flags.gnu.complete(flags.join.request(), &sides)?;

    let mut resources = flags.resources.resources(None);
    let join = WholeJoin::open(sides, [flags.left, flags.right].map(Input::from_argument), &resources)?;
    let spec = request.spec(&join.sides)?;
    flags.compression.write_output(flags.output.as_deref(), &flags.resources, &mut resources, |resources, sink| {
        join.run(&spec, resources, sink)
    })?;
    report_dropped_lines("mr-join", &resources.counters);
    if resources.counters.tallies().get(MATCHED_RECORDS).is_none_or(|&count| count == 0) {
        print_error(no_match_message(&join.sides));
    }
    Ok(())
}

impl GnuFlags {
    /// The `--on` that `-1`, `-2` and `-j` stand for.
    fn on(&self) -> Option<String> {
        let fields = [self.left_field, self.right_field].map(|field| field.or(self.field));
        let [left, right] = fields.map(|field| field.map_or(1, u32::from));
        fields.iter().any(Option::is_some).then(|| format!("{left}={right}"))
    }

    /// No separator at all, or a newline, makes each record one field. So does the byte that ends a record.
    fn separator(&self, framing: Framing) -> Result<Option<u8>> {
        let or_newline = |text: &OsString| if text.is_empty() { "\n".into() } else { text.clone() };
        let separator = one_separator(&self.separator.iter().map(or_newline).collect::<Vec<_>>())?;
        Ok(separator.map(|byte| if byte == b'\n' { framing.terminator() } else { byte }))
    }

    fn complete(&self, mut request: JoinRequest, sides: &[JoinInput; 2]) -> Result<JoinRequest> {
        for &number in self.also_unpaired.iter().chain(&self.only_unpaired) {
            request.rows.unpaired[usize::from(number) - 1] = true;
        }
        request.rows.paired &= self.only_unpaired.is_empty();
        request.filler = self.filler.as_ref().map_or_default(ByteString::new);
        let items = self.fields.iter().filter(|list| *list != "auto").flat_map(|list| list.split([',', ' ', '\t']));
        let keys = sides.each_ref().map(|side| side.spec.keys[0].start.field - 1);
        let columns = items.map(|item| parse_column(item, keys)).collect::<Result<Vec<_>>>()?;
        if self.fields.is_empty() {
            return Ok(request);
        } else if sides[0].spec.table.is_some() || request.columns == WantedColumns::LeftRecord {
            bail!("-o chooses the fields of plain lines; leave it out for a table, and for --how semi or anti");
        }
        let columns = if columns.is_empty() { WantedColumns::LikeFirstLines } else { WantedColumns::Listed(columns) };
        Ok(JoinRequest { columns, ..request })
    }
}

/// Reads one item of `-o`. `keys` are the places of the fields that are matched.
fn parse_column(item: &str, keys: [usize; 2]) -> Result<JoinColumn> {
    let place = |field: NonZeroU32| field.get() as usize - 1;
    match item.split_once('.').map(|(input, field)| (input, field.parse())) {
        None if item == "0" => Ok(JoinColumn::Key(keys)),
        Some(("1", Ok(field))) => Ok(JoinColumn::Cell(Side::Left, place(field))),
        Some(("2", Ok(field))) => Ok(JoinColumn::Cell(Side::Right, place(field))),
        _ => bail!("-o lists fields, such as 0,1.2,2.3, and '{}' is none; to write a file, give --output", shown(item)),
    }
}
