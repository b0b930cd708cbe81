//! The flags that say how numbers, dates and missing values are written.

use std::ffi::OsString;

use crate::error::{Result, bail};
use crate::key::Locale;
use crate::spec::{Aggregate, DecimalMark, Notation, Order, Spec};
use crate::text::{ByteString, is_default};
use crate::value::DateFormat;

#[derive(clap::Args)]
#[command(next_help_heading = "Values")]
pub(super) struct ValueFlags {
    /// The decimal mark of numbers in a table or an aggregate, '.' or ',' [default: inferred from the first rows]
    #[arg(long, value_name = "MARK", value_parser = parse_mark)]
    decimal: Option<DecimalMark>,
    /// How dates are written, in the letters of strftime, such as %d/%m/%Y [default: any usual spelling]
    #[arg(long, value_name = "FORMAT", allow_hyphen_values = true, value_parser = parse_date_format)]
    date_format: Option<String>,
    /// TEXT stands for a missing number or date, as an empty cell, NA, N/A, NULL, NaN, \N and - do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<OsString>,
}

fn parse_mark(text: &str) -> Result<DecimalMark, &'static str> {
    match text.as_bytes() {
        &[mark @ (b'.' | b',')] => Ok(DecimalMark::of(mark)),
        _ => Err("give . for 1,200.50, or , for 1.200,50"),
    }
}

fn parse_date_format(text: &str) -> Result<String, String> {
    DateFormat::check(text).map(|()| text.to_owned())
}

impl ValueFlags {
    /// Gives `spec` its notation, once it has all its keys and aggregates.
    pub(super) fn apply(&self, spec: &mut Spec) -> Result<()> {
        // Keys follow the locale by themselves. Aggregates do so only this way, which format version 1 did not have.
        let sums = spec.parsed_fields().into_iter().any(|field| spec.is_summed(field));
        let of_locale = Locale::of(spec)?.filter(|_| sums && !spec.is_json()).map(Locale::decimal_mark);
        let notation = Notation {
            decimal: self.decimal.or(of_locale),
            date_format: self.date_format.clone(),
            nulls: self.null.iter().map(ByteString::new).collect(),
            ..Notation::default()
        };
        spec.notation = Some(notation).filter(|notation| spec.reads_values() || !is_default(notation));
        Ok(())
    }

    /// Fails if a flag would be ignored, since the order would then not be what it asks for.
    pub(super) fn check_used(&self, spec: &Spec) -> Result<()> {
        let reads_dates = spec.keys.iter().any(|key| spec.parses(key) && key.order != Order::Numeric)
            || spec.aggregates().iter().any(|aggregate| matches!(aggregate, Aggregate::Min(_) | Aggregate::Max(_)));
        if self.date_format.is_some() && !reads_dates {
            bail!("--date-format applies to no key; write --by NAME:date, or give -k the letter D");
        }
        let reads_numbers = spec.is_aggregated() || (spec.table.is_some() && spec.reads_values());
        if self.decimal.is_some() && !reads_numbers {
            bail!(
                "--decimal applies to no key; write --by NAME:number in a table, or give --locale for -n on plain lines"
            );
        }
        if !self.null.is_empty() && !spec.reads_values() {
            bail!("--null applies to no key; write --by NAME:number or --by NAME:date, or give -k the letter D");
        }
        Ok(())
    }
}
