//! The threads that build runs. They take turns at reading the input, and each fills one buffer after another.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::collapse::Collapser;
use super::pool::{BufferPool, SpillBuffer};
use crate::entry::{Batch, Position};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::record::{Chunks, Origin};
use crate::sort::buffer::SortBuffer;
use crate::sort::env::SortEnv;
use crate::sort::options::InputTally;
use crate::spec::Ties;
use crate::threads::{into_inner, lock, on_threads, wait_while};

/// How one input is read into buffers.
pub(crate) struct Ingest<'a> {
    pub env: SortEnv<'a>,
    pub tag: u32,
    pub spill: SpillBuffer<'a>,
    /// Whether no input follows. Otherwise the buffers are left open for the next one.
    pub is_last: bool,
}

impl Ingest<'_> {
    /// Reads all of `chunks`. `tally` counts the earlier inputs, and then this one too.
    pub(crate) fn run(&self, chunks: Chunks, pool: &mut BufferPool, tally: &mut InputTally) -> Result<()> {
        let (budget, mut chunks) = (self.env.budget, chunks.counting_lines(self.env.spec.checks_records()));
        let threads = if chunks.ends_within(budget.io_size())? { 1 } else { budget.threads };
        pool.input_size.take_if(|_| chunks.is_decompressing());
        let input = SharedInput { chunks, tally: *tally, next_record: tally.records, long_holders: 0, long_bytes: 0 };
        let (input, long_record_freed) = (Mutex::new(input), Condvar::new());
        on_threads(threads, || {
            let (input, long_record_freed, pool) = (&input, &long_record_freed, &*pool);
            let (buffer, bytes_read, bytes_held, long_len) = Default::default();
            let mut builder =
                RunBuilder { ingest: self, pool, input, long_record_freed, buffer, bytes_read, bytes_held, long_len };
            let result = builder.run().inspect_err(|_| pool.cancel());
            builder.forget_long_record();
            result
        })?;
        *tally = into_inner(input).tally;
        Ok(())
    }
}

struct SharedInput<'c> {
    chunks: Chunks<'c>,
    tally: InputTally,
    /// The number of the next chunk's first record. It is counted only for `--shuffle`.
    next_record: u64,
    /// How many threads have working copies of long records, and the length of those records.
    long_holders: usize,
    long_bytes: usize,
}

/// One thread's part of an [`Ingest`].
struct RunBuilder<'a, 'c> {
    ingest: &'a Ingest<'a>,
    pool: &'a BufferPool<'a>,
    input: &'a Mutex<SharedInput<'c>>,
    long_record_freed: &'a Condvar,
    buffer: Option<SortBuffer>,
    /// How much input this thread has read, and how much room in buffers that took.
    bytes_read: u64,
    bytes_held: u64,
    /// The length of the long record that it keeps working copies for, or zero.
    long_len: usize,
}

impl<'a, 'c> RunBuilder<'a, 'c> {
    fn run(&mut self) -> Result<()> {
        let (env, pool) = (self.ingest.env, self.pool);
        let (spec, budget) = (env.spec, env.budget);
        let (mut chunk, mut collapser) = (Buffer::default(), Collapser::new(env)?);
        // `--shuffle` numbers the records, so it must filter them before the next thread reads.
        let is_shuffled = matches!(spec.ties, Ties::Shuffled(_));
        let next = if is_shuffled { Chunks::next } else { Chunks::next_unfiltered };
        loop {
            if self.buffer.is_none() {
                self.buffer = pool.acquire_without_spilling()?;
            }
            let mut turn = self.wait_for_turn();
            if pool.is_cancelled() {
                return Err(Error::cancelled());
            }
            let read = env.counters.serial_reading.time(|| next(&mut turn.chunks, &mut chunk, budget.io_size()));
            // The others are cancelled before this turn ends, since an input that has failed must not be read again.
            if !read.inspect_err(|_| pool.cancel())? {
                break;
            }
            let (offset, mut origin) = (turn.tally.bytes, turn.chunks.origin().cloned());
            turn.tally.bytes += chunk.len() as u64;
            let (first_record, taken) = (turn.next_record, collapser.records);
            if is_shuffled {
                turn.next_record += spec.framing.scanner().count(&chunk);
            }
            let is_long = chunk.len() > 2 * budget.io_size() + budget.long_record();
            if is_long {
                turn.long_holders += usize::from(self.long_len == 0);
                turn.long_bytes += chunk.len().saturating_sub(self.long_len);
                self.long_len = self.long_len.max(chunk.len());
            }
            drop(turn);

            origin.iter_mut().try_for_each(|origin| origin.filter(&mut chunk))?;
            let mut done = 0;
            while done < chunk.len() {
                let position = Position {
                    tag: self.ingest.tag,
                    offset: offset + done as u64,
                    record: first_record + collapser.records - taken,
                };
                let mut insert = |batch: &Batch, has_copies| self.insert(batch, has_copies);
                let taken = collapser.take(chunk.padded().skip(done), position, &mut insert);
                done += taken.map_err(|error| Origin::locate(origin.as_ref(), error, &chunk, done))?;
            }
            self.bytes_read += done as u64;
            if self.buffer.as_ref().is_some_and(|buffer| pool.is_overdrawn_by(buffer)) {
                self.seal();
                self.buffer = Some(self.pool.make_room(0, self.ingest.spill)?);
            }
            if self.should_seal(offset + done as u64)
                || (is_long && self.buffer.as_ref().is_some_and(|own| own.room() < done))
            {
                self.seal();
            }
            if !is_long || self.buffer.is_none() {
                chunk.reset(budget.io_size());
                collapser.shrink();
                self.forget_long_record();
            }
        }
        collapser.finish(&mut |batch, has_copies| self.insert(batch, has_copies))?;
        match self.buffer.take() {
            Some(buffer) if self.ingest.is_last => pool.seal(buffer),
            Some(buffer) => pool.park(buffer),
            None => {}
        }
        lock(self.input).tally.add(collapser.records, collapser.encoder());
        Ok(())
    }

    /// Waits until this thread may read, and so perhaps get a long record. At most two threads have working copies of
    /// long records, and only one if its record takes a large part of the budget.
    fn wait_for_turn(&self) -> MutexGuard<'a, SharedInput<'c>> {
        wait_while(self.long_record_freed, lock(self.input), |input| {
            input.long_holders - usize::from(self.long_len > 0) >= 2
                || input.long_bytes - self.long_len > self.ingest.env.budget.memory / 16
        })
    }

    fn forget_long_record(&mut self) {
        if self.long_len > 0 {
            let mut input = lock(self.input);
            input.long_holders -= 1;
            input.long_bytes -= std::mem::take(&mut self.long_len);
            self.long_record_freed.notify_all();
        }
    }

    fn insert(&mut self, batch: &Batch, has_copies: bool) -> Result<()> {
        let mut index = batch.indices().start;
        while index < batch.indices().end {
            let least = SortBuffer::size_for(batch.start(index + 1) - batch.start(index));
            let buffer = match &mut self.buffer {
                Some(buffer) => buffer,
                none => none.insert(self.pool.make_room(least, self.ingest.spill)?),
            };
            buffer.has_copies |= has_copies;
            let before = buffer.used();
            index = buffer.insert(batch, index);
            self.bytes_held += (buffer.used() - before) as u64;
            if index < batch.indices().end {
                self.seal();
            }
        }
        Ok(())
    }

    /// Whether to sort the buffer before taking another chunk.
    fn should_seal(&self, offset: u64) -> bool {
        let (Some(buffer), budget) = (&self.buffer, &self.ingest.env.budget) else { return false };
        let held = |input: u64| (input as f64 * self.bytes_held as f64 / self.bytes_read as f64) as usize;
        if buffer.room() < held(budget.io_size() as u64 * 9 / 8).min(buffer.size() / 8) {
            return true;
        }
        // If this thread's remaining input fits an empty buffer but not this one, then sealing now makes the last
        // buffer, which stays in memory, as full as possible.
        self.pool.input_size.filter(|_| self.pool.merges_from_memory).is_some_and(|size| {
            let own_rest = held(size.saturating_sub(offset)) / budget.threads;
            let must_spill = held(size) > budget.sort_memory() + budget.sort_memory() / 8;
            must_spill
                && own_rest > buffer.room()
                && own_rest < buffer.size() / 16 * 15
                && buffer.used() > buffer.size() / 8
        })
    }

    fn seal(&mut self) {
        self.buffer.take().into_iter().for_each(|buffer| self.pool.seal(buffer));
    }
}
