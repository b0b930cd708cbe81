//! What is computed for each group of records, and how the resulting rows are written.

use serde::{Deserialize, Serialize};

/// One column in the row of a group. A variant's number is a field, counted from 1. Missing values are skipped, except
/// by `First` and `Last`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Aggregate {
    /// The number of records.
    Count,
    /// The exact sum of the field's numbers.
    Sum(usize),
    /// The least of the field's numbers or dates.
    Min(usize),
    /// The greatest of the field's numbers or dates.
    Max(usize),
    /// The mean of the field's numbers.
    Mean(usize),
    /// The number of different values in the field.
    Distinct(usize),
    /// The median of the field's numbers.
    Median(usize),
    /// An exact percentile of the field's numbers, with linear interpolation.
    Percentile {
        /// The field.
        field: usize,
        /// The share of the numbers that lie below it, in parts of [`Aggregate::WHOLE_SHARE`].
        share: u32,
    },
    /// The field in the group's first record, in input order.
    First(usize),
    /// The field in the group's last record.
    Last(usize),
}

impl Aggregate {
    /// The share of the 100th percentile.
    pub const WHOLE_SHARE: u32 = 1_000_000;

    pub(crate) fn field(self) -> Option<usize> {
        use Aggregate::*;
        match self {
            Count => None,
            Sum(field) | Min(field) | Max(field) | Mean(field) | Distinct(field) => Some(field),
            Median(field) | Percentile { field, .. } | First(field) | Last(field) => Some(field),
        }
    }

    /// The field whose text is parsed as a number, or for `Min` and `Max` also as a date.
    pub(crate) fn numeric_field(self) -> Option<usize> {
        self.field().filter(|_| !matches!(self, Self::Distinct(_)) && !self.follows_input_order())
    }

    /// The share of a percentile or a median.
    pub(crate) fn share(self) -> Option<u32> {
        match self {
            Self::Median(_) => Some(Self::WHOLE_SHARE / 2),
            Self::Percentile { share, .. } => Some(share),
            _ => None,
        }
    }

    pub(crate) fn follows_input_order(self) -> bool {
        matches!(self, Self::First(_) | Self::Last(_))
    }

    pub(crate) fn name(self) -> String {
        match self {
            Self::Count => "count",
            Self::Sum(_) => "sum",
            Self::Min(_) => "min",
            Self::Max(_) => "max",
            Self::Mean(_) => "mean",
            Self::Distinct(_) => "distinct",
            Self::Median(_) => "median",
            Self::Percentile { share, .. } => {
                return format!("p{}", f64::from(share) / f64::from(Self::WHOLE_SHARE / 100));
            }
            Self::First(_) => "first",
            Self::Last(_) => "last",
        }
        .to_owned()
    }
}

/// How the rows of an aggregate are written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// Their format.
    pub format: RowFormat,
    /// The name of each key, and then of each aggregate.
    pub names: Vec<String>,
}

/// The format of an aggregate's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowFormat {
    /// Tab-separated, with no header.
    #[default]
    Lines,
    /// Comma-separated, under a header.
    Csv,
    /// Tab-separated, under a header.
    Tsv,
    /// One JSON object on each line.
    Jsonl,
}

impl RowFormat {
    pub(crate) const ALL: [Self; 4] = [Self::Csv, Self::Tsv, Self::Jsonl, Self::Lines];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Jsonl => "jsonl",
        }
    }
}
