//! Parts of a segment, chosen by its index rows alone.

use super::{BlockHeader, PartitionRow, Segment, Totals};
use crate::error::Result;

enum Choice {
    /// Drops the blocks taken so far, and takes this one.
    StartHere,
    Take,
    StopBefore,
}

impl Segment {
    /// The blocks that can hold keys in `lower..upper`. Also returns how many blocks precede them.
    pub(crate) fn covering(&self, lower: &[u8], upper: Option<&[u8]>) -> Result<(u64, Self)> {
        self.choose(|_, _, block| match block.fence.as_deref() {
            Some(fence) if upper.is_some_and(|upper| fence >= upper) => Choice::StopBefore,
            Some(fence) if fence <= lower => Choice::StartHere,
            _ => Choice::Take,
        })
    }

    /// The block with this number, counted from 0, or the last block if there are not that many.
    pub(crate) fn block(&self, number: u64) -> Result<Self> {
        Ok(self.choose(|at, _, _| if at <= number { Choice::StartHere } else { Choice::StopBefore })?.1)
    }

    /// The last block that has a fence, and all blocks after it.
    pub(crate) fn blocks_from_last_fence(&self) -> Result<Self> {
        Ok(self.choose(|_, _, block| if block.fence.is_some() { Choice::StartHere } else { Choice::Take })?.1)
    }

    /// Removes and returns the first blocks, enough for `size` bytes of records. `self.totals` still counts them.
    pub(crate) fn take_front(&mut self, size: u64) -> Result<Option<Self>> {
        let front =
            self.choose(|_, taken, _| if taken.output_bytes < size { Choice::Take } else { Choice::StopBefore })?.1;
        self.data.skip(front.data.len());
        self.rows.skip(front.rows.len());
        self.offset += front.data.len();
        self.rows_offset += front.rows.len();
        Ok((front.totals.blocks > 0).then_some(front))
    }

    /// Asks `choice` about each block, given its number, the totals of the blocks taken so far, and its header. Returns
    /// the number of the first block taken, and the segment.
    fn choose(&self, choice: impl Fn(u64, &Totals, &BlockHeader) -> Choice) -> Result<(u64, Self)> {
        let (mut rows, mut first, mut taken) = (self.rows(), 0, PartitionRow::default());
        while let Some((_, block)) = rows.next_row()? {
            match choice(first + taken.totals.blocks, &taken.totals, &block) {
                Choice::StopBefore => break,
                Choice::Take => {}
                Choice::StartHere => {
                    first += std::mem::take(&mut taken.totals).blocks;
                    (taken.data.start, taken.rows.start) = (taken.data.end, taken.rows.end);
                }
            }
            taken.data.end += block.block_len();
            taken.rows.end = rows.offset - self.rows_offset;
            taken.totals.add(block.totals());
        }
        Ok((first, self.slice(&taken)))
    }
}
