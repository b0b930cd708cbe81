//! Makes a row of a join from the payloads of its records.

use super::members;
use super::template::{Piece, Templates};
use crate::entry::take_length;
use crate::memory::{Buffer, Padded};
use crate::spec::{Join, RowShape};

pub(crate) struct RowMaker<'a> {
    shape: &'a RowShape,
    templates: Templates,
}

impl<'a> RowMaker<'a> {
    pub(crate) fn new(join: &'a Join) -> Self {
        let templates = match &join.shape {
            RowShape::Cells(rows) => Templates::new(rows, join.wanted),
            _ => Templates::default(),
        };
        Self { shape: &join.shape, templates }
    }

    /// Appends a row with its terminator. It has the payload of a left record, of a right one, or of both.
    #[inline(always)]
    pub(crate) fn put(&self, payloads: [Option<Padded>; 2], out: &mut Buffer) {
        match self.shape {
            RowShape::Cells(rows) => {
                self.put_pieces(payloads, out);
                out.put(*b"\r", rows.ends_in_crlf.into());
                out.push(rows.framing.terminator());
            }
            RowShape::Members { left_names, .. } => {
                members::put_row(left_names, payloads, out);
                out.push(b'\n');
            }
            RowShape::LeftRecord => unreachable!("the layout renders a whole record"),
        }
    }

    #[inline(always)]
    fn put_pieces(&self, payloads: [Option<Padded>; 2], out: &mut Buffer) {
        let pieces = match payloads {
            [Some(_), Some(_)] => &self.templates.paired,
            [left, _] => &self.templates.unpaired[usize::from(left.is_none())],
        };
        for piece in pieces {
            out.append(match *piece {
                Piece::Fillers(ref text) => text.padded(),
                Piece::Stored(side, index) => {
                    let count = self.templates.segments[side as usize].len();
                    segment(payloads[side as usize].unwrap_or(Padded::EMPTY), index, count)
                }
            });
        }
    }
}

/// One of the `count` segments in a payload.
#[inline(always)]
fn segment(payload: Padded<'_>, index: usize, count: usize) -> Padded<'_> {
    let (mut start, mut end) = (0, 0);
    for number in 0..=index {
        start = end;
        let len = if number + 1 < count { take_length(payload, &mut start) } else { payload.len() };
        end = payload.len().min(start + len);
    }
    payload.slice(start.min(end)..end)
}
