//! Runs one task of a job on this machine, with its standard error on ours. The job itself is not touched.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::inputs::DataHosts;
use super::{Cluster, History, JobDir, Notice, Notify, Settings, control, files};
use crate::cluster::{AttemptId, AttemptRunner, Ending, InputFeed, Resource, TaskEnv, TaskId};
use crate::error::{Context, Error, ErrorKind, Remedy, Result, bail, shown};
use crate::files::{cleanup, scratch};
use crate::hadoop::Dialect;
use crate::sort::{Budget, Resources};
use crate::stage::reduce::{self, ReduceTask};
use crate::stage::{JobSpec, Task, Work};
use crate::stream::{ByteSink, copy_bytes};
use crate::text::ByteString;

struct Replay<'a> {
    job: &'a JobDir,
    settings: &'a Settings,
    history: History,
    env: Arc<TaskEnv>,
    /// Whether a reduce may read the job's map output, because the mapper's files have not changed.
    reuses_maps: bool,
    dir: cleanup::TempPath,
}

pub(crate) struct ReplayOptions {
    /// Writes what the task's command is fed, instead of what the task makes.
    pub prints_input: bool,
    /// Runs the user's files as they are now, instead of the job's copies.
    pub uses_edited_files: bool,
}

pub(crate) fn replay(
    job: &JobDir,
    task: TaskId,
    options: ReplayOptions,
    sink: &mut dyn ByteSink,
    notify: Notify,
) -> Result<()> {
    let settings = &job.settings()?;
    let count = if let TaskId::Map(_) = task { settings.splits.len() as u32 } else { settings.partitions() };
    if task.number() >= count {
        bail!("{} has no {task}; it has {count} of that kind, numbered from 0", job.id);
    }
    let is_saved_input = |path: &PathBuf| path.parent().is_some_and(|dir| dir.ends_with(format!("{}/inputs", job.id)));
    let mut inputs = settings.splits.iter().flat_map(|planned| &planned.split.ranges).map(|range| &range.path);
    if let Some(path) = inputs.find(|path| is_saved_input(path) && !path.exists()) {
        bail!(Remedy::RerunAndKeep => "{}, the copy of a piped input, went when the job succeeded", shown(path));
    }
    let dir = scratch::private_dir("mrkit-replay.")?;
    if let Some(change) = settings.changed_named_file() {
        notify(Notice::Warning(format!("{change} since {} began, and is used as it is now", job.id)));
    }
    let edited = edited_sources(settings, options.uses_edited_files, notify);
    let reuses_maps = edited.is_empty() && settings.changed_named_file().is_none();
    let mut files = job.files();
    if !edited.is_empty() {
        let copies = settings.files.iter().map(|file| (file.name.path().to_owned(), files.join(file.name.path())));
        // An edited file comes after the job's copy of it, and so replaces that in the map.
        let sources: BTreeMap<_, _> = copies.chain(edited).collect();
        files = dir.path().join("files");
        files::copy(&sources, &files)?;
    }
    let variables = settings.variables.clone();
    let env = Arc::new(TaskEnv { job: job.id.clone(), files, variables, collects_stderr: false });
    let replay = Replay { job, settings, history: History::of(job)?, env, reuses_maps, dir };

    let plain = JobSpec { codec: None, ..settings.job_spec.clone() };
    let headless = crate::spec::Spec { header: None, ..plain.spec.clone() };
    let part = match task {
        TaskId::Map(map) if options.prints_input => {
            replay.map(map, JobSpec { mapper: None, map_only: true, spec: headless, ..plain })?
        }
        TaskId::Map(map) if plain.map_only => replay.map(map, plain)?,
        TaskId::Map(map) => return print_spills(replay.map(map, plain)?, sink),
        TaskId::Reduce(partition) => {
            let dir_of = |map| Ok((map, ByteString::new(replay.map_output(map as u32)?)));
            let dirs = (0..settings.splits.len()).map(dir_of).collect::<Result<_>>()?;
            let dialect = plain.dialect.clone().map(Dialect::showing_reducer_input);
            let job_spec =
                if options.prints_input { JobSpec { reducer: None, spec: headless, dialect, ..plain } } else { plain };
            replay.run(task, job_spec, Work::Reduce { partition, dirs, fetched: None }, None)?
        }
    };
    copy_bytes(File::open(&part).context(|| format!("cannot read {}", shown(&part)))?, "the task's output", sink)
}

/// Tells the user of each file that differs from the job's copy. Returns the name and source of those that are used.
fn edited_sources(settings: &Settings, uses_edited_files: bool, notify: Notify) -> Vec<(PathBuf, PathBuf)> {
    let mut sources = Vec::new();
    for (file, origin) in settings.edited_files() {
        if uses_edited_files {
            notify(Notice::Remark(format!("using {}, which differs from the job's copy", shown(origin))));
            sources.push((file.name.path().to_owned(), origin.to_owned()));
        } else {
            let error = Error::failed(format!("{} differs from the job's copy, which is used", shown(origin)));
            notify(Notice::Problem(error.with_remedy(Remedy::ReplayEdited)));
        }
    }
    sources
}

impl Replay<'_> {
    /// Finds a map's output where the job left it on this machine, or else runs the map again.
    fn map_output(&self, map: u32) -> Result<PathBuf> {
        let runtime = &self.settings.runtime;
        let winner = self.history.winners.get(&TaskId::Map(map)).filter(|_| self.reuses_maps);
        if let (Cluster::Local, Some(winner)) = (&runtime.cluster, winner) {
            let dirs = control::place(self.job, &runtime.cluster.open(&runtime.scratch)?.1[0]).dirs();
            if let Some(left) = dirs.iter().map(|dir| dir.join(winner.attempt.to_string())).find(|dir| dir.is_dir()) {
                return Ok(left);
            }
        }
        self.map(map, self.settings.job_spec.clone())
    }

    fn map(&self, map: u32, job_spec: JobSpec) -> Result<PathBuf> {
        let planned = &self.settings.splits[map as usize];
        let work =
            Work::Map { split: planned.split.clone(), piped: vec![planned.host.is_some(); planned.split.ranges.len()] };
        let Some(host) = &planned.host else { return self.run(TaskId::Map(map), job_spec, work, None) };
        let (tracker, planned) = (DataHosts::new(&self.settings.runtime.cluster).tracker(host)?, planned.clone());
        let feed = move |input: &mut dyn ByteSink| {
            let copy = |range| copy_bytes(tracker.link.download(Resource::Range(range)), "the input", input);
            planned.ranges().try_for_each(copy)
        };
        self.run(TaskId::Map(map), job_spec, work, Some(Box::new(feed)))
    }

    fn run(&self, id: TaskId, job_spec: JobSpec, work: Work, feed: Option<InputFeed>) -> Result<PathBuf> {
        let (runtime, output) = (&self.settings.runtime, self.dir.path().join(id.to_string()));
        let budget = Budget::new(runtime.memory.map(|memory| memory.bytes()), None);
        let (memory, scratch) = (budget.memory as u64, vec![ByteString::new(self.dir.path())]);
        let task = Task {
            job_spec,
            work,
            output: ByteString::new(&output),
            memory,
            host_memory: memory,
            threads: budget.threads,
            scratch,
            tuning: runtime.tuning,
        };
        let attempt = AttemptId { task: id, number: self.history.attempts.get(&id).copied().unwrap_or(1) };
        let outcome = AttemptRunner::new(attempt, self.env.clone()).run(&task, &self.dir.path().join("running"), feed);
        match outcome.ending {
            Ending::Failed(error) if outcome.is_own => Err(error.within(id).with_kind(ErrorKind::Negative)),
            Ending::Failed(error) => Err(error),
            // Nothing aborts a replay.
            Ending::Done(_) | Ending::Aborted => Ok(output),
        }
    }
}

fn print_spills(dir: PathBuf, sink: &mut dyn ByteSink) -> Result<()> {
    let budget = Budget::new(None, None);
    let scratch = scratch::Scratch::new(Vec::new(), budget.threads);
    let task = ReduceTask { spills: vec![dir], partition: None, reducer: None, row_format: None, partial: true };
    reduce::run(&task, &Resources { budget, scratch, counters: Default::default() }, sink)
}
