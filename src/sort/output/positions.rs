//! The two sinks by which a second sort puts records back in input order.

use super::render::ChunkWriter;
use crate::entry::{Entry, EntrySink, Layout};
use crate::error::Result;

/// A position has seven bits in each of its bytes. Their top bits are set, so that none ends a record or a cell.
const POSITION_LEN: usize = 8;

pub(super) struct WithPositions<'a, 'd> {
    pub layout: Layout,
    pub separator: Option<u8>,
    pub output: ChunkWriter<'a, 'd>,
}

impl EntrySink for WithPositions<'_, '_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, _: usize) -> Result<()> {
        let (offset, chunk) = (self.layout.input_offset(entry), &mut *self.output.chunk);
        let position: [u8; POSITION_LEN] =
            std::array::from_fn(|at| 0x80 | (offset >> (7 * (POSITION_LEN - 1 - at))) as u8);
        chunk.put(position, POSITION_LEN);
        chunk.put([self.separator.unwrap_or(0)], self.separator.is_some().into());
        self.layout.render(entry, chunk);
        self.output.drain_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        self.output.drain()
    }
}

/// Takes entries whose key is their whole record.
pub(super) struct WithoutPositions<'a, 'd> {
    pub layout: Layout,
    pub separator: Option<u8>,
    pub output: ChunkWriter<'a, 'd>,
}

impl EntrySink for WithoutPositions<'_, '_> {
    const NEEDS_LCP: bool = false;

    #[inline(always)]
    fn push(&mut self, entry: Entry, _: usize) -> Result<()> {
        let start = POSITION_LEN + usize::from(self.separator.is_some());
        self.output.chunk.append(entry.key.skip(start.min(entry.key.len())));
        self.output.chunk.push(self.layout.terminator);
        self.output.drain_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        self.output.drain()
    }
}
