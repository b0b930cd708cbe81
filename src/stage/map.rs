//! `mr-map-spill`: runs the mapper over its input, and writes the output as sorted, partitioned spills.

use std::path::Path;

use super::command::StageCommand;
use super::copy::probe;
pub(crate) use super::map_input::{MapSource, run_unsorted, with_header};
use super::{combine, counter};
use crate::encode::FieldsSeen;
use crate::error::Result;
use crate::id::Id;
use crate::os::limits;
use crate::sort::{InputTally, Resources, SortEnv, SortOptions, Sorted, Sorter};
use crate::spec::Spec;
use crate::spill::{Description, MapOutcome, Provenance, SpillDir, SpillFiles};

/// `output` is a directory, or `-` for one spill on standard output. Returns the checksum of [`MapSource::read`].
pub(crate) fn run(
    source: &MapSource,
    spec: &Spec,
    combiner: Option<&StageCommand>,
    output: &Path,
    resources: &Resources,
) -> Result<u32> {
    source.check_framing(&spec.of_side(source.side))?;
    let env = combine::env_beside(combiner, SortEnv::new(spec, resources))?;
    let input_size = probe(&source.inputs, &env.counters.reading)?.filter(|_| source.mapper.is_none());
    // If there are several splits, only a reduce can tell that a key is in none of them.
    let requires_keys = source.split.as_ref().is_none_or(|split| split.count == 1);
    let map = Map::new(source, combiner, env, SortOptions { input_size, requires_keys, ..SortOptions::default() });
    if output.as_os_str() == "-" { map.write_stream(output) } else { map.write_dir(output, "mr-map-spill") }
}

pub(super) struct Map<'a> {
    source: &'a MapSource,
    combiner: Option<&'a StageCommand>,
    env: SortEnv<'a>,
    /// The spec of the source's records, which in a join is not that of the spills.
    source_spec: Spec,
    options: SortOptions<'a>,
    provenance: Provenance,
}

impl<'a> Map<'a> {
    pub(super) fn new(
        source: &'a MapSource,
        combiner: Option<&'a StageCommand>,
        env: SortEnv<'a>,
        options: SortOptions<'a>,
    ) -> Self {
        let (plan, split, splits) =
            source.split.as_ref().map_or((Id::random(), 1, 1), |split| (Id(split.plan), split.number, split.count));
        let (attempt, (first_piece, last_piece, outcome, has_losses)) = (Id::random(), Default::default());
        let provenance = Provenance { plan, split, splits, attempt, first_piece, last_piece, outcome, has_losses };
        let options = SortOptions { tag: split, ..options };
        Self { source, combiner, env, source_spec: env.spec.of_side(source.side), options, provenance }
    }

    /// Writes each sort buffer as a spill of its own, in a directory that is marked as the output of `program`.
    pub(super) fn write_dir(mut self, path: &Path, program: &'static str) -> Result<u32> {
        let (budget, descriptors_per_thread) = (&mut self.env.budget, if self.combiner.is_some() { 8 } else { 3 });
        budget.threads = budget.threads.min(limits::available_descriptors() / descriptors_per_thread).max(1);
        let (one_thread, dir) =
            (SortEnv { budget: budget.share(budget.threads), ..self.env }, SpillDir::create(path, program)?);
        let spill = |run: Sorted, outcome| {
            let (piece, files) = dir.add()?;
            self.write_piece(one_thread, files, piece, outcome, run)
        };
        let spill_early = |run: Sorted| spill(run, None);
        let (sorted, checksum) = self.sort(Sorter::with_options(self.env, self.options).spilling_with(&spill_early))?;
        let tally = sorted.tally;
        sorted.spill_all(|runs| {
            let outcome = self.outcome(tally, dir.count() + runs as u32);
            move |run: Sorted| spill(run, Some(outcome))
        })?;
        dir.publish().map(|()| checksum)
    }

    fn write_stream(self, name: &Path) -> Result<u32> {
        let files = SpillFiles::create(name)?;
        let (sorted, checksum) = self.sort(Sorter::with_options(self.env, self.options))?;
        self.write_piece(self.env, files, 0, Some(self.outcome(sorted.tally, 1)), sorted).map(|()| checksum)
    }

    fn sort<'s>(&'s self, mut sorter: Sorter<'s>) -> Result<(Sorted<'s>, u32)> {
        sorter.continue_with(&self.source_spec, &self.source.input_format)?;
        let checksum = self.source.read(self.env.counters, |chunks, is_last| sorter.ingest(chunks, is_last))?;
        Ok((sorter.finish()?, checksum))
    }

    fn outcome(&self, InputTally { records, bytes, mut fields }: InputTally, pieces: u32) -> MapOutcome {
        // If the only split needs no keys, a reduce must not ask for them either.
        fields.add(FieldsSeen::all_if(self.provenance.splits == 1 && !self.options.requires_keys));
        self.source.tally(records, bytes, self.env.counters);
        self.env.counters.tally(counter::MAP_SPILLS, pieces.into());
        let (has_key_fields, fields_seen) = fields.stored();
        MapOutcome { pieces, records, has_key_fields, fields_seen }
    }

    /// Writes one spill of the map's output. `env` is for sorting what the combiner makes of it.
    fn write_piece(
        &self,
        env: SortEnv,
        files: SpillFiles,
        piece: u32,
        outcome: Option<MapOutcome>,
        run: Sorted,
    ) -> Result<()> {
        let provenance = Provenance { first_piece: piece, last_piece: piece, outcome, ..self.provenance };
        let description = Description { spec: env.spec.clone(), only_partition: None, holds: vec![provenance] };
        files.write(&description, |writer| combine::write_run(env, self.combiner, run, writer))
    }
}
