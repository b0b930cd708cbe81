//! One column of `--aggregate`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// All but `Count` name a field, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aggregate {
    Count,
    Sum(usize),
    Min(usize),
    Max(usize),
    Mean(usize),
    Distinct(usize),
}

impl Aggregate {
    pub fn field(self) -> Option<usize> {
        match self {
            Self::Count => None,
            Self::Sum(field) | Self::Min(field) | Self::Max(field) | Self::Mean(field) | Self::Distinct(field) => {
                Some(field)
            }
        }
    }
}

impl FromStr for Aggregate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase().replace(' ', "");
        let field =
            text.split_once(':').and_then(|(_, field)| field.parse::<u32>().ok()).map_or(0, |field| field as usize);
        let all = [
            Self::Count,
            Self::Sum(field),
            Self::Min(field),
            Self::Max(field),
            Self::Mean(field),
            Self::Distinct(field),
        ];
        let named = all.into_iter().find(|aggregate| aggregate.field() != Some(0) && aggregate.to_string() == text);
        named.ok_or("choose from count, sum:F, min:F, max:F, mean:F and distinct:F, where F is a field from 1")
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count => write!(f, "count"),
            Self::Sum(field) => write!(f, "sum:{field}"),
            Self::Min(field) => write!(f, "min:{field}"),
            Self::Max(field) => write!(f, "max:{field}"),
            Self::Mean(field) => write!(f, "mean:{field}"),
            Self::Distinct(field) => write!(f, "distinct:{field}"),
        }
    }
}
