//! The one driver. Every sort, map, combiner, `-m` and `-c` gives its records to a [`Sorter`].

use std::io::Read;
use std::sync::Mutex;

use super::buffer::SortedBuffer;
use super::env::{Resources, SortEnv};
use super::ingest::{BufferPool, Ingest};
use super::merge::{TextInputs, TextRun, merge_text, spill_to_scratch};
use super::options::{InputTally, SortOptions};
use super::sorted::{Runs, Sorted, SpillRun};
use crate::error::{Error, Result, excerpt};
use crate::record::{Chunks, InputFormat, Source};
use crate::spec::{Format, Key, Spec, Ties};
use crate::spill::Segment;
use crate::threads::into_inner;

/// Takes records in any order, and turns them into sorted runs. It spills runs to scratch only when memory is full.
pub struct Sorter<'a> {
    env: SortEnv<'a>,
    options: SortOptions<'a>,
    /// The format of the current input. It has the same order as the engine's spec.
    input_spec: &'a Spec,
    /// How many records came from earlier inputs.
    input_start: u64,
    pool: BufferPool<'a>,
    tally: InputTally,
    scratch_runs: Mutex<Vec<Segment>>,
    /// Takes the runs that must leave memory, if they are not to go to scratch.
    spill: Option<SpillRun<'a>>,
    /// Records from [`Self::push`], until there are enough to keep every thread busy.
    pushed: Vec<u8>,
    /// A failed input may have taken earlier records with it, so every later call fails too.
    failure: Option<Error>,
}

impl<'a> Sorter<'a> {
    /// Starts a sort in the order of `spec`.
    pub fn new(spec: &'a Spec, resources: &'a Resources) -> Result<Self> {
        spec.validate()?;
        let mut env = SortEnv::new(spec, resources);
        if spec.ties == Ties::InputOrder {
            if spec.keys.is_empty() {
                return Err(Error::bad_input("ties in input order need a key"));
            }
            env.layout = env.layout.for_mixed_formats();
        }
        Ok(Self::with_options(env, SortOptions { requires_keys: spec.requires_keys(), ..SortOptions::default() }))
    }

    pub(crate) fn with_options(env: SortEnv<'a>, options: SortOptions<'a>) -> Self {
        let (input_start, tally, scratch_runs, spill, pushed, failure) = Default::default();
        let pool = BufferPool::new(env, options.input_size, options.limit);
        Self { env, options, input_spec: env.spec, input_start, pool, tally, scratch_runs, spill, pushed, failure }
    }

    /// Gives each run that must leave memory to `spill`. [`Sorted::spill_all`] does the same with those that are left.
    pub(crate) fn spilling_with(mut self, spill: SpillRun<'a>) -> Self {
        self.pool.merges_from_memory = false;
        Self { spill: Some(spill), ..self }
    }

    /// Starts another input, as for one side of a join. Among equal keys, records with a lower `tag` come first.
    ///
    /// `spec` says where this input's keys are, and may have another separator and other fields or columns. It must
    /// order them as the sort's own spec does, with [`Ties::InputOrder`]. Lines, tables and JSON cannot be mixed.
    pub fn start_input(&mut self, tag: u32, spec: &'a Spec) -> Result<()> {
        spec.validate()?;
        if spec.ties != Ties::InputOrder || spec.is_aggregated() || !have_same_order(spec, self.env.spec) {
            return Err(Error::bad_input(
                "the inputs of one sort must order their keys alike, with ties in input order",
            ));
        }
        self.switch_to(spec)?;
        self.options.tag = tag;
        Ok(())
    }

    /// Starts one side of a [join](crate::join), with the spec that [`Spec::of_side`] gives for it.
    pub(crate) fn continue_with(&mut self, spec: &'a Spec, input_format: &'a InputFormat) -> Result<()> {
        self.switch_to(spec)?;
        self.options.input_format = Some(input_format);
        Ok(())
    }

    fn switch_to(&mut self, spec: &'a Spec) -> Result<()> {
        self.end_input()?;
        (self.input_spec, self.input_start, self.tally.fields) = (spec, self.tally.records, Default::default());
        Ok(())
    }

    /// Adds one record, which has no terminator. It is parsed later, so a later call may fail because of it.
    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        let (start, framing, budget) = (self.pushed.len(), self.input_spec.framing, self.env.budget);
        self.pushed.extend(record);
        self.pushed.push(framing.terminator());
        if framing.scanner().first_end(&self.pushed[start..]) != Some(record.len() + 1) {
            self.pushed.truncate(start);
            return Err(Error::bad_input(format!("'{}' is not exactly one record", excerpt(record))));
        }
        if self.pushed.len() < 4 * budget.io_size() * budget.threads { Ok(()) } else { self.ingest_pushed() }
    }

    /// Adds all the records of `reader`, on every thread. `name` is for messages.
    pub fn read(&mut self, name: &str, reader: impl Read + Send) -> Result<()> {
        self.ingest_pushed()?;
        self.ingest(Chunks::of_source(self.input_spec.framing, Source::plain(name, reader)), false)
    }

    /// Adds all of `chunks`. If they are the last, each thread sorts its buffer as soon as it runs out of input.
    pub(crate) fn ingest(&mut self, chunks: Chunks, is_last: bool) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let spill = |buffer: &SortedBuffer| match self.spill {
            Some(spill) => spill(Sorted::of_buffer(self.env, buffer)),
            None => spill_to_scratch(self.env, buffer, &self.scratch_runs),
        };
        let env = SortEnv { spec: self.input_spec, ..self.env };
        let ingest = Ingest { env, tag: self.options.tag, spill: &spill, is_last };
        ingest.run(chunks, &mut self.pool, &mut self.tally).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn ingest_pushed(&mut self) -> Result<()> {
        let pushed = std::mem::take(&mut self.pushed);
        if pushed.is_empty() {
            return self.failure.clone().map_or(Ok(()), Err);
        }
        let mut source = Source::plain("the pushed records", &pushed[..]);
        source.first_line += self.tally.records - self.input_start;
        self.ingest(Chunks::of_source(self.input_spec.framing, source), false)
    }

    fn end_input(&mut self) -> Result<()> {
        self.ingest_pushed()?;
        let records = self.tally.records - self.input_start;
        self.options.check_keys(self.input_spec, InputTally { records, ..self.tally })
    }

    /// Ends the input.
    pub fn finish(mut self) -> Result<Sorted<'a>> {
        self.end_input()?;
        let runs = Runs::Many { stored: into_inner(self.scratch_runs), buffers: self.pool.finish()? };
        Ok(Sorted { env: self.env, runs, tally: self.tally })
    }

    /// Takes inputs that should each be sorted already. One that is not fails when it is merged.
    pub(crate) fn merge(self, sources: impl ExactSizeIterator<Item = Result<Source<'a>>>) -> Result<Sorted<'a>> {
        let mut env = self.env;
        if !env.spec.keys.is_empty() {
            env.layout = env.layout.with_record_in_payload();
        }
        Ok(match merge_text(env, self.options, sources)? {
            TextInputs::Open(text) => Sorted::of_runs(env, Runs::Text(text)),
            TextInputs::Merged(stored) => Sorted::of_segments(env, stored),
        })
    }

    /// Fails with [`crate::ErrorKind::Negative`] at the first record of `source` that is out of order.
    pub(crate) fn check(self, source: Source<'a>) -> Result<()> {
        TextRun::check(self.env, source, &self.options)
    }
}

/// Whether equal keys get equal encodings under the two specs, wherever in the record they are.
fn have_same_order(a: &Spec, b: &Spec) -> bool {
    let is_json = |spec: &Spec| spec.table.as_ref().map(|table| table.format == Format::Jsonl);
    let is_alike = |(a, b): (&Key, &Key)| *a == Key { start: a.start, end: a.end, ..b.clone() };
    (a.ties, &a.fold, a.partitions, &a.partitioner) == (b.ties, &b.fold, b.partitions, &b.partitioner)
        && (&a.locale, is_json(a), a.keys.len()) == (&b.locale, is_json(b), b.keys.len())
        && a.keys.iter().zip(&b.keys).all(is_alike)
}
