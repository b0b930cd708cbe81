//! Items that must be read again, perhaps many times: in memory while they are few, and in scratch beyond that.

use std::io::Read;
use std::ops::ControlFlow;

use super::ReadableSink;
use super::scratch::{Scratch, ScratchWriter};
use crate::error::{Context, Result};
use crate::memory::{Buffer, Padded};
use crate::stream::ByteSink;

pub(crate) struct Spool<'a> {
    scratch: &'a Scratch,
    /// About how many bytes stay in memory.
    most_held: usize,
    /// The items that follow those in `stored`.
    held: Buffer,
    stored: Option<ScratchWriter<'a>>,
    /// The length of each piece of `stored`.
    pieces: Vec<usize>,
}

impl<'a> Spool<'a> {
    pub(crate) fn new(scratch: &'a Scratch, most_held: usize) -> Self {
        Self { scratch, most_held, held: Buffer::default(), stored: None, pieces: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.held.clear();
        self.pieces.clear();
        self.stored = None;
    }

    /// Returns where to append the next item.
    #[inline(always)]
    pub(crate) fn next_item(&mut self) -> Result<&mut Buffer> {
        if self.held.len() >= self.most_held {
            self.store()?;
        }
        Ok(&mut self.held)
    }

    #[cold]
    fn store(&mut self) -> Result<()> {
        self.stored.get_or_insert_with(|| self.scratch.writer()).write(&self.held)?;
        self.pieces.push(self.held.len());
        self.held.clear();
        Ok(())
    }

    /// Gives `visit` all the items in order, some whole ones at a time, until it breaks.
    #[inline(always)]
    pub(crate) fn read(&self, mut visit: impl FnMut(Padded) -> Result<ControlFlow<()>>) -> Result<()> {
        if self.stored.is_some() && self.read_stored(&mut visit)?.is_break() {
            return Ok(());
        }
        visit(self.held.padded()).map(drop)
    }

    #[cold]
    fn read_stored(&self, visit: &mut dyn FnMut(Padded) -> Result<ControlFlow<()>>) -> Result<ControlFlow<()>> {
        let Some(stored) = &self.stored else { return Ok(ControlFlow::Continue(())) };
        let (mut stored, mut piece) = (stored.contents()?, Buffer::default());
        for &len in &self.pieces {
            piece.resize(len);
            stored.read_exact(&mut piece).context(|| "cannot read a scratch file")?;
            if visit(piece.padded())?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
