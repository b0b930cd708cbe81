//! The flags that say what becomes of each group of records.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::key_notation::field_named;
use crate::error::{Result, bail, shown};
use crate::spec::{Aggregate, Fold, Format, MOST_AGGREGATES, RowFormat, Rows, Spec, Ties};

#[derive(clap::Args)]
#[command(next_help_heading = "Groups")]
pub(super) struct GroupFlags {
    /// Print a row for each group of equal keys: count, or WHAT:FIELD with sum, min, max, mean, median, pNN, distinct, first or last
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', conflicts_with = "unique")]
    aggregate: Vec<String>,
    /// Write those rows in this format [default: the input's, or tab-separated lines for plain lines and a reducer]
    #[arg(long, value_name = "FORMAT", requires = "aggregate", ignore_case = true, value_parser = row_format_parser())]
    output_format: Option<RowFormat>,
    /// Keep only the first N records of each group, which is the records that are equal in the first key
    #[arg(long, value_name = "N", conflicts_with_all = ["aggregate", "unique"], value_parser = clap::value_parser!(u64).range(1..))]
    per_group: Option<u64>,
    /// With --per-group: a group is equal in the first K keys
    #[arg(long, value_name = "K", requires = "per_group")]
    group_keys: Option<usize>,
}

pub(super) fn row_format_parser() -> impl TypedValueParser<Value = RowFormat> {
    let named = |name: String| RowFormat::ALL.into_iter().find(|format| name.eq_ignore_ascii_case(format.name()));
    PossibleValuesParser::new(RowFormat::ALL.map(RowFormat::name)).map(move |name| named(name).unwrap_or_default())
}

/// Reads one item of `--aggregate`: `count`, or `WHAT:FIELD`.
fn parse_aggregate(spec: &mut Spec, text: &str) -> Result<Aggregate> {
    use Aggregate::*;
    let (name, field) = text.split_once(':').map_or((text, None), |(name, field)| (name, Some(field.trim())));
    let name = name.trim().to_ascii_lowercase();
    let named =
        [Sum, Min, Max, Mean, Distinct, Median, First, Last].into_iter().find(|of_field| of_field(1).name() == name);
    match (field, named, parse_share(&name)) {
        (None, ..) if name == Count.name() => Ok(Count),
        (Some(field), Some(of_field), _) => field_named(spec, field).map(of_field),
        (Some(field), _, Some(share)) => field_named(spec, field).map(|field| Percentile { field, share }),
        _ => bail!(
            "cannot aggregate '{}'; choose from count, sum:F, min:F, max:F, mean:F, median:F, p0:F to p100:F, distinct:F, \
             first:F and last:F",
            shown(text)
        ),
    }
}

/// Reads `p95` or `p99.9`, with up to four decimal places.
fn parse_share(name: &str) -> Option<u32> {
    let percent = name.strip_prefix('p').filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))?;
    let (whole, fraction) = percent.split_once('.').unwrap_or((percent, ""));
    let share = format!("{whole}{fraction:0<4}").parse().ok()?;
    (fraction.len() <= 4 && share <= Aggregate::WHOLE_SHARE).then_some(share)
}

impl GroupFlags {
    pub(super) fn aggregates(&self) -> bool {
        !self.aggregate.is_empty()
    }

    pub(super) fn folds(&self) -> bool {
        self.aggregates() || self.per_group.is_some()
    }

    /// Gives `spec` its fold, if there is one. `has_reducer` says that a command will get the result.
    pub(super) fn apply(&self, spec: &mut Spec, has_reducer: bool) -> Result<()> {
        if let Some(count) = self.per_group {
            spec.fold = Fold::PerGroup { count, keys: self.group_keys.unwrap_or(1) };
        }
        if !self.aggregates() {
            return Ok(());
        }
        let aggregates = self.aggregate.iter().map(|text| parse_aggregate(spec, text)).collect::<Result<Vec<_>>>()?;
        if aggregates.len() > MOST_AGGREGATES {
            bail!("--aggregate takes at least one key, and at most {MOST_AGGREGATES} results");
        }
        // A group is one row, so it has no ties to order. But `first` and `last` need its maps to have an order.
        spec.ties =
            if aggregates.iter().any(|one| one.follows_input_order()) { Ties::InputOrder } else { Ties::Record };
        spec.fold = Fold::Aggregate(aggregates);
        let format = self.output_format.unwrap_or(match spec.table.as_ref().map(|table| table.format) {
            _ if has_reducer => RowFormat::Lines,
            Some(Format::Csv) => RowFormat::Csv,
            Some(Format::Tsv) => RowFormat::Tsv,
            Some(Format::Jsonl) => RowFormat::Jsonl,
            None => RowFormat::Lines,
        });
        spec.rows = (spec.table.is_some() || format != RowFormat::Lines).then_some(Rows { format, names: Vec::new() });
        Ok(())
    }
}
