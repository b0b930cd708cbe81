//! `mr-sort`: the stages in one process, and what is done to the result on its way out.

use std::path::Path;
use std::time::{Duration, Instant};

use super::map::{self, MapSource};
use crate::key::{Locale, explain};
use crate::record::{Chunks, Input, Reading, Source, restoring_line_ends};
use crate::sort::{Budget, Engine, Form, Resources, Sorter};
use crate::spec::Spec;
use crate::spill::SpillSet;
use crate::sys::bytes::Buffer;
use crate::sys::counters::Counters;
use crate::sys::output::{Outlet, Output};
use crate::sys::stdio::Stream;
use crate::sys::{Context, Error, Result, threads};

pub struct WholeSort<'a> {
    pub spec: &'a Spec,
    pub inputs: &'a [Input],
    /// Of all the inputs, if that is known.
    pub size: Option<u64>,
    pub reading: &'a Reading,
    pub only_merges: bool,
    pub form: Form,
    /// The order that the result is then put in.
    pub second_order: Option<Spec>,
    /// How many records of the result are wanted.
    pub limit: Option<u64>,
    pub explains: bool,
    /// The folder that every run is to be left in.
    pub kept_spills: Option<&'a Path>,
}

impl WholeSort<'_> {
    /// Returns how long it was until the last input had been read and sorted into runs.
    pub fn run(&self, resources: &Resources, outlet: &mut dyn Outlet) -> Result<Duration> {
        let mut finishing = Finishing { sort: self, outlet, has_begun: false, left: self.limit };
        let (engine, mut reading_time) = (Engine::new(self.spec, resources), Duration::ZERO);
        let outcome = match &self.second_order {
            None => self.sort(engine, self.limit, &mut finishing, &mut reading_time),
            Some(spec) => self.sort_twice(engine, spec, resources, &mut finishing, &mut reading_time),
        };
        match outcome {
            // That is how the merge is stopped once enough has been written.
            Err(Error::Cancelled) if finishing.left == Some(0) => {}
            outcome => outcome.and_then(|()| finishing.begin())?,
        }
        Ok(reading_time)
    }

    fn sort(
        &self,
        engine: Engine,
        limit: Option<u64>,
        outlet: &mut dyn Outlet,
        reading_time: &mut Duration,
    ) -> Result<()> {
        if self.only_merges {
            return engine.merge_text(self.inputs, self.reading, outlet);
        }
        let start = Instant::now();
        if let Some(folder) = self.kept_spills {
            let source =
                MapSource { inputs: self.inputs.into(), reading: self.reading.clone(), split: None, mapper: None };
            map::spill_for_sort(&source, engine, self.size, folder)?;
            *reading_time = start.elapsed();
            return engine.merge(SpillSet::open(&[folder.into()], engine.scratch)?.segments(None)?, self.form, outlet);
        }
        let mut sorter = Sorter::new(engine, 0, self.size).wanting_first(limit);
        sorter.absorb(Chunks::of_inputs(self.reading, self.inputs, engine.counters), true)?;
        let sorted = sorter.finish()?;
        if self.spec.requires_keys() {
            sorted.tally.fields.require_all(sorted.tally.records, self.spec, Some(self.reading))?;
        }
        *reading_time = start.elapsed();
        sorted.write(self.form, outlet)
    }

    /// The first sort's output is piped into the second, and they share the memory.
    fn sort_twice(
        &self,
        first: Engine,
        spec: &Spec,
        resources: &Resources,
        outlet: &mut dyn Outlet,
        reading_time: &mut Duration,
    ) -> Result<()> {
        let (budget, own_counters) = (Budget { memory: first.budget.memory / 2, ..first.budget }, Counters::default());
        let mut sorter =
            Sorter::new(Engine { budget, counters: &own_counters, ..Engine::new(spec, resources) }, 0, None)
                .wanting_first(self.limit);
        let (reader, writer) = std::io::pipe().context(|| "cannot make a pipe")?;
        std::thread::scope(|scope| {
            let produce = move || {
                self.sort(Engine { budget, ..first }, None, &mut Output::stream("a pipe", writer), reading_time)
            };
            let producer =
                std::thread::Builder::new().spawn_scoped(scope, produce).context(|| "cannot start a thread")?;
            let absorbed =
                sorter.absorb(Chunks::of_source(spec.framing, Source::plain("a pipe", Stream::new(reader))), true);
            absorbed.and(threads::join(producer))
        })?;
        sorter.finish()?.write(Form::Records, outlet)
    }
}

/// Puts the header first, stops at the limit, and explains. It is given whole records.
struct Finishing<'a> {
    sort: &'a WholeSort<'a>,
    outlet: &'a mut dyn Outlet,
    has_begun: bool,
    left: Option<u64>,
}

impl Finishing<'_> {
    /// The header waits for the first record, so that bad input leaves no output.
    fn begin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            Ok(())
        } else {
            self.outlet.write(self.sort.spec.header_of_part(0))
        }
    }
}

impl Outlet for Finishing<'_> {
    fn write(&mut self, mut records: &[u8]) -> Result<()> {
        self.begin()?;
        let (spec, all) = (self.sort.spec, records);
        let scanner = || spec.output_framing().scanner();
        if let Some(left) = &mut self.left {
            let (count, len) = scanner().ends(all).zip(1..=*left).last().map_or((0, 0), |(end, count)| (count, end));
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
            self.outlet.write(&explained)?;
        } else {
            restoring_line_ends(spec, self.outlet, |outlet| outlet.write(records))?;
        }
        if self.left == Some(0) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
