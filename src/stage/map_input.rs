//! The first half of a map: it reads the inputs, and passes them through the mapper.

use std::io::Read;

use super::command::StageCommand;
use super::copy::{Counting, copy_records, probe};
use super::{counter, part};
use crate::counters::Counters;
use crate::error::{Remedy, Result, bail, shown};
use crate::record::{Chunks, Input, InputFormat, Source, Split};
use crate::spec::{Side, Spec};
use crate::storage::change_time_of;
use crate::stream::ByteSink;

pub(crate) struct MapSource {
    pub inputs: Vec<Input>,
    pub input_format: InputFormat,
    /// The split that `inputs` are. Without one, they count as the only split of a plan of their own.
    pub split: Option<Split>,
    pub mapper: Option<StageCommand>,
    /// Which input of a join this is. Anything else is the left.
    pub side: Side,
}

impl MapSource {
    /// Gives the records to `ingest`, and says with each input whether it is the last. Returns a checksum of what the
    /// mapper wrote, by which two runs of it can be told apart.
    pub(crate) fn read(&self, counters: &Counters, ingest: impl FnMut(Chunks, bool) -> Result<()>) -> Result<u32> {
        // A range is checked against its plan when it is opened, and could still be written over while it is read.
        let ranges = self.inputs.iter().filter(|input| matches!(input, Input::Range(_)));
        let before: Vec<_> = ranges.map(|input| (input.path(), change_time_of(input.path()))).collect();
        // A change comes first, since it may be the cause of a bad record.
        let read = self.read_unchecked(counters, ingest);
        match before.iter().find(|(path, time)| change_time_of(path).is_some_and(|now| Some(now) != *time)) {
            Some((path, _)) => bail!("{} has changed while it was being read; split it again", shown(path)),
            None => read,
        }
    }

    fn read_unchecked(&self, counters: &Counters, mut ingest: impl FnMut(Chunks, bool) -> Result<()>) -> Result<u32> {
        let (input_format, framing) = (&self.input_format, self.input_format.framing);
        let Some(mapper) = &self.mapper else {
            return ingest(Chunks::of_inputs(input_format, &self.inputs, counters), true).map(|()| 0);
        };
        let mapper = with_header(mapper, input_format);
        let mut crc = crc32fast::Hasher::new();
        // A mapper never spans files, so that MR_INPUT_FILE is right for every record.
        for (number, input) in (1..).zip(&self.inputs) {
            let feed = |mapper_input: &mut dyn ByteSink| {
                let mut counted = Counting::new(mapper_input, framing);
                let fed =
                    copy_records(Chunks::of_inputs(input_format, std::slice::from_ref(input), counters), &mut counted);
                counters.tally(counter::MAP_INPUT_RECORDS, counted.records);
                fed
            };
            mapper.with(|process| process.with_variable("MR_INPUT_FILE", input.path())).pipe_through(
                feed,
                |output| {
                    let output =
                        input_format.limiting(Source::plain("the mapper's output", Checksummed(output, &mut crc)));
                    ingest(Chunks::of_source(framing, output), number == self.inputs.len())
                },
            )?;
        }
        Ok(crc.finalize())
    }

    /// The header of the part of a map that sorts nothing. Only the first has one, since the parts are concatenated.
    /// It is as it was read, since the spec's may say that the records are sorted.
    pub(super) fn header(&self, spec: &Spec) -> &[u8] {
        let has_header = spec.header.is_some() && self.split.as_ref().is_none_or(|split| split.number == 1);
        self.input_format.first.as_ref().filter(|_| has_header).map_or(&[], |first| first.text.bytes())
    }

    /// Writes the records in the order in which they come.
    pub(super) fn copy_to(&self, part: &mut Counting, counters: &Counters) -> Result<()> {
        probe(&self.inputs, &counters.reading)?;
        self.read(counters, |chunks, _| copy_records(chunks, part))?;
        self.tally(part.records, part.bytes, counters);
        Ok(())
    }

    pub(super) fn check_framing(&self, spec: &Spec) -> Result<()> {
        if self.split.as_ref().is_some_and(|split| split.framing != spec.framing) {
            bail!(Remedy::SplitWithSameFraming => "the split was cut for other records");
        }
        Ok(())
    }

    pub(super) fn tally(&self, records: u64, bytes: u64, counters: &Counters) {
        counters.tally(counter::MAP_INPUT_BYTES, counters.reading.done.get());
        counters.tally(counter::MAP_INPUT_RECORDS, if self.mapper.is_none() { records } else { 0 });
        counters.tally(counter::MAP_OUTPUT_RECORDS, records);
        counters.tally(counter::MAP_OUTPUT_BYTES, bytes);
    }
}

/// A mapper is not fed the header, so it finds the last line of that in a variable.
pub(crate) fn with_header(mapper: &StageCommand, input_format: &InputFormat) -> StageCommand {
    mapper.with(|process| process.with_variable("MR_HEADER", input_format.last_header_line()))
}

struct Checksummed<'a, R>(R, &'a mut crc32fast::Hasher);

impl<R: Read> Read for Checksummed<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }
}

/// Writes the records unsorted, for `--map-only`.
pub(crate) fn run_unsorted(
    source: &MapSource,
    spec: &Spec,
    counters: &Counters,
    sink: &mut dyn ByteSink,
) -> Result<()> {
    source.check_framing(spec)?;
    part::write_records(spec, source.header(spec), false, counters, sink, |part| source.copy_to(part, counters))
}
