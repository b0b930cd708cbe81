//! `mr-sort`: the stages in one process.

use std::path::Path;
use std::time::{Duration, Instant};

use super::map::{Map, MapSource};
use super::result::SortResult;
use crate::counters::Counters;
use crate::error::Result;
use crate::record::{Chunks, Input, InputFormat, Source};
use crate::sort::{OutputFormat, Resources, SortEnv, SortOptions, Sorted, Sorter};
use crate::spec::{Fold, Side, Spec};
use crate::spill::SpillSet;
use crate::stream::connect;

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
    /// The directory that every run is to be left in.
    pub kept_spills: Option<&'a Path>,
}

impl<'a> WholeSort<'a> {
    /// Gives the result to `deliver`. Returns how long it was until the last input had been read and sorted into runs.
    pub(crate) fn run(
        &self,
        resources: &'a Resources,
        deliver: impl FnOnce(SortResult) -> Result<()>,
    ) -> Result<Duration> {
        let (start, env) = (Instant::now(), SortEnv::new(self.spec, resources));
        let sorted = match self.second_order {
            None => self.sort(env, self.entry_limit())?,
            Some(_) => self.sort(env.with_half_the_memory(), None)?,
        };
        let reading_time = if self.only_merges { Duration::ZERO } else { start.elapsed() };
        match &self.second_order {
            None => {
                let is_sorted_here = !self.only_merges && self.kept_spills.is_none();
                let keeps_all = self.spec.fold == Fold::None && self.output_format == OutputFormat::Records;
                deliver(self.result(sorted, self.output_format, is_sorted_here && keeps_all))?;
            }
            Some(spec) => {
                let counters = &Counters::default();
                let env = SortEnv { counters, ..SortEnv::new(spec, resources).with_half_the_memory() };
                let format = match self.output_format {
                    OutputFormat::WithPositions => OutputFormat::WithoutPositions,
                    _ => OutputFormat::Records,
                };
                deliver(self.result(self.sort_again(sorted, env)?, format, true))?;
            }
        }
        Ok(reading_time)
    }

    /// `keeps_all` says that every record which the sorter counted is a record of the result.
    fn result<'s>(&self, sorted: Sorted<'s>, format: OutputFormat, keeps_all: bool) -> SortResult<'s>
    where
        'a: 's,
    {
        let count = (keeps_all && self.limit.is_none()).then_some(sorted.tally.records);
        SortResult { spec: self.spec, sorted, format, limit: self.limit, count }
    }

    /// Fails with [`crate::ErrorKind::Negative`] if `input` is out of order.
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
            let source = MapSource {
                inputs: inputs.into(),
                input_format: input_format.clone(),
                split: None,
                mapper: None,
                side: Side::Left,
            };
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
    fn sort_again<'s>(&self, first: Sorted, env: SortEnv<'s>) -> Result<Sorted<'s>> {
        let mut sorter = Sorter::with_options(env, SortOptions { limit: self.entry_limit(), ..SortOptions::default() });
        connect(
            |records| first.write(self.output_format, records),
            |records| sorter.ingest(Chunks::of_source(env.spec.framing, Source::plain("the result", records)), true),
        )?;
        sorter.finish()
    }
}
