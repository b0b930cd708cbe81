//! Turns a request into a job: checks it, plans it, and keeps all that it needs in its folder.

use std::path::{Path, PathBuf};

use super::commit::{self, Staging};
use super::folder::{JobFolder, StateFolder, microseconds_now};
use super::inputs::{self, Inputs};
use super::journal::History;
use super::settings::{self, Conditions, Settings};
use super::{control, files};
use crate::bail;
use crate::cluster::message::{AttemptId, Plan, TaskId};
use crate::cluster::task_variables;
use crate::record::split::FileRange;
use crate::spec::{Fold, Partitioner};
use crate::stage::combine;
use crate::stage::command::Role;
use crate::stage::sample::{Grain, Sampler};
use crate::stage::task::Recipe;
use crate::sys::checksum::Checksum;
use crate::sys::command::UserCommand;
use crate::sys::text::{Text, to_json};
use crate::sys::{Context, Result, cleanup, shown, stdio};

pub struct Request {
    pub inputs: Vec<PathBuf>,
    /// If given, there is a map for each of these, and `inputs` are not planned.
    pub ranges: Option<Vec<FileRange>>,
    pub output: PathBuf,
    /// Its partitions are settled here, unless `has_partitions`.
    pub recipe: Recipe,
    pub has_partitions: bool,
    pub total_order: bool,
    pub split_size: Option<u64>,
    pub files: Vec<PathBuf>,
    pub variables: Vec<(Text, Text)>,
    pub conditions: Conditions,
    pub is_queued: bool,
}

impl Request {
    /// The splits, and the recipe with its number of partitions.
    pub(super) fn plan(&self, inputs: &mut Inputs) -> Result<(Plan, Recipe)> {
        let mut recipe = self.recipe.clone();
        if recipe.combiner.is_some() {
            combine::check_spec(&recipe.spec)?;
        }
        if let Some(ranges) = &self.ranges {
            return Ok((Plan::of_ranges(ranges, recipe.spec.framing)?, recipe));
        }
        // Where files may be cut depends on their total size and on the header, so they are first listed whole.
        let whole = inputs.plan(u64::MAX / 4, &recipe.reading, &self.output)?;
        let header = inputs.header(&whole.splits, &recipe.reading)?;
        recipe.reading.adopt(header, &mut recipe.spec, recipe.mapper.is_some())?;
        let total = whole.splits.iter().flat_map(|planned| &planned.split.ranges).map(|range| range.len()).sum();
        if !self.has_partitions && !recipe.map_only {
            recipe.spec.partitions = inputs::default_partitions(total);
        }
        let size = self.split_size.unwrap_or(inputs::default_split_size(total));
        if total / size > 10_000_000 {
            bail!("splits of {size} bytes would make over ten million maps; raise --split-size, as in 64M");
        }
        Ok((inputs.plan(size, &recipe.reading, &self.output)?, recipe))
    }

    /// What a cut for `--total-order` may fall between.
    pub(super) fn grain(&self) -> Grain {
        let Recipe { spec, reducer, combiner, .. } = &self.recipe;
        match spec.partitioner {
            Partitioner::Hash { keys } if reducer.is_some() => Grain::Keys(keys),
            _ if combiner.is_some() || spec.fold != Fold::None => Grain::Keys(spec.cut_keys()),
            _ => Grain::Records,
        }
    }

    /// With `resume`, the latest job with this output is taken up if it is the same job. `warn` hears if it is not.
    pub fn submit(&self, state: &StateFolder, resume: bool, warn: impl Fn(String)) -> Result<JobFolder> {
        let output = real_path(&self.output)?;
        let with_settings = |job: JobFolder| Some((job.settings().ok()?, job));
        let same_output = resume
            .then(|| state.jobs())
            .into_iter()
            .flatten()
            .filter_map(with_settings)
            .filter(|(old, _)| old.output.path() == output);
        let earlier = same_output.max_by_key(|(old, _)| old.submitted);
        if earlier.is_none() {
            commit::check_output(&output, self.conditions.overwrites)?;
        }

        // Until it is complete, the folder goes with any failure or signal.
        state.reclaim_drafts();
        let (job, _lock) = state.create_job()?;
        let draft = cleanup::Doomed::new(job.path.clone());
        let mut inputs = Inputs::open(&self.inputs, &self.conditions.cluster, Some(&job.saved_inputs()))?;
        let mut settings = self.settings(&job, &output, &mut inputs)?;

        if let Some((old, old_job)) = earlier {
            let is_same = old.identity == settings.identity;
            let is_committed = commit::is_committed(&old, &History::of(&old_job)?);
            if is_same && (is_committed || !control::has_succeeded(&old_job)?) {
                let _lock = old_job.lock()?;
                old_job.save(&Settings { conditions: self.conditions.clone(), is_queued: false, ..old })?;
                return Ok(old_job);
            }
            if is_committed && !self.conditions.overwrites {
                bail!(
                    "{} was made by {} from other inputs or settings; give --overwrite to replace it",
                    shown(&self.output),
                    old_job.id
                );
            }
            commit::check_output(&output, self.conditions.overwrites)?;
            if !control::has_succeeded(&old_job)? {
                control::clean(&old_job, &warn)?;
                warn(format!("the inputs or settings have changed since {}, so the job starts afresh", old_job.id));
            }
        }
        Staging::check_writable(&output)?;
        if self.total_order && settings.recipe.spec.partitions > 1 {
            let cuts = self.sample(&job, &settings, &mut inputs)?;
            if settings.recipe.mapper.is_some() && cuts.iter().all(|cut| cut.bytes().is_empty()) {
                warn("the mapper wrote nothing for a sample of the input, so one part gets all the records".to_owned());
            }
            settings.recipe.spec.partitioner = Partitioner::Cuts(cuts);
        }
        job.save(&settings)?;
        draft.spare();
        Ok(job)
    }

    fn settings(&self, job: &JobFolder, output: &Path, inputs: &mut Inputs) -> Result<Settings> {
        let commands = [&self.recipe.mapper, &self.recipe.combiner, &self.recipe.reducer];
        let files = files::copy(&files::gather(&self.files, commands.into_iter().flatten())?, &job.files())?;
        let (Plan { splits, skipped }, recipe) = self.plan(inputs)?;

        // A saved stream has another path in every job, so its contents stand for it. Stored jobs have hashed this
        // very wording.
        let name = |range: &FileRange| match inputs.saved.get(&range.path) {
            Some(Checksum { len, crc }) => {
                format!("PartSum {{ len: {len}, crc: {crc} }} {} {}", range.start, range.end)
            }
            None => range.to_string(),
        };
        let ranges: Vec<_> = splits
            .iter()
            .map(|planned| (&planned.host, planned.split.ranges.iter().map(name).collect::<Vec<_>>()))
            .collect();
        let mut unnamed = Recipe { reading: recipe.reading.for_identity(), ..recipe.clone() };
        // A job of format version 1 is the same job, and goes on with its own keys.
        unnamed.spec.locale.iter_mut().for_each(|locale| locale.accents_fingerprint = None);
        let identity = twox_hash::XxHash3_64::oneshot(
            to_json(&(&unnamed, self.total_order, &files, &self.variables, ranges)).as_bytes(),
        );
        Ok(Settings {
            version: settings::VERSION,
            submitted: microseconds_now(),
            is_queued: self.is_queued,
            output: Text::new(output),
            recipe,
            files,
            variables: self.variables.clone(),
            splits,
            folders: self
                .inputs
                .iter()
                .filter_map(|input| input.canonicalize().ok().filter(|real| real.is_dir()))
                .map(Text::new)
                .collect(),
            skipped_files: skipped,
            identity,
            conditions: self.conditions.clone(),
        })
    }

    /// The mapper runs on this machine for this, as attempt 0 of the first map.
    fn sample(&self, job: &JobFolder, settings: &Settings, inputs: &mut Inputs) -> Result<Vec<Text>> {
        let folder = cleanup::Doomed::new(job.path.join("sampling"));
        crate::cluster::link_files(&job.files(), folder.path())?;
        let ours = task_variables(&job.id, AttemptId { task: TaskId::Map(0), number: 0 })
            .map(|(name, value)| (Text::new(name), Text::new(value)));
        let prepare = |process: UserCommand| {
            let variables = self.variables.iter().chain(&ours);
            variables.fold(process.in_folder(folder.path().into()), |process, (name, value)| {
                process.with_variable(name, value)
            })
        };
        let mapper = settings.recipe.command(Role::Mapper).map(|mapper| mapper.with(prepare));
        let spec = &settings.recipe.spec;
        inputs.cuts(
            &settings.splits,
            &settings.recipe.reading,
            &Sampler { spec, mapper: mapper.as_ref(), partitions: spec.partitions, grain: self.grain() },
        )
    }
}

/// One name for an output, however it was typed and whether or not it exists yet.
fn real_path(output: &Path) -> Result<PathBuf> {
    if let Ok(real) = output.canonicalize() {
        return Ok(real);
    }
    let output: PathBuf = output.components().collect();
    let (Some(name), true) = (output.file_name(), output.as_os_str() != "-") else {
        bail!("a job writes a folder of parts; give -o its name")
    };
    crate::sys::staged::create_parents(&output)?;
    Ok(stdio::folder_of(&output).canonicalize().context(|| format!("cannot write {}", shown(&output)))?.join(name))
}
