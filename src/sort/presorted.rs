//! Text that should be in order already: `-c` checks it, and `-m` merges it.

use super::tree::{Cursor, KeyRange, Merge};
use super::{Engine, Form};
use crate::bail;
use crate::key::{Batch, Encoder, Entry, Layout, Position};
use crate::record::{Chunks, Input, Origin, Reading};
use crate::spec::Fold;
use crate::sys::behind::behind;
use crate::sys::bytes::Buffer;
use crate::sys::error::excerpt;
use crate::sys::output::Outlet;
use crate::sys::{Result, limits, shown};

/// The first record that is out of order.
pub struct Disorder {
    pub line: u64,
    pub record: Vec<u8>,
}

/// Encodes one input, a batch at a time.
struct TextReader<'a> {
    chunks: Chunks<'a>,
    chunk: Buffer,
    chunk_size: usize,
    done: usize,
    /// The line of the first entry that the latest fill gave, and where in the chunk that fill began.
    first_line: u64,
    fill_start: usize,
    header_lines: u64,
    position: Position,
    encoder: Encoder<'a>,
}

impl<'a> TextReader<'a> {
    fn open(engine: &Engine<'a>, input: &Input, number: usize, reading: &Reading, chunk_size: usize) -> Result<Self> {
        let source = reading.open(input, &engine.counters.reading.done)?;
        let header_lines = source.header_lines;
        Ok(Self {
            chunks: Chunks::of_source(engine.spec.framing, source),
            chunk: Buffer::default(),
            chunk_size,
            done: 0,
            first_line: 0,
            fill_start: 0,
            header_lines,
            position: Position { split: number as u32, ..Position::default() },
            encoder: Encoder::new(engine.spec, engine.layout)?,
        })
    }

    /// Adds the next entries to the empty `batch`. There are none only at the end.
    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while batch.is_empty() {
            if self.done == self.chunk.len() {
                self.done = 0;
                if !self.chunks.next(&mut self.chunk, self.chunk_size)? {
                    break;
                }
            }
            (self.first_line, self.fill_start) = (self.header_lines + self.encoder.records + 1, self.done);
            let count = self.encoder.encode(self.chunk.padded().skip(self.done), self.position, batch);
            let count =
                count.map_err(|error| Origin::locate(self.chunks.origin().as_ref(), error, &self.chunk, self.done))?;
            self.done += count;
            self.position.offset += count as u64;
        }
        Ok(())
    }

    /// The line of the record at `place` in the latest batch.
    fn line(&self, place: usize) -> u64 {
        match self.chunks.origin().zip(self.encoder.starts.get(place - 1)) {
            Some((origin, start)) => origin.line_after(&self.chunk[..self.fill_start + start]),
            None => self.first_line + place as u64 - 1,
        }
    }
}

/// Returns how many key bytes `entry` shares with `before`, and whether it is less.
#[inline(always)]
fn compare(before: Entry, entry: Entry) -> (usize, bool) {
    let shared = before.key.shared_with(entry.key, 0);
    (shared, entry.key.bytes().get(shared) < before.key.bytes().get(shared))
}

struct TextCursor<'a> {
    input: &'a Input,
    reader: TextReader<'a>,
    layout: Layout,
    has_keys: bool,
    unchecked: Batch,
}

impl Cursor<'_> for TextCursor<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        self.unchecked.clear();
        self.reader.fill(&mut self.unchecked)?;
        for place in self.unchecked.places() {
            let (entry, last) = (self.unchecked.entry(place), batch.last_slot());
            match compare(batch.entry(batch.slots.len() - 1), entry) {
                (shared, false) => batch.push(entry, shared),
                // GNU sort writes a tie that is out of order as soon as it comes up, since it is less than the record
                // that has just won. Giving it that record's key does the same and keeps the run in order.
                (shared, true) if self.has_keys && shared >= entry.head => {
                    batch.add_slot(batch.bytes.len(), last.key_len as usize, last.key_len as usize);
                    batch.bytes.append_within(last.start, last.key_len as usize);
                    Entry::pack_trailer(entry.head, entry.payload, &mut batch.bytes);
                }
                _ => {
                    let (name, record) = (shown(self.input.path()), excerpt(&self.layout.record(entry)));
                    let line = self.reader.line(place);
                    bail!("{name}:{line}: disorder: {record}; sort it with these options first, or leave out -m");
                }
            }
        }
        Ok(())
    }
}

impl Engine<'_> {
    /// Under `-u`, equal keys are out of order too.
    pub fn check(&self, input: &Input, reading: &Reading) -> Result<Option<Disorder>> {
        let mut reader = TextReader::open(self, input, 0, reading, self.budget.io_size())?;
        let (mut batch, mut is_first) = (Batch::new(self.budget.batch_size()), true);
        loop {
            batch.advance();
            reader.fill(&mut batch)?;
            if batch.is_empty() {
                return Ok(None);
            }
            for place in batch.places().skip(std::mem::take(&mut is_first).into()) {
                let entry = batch.entry(place);
                let (shared, is_less) = compare(batch.entry(place - 1), entry);
                if is_less || (self.spec.fold == Fold::Unique && self.layout.continues(entry, shared)) {
                    return Ok(Some(Disorder { line: reader.line(place), record: self.layout.record(entry) }));
                }
            }
        }
    }

    pub fn merge_text(&self, inputs: &[Input], reading: &Reading, outlet: &mut dyn Outlet) -> Result<()> {
        let layout = if self.spec.keys.is_empty() { self.layout } else { self.layout.with_record_in_payload() };
        let engine = Engine { layout, ..*self };
        let (memory, batch_size) =
            (self.budget.merge_memory(0), Merge::batch_size(self.budget.batch_size(), inputs.len()));
        // An input takes two batches with their slots, and a chunk of at least that size again.
        let fan_in =
            self.budget.fan_in.min(limits::spare_descriptors()).min(memory / (8 * batch_size.max(2 << 10))).max(2);
        let chunk_size = (memory / 4 / fan_in.min(inputs.len())).clamp(batch_size, 64 << 10);

        let merge = |first: usize, form: Form, outlet: &mut dyn Outlet| {
            let cursors = inputs.iter().enumerate().skip(first).take(fan_in).map(|(number, input)| {
                let reader = TextReader::open(&engine, input, number, reading, chunk_size)?;
                let (has_keys, unchecked) = (!self.spec.keys.is_empty(), Batch::new(batch_size));
                Ok(Box::new(TextCursor { input, reader, layout, has_keys, unchecked }) as _)
            });
            let mut merge = Merge::new(cursors.collect::<Result<_>>()?, KeyRange::default(), batch_size);
            engine.pour_into(&mut merge, form, outlet)
        };
        if inputs.len() <= fan_in {
            return match self.budget.threads > 1 && self.counters.reading.total.get() > 4 << 20 {
                true => behind(outlet, |outlet| merge(0, Form::Records, outlet)),
                false => merge(0, Form::Records, outlet),
            };
        }
        let runs =
            (0..inputs.len()).step_by(fan_in).map(|first| engine.write_run(|form, writer| merge(first, form, writer)));
        engine.merge(runs.collect::<Result<_>>()?, Form::Records, outlet)
    }
}
