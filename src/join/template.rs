//! Divides the columns of a join into segments, and lists the segments of each kind of row.

use std::ops::Range;

use crate::memory::Buffer;
use crate::spec::{CellRows, JoinColumn, Side, WantedRows};

/// Consecutive columns that come from one record.
#[derive(Clone, PartialEq)]
pub(super) struct Segment {
    /// If not, it starts with a separator.
    pub starts_row: bool,
    pub stretches: Vec<Stretch>,
}

/// Cells that are also consecutive in the record.
#[derive(Clone, PartialEq)]
pub(super) struct Stretch {
    pub places: Range<usize>,
    /// Whether a cell that the record lacks still has a column.
    pub is_padded: bool,
}

pub(super) enum Piece {
    /// The segment with this index in the payload of that side.
    Stored(Side, usize),
    /// The columns of a side that the row has no record of.
    Fillers(Buffer),
}

#[derive(Default)]
pub(super) struct Templates {
    /// What each side stores.
    pub segments: [Vec<Segment>; 2],
    pub paired: Vec<Piece>,
    pub unpaired: [Vec<Piece>; 2],
}

impl Templates {
    pub(super) fn new(rows: &CellRows, wanted: WantedRows) -> Self {
        let mut templates = Self::default();
        if wanted.paired {
            templates.paired = templates.pieces(rows, &Side::BOTH);
        }
        for side in Side::BOTH.into_iter().filter(|&side| wanted.unpaired[side as usize]) {
            templates.unpaired[side as usize] = templates.pieces(rows, &[side]);
        }
        templates
    }

    /// The pieces of a row that has records of these `sides`. Segments that are new are added.
    fn pieces(&mut self, rows: &CellRows, sides: &[Side]) -> Vec<Piece> {
        let owner = |column: &JoinColumn| match *column {
            JoinColumn::Key(_) => Side::Left,
            JoinColumn::Cell(side, _) | JoinColumn::AllBut(side, _) => side,
        };
        let source = |column: &JoinColumn| match column {
            JoinColumn::Key(_) => Some(sides[0]),
            _ => sides.contains(&owner(column)).then(|| owner(column)),
        };
        // Dividing by owner too lets the rows with and without a left record share the right's segments.
        let chunks = rows.columns.chunk_by(|a, b| (owner(a), source(a)) == (owner(b), source(b)));
        let piece = |(index, columns): (usize, &[JoinColumn])| match source(&columns[0]) {
            Some(side) => self.store(side, Segment { starts_row: index == 0, stretches: stretches(columns, side) }),
            None => Piece::Fillers(fillers(rows, columns, index == 0)),
        };
        chunks.enumerate().map(piece).collect()
    }

    fn store(&mut self, side: Side, segment: Segment) -> Piece {
        let segments = &mut self.segments[side as usize];
        let index = segments.iter().position(|known| *known == segment).unwrap_or(segments.len());
        segments.extend((index == segments.len()).then_some(segment));
        Piece::Stored(side, index)
    }
}

fn stretches(columns: &[JoinColumn], side: Side) -> Vec<Stretch> {
    let mut all: Vec<Stretch> = Vec::new();
    for &column in columns {
        let place = match column {
            JoinColumn::Cell(_, place) => place,
            JoinColumn::Key(places) => places[side as usize],
            JoinColumn::AllBut(_, key) => {
                let around = [0..key, key + 1..usize::MAX].into_iter().filter(|places| !places.is_empty());
                all.extend(around.map(|places| Stretch { places, is_padded: false }));
                continue;
            }
        };
        match all.last_mut().filter(|last| last.is_padded && last.places.end == place) {
            Some(last) => last.places.end += 1,
            None => all.push(Stretch { places: place..place + 1, is_padded: true }),
        }
    }
    all
}

fn fillers(rows: &CellRows, columns: &[JoinColumn], starts_row: bool) -> Buffer {
    let mut text = Buffer::default();
    for index in 0..columns.iter().filter(|column| !matches!(column, JoinColumn::AllBut(..))).count() {
        text.put([rows.separator], (index > 0 || !starts_row).into());
        text.extend(rows.filler.bytes());
    }
    text
}
