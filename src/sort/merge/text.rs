//! Runs that are text which should be in order already, as for `-m` and `-c`.

use super::cascade::write_run;
use super::loser_tree::{KeyRange, leaf_batch_size};
use super::pass::write_ranges;
use super::ranges::RangeMerge;
use crate::counters::Gauge;
use crate::encode::Encoder;
use crate::entry::{Batch, BatchReader, Entry, Position};
use crate::error::{Error, ErrorKind, Location, Remedy, Result, excerpt};
use crate::memory::Buffer;
use crate::os::limits;
use crate::record::{Chunks, Origin, Source};
use crate::sort::env::SortEnv;
use crate::sort::options::{InputTally, SortOptions};
use crate::sort::output::OutputFormat;
use crate::spec::Fold;
use crate::spill::Segment;
use crate::stream::{ByteSink, OrderedOutput};

/// With more input than this, a second thread writes the output while the first one merges.
const WORTH_A_WRITER: u64 = 4 << 20;

/// One input, which is encoded and checked a batch at a time.
pub(crate) struct TextRun<'a> {
    env: SortEnv<'a>,
    name: String,
    first_line: u64,
    chunks: Chunks<'a>,
    chunk: Buffer,
    chunk_size: usize,
    /// How much of the chunk has been encoded.
    done: usize,
    position: Position,
    encoder: Encoder<'a>,
    /// A check allows no disorder at all. A merge allows it among records with equal keys, as GNU sort does.
    is_check: bool,
}

impl<'a> TextRun<'a> {
    fn new(env: SortEnv<'a>, source: Source<'a>, tag: usize, chunk_size: usize) -> Result<Self> {
        Ok(Self {
            env,
            name: source.name.clone(),
            first_line: source.first_line,
            chunks: Chunks::of_source(env.spec.framing, source).counting_lines(env.spec.checks_records()),
            chunk: Buffer::default(),
            chunk_size,
            done: 0,
            position: Position { tag: tag as u32, ..Position::default() },
            encoder: Encoder::new(env.spec, env.layout)?,
            is_check: false,
        })
    }

    /// Fails with [`ErrorKind::Negative`] at the first record of `source` that is out of order.
    pub(crate) fn check(env: SortEnv<'a>, source: Source<'a>, options: &SortOptions) -> Result<()> {
        let mut run = Self { is_check: true, ..Self::new(env, source, 0, env.budget.io_size())? };
        let mut batch = Batch::new(env.budget.batch_size());
        let checked = loop {
            batch.advance();
            match (&mut run).fill(&mut batch) {
                Ok(()) if !batch.is_empty() => {}
                Err(error) if error.kind() != ErrorKind::Negative => return Err(error),
                answer => break answer,
            }
        };
        // Disorder says nothing if the key is in no record, so that error comes first.
        Self::check_keys(&mut [run], options).and(checked)
    }

    /// Checks that each key is in some record of `runs`. If they were not read to the end, this reads on until then.
    fn check_keys(runs: &mut [Self], options: &SortOptions) -> Result<()> {
        let Some(spec) = runs.first().map(|run| run.env.spec) else { return Ok(()) };
        let (mut tally, mut batch) = (InputTally::default(), Batch::new(runs[0].env.budget.batch_size()));
        runs.iter().for_each(|run| run.add_to(&mut tally));
        for run in runs {
            while options.requires_keys && !tally.fields.are_all() && run.encode(&mut batch)?.is_some() {
                run.add_to(&mut tally);
                batch.clear();
            }
        }
        options.check_keys(spec, tally)
    }

    fn add_to(&self, tally: &mut InputTally) {
        tally.add(self.encoder.records, &self.encoder);
    }

    /// Adds the next entries to `batch`. Unless the input has ended, returns where in the chunk their records start,
    /// and how many records came before them.
    fn encode(&mut self, batch: &mut Batch) -> Result<Option<(usize, u64)>> {
        let before = batch.indices().end;
        loop {
            if self.done == self.chunk.len() {
                self.done = 0;
                if !self.chunks.next(&mut self.chunk, self.chunk_size)? {
                    return Ok(None);
                }
            }
            let start = (self.done, self.encoder.records);
            let len = self.encoder.encode(self.chunk.padded().skip(self.done), self.position, batch);
            let len = len.map_err(|error| Origin::locate(self.chunks.origin(), error, &self.chunk, self.done))?;
            (self.done, self.position.offset) = (self.done + len, self.position.offset + len as u64);
            if batch.indices().end > before {
                return Ok(Some(start));
            }
        }
    }

    /// The error for `entry`, which is `skipped` entries after the start that [`Self::encode`] returned.
    #[cold]
    fn disorder(&self, entry: Entry, (start, records_before): (usize, u64), skipped: usize) -> Error {
        let line = self.chunks.origin().map_or(self.first_line + records_before + skipped as u64, |origin| {
            // Only a table has rows that make no entry, and only for a table does the encoder list the starts.
            let mut scanner = self.env.spec.framing.scanner();
            let counted = || scanner.ends(&self.chunk[start..]).take(skipped).last().unwrap_or(0);
            origin.line_after(&self.chunk[..start + self.encoder.starts.get(skipped).copied().unwrap_or_else(counted)])
        });
        let cause = format!("disorder: {}", excerpt(&self.env.layout.record(entry)));
        let error =
            if self.is_check { Error::negative(cause) } else { Error::bad_input(cause).with_remedy(Remedy::SortFirst) };
        error.at(Location::Line(self.name.clone(), line))
    }
}

impl BatchReader<'_> for &mut TextRun<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        let (first, is_at_start) = (batch.indices().end, self.encoder.records == self.encoder.empty_rows);
        let Some(start) = self.encode(batch)? else { return Ok(()) };
        let SortEnv { spec, layout, .. } = self.env;
        let refuses_duplicates = self.is_check && spec.fold == Fold::Unique;
        for index in first + usize::from(is_at_start)..batch.indices().end {
            let (before, key) = (batch.key(index - 1), batch.key(index));
            let lcp = before.lcp_with(key, 0);
            if key.bytes().get(lcp) >= before.bytes().get(lcp)
                && !(refuses_duplicates && layout.continues(batch.entry(index), lcp))
            {
                batch.slots[index].lcp = lcp as u32;
            } else if !self.is_check && !spec.keys.is_empty() && lcp >= batch.entry(index).group_prefix_len {
                // GNU sort writes a tie that is out of order as soon as it comes up, since it is less than the record
                // that has just won. Giving it that record's key does the same, and keeps the run in order.
                batch.repeat_key_before(index);
            } else {
                return Err(self.disorder(batch.entry(index), start, index - first));
            }
        }
        Ok(())
    }
}

/// Inputs that are all open at once. They cannot be divided into key ranges, so one thread merges them.
pub(crate) struct TextMerge<'a> {
    env: SortEnv<'a>,
    options: SortOptions<'a>,
    runs: Vec<TextRun<'a>>,
}

impl TextMerge<'_> {
    pub(crate) fn write(mut self, format: OutputFormat, sink: &mut dyn ByteSink) -> Result<()> {
        let merged = self.merge(format, sink);
        // The sink cancels the merge when it has had enough records.
        if merged.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Cancelled) {
            TextRun::check_keys(&mut self.runs, &self.options)?;
        }
        merged
    }

    fn merge(&mut self, format: OutputFormat, sink: &mut dyn ByteSink) -> Result<()> {
        let (env, budget) = (self.env, self.env.budget);
        let threads = if env.counters.reading.total.get() > WORTH_A_WRITER { budget.threads.min(2) } else { 1 };
        let readers = self.runs.iter_mut().map(|run| Box::new(run) as _).collect();
        let mut range = Some(RangeMerge { keys: KeyRange::default(), readers, weight: 0 });
        let output = OrderedOutput { threads, backlog: 3 * budget.io_size() };
        write_ranges(&env, output, || Ok(range.take()), format, &Gauge::default(), sink).map(drop)
    }
}

pub(crate) enum TextInputs<'a> {
    Open(TextMerge<'a>),
    /// Memory or descriptors did not allow all to be open at once, so they were merged in groups into these runs.
    Merged(Vec<Segment>),
}

pub(crate) fn merge_text<'a>(
    env: SortEnv<'a>,
    options: SortOptions<'a>,
    sources: impl ExactSizeIterator<Item = Result<Source<'a>>>,
) -> Result<TextInputs<'a>> {
    let (budget, count) = (env.budget, sources.len());
    let (memory, batch_size) = (budget.merge_memory(0), leaf_batch_size(budget.batch_size(), count));
    // An input takes two batches with their slots, and a chunk of at least that size again.
    let fan_in = budget.fan_in.min(limits::available_descriptors()).min(memory / (8 * batch_size.max(2 << 10))).max(2);
    let chunk_size = (memory / 4 / fan_in.min(count)).clamp(batch_size, 64 << 10);
    let (mut sources, mut stored, mut tally) = (sources.enumerate(), Vec::new(), InputTally::default());
    while sources.len() > 0 {
        let (mut group, mut used) = (TextMerge { env, options, runs: Vec::new() }, 0);
        for (number, source) in sources.by_ref().take(fan_in) {
            let source = source?;
            // A group ends when another decompressor like this one would take them past half of the memory.
            let is_last = used + 2 * source.memory > memory / 2;
            used += source.memory;
            group.runs.push(TextRun::new(env, source, number, chunk_size)?);
            if is_last {
                break;
            }
        }
        if group.runs.len() == count {
            return Ok(TextInputs::Open(group));
        }
        stored.push(write_run(&env, |format, writer| group.merge(format, writer))?);
        group.runs.iter().for_each(|run| run.add_to(&mut tally));
    }
    options.check_keys(env.spec, tally).map(|()| TextInputs::Merged(stored))
}
