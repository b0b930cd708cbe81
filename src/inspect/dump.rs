//! Prints a spill's records as they are stored, unmerged.

use serde::Serialize;

use super::keys::Rendering;
use super::selection::{BlockRange, KeyBounds, Selection};
use crate::counters::Counter;
use crate::entry::Entry;
use crate::error::Result;
use crate::memory::Buffer;
use crate::spill::{self, BlockPlace, Drain, Spill};
use crate::stream::{ByteSink, OrderedOutput};
use crate::text::to_json;

/// How many bytes of records a thread renders at a time: few enough to stay in its cache.
const JOB_SIZE: u64 = 256 << 10;
/// A thread with more output than this passes it on before its job has ended.
const MOST_HELD: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum DumpStyle {
    Raw,
    /// Each record follows its location, and is escaped for a terminal.
    Escaped,
    Json,
}

pub(crate) struct Dump {
    pub style: DumpStyle,
    pub selection: Selection,
    /// How many more records to print.
    pub limit: Option<u64>,
    pub threads: usize,
}

#[derive(Serialize)]
struct Located<'a> {
    spill: &'a str,
    #[serde(flatten)]
    place: &'a BlockPlace,
    /// The record is escaped, since JSON has no way to hold bytes.
    record: String,
}

impl Dump {
    pub(crate) fn print(&mut self, spill: &Spill, sink: &mut dyn ByteSink) -> Result<()> {
        let bounds = self.selection.bounds(spill)?;
        let mut runs = self.selection.blocks(spill, &bounds)?.into_iter().peekable();
        let (limit, printed) = (self.limit.unwrap_or(u64::MAX), Counter::default());
        let next_job = || {
            while let Some(run) = runs.peek_mut().filter(|_| printed.get() < limit) {
                if let Some(segment) = run.segment.take_front(JOB_SIZE)? {
                    let first = run.first;
                    run.first += segment.totals.blocks;
                    return Ok(Some(BlockRange { first, segment }));
                }
                runs.next();
            }
            Ok(None)
        };
        // Where a limit falls is known only to a thread that has seen every record before it.
        let threads = if self.limit.is_some() { 1 } else { self.threads };
        let (rendering, style, bounds) = (Rendering::of(&spill.description.spec), self.style, &bounds);
        OrderedOutput { threads, backlog: threads * JOB_SIZE as usize }.write(
            JOB_SIZE as usize,
            next_job,
            || Printer { spill, rendering: rendering.clone(), style, bounds, out: Buffer::default() },
            |printer, blocks, drain| {
                printer.print(blocks, limit - printed.get(), drain).map(|count| _ = printed.add(count))
            },
            |chunk| sink.write(chunk),
        )?;
        self.limit = self.limit.map(|limit| limit - printed.get());
        Ok(())
    }
}

struct Printer<'a> {
    spill: &'a Spill,
    rendering: Rendering<'a>,
    style: DumpStyle,
    bounds: &'a KeyBounds,
    out: Buffer,
}

impl Printer<'_> {
    /// Returns how many records it printed.
    fn print(&mut self, blocks: BlockRange, limit: u64, drain: Drain) -> Result<u64> {
        let mut left = limit;
        let walked = spill::walk(
            blocks.segment.into_reader(),
            blocks.first,
            #[inline(always)]
            |place, entry| {
                if self.bounds.contains(entry) {
                    let copies = self.rendering.copies(entry).min(left);
                    left -= copies;
                    self.add(entry, copies, place, drain)?;
                }
                Ok(left > 0)
            },
        );
        // What came before any damage is worth seeing.
        drain(&mut self.out).and(walked).map(|()| limit - left)
    }

    #[inline(always)]
    fn add(&mut self, entry: Entry, mut copies: u64, place: &BlockPlace, drain: Drain) -> Result<()> {
        while copies > 0 {
            let start = self.out.len();
            match self.style {
                DumpStyle::Raw => self.rendering.render(entry, &mut self.out)?,
                _ => self.add_located(entry, place)?,
            }
            copies -= 1;
            // Doubling what is there makes a record that occurs very often cheap.
            let (len, mut held) = (self.out.len() - start, 1);
            while copies > 0 && self.out.len() < MOST_HELD {
                let count = copies.min(held);
                self.out.append_within(start, count as usize * len);
                (copies, held) = (copies - count, held + count);
            }
            if self.out.len() >= MOST_HELD {
                drain(&mut self.out)?;
            }
        }
        Ok(())
    }

    fn add_located(&mut self, entry: Entry, place: &BlockPlace) -> Result<()> {
        let (spill, record) = (&*self.spill.name, self.rendering.escaped(entry)?);
        let BlockPlace { partition, block, block_offset } = place;
        let line = match self.style {
            DumpStyle::Json => to_json(&Located { spill, place, record }) + "\n",
            _ => format!("{spill}\tpartition {partition}\tblock {block}\toffset {block_offset}\t{record}\n"),
        };
        self.out.extend(line.as_bytes());
        Ok(())
    }
}
