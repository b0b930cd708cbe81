//! The sinks that turn entries back into text, and the one that passes them on to a cursor.

use crate::aggregate::{GroupResult, put_count};
use crate::entry::{Entry, EntrySink, Layout};
use crate::error::Result;
use crate::memory::Buffer;
use crate::spill::Drain;

/// A chunk of whole records, which is drained whenever it has reached `size` bytes.
pub(super) struct ChunkWriter<'a, 'd> {
    pub chunk: &'a mut Buffer,
    pub size: usize,
    pub drain: Drain<'d>,
}

impl ChunkWriter<'_, '_> {
    #[inline(always)]
    pub(super) fn drain_if_full(&mut self) -> Result<()> {
        if self.chunk.len() >= self.size { self.drain() } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn drain(&mut self) -> Result<()> {
        (self.drain)(self.chunk)
    }
}

/// Writes each record as often as it occurs.
pub(super) struct Records<'a, 'd> {
    pub layout: Layout,
    pub output: ChunkWriter<'a, 'd>,
}

impl Records<'_, '_> {
    /// Adds `copies` of the record that is at the end of the chunk, from `start`.
    #[inline(always)]
    fn repeat(&mut self, entry: Entry, mut start: usize, mut copies: u64) -> Result<()> {
        let output = &mut self.output;
        let len = output.chunk.len() - start;
        while copies > 0 {
            if output.chunk.len() >= output.size {
                output.drain()?;
                start = 0;
                self.layout.render(entry, output.chunk);
                copies -= 1;
            } else {
                // Doubling what is there makes a record that occurs very often cheap.
                let count = (((output.chunk.len() - start).min(8 << 10) / len).max(1) as u64).min(copies);
                output.chunk.append_within(start, count as usize * len);
                copies -= count;
            }
        }
        Ok(())
    }
}

impl EntrySink for Records<'_, '_> {
    const NEEDS_LCP: bool = false;

    #[inline(always)]
    fn push(&mut self, entry: Entry, _: usize) -> Result<()> {
        let start = self.output.chunk.len();
        self.layout.render(entry, self.output.chunk);
        if let copies @ 1.. = self.layout.further_copies(entry) {
            self.repeat(entry, start, copies)?;
        }
        self.output.drain_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        self.output.drain()
    }
}

/// Writes each record once, after the number of times that it occurs in a row.
pub(super) struct CountedRecords<'a, 'd> {
    layout: Layout,
    output: ChunkWriter<'a, 'd>,
    /// The record that is being counted, and its count so far.
    held: Buffer,
    count: u64,
    record: Buffer,
}

impl<'a, 'd> CountedRecords<'a, 'd> {
    pub(super) fn new(layout: Layout, output: ChunkWriter<'a, 'd>) -> Self {
        Self { layout, output, held: Buffer::default(), count: 0, record: Buffer::default() }
    }

    #[inline(always)]
    fn write_held(&mut self) -> Result<()> {
        if self.count > 0 {
            put_count(std::mem::take(&mut self.count), self.output.chunk);
            self.output.chunk.append(self.held.padded());
        }
        self.output.drain_if_full()
    }
}

impl EntrySink for CountedRecords<'_, '_> {
    const NEEDS_LCP: bool = false;

    #[inline(always)]
    fn push(&mut self, entry: Entry, _: usize) -> Result<()> {
        self.record.clear();
        self.layout.render(entry, &mut self.record);
        // Both records end in their only terminator, so neither can be a prefix of the other.
        if self.record.padded().lcp_with(self.held.padded(), 0) < self.record.len() {
            self.write_held()?;
            std::mem::swap(&mut self.held, &mut self.record);
        }
        self.count += 1 + self.layout.further_copies(entry);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.write_held()?;
        self.output.drain()
    }
}

/// Writes a row for each group of an aggregate.
pub(super) struct AggregateRows<'a, 'd> {
    pub group: GroupResult<'a>,
    pub output: ChunkWriter<'a, 'd>,
}

impl EntrySink for AggregateRows<'_, '_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        self.group.push(entry, lcp, self.output.chunk)?;
        self.output.drain_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        self.group.end_group(self.output.chunk)?;
        self.output.drain()
    }
}

/// Each packed entry follows three numbers of 32 bits: its length, the length of its key, and its LCP.
pub(crate) const ENTRY_HEADER_LEN: usize = 12;

pub(super) struct PackedEntries<'a, 'd>(pub ChunkWriter<'a, 'd>);

impl EntrySink for PackedEntries<'_, '_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, lcp: usize) -> Result<()> {
        let (start, chunk) = (self.0.chunk.len(), &mut *self.0.chunk);
        chunk.put([0; ENTRY_HEADER_LEN], ENTRY_HEADER_LEN);
        entry.pack(0, chunk);
        let header = [chunk.len() - start - ENTRY_HEADER_LEN, entry.key.len(), lcp].map(|number| number as u32);
        chunk[start..][..ENTRY_HEADER_LEN].copy_from_slice(bytemuck::bytes_of(&header));
        self.0.drain_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        self.0.drain()
    }
}
