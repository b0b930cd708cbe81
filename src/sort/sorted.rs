//! The one way out of the engine: sorted runs, which are merged as they are written or read.

use super::buffer::SortedBuffer;
use super::cursor::Cursor;
use super::env::{Resources, SortEnv};
use super::merge::{TextMerge, merge_runs, spill_in_parallel, write_buffer};
use super::options::InputTally;
use super::output::OutputFormat;
use crate::error::{Error, ErrorKind, Result};
use crate::spill::{Segment, SpillSet};
use crate::stream::{ByteSink, connect};

/// Writes one run somewhere other than scratch. It is called on several threads at once.
pub(super) type SpillRun<'a> = &'a (dyn Fn(Sorted) -> Result<()> + Sync);

/// Sorted runs in memory and on disk. They can be merged once, which frees their scratch space on the way.
pub struct Sorted<'a> {
    pub(super) env: SortEnv<'a>,
    pub(super) runs: Runs<'a>,
    pub(crate) tally: InputTally,
}

pub(super) enum Runs<'a> {
    /// A buffer that is being spilled, and will then be filled again.
    One(&'a SortedBuffer),
    /// Runs on disk and in memory. Among equal keys, those of an earlier segment come first.
    Many { stored: Vec<Segment>, buffers: Vec<SortedBuffer> },
    /// Inputs that should be sorted already.
    Text(TextMerge<'a>),
}

impl<'a> Sorted<'a> {
    /// All the records of `spills`, one partition after another. Fails if a map's output is missing or doubled.
    pub fn of_spills(spills: &'a SpillSet, resources: &'a Resources) -> Result<Self> {
        spills.check_provenance(None, false)?;
        if spills.spec().join().is_some() {
            return Err(Error::bad_input("the spills of a join hold parts of rows, and no records"));
        }
        Ok(Self::of_segments(SortEnv::new(spills.spec(), resources), spills.segments(None)?))
    }

    pub(crate) fn of_segments(env: SortEnv<'a>, stored: Vec<Segment>) -> Self {
        Self::of_runs(env, Runs::Many { stored, buffers: Vec::new() })
    }

    pub(super) fn of_buffer(env: SortEnv<'a>, buffer: &'a SortedBuffer) -> Self {
        Self::of_runs(env, Runs::One(buffer))
    }

    pub(super) fn of_runs(env: SortEnv<'a>, runs: Runs<'a>) -> Self {
        Self { env, runs, tally: InputTally::default() }
    }

    /// Merges the runs on every thread, while `read` steps through the result on another. It may stop at any point.
    pub fn read<T: Send>(self, read: impl FnOnce(&mut Cursor) -> Result<T> + Send) -> Result<T> {
        let (env, mut result) = (self.env, Err(Error::cancelled()));
        let merged = connect(
            |entries| self.write(OutputFormat::Entries, entries),
            |entries| {
                result = read(&mut Cursor::new(env, entries));
                Ok(())
            },
        );
        // If the merge fails, the cursor is only cancelled. If `read` stops early, the merge is.
        match merged {
            Err(error) if error.kind() != ErrorKind::Cancelled => Err(error),
            _ => result,
        }
    }

    /// Merges the runs on every thread, and writes the result in order.
    pub(crate) fn write(self, format: OutputFormat, sink: &mut dyn ByteSink) -> Result<()> {
        let env = self.env;
        match self.runs {
            Runs::One(buffer) => write_buffer(&env, buffer, format, sink),
            Runs::Many { stored, buffers } => merge_runs(env, stored, buffers, format, sink),
            Runs::Text(text) => text.write(format, sink),
        }
    }

    /// Spills each run that a sorter has left in memory, unmerged. `start` is told how many there are, and returns the
    /// function that takes them. Even no records at all make one run.
    pub(crate) fn spill_all<F: Fn(Sorted) -> Result<()> + Sync>(self, start: impl FnOnce(usize) -> F) -> Result<()> {
        let Runs::Many { mut buffers, .. } = self.runs else { unreachable!("a sorter leaves its runs in buffers") };
        if buffers.is_empty() {
            buffers.push(SortedBuffer::empty()?);
        }
        let spill = start(buffers.len());
        spill_in_parallel(&self.env.budget, buffers, |buffer| spill(Sorted::of_buffer(self.env, buffer)))
    }
}
