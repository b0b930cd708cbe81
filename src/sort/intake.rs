//! Reads records into sorted buffers, on every thread.
//!
//! Each thread takes chunks from one shared reader, fills a buffer and sorts it. A sorted buffer stays in memory until
//! a thread needs its room, and that thread spills it. So reading goes on while others sort and spill, the last runs
//! never leave memory, and an input that fits is never spilled.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};

use super::Engine;
use super::buffer::{SortBuffer, SortedBuffer};
use super::collapse::Collapser;
use crate::key::{Batch, FieldsSeen, Position};
use crate::record::{Chunks, Origin};
use crate::spec::Ties;
use crate::sys::bytes::Buffer;
use crate::sys::threads::{into_inner, lock, on_threads, wait_while};
use crate::sys::{Error, Result};

/// The first buffers for a stream. Starting small lets sorting overlap a slow producer, and puts the threads out of
/// step, so that one reads while another spills.
const FIRST_STREAM_BUFFER: usize = 8 << 20;

/// Once a tiny budget has made this many runs, buffers grow to a size that the allowance beyond `-S` covers.
const MANY_RUNS: u64 = 2048;
const BUFFER_AFTER_MANY_RUNS: usize = 256 << 10;

/// What is known of the records taken in.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub records: u64,
    pub bytes: u64,
    pub fields: FieldsSeen,
}

pub type Spiller<'a> = &'a (dyn Fn(&SortedBuffer) -> Result<()> + Sync);

pub struct Intake<'a> {
    engine: Engine<'a>,
    split: u32,
    /// The size of the whole input, if it is known.
    size: Option<u64>,
    /// Whether buffers left at the end will be merged from memory.
    keeps_last_runs: bool,
    /// If no more than this many records of the result are wanted.
    pub(super) limit: Option<u64>,
    bytes_read: u64,
    pool: Mutex<Pool>,
    pool_changed: Condvar,
    long_record_freed: Condvar,
    long_record_turn: Mutex<()>,
}

#[derive(Default)]
struct Pool {
    /// The bytes in all buffers, wherever they are.
    granted: usize,
    /// Oldest first.
    sorted: VecDeque<SortedBuffer>,
    /// Left partly filled between two inputs.
    parked: Vec<SortBuffer>,
    filling: usize,
    has_spilled: bool,
    cancelled: bool,
    tally: Tally,
}

struct Reader<'a> {
    chunks: Chunks<'a>,
    offset: u64,
    records: u64,
    /// How many threads have working copies of long records, and the length of those records.
    long_holders: usize,
    long_bytes: usize,
}

impl<'a> Intake<'a> {
    pub fn new(engine: Engine<'a>, split: u32, size: Option<u64>) -> Self {
        let (pool, pool_changed, long_record_freed, long_record_turn) = Default::default();
        Self {
            engine,
            split,
            size,
            keeps_last_runs: false,
            limit: None,
            bytes_read: 0,
            pool,
            pool_changed,
            long_record_freed,
            long_record_turn,
        }
    }

    pub(super) fn keeping_last_runs(self) -> Self {
        Self { keeps_last_runs: true, ..self }
    }

    /// Takes in all of `chunks`. Unless they are the last, buffers are left open for more.
    pub fn absorb(&mut self, mut chunks: Chunks, is_last: bool, spill: Spiller) -> Result<()> {
        let budget = self.engine.budget;
        let threads = if chunks.ends_within(budget.io_size())? { 1 } else { budget.threads };
        if chunks.is_decompressing() {
            self.size = None;
        }
        let (offset, records) = (self.bytes_read, lock(&self.pool).tally.records);
        let reader = Mutex::new(Reader { chunks, offset, records, long_holders: 0, long_bytes: 0 });
        on_threads(threads, || {
            let mut worker = Worker { intake: self, spill, buffer: None, bytes_read: 0, bytes_held: 0, long_len: 0 };
            let outcome = worker.run(&reader, is_last).inspect_err(|_| self.update(|pool| pool.cancelled = true));
            worker.forget_long_record(&reader);
            outcome
        })?;
        self.bytes_read = into_inner(reader).offset;
        Ok(())
    }

    /// The buffers that were not spilled.
    pub fn finish(self) -> Result<(Vec<SortedBuffer>, Tally)> {
        let parked = lock(&self.pool).parked.len();
        on_threads(parked.min(self.engine.budget.threads), || {
            while let Some(buffer) = { lock(&self.pool).parked.pop() } {
                let sorted = buffer.sort();
                lock(&self.pool).sorted.push_back(sorted);
            }
            Ok(())
        })?;
        let pool = into_inner(self.pool);
        Ok((
            pool.sorted.into_iter().filter(|buffer| buffer.used() > 0).collect(),
            Tally { bytes: self.bytes_read, ..pool.tally },
        ))
    }

    fn update(&self, change: impl FnOnce(&mut Pool)) {
        change(&mut lock(&self.pool));
        self.pool_changed.notify_all();
    }

    fn next_size(&self, pool: &Pool) -> usize {
        let budget = &self.engine.budget;
        match self.size {
            _ if self.engine.counters.runs_spilled.get() > MANY_RUNS => {
                budget.buffer_size().max(BUFFER_AFTER_MANY_RUNS)
            }
            None if !pool.has_spilled && budget.threads > 1 => {
                budget.buffer_size().min(FIRST_STREAM_BUFFER.max(2 * pool.granted / budget.threads))
            }
            // Even mapping a huge buffer takes longer than sorting a small input.
            Some(size) if pool.granted == 0 => {
                budget.buffer_size().min((size as usize).saturating_mul(32).max(64 << 10))
            }
            _ => budget.buffer_size(),
        }
    }

    fn free(&self, pool: &Pool) -> usize {
        self.engine.budget.sort_memory().saturating_sub(pool.granted)
    }

    /// A buffer for which nothing has to be spilled, if there is one. Before the first spill, this waits to see whether
    /// the buffers of other threads will take the rest of the input.
    fn spare_buffer(&self) -> Result<Option<SortBuffer>> {
        let least = |pool: &Pool| if pool.has_spilled { self.next_size(pool) } else { self.next_size(pool) / 4 };
        let mut pool = wait_while(&self.pool_changed, lock(&self.pool), |pool| {
            !pool.has_spilled
                && !pool.cancelled
                && pool.filling > 0
                && pool.parked.is_empty()
                && self.free(pool) < least(pool)
        });
        let buffer = match pool.parked.pop() {
            Some(parked) => parked,
            None if self.free(&pool) < least(&pool) => return Ok(None),
            None => {
                let size = self.next_size(&pool).min(self.free(&pool));
                let buffer = SortBuffer::new(size, self.engine.budget.spill_percent)?;
                pool.granted += buffer.size();
                buffer
            }
        };
        pool.filling += 1;
        Ok(Some(buffer))
    }

    /// A buffer of at least `least` bytes, for which older ones are spilled. Only a long record overdraws the budget.
    fn make_room(&self, least: usize, spill: Spiller) -> Result<SortBuffer> {
        let mut pool = lock(&self.pool);
        let buffer = loop {
            let size = self.next_size(&pool).max(least);
            let oldest = if self.free(&pool) < size { pool.sorted.pop_front() } else { None };
            let Some(oldest) = oldest else {
                let buffer = SortBuffer::new(size, self.engine.budget.spill_percent)?;
                pool.granted += buffer.size();
                break buffer;
            };
            pool.has_spilled = true;
            let size = self.next_size(&pool).max(least);
            drop(pool);
            self.pool_changed.notify_all();
            let wanted = self
                .limit
                .filter(|_| least <= oldest.size() / 4)
                .and_then(|limit| oldest.first(self.engine.layout, limit));
            if let Some(wanted) = wanted {
                // The rest can never be in the result, so the buffer makes room without a spill.
                let mut buffer = oldest.recycle();
                buffer.has_copies = true;
                buffer.insert(&wanted, wanted.places().start);
                pool = lock(&self.pool);
                break buffer;
            }
            self.spill(&oldest, spill)?;
            if oldest.size() >= least && oldest.size().abs_diff(size) <= size / 8 {
                pool = lock(&self.pool);
                break oldest.recycle();
            }
            let freed = oldest.size();
            drop(oldest);
            pool = lock(&self.pool);
            pool.granted -= freed;
        };
        pool.filling += 1;
        Ok(buffer)
    }

    fn spill(&self, buffer: &SortedBuffer, spill: Spiller) -> Result<()> {
        let _turn = (buffer.longest() > self.engine.budget.long_record()).then(|| lock(&self.long_record_turn));
        spill(buffer)
    }
}

struct Worker<'w, 'a> {
    intake: &'w Intake<'a>,
    spill: Spiller<'w>,
    buffer: Option<SortBuffer>,
    /// How much input this thread has read, and how much buffer that took.
    bytes_read: u64,
    bytes_held: u64,
    /// The length of the long record that it keeps working copies for, or zero.
    long_len: usize,
}

impl Worker<'_, '_> {
    fn run(&mut self, reader: &Mutex<Reader>, is_last: bool) -> Result<()> {
        let budget = self.intake.engine.budget;
        let (mut chunk, mut collapser) = (Buffer::default(), Collapser::new(self.intake.engine)?);
        loop {
            if self.buffer.is_none() {
                self.buffer = self.intake.spare_buffer()?;
            }
            let mut turn = self.wait_for_turn(reader);
            if lock(&self.intake.pool).cancelled {
                return Err(Error::Cancelled);
            }
            // A reader that has failed must not be asked again.
            let read =
                self.intake.engine.counters.serial_reading.time(|| turn.chunks.next(&mut chunk, budget.io_size()));
            if !read.inspect_err(|_| self.intake.update(|pool| pool.cancelled = true))? {
                break;
            }
            let (offset, origin) = (turn.offset, turn.chunks.origin());
            turn.offset += chunk.len() as u64;
            let (spec, first_record, taken) = (self.intake.engine.spec, turn.records, collapser.records);
            if let Ties::Shuffled(_) = spec.ties {
                turn.records += spec.framing.scanner().count(&chunk);
            }
            let is_long = chunk.len() > 2 * budget.io_size() + budget.long_record();
            if is_long {
                turn.long_holders += usize::from(self.long_len == 0);
                turn.long_bytes += chunk.len().saturating_sub(self.long_len);
                self.long_len = self.long_len.max(chunk.len());
            }
            drop(turn);

            let mut done = 0;
            while done < chunk.len() {
                let position = Position {
                    split: self.intake.split,
                    offset: offset + done as u64,
                    record: first_record + collapser.records - taken,
                };
                let mut insert = |batch: &Batch, has_copies| self.insert(batch, has_copies);
                let taken = collapser.take(chunk.padded().skip(done), position, &mut insert);
                done += taken.map_err(|error| Origin::locate(origin.as_ref(), error, &chunk, done))?;
            }
            self.bytes_read += done as u64;
            if self.is_overdrawn() {
                self.seal();
                self.buffer = Some(self.intake.make_room(0, self.spill)?);
            }
            if self.should_seal(offset + done as u64)
                || (is_long && self.buffer.as_ref().is_some_and(|own| own.room() < done))
            {
                self.seal();
            }
            if !is_long || self.buffer.is_none() {
                chunk.reset(budget.io_size());
                collapser.shrink();
                self.forget_long_record(reader);
            }
        }
        collapser.finish(&mut |batch, has_copies| self.insert(batch, has_copies))?;
        if is_last {
            self.seal();
        }
        self.intake.update(|pool| {
            pool.filling -= usize::from(self.buffer.is_some());
            pool.parked.extend(self.buffer.take());
            pool.tally.records += collapser.records - collapser.encoder().empty_rows;
            pool.tally.fields.add(collapser.encoder().fields_seen());
        });
        Ok(())
    }

    /// The next chunk may be a long record. Two threads at most have working copies of those, and only one does if they
    /// are a large part of the budget.
    fn wait_for_turn<'r, 'c>(&self, reader: &'r Mutex<Reader<'c>>) -> MutexGuard<'r, Reader<'c>> {
        wait_while(&self.intake.long_record_freed, lock(reader), |reader| {
            reader.long_holders - usize::from(self.long_len > 0) >= 2
                || reader.long_bytes - self.long_len > self.intake.engine.budget.memory / 16
        })
    }

    fn forget_long_record(&mut self, reader: &Mutex<Reader>) {
        if self.long_len > 0 {
            let mut reader = lock(reader);
            reader.long_holders -= 1;
            reader.long_bytes -= std::mem::take(&mut self.long_len);
            self.intake.long_record_freed.notify_all();
        }
    }

    fn insert(&mut self, batch: &Batch, has_copies: bool) -> Result<()> {
        let mut place = batch.places().start;
        while place < batch.places().end {
            let least = SortBuffer::size_for(batch.start(place + 1) - batch.start(place));
            let buffer = match &mut self.buffer {
                Some(buffer) => buffer,
                none => none.insert(self.intake.make_room(least, self.spill)?),
            };
            buffer.has_copies |= has_copies;
            let before = buffer.used();
            place = buffer.insert(batch, place);
            self.bytes_held += (buffer.used() - before) as u64;
            if place < batch.places().end {
                self.seal();
            }
        }
        Ok(())
    }

    /// Whether a long record has made this thread's buffer larger than the budget has room for.
    fn is_overdrawn(&self) -> bool {
        let budget = &self.intake.engine.budget;
        let is_large = |buffer: &SortBuffer| buffer.size() > budget.buffer_size().max(BUFFER_AFTER_MANY_RUNS);
        self.buffer.as_ref().is_some_and(is_large) && lock(&self.intake.pool).granted > budget.sort_memory()
    }

    /// Whether to sort the buffer before taking another chunk.
    fn should_seal(&self, offset: u64) -> bool {
        let (Some(buffer), budget) = (&self.buffer, &self.intake.engine.budget) else { return false };
        let held = |input: u64| (input as f64 * self.bytes_held as f64 / self.bytes_read as f64) as usize;
        if buffer.room() < held(budget.io_size() as u64 * 9 / 8).min(buffer.size() / 8) {
            return true;
        }
        // If the rest would just fill an empty buffer, spilling this one now keeps the most in memory at the end.
        self.intake.size.filter(|_| self.intake.keeps_last_runs).is_some_and(|size| {
            let own_rest = held(size.saturating_sub(offset)) / budget.threads;
            let must_spill = held(size) > budget.sort_memory() + budget.sort_memory() / 8;
            must_spill
                && own_rest > buffer.room()
                && own_rest < buffer.size() / 16 * 15
                && buffer.used() > buffer.size() / 8
        })
    }

    fn seal(&mut self) {
        let Some(buffer) = self.buffer.take() else { return };
        if buffer.used() == 0 {
            return self
                .intake
                .update(|pool| (pool.filling, pool.granted) = (pool.filling - 1, pool.granted - buffer.size()));
        }
        // Still counted as filling, since another thread that needs room can only have it once this is sorted.
        let sorted = buffer.sort();
        self.intake.update(|pool| {
            pool.filling -= 1;
            pool.sorted.push_back(sorted);
        });
    }
}
