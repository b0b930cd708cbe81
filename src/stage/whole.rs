//! `mr-sort`: the stages in one process, and what is done to the result on its way out.

use std::path::Path;
use std::time::{Duration, Instant};

use super::map::{Map, MapSource};
use crate::counters::Counters;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Locale, explain};
use crate::memory::Buffer;
use crate::record::{Chunks, Input, InputFormat, Restorer, Source};
use crate::sort::{OutputFormat, Resources, SortEnv, SortOptions, Sorted, Sorter};
use crate::spec::{LineKind, Preset, Spec};
use crate::spill::SpillSet;
use crate::stream::{ByteSink, connect};

pub(crate) struct WholeSort<'a> {
    pub spec: &'a Spec,
    pub inputs: &'a [Input],
    /// The size of all the inputs, if that is known.
    pub input_size: Option<u64>,
    pub input_format: &'a InputFormat,
    pub only_merges: bool,
    pub output_format: OutputFormat,
    /// The order that the result is then put in.
    pub second_order: Option<Spec>,
    /// How many records of the result are wanted.
    pub limit: Option<u64>,
    pub explains: bool,
    /// The directory that every run is to be left in.
    pub kept_spills: Option<&'a Path>,
}

impl<'a> WholeSort<'a> {
    /// Returns how long it was until the last input had been read and sorted into runs.
    pub(crate) fn run(&self, resources: &'a Resources, sink: &mut dyn ByteSink) -> Result<Duration> {
        let (start, env) = (Instant::now(), SortEnv::new(self.spec, resources));
        let sorted = match self.second_order {
            None => self.sort(env, self.entry_limit())?,
            Some(_) => self.sort(env.with_half_the_memory(), None)?,
        };
        let reading_time = if self.only_merges { Duration::ZERO } else { start.elapsed() };
        let restorer = Restorer::new(self.spec);
        let mut finishing = Finishing { sort: self, sink, restorer, has_begun: false, left: self.limit };
        let written = match &self.second_order {
            None => sorted.write(self.output_format, &mut finishing),
            Some(spec) => self.sort_again(sorted, SortEnv::new(spec, resources), &mut finishing),
        };
        match written {
            // The sink cancels the merge once it has had enough records.
            Err(error) if error.kind() == ErrorKind::Cancelled && finishing.left == Some(0) => Ok(reading_time),
            written => written.and_then(|()| finishing.begin()).map(|()| reading_time),
        }
    }

    /// Fails with [`ErrorKind::Negative`] if `input` is out of order.
    pub(crate) fn check(&self, input: &Input, resources: &Resources) -> Result<()> {
        let sorter = Sorter::with_options(SortEnv::new(self.spec, resources), self.options(None));
        sorter.check(self.input_format.open(input, &resources.counters)?)
    }

    /// How many entries the result needs. That is not known if comments come before the records.
    fn entry_limit(&self) -> Option<u64> {
        self.limit.filter(|_| self.spec.preset.is_none_or(|preset| !preset.rules().has_comments))
    }

    fn options(&self, limit: Option<u64>) -> SortOptions<'a> {
        let (requires_keys, input_format) = (self.spec.requires_keys(), Some(self.input_format));
        SortOptions { tag: 0, input_size: self.input_size, limit, requires_keys, input_format }
    }

    fn sort(&self, env: SortEnv<'a>, limit: Option<u64>) -> Result<Sorted<'a>> {
        let (inputs, input_format) = (self.inputs, self.input_format);
        if let Some(dir) = self.kept_spills {
            let source =
                MapSource { inputs: inputs.into(), input_format: input_format.clone(), split: None, mapper: None };
            Map::new(&source, None, env, self.options(None)).write_dir(dir, "mr-sort")?;
            return Ok(Sorted::of_segments(env, SpillSet::open(&[dir.into()], env.scratch)?.segments(None)?));
        }
        let mut sorter = Sorter::with_options(env, self.options(limit));
        if self.only_merges {
            return sorter.merge(inputs.iter().map(|input| input_format.open(input, env.counters)));
        }
        sorter.ingest(Chunks::of_inputs(input_format, inputs, env.counters), true)?;
        sorter.finish()
    }

    /// Sorts the result of the first sort while that is being merged. Each of the two has half of the memory.
    fn sort_again(&self, first: Sorted, env: SortEnv, sink: &mut dyn ByteSink) -> Result<()> {
        let own_counters = Counters::default();
        let env = SortEnv { counters: &own_counters, ..env.with_half_the_memory() };
        let mut sorter = Sorter::with_options(env, SortOptions { limit: self.entry_limit(), ..SortOptions::default() });
        connect(
            |records| first.write(self.output_format, records),
            |records| sorter.ingest(Chunks::of_source(env.spec.framing, Source::plain("the result", records)), true),
        )?;
        sorter.finish()?.write(OutputFormat::Records, sink)
    }
}

/// A sink for whole records. It writes the header first, stops at the limit, and underlines keys for `--debug`.
struct Finishing<'a> {
    sort: &'a WholeSort<'a>,
    sink: &'a mut dyn ByteSink,
    restorer: Restorer,
    has_begun: bool,
    left: Option<u64>,
}

impl Finishing<'_> {
    /// The header waits for the first record, so that bad input leaves no output.
    fn begin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            Ok(())
        } else {
            self.sink.write(self.sort.spec.header_of_part(0))
        }
    }
}

impl ByteSink for Finishing<'_> {
    fn write(&mut self, mut records: &[u8]) -> Result<()> {
        self.begin()?;
        let (spec, all) = (self.sort.spec, records);
        let scanner = || spec.output_framing().scanner();
        if let Some(left) = &mut self.left {
            let (rules, mut start) = (spec.preset.filter(|_| !spec.is_aggregated()).map(Preset::rules), 0);
            let is_record = |&end: &usize| {
                rules.is_none_or(|rules| {
                    rules.kind_of(&all[std::mem::replace(&mut start, end)..end]) == LineKind::Record
                })
            };
            let (end, count) = scanner().ends(all).filter(is_record).zip(1..=*left).last().unwrap_or_default();
            let len = if count == *left { end } else { all.len() };
            (*left, records) = (*left - count, &all[..len]);
        }
        if self.sort.explains {
            let (padded, mut explained, mut start) = (Buffer::from(records), Vec::new(), 0);
            let locale = Locale::of(spec)?;
            for end in scanner().ends(all).take_while(|&end| end <= records.len()) {
                explain(
                    spec,
                    locale,
                    padded.padded().slice(std::mem::replace(&mut start, end)..end - 1),
                    &mut explained,
                );
            }
            self.sink.write(&explained)?;
        } else {
            self.restorer.write(records, self.sink)?;
        }
        if self.left == Some(0) { Err(Error::cancelled()) } else { Ok(()) }
    }
}
