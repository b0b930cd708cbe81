//! Where sorted entries go: through the fold, then into records or blocks.
//!
//! A spill and a merge both end here, so a fold is written once. Sinks are chosen once for a whole run or range.

use super::Engine;
use crate::key::{Entry, Layout};
use crate::spec::Fold;
use crate::spill::{BlockEncoder, Drain};
use crate::sys::Result;
use crate::sys::bytes::Buffer;
use crate::sys::output::Outlet;

pub trait Sink {
    /// A merge works out `shared` only for a sink that reads it.
    const NEEDS_SHARED: bool = true;

    /// `shared` is how many key bytes the entry shares with the one pushed before.
    fn push(&mut self, entry: Entry, shared: usize) -> Result<()>;

    fn finish(&mut self) -> Result<()>;
}

/// Entries in key order.
pub trait Feed {
    fn feed<S: Sink>(self, layout: Layout, sink: &mut S) -> Result<()>;
}

/// The form in which entries leave the engine.
#[derive(Clone, Copy)]
pub enum Form {
    Records,
    /// For a [`crate::spill::SpillWriter`].
    Blocks {
        size: usize,
    },
}

impl Engine<'_> {
    /// Folds `entries` and hands them to `drain`. Whatever went there before them is below `lower_bound`.
    pub(super) fn pour(&self, entries: impl Feed, form: Form, lower_bound: &[u8], drain: Drain) -> Result<()> {
        let (layout, size) = (self.layout, self.budget.io_size());
        match form {
            Form::Records => {
                self.counters.begin_output();
                self.fold_into(entries, Renderer { layout, out: Buffer::default(), size, drain })
            }
            Form::Blocks { size: block_size } => self.fold_into(
                entries,
                BlockEncoder::new(layout, (block_size, size), self.budget.compression, lower_bound, drain),
            ),
        }
    }

    /// As [`Self::pour`], when `entries` are all that `outlet` gets.
    pub(super) fn pour_into(&self, entries: impl Feed, form: Form, outlet: &mut dyn Outlet) -> Result<()> {
        self.pour(entries, form, &[], &mut |bytes| outlet.write(bytes).map(|()| bytes.clear()))
    }

    fn fold_into(&self, entries: impl Feed, sink: impl Sink) -> Result<()> {
        fn run(entries: impl Feed, layout: Layout, mut sink: impl Sink) -> Result<()> {
            entries.feed(layout, &mut sink)?;
            sink.finish()
        }
        match self.spec.fold {
            Fold::None => run(entries, self.layout, sink),
            Fold::Unique => run(entries, self.layout, FirstOfGroup { layout: self.layout, started: false, sink }),
        }
    }
}

/// The fold of `-u`.
struct FirstOfGroup<S> {
    layout: Layout,
    started: bool,
    sink: S,
}

impl<S: Sink> Sink for FirstOfGroup<S> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, shared: usize) -> Result<()> {
        if std::mem::replace(&mut self.started, true) && self.layout.continues(entry, shared) {
            return Ok(());
        }
        // A new group shares the same with every entry of the last, so `shared` holds for the one that was kept.
        self.sink.push(self.layout.single_copy(entry), shared)
    }

    fn finish(&mut self) -> Result<()> {
        self.sink.finish()
    }
}

struct Renderer<'a> {
    layout: Layout,
    out: Buffer,
    size: usize,
    drain: Drain<'a>,
}

impl Renderer<'_> {
    /// Repeats the record that `out` ends with, from `start`.
    #[inline(always)]
    fn repeat(&mut self, entry: Entry, mut start: usize, mut copies: u64) -> Result<()> {
        let len = self.out.len() - start;
        while copies > 0 {
            if self.out.len() >= self.size {
                (self.drain)(&mut self.out)?;
                start = 0;
                self.layout.render(entry, &mut self.out);
                copies -= 1;
            } else {
                // Doubling what is there makes a record that occurs very often cheap.
                let count = (((self.out.len() - start).min(8 << 10) / len).max(1) as u64).min(copies);
                self.out.append_within(start, count as usize * len);
                copies -= count;
            }
        }
        Ok(())
    }
}

impl Sink for Renderer<'_> {
    const NEEDS_SHARED: bool = false;

    #[inline(always)]
    fn push(&mut self, entry: Entry, _: usize) -> Result<()> {
        let start = self.out.len();
        self.layout.render(entry, &mut self.out);
        if let copies @ 1.. = self.layout.further_copies(entry) {
            self.repeat(entry, start, copies)?;
        }
        if self.out.len() >= self.size { (self.drain)(&mut self.out) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        (self.drain)(&mut self.out)
    }
}

impl Sink for BlockEncoder<'_> {
    #[inline(always)]
    fn push(&mut self, entry: Entry, shared: usize) -> Result<()> {
        BlockEncoder::push(self, entry, shared)
    }

    fn finish(&mut self) -> Result<()> {
        BlockEncoder::finish(self)
    }
}
