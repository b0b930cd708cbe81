//! `mr-map-spill`: runs the mapper over its input, and writes the output as sorted, partitioned spills.

use std::path::{Path, PathBuf};

use super::SPILL_FORM;
use crate::bail;
use crate::record::split::Split;
use crate::record::{Chunks, Input, Source};
use crate::sort::{Engine, Intake, Resources, SortedBuffer, Sorter, Tally};
use crate::spec::Spec;
use crate::spill::folder::SpillFolder;
use crate::spill::holding::{Holding, Id, Outcome};
use crate::spill::{Description, SpillFiles};
use crate::sys::command::UserCommand;
use crate::sys::{Result, limits};

pub struct MapTask {
    pub spec: Spec,
    pub input: MapInput,
    pub mapper: Option<UserCommand>,
    /// A folder, or `-` for one spill on standard output.
    pub output: PathBuf,
}

pub enum MapInput {
    Split(Split),
    /// These count as the only split of a plan of their own.
    Whole(Vec<Input>),
}

struct Map<'a> {
    engine: Engine<'a>,
    mapper: Option<&'a UserCommand>,
    inputs: Vec<Input>,
    /// The size of the map's output, if it is known.
    size: Option<u64>,
    holding: Holding,
}

pub fn run(task: &MapTask, resources: &Resources) -> Result<()> {
    let (inputs, plan, split, splits) = match &task.input {
        MapInput::Whole(inputs) => (inputs.clone(), Id::random(), 1, 1),
        MapInput::Split(split) if split.framing == task.spec.framing => {
            (split.inputs(), Id(split.plan), split.number, split.count)
        }
        MapInput::Split(_) => {
            bail!("the split was cut for other records; give -z to both mr-split and this, or to neither")
        }
    };
    let engine = Engine::new(&task.spec, resources);
    let size = super::probe(&inputs, &engine.counters.reading)?.filter(|_| task.mapper.is_none());
    let holding = Holding { plan, split, splits, attempt: Id::random(), first_piece: 0, last_piece: 0, outcome: None };
    let map = Map { engine, mapper: task.mapper.as_ref(), inputs, size, holding };
    if task.output.as_os_str() == "-" { map.write_stream(&task.output) } else { map.write_folder(&task.output) }
}

impl Map<'_> {
    /// Each sort buffer becomes one spill.
    fn write_folder(mut self, path: &Path) -> Result<()> {
        // A thread that spills holds three descriptors.
        self.engine.budget.threads = self.engine.budget.threads.min(limits::spare_descriptors() / 3).max(1);
        let folder = SpillFolder::create(path)?;
        let spill = |buffer: &SortedBuffer, outcome| {
            let (piece, files) = folder.add()?;
            files.write(&self.describe(piece, outcome), |writer| self.engine.write_buffer(buffer, SPILL_FORM, writer))
        };
        let mut intake = Intake::new(self.engine, self.holding.split, self.size);
        self.read(|chunks, is_last| intake.absorb(chunks, is_last, &|buffer| spill(buffer, None)))?;
        let (mut buffers, tally) = intake.finish()?;
        if buffers.is_empty() {
            buffers.push(SortedBuffer::empty()?);
        }
        let outcome = self.outcome(tally, folder.count() + buffers.len() as u32)?;
        self.engine.spill_all(buffers, &|buffer| spill(buffer, Some(outcome)))?;
        folder.publish()
    }

    fn write_stream(self, name: &Path) -> Result<()> {
        let files = SpillFiles::create(name)?;
        let mut sorter = Sorter::new(self.engine, self.holding.split, self.size);
        self.read(|chunks, is_last| sorter.absorb(chunks, is_last))?;
        let sorted = sorter.finish()?;
        files.write(&self.describe(0, Some(self.outcome(sorted.tally, 1)?)), |writer| sorted.write(SPILL_FORM, writer))
    }

    /// Gives the map's output to `absorb`, saying with each part whether it is the last.
    fn read(&self, mut absorb: impl FnMut(Chunks, bool) -> Result<()>) -> Result<()> {
        let (framing, progress) = (self.engine.spec.framing, &self.engine.counters.reading.done);
        let Some(mapper) = self.mapper else {
            return absorb(Chunks::of_inputs(framing, &self.inputs, true, progress), true);
        };
        // A mapper never spans files, so that MR_INPUT_FILE is right for every record.
        for (number, input) in (1..).zip(&self.inputs) {
            let records = Chunks::of_inputs(framing, std::slice::from_ref(input), true, progress);
            mapper.clone().with_variable("MR_INPUT_FILE", input.path()).pipe_through(
                |mapper_input| super::copy_records(records, mapper_input),
                |output| {
                    absorb(
                        Chunks::of_source(framing, Source::plain("the mapper's output", output)),
                        number == self.inputs.len(),
                    )
                },
            )?;
        }
        Ok(())
    }

    fn outcome(&self, tally: Tally, pieces: u32) -> Result<Outcome> {
        let Tally { records, has_key_fields } = tally;
        // With several splits, only the reduce can tell.
        if !has_key_fields && records > 0 && self.holding.splits == 1 {
            return super::refuse_absent_key(self.engine.spec);
        }
        Ok(Outcome { pieces, records, has_key_fields })
    }

    fn describe(&self, piece: u32, outcome: Option<Outcome>) -> Description {
        let holding = Holding { first_piece: piece, last_piece: piece, outcome, ..self.holding };
        Description { spec: self.engine.spec.clone(), only_partition: None, holds: vec![holding] }
    }
}
