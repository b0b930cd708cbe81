//! Which rows a join of two inputs has, and what is in them.

use serde::{Deserialize, Serialize};

use super::Framing;
use crate::text::ByteString;

/// One of the two inputs of a join. As a number, it is the index into anything that the two have one each of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Left { "left" } else { "right" }
    }
}

/// The rows of a join. Only the programs can make one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The input whose records the spec describes. It is the left in any spec that is stored.
    #[serde(skip, default = "left")]
    pub(crate) reads: Side,
    pub(crate) wanted: WantedRows,
    pub(crate) shape: RowShape,
}

fn left() -> Side {
    Side::Left
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WantedRows {
    /// Whether records that match make rows.
    pub paired: bool,
    /// For each side, whether a record that matches none makes a row.
    pub unpaired: [bool; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum RowShape {
    /// The left record as it is, and only once however many it matches.
    LeftRecord,
    Cells(CellRows),
    /// The members of two JSON objects.
    Members {
        /// The names that the left is taken to have, besides those of the record at hand.
        left_names: Vec<String>,
        /// What the keys are called in a row that only the right has.
        key_names: Vec<String>,
    },
}

/// Rows that are made of fields or cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CellRows {
    pub columns: Vec<JoinColumn>,
    pub framing: Framing,
    pub separator: u8,
    /// What stands for a field that is empty or missing.
    pub filler: ByteString,
    pub ends_in_crlf: bool,
    /// For each side, whether its cells are written as the rows want them, so that they can be copied.
    pub copies: [bool; 2],
}

/// A place counts the cells of a record from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum JoinColumn {
    /// The cell at this place on one side.
    Cell(Side, usize),
    /// The cell at the first place on the left, or in a row with no left record, at the second on the right.
    Key([usize; 2]),
    /// As many fields as that side's record has, but for the one at this place.
    AllBut(Side, usize),
}
