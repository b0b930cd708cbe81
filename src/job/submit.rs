//! Turns a request into a job: checks it, plans it, and keeps all that it needs in its directory.

use std::path::{Path, PathBuf};

use super::dir::microseconds_now;
use super::inputs::{self, Inputs};
use super::named_file::NamedFile;
use super::{
    Change, History, Ignored, JobDir, JobLock, Notice, Notify, RuntimeConfig, Settings, StateDir, commit, control,
    files, mentions,
};
use crate::aggregate::name_columns;
use crate::cluster::{JobFile, PlannedSplit, SplitPlan};
use crate::encode::infer_notation;
use crate::error::{Remedy, Result, bail, shown};
use crate::files::IfSilent;
use crate::join::{FirstRecord, JoinInput, JoinRequest, no_match_message};
use crate::record::{InputFormat, split};
use crate::spec::{Fold, Partitioner, Side, Spec};
use crate::stage::{CutsFile, Grain, JobSpec, RightInput, combine};
use crate::storage::{self, FileRange};
use crate::text::{ByteString, to_json};

pub(crate) struct Request {
    pub inputs: Vec<PathBuf>,
    pub join: Option<JobJoin>,
    /// If given, there is a map for each of these, and `inputs` are not planned.
    pub ranges: Option<Vec<FileRange>>,
    pub output: PathBuf,
    /// Its number of partitions is chosen from the input's size, unless `has_partitions`.
    pub job_spec: JobSpec,
    pub has_partitions: bool,
    pub cuts: Option<CutsFile>,
    pub total_order: bool,
    pub split_size: Option<u64>,
    pub files: Vec<PathBuf>,
    pub variables: Vec<(ByteString, ByteString)>,
    pub runtime: RuntimeConfig,
    pub is_queued: bool,
}

/// The right side of a join. Until the job is planned, its job spec describes just the left.
pub(crate) struct JobJoin {
    pub inputs: Vec<PathBuf>,
    pub right: JoinInput,
    pub request: JoinRequest,
}

impl Request {
    /// The inputs of each side.
    pub(super) fn arguments(&self) -> [&[PathBuf]; 2] {
        [&self.inputs, self.join.as_ref().map_or(&[], |join| &join.inputs)]
    }

    /// Plans the splits, and completes the job spec with the header, the notation and the number of partitions.
    pub(super) fn plan(&self, inputs: &mut Inputs) -> Result<(SplitPlan, JobSpec)> {
        let mut job_spec = self.job_spec.clone();
        if job_spec.combiner.is_some() {
            combine::check_spec(&job_spec.spec)?;
        }
        if let Some(ranges) = &self.ranges {
            return Ok((SplitPlan::of_ranges(ranges, job_spec.spec.framing)?, job_spec));
        }
        let mut whole = self.learn(inputs, Side::Left, &mut job_spec.spec, &mut job_spec.input_format)?;
        if let Some(join) = &self.join {
            whole.extend(self.learn_join(join, inputs, &whole, &mut job_spec)?);
        }
        self.cuts.iter().try_for_each(|cuts| cuts.apply(&mut job_spec.spec))?;
        let total = inputs::ranges_of(&whole).map(FileRange::len).sum();
        if !self.has_partitions && !job_spec.map_only {
            job_spec.spec.partitions = inputs::default_partitions(total);
        }
        let size = self.split_size.unwrap_or(inputs::default_split_size(total));
        if total / size > 10_000_000 {
            bail!(Remedy::RaiseSplitSize => "splits of {size} bytes would make over ten million maps");
        }
        let mut plan = inputs.plan(Side::Left, size, &job_spec.input_format, &self.output)?;
        if let Some(right) = &mut job_spec.right {
            let SplitPlan { splits, skipped } = inputs.plan(Side::Right, size, &right.input_format, &self.output)?;
            (right.left_splits, plan.skipped) = (plan.splits.len() as u32, plan.skipped + skipped);
            plan.splits.extend(splits);
            split::number(plan.splits.iter_mut().map(|planned| &mut planned.split).collect())?;
        }
        Ok((plan, job_spec))
    }

    /// Completes `spec` and `input_format` from the start of one side's files. Returns those files, uncut.
    fn learn(
        &self,
        inputs: &mut Inputs,
        side: Side,
        spec: &mut Spec,
        input_format: &mut InputFormat,
    ) -> Result<Vec<PlannedSplit>> {
        // Where files may be cut depends on their total size and on the header, so they are first listed whole.
        let whole = inputs.plan(side, inputs::UNCUT, input_format, &self.output)?.splits;
        let (header, has_mapper) = (inputs.header(&whole, input_format)?, self.job_spec.mapper.is_some());
        input_format.adopt(header, spec, has_mapper)?;
        name_columns(spec, input_format.names_of_records(has_mapper))?;
        infer_notation(spec, input_format, has_mapper, |inference| {
            inputs.show_first_records(&whole, input_format, |records| inference.observe(records))
        })?;
        Ok(whole)
    }

    /// Makes `job_spec`, which describes the `left` files, that of the join. Returns the right's files, uncut.
    fn learn_join(
        &self,
        join: &JobJoin,
        inputs: &mut Inputs,
        left: &[PlannedSplit],
        job_spec: &mut JobSpec,
    ) -> Result<Vec<PlannedSplit>> {
        let (spec, input_format) = (job_spec.spec.clone(), job_spec.input_format.clone());
        let mut sides = [JoinInput { spec, input_format, first: Default::default() }, join.right.clone()];
        let right = self.learn(inputs, Side::Right, &mut sides[1].spec, &mut sides[1].input_format)?;
        for (JoinInput { spec, input_format, first }, files) in sides.iter_mut().zip([left, &right]) {
            inputs.show_first_records(files, input_format, |records| {
                *first = FirstRecord::of(spec, records);
                records.is_empty()
            })?;
        }
        let (input_format, no_match_message) = (sides[1].input_format.clone(), no_match_message(&sides));
        job_spec.spec = join.request.spec(&sides)?;
        job_spec.right = Some(RightInput { input_format, left_splits: 0, no_match_message });
        Ok(right)
    }

    /// What the split points of a total order may fall between.
    pub(super) fn grain(&self) -> Grain {
        let JobSpec { spec, reducer, combiner, .. } = &self.job_spec;
        match spec.partitioner {
            Partitioner::Hash { keys } if reducer.is_some() => Grain::Keys(keys),
            _ if combiner.is_some() || spec.fold != Fold::None => Grain::Keys(spec.cut_key_count()),
            _ => Grain::Records,
        }
    }

    /// Returns the job, locked. With `resume`, that is the latest job with this output, if it is the same job.
    pub(crate) fn submit(&self, state: &StateDir, resume: bool, ignored: &Ignored, notify: Notify) -> Result<JobLock> {
        let output = storage::output_dir_path(&self.output)?;
        let jobs = if resume { state.jobs() } else { Vec::new() };
        let jobs = jobs.into_iter().filter_map(|job| Some((job.settings().ok()?, job)));
        let earlier = jobs.filter(|(old, _)| old.output.path() == output).max_by_key(|(old, _)| old.submitted);
        if earlier.is_none() {
            commit::check_output(&output, &self.job_spec.part_suffix, self.runtime.overwrites)?;
        }

        state.reclaim_drafts(IfSilent::Refuse);
        let (draft, lock) = state.create_draft()?;
        let mut inputs = Inputs::open(self.arguments(), &self.runtime.cluster, Some(&lock.job.saved_inputs()))?;
        let mut settings = self.settings(&lock.job, &output, &mut inputs, notify)?;
        settings.watch_all_but(ignored);

        if let Some((mut old, old_job)) = earlier {
            old.watch_all_but(ignored);
            let change = old.first_change(&settings, ignored);
            let is_same = change.is_none() && old.identity == self.identity(&settings, &old.files, &inputs);
            let is_committed = commit::is_committed(&old, &History::of(&old_job)?);
            let has_succeeded = control::has_succeeded(&old_job)?;
            if is_same && (is_committed || !has_succeeded) {
                let old_lock = old_job.lock_to_resume()?;
                // Its last run may have sampled the input since the settings were read.
                let old = Settings { runtime: self.runtime.clone(), is_queued: false, ..old_job.settings()? };
                return old_job.save(&old).map(|()| old_lock);
            }
            if is_committed && !self.runtime.overwrites {
                let since = change.as_ref().map_or_default(|change| format!(" ({change})"));
                let ignorable =
                    change.filter(|change| change.can_be_ignored).map(|change| ByteString::new(change.path));
                let (remedy, name, id) = (Remedy::OverwriteOrIgnore(ignorable), shown(&self.output), old_job.id);
                bail!(remedy => "{name} was made by {id} from other inputs or settings{since}");
            }
            commit::check_output(&output, &self.job_spec.part_suffix, self.runtime.overwrites)?;
            if !has_succeeded {
                settings.supersedes = set_aside(&old_job, &old, change, notify)?;
            }
        }
        storage::check_creatable(&output)?;
        lock.job.save(&settings)?;
        draft.keep();
        Ok(lock)
    }

    fn settings(&self, job: &JobDir, output: &Path, inputs: &mut Inputs, notify: Notify) -> Result<Settings> {
        let shipped = files::gather(&self.files, self.job_spec.scripts(), notify)?;
        let files = files::copy(&shipped, &job.files())?;
        let (SplitPlan { splits, skipped }, job_spec) = self.plan(inputs)?;
        let absolute = |path: &PathBuf| ByteString::new(std::path::absolute(path).unwrap_or(path.clone()));
        let dirs = self.arguments().into_iter().flatten().filter(|input| storage::is_dir(input));
        let dirs = dirs.flat_map(|dir| storage::real_path(dir));
        let named_files = mentions::files_in_place(self.job_spec.scripts(), &self.variables);
        let mut settings = Settings {
            version: Settings::VERSION,
            submitted: microseconds_now(),
            is_queued: self.is_queued,
            output: ByteString::new(output),
            sampling: (self.total_order && job_spec.spec.partitions > 1).then(|| self.grain()),
            job_spec,
            files,
            origins: shipped.values().map(absolute).collect(),
            named_files: Some(named_files.iter().map(|path| NamedFile::of(path)).collect()),
            supersedes: None,
            variables: self.variables.clone(),
            splits,
            dirs: dirs.map(ByteString::new).collect(),
            skipped_files: skipped,
            identity: 0,
            runtime: self.runtime.clone(),
        };
        settings.identity = self.identity(&settings, &settings.files, inputs);
        Ok(settings)
    }

    /// Hashes all that decides the output. The shipped `files` are an argument of their own, so that an earlier job's
    /// can stand in for those whose changes are ignored.
    fn identity(&self, Settings { job_spec, splits, .. }: &Settings, files: &[JobFile], inputs: &Inputs) -> u64 {
        // A saved stream has another path in every job, so its contents stand for it. This text is hashed in stored
        // jobs, and must not change.
        let name = |range: &FileRange| match inputs.saved.get(&range.path) {
            Some(sum) => format!("PartSum {{ len: {}, crc: {} }} {} {}", sum.len, sum.crc, range.start, range.end),
            None => range.to_string(),
        };
        let names = |planned: &PlannedSplit| planned.split.ranges.iter().map(name).collect::<Vec<_>>();
        let ranges: Vec<_> = splits.iter().map(|planned| (&planned.host, names(planned))).collect();
        let mut unnamed = JobSpec { input_format: job_spec.input_format.for_identity(), ..job_spec.clone() };
        unnamed.right.iter_mut().for_each(|right| right.input_format = right.input_format.for_identity());
        // A job of format version 1 lacks these, and must still count as the same job.
        unnamed.spec.notation = unnamed.spec.notation().as_given();
        unnamed.spec.locale.iter_mut().for_each(|locale| locale.accents_fingerprint = None);
        let json = to_json(&(&unnamed, self.total_order, files, &self.variables, ranges));
        twox_hash::XxHash3_64::oneshot(json.as_bytes())
    }
}

/// Cleans away an unfinished job that is started afresh. If its user may prefer to ignore the `change`, it is kept for
/// now, and its ID is returned.
fn set_aside(job: &JobDir, settings: &Settings, change: Option<Change>, notify: Notify) -> Result<Option<String>> {
    let is_kept = change.as_ref().is_some_and(|change| change.can_be_ignored);
    if is_kept {
        // This fails if the job is still running.
        drop(job.lock_or_silence(IfSilent::Refuse)?);
    } else {
        control::clean_unless_silent(job, IfSilent::Refuse, notify)?;
    }
    control::clean_superseded(job, settings.supersedes.clone(), notify);
    notify(Notice::StartsAfresh(job.clone(), change));
    Ok(is_kept.then(|| job.id.clone()))
}
