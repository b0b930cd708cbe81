//! A stage as one task of a job. It reads its settings from a file, and reports as lines of JSON on standard output.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::command::Role;
use super::job_spec::JobSpec;
use super::map::{self, MapSource};
use super::sample::{Grain, Sampler};
use super::usage::{self, Usage};
use super::{counter, merge, part, reduce};
use crate::counters::{Counters, IO_ACTIVITY};
use crate::encode::FieldsSeen;
use crate::error::{Context, Error, ErrorKind, Remedy, Result, secrets, shown};
use crate::files::{Scratch, SharedFile, cleanup};
use crate::record::{Input, Split};
use crate::sort::{Budget, Resources, SortEnv};
use crate::spill::{Compression, PackedSegment, Segment, SpillSet};
use crate::stream::{ByteSink, Checksum};
use crate::text::{ByteString, is_default, to_json};

/// A map with more spills than this merges them, since they would widen the merge of every reduce.
const MOST_SPILLS: usize = 16;

const REPORT_INTERVAL: Duration = Duration::from_millis(250);

/// Settings that change how fast a job runs, and never its output.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tuning {
    pub compression: Compression,
    /// A limit on each task's memory, which applies if it is less than the task's share of the host's.
    pub task_memory: Option<u64>,
    pub spill_percent: u8,
    pub fan_in: Option<usize>,
    /// A map merges its spills if it has this many, and a combiner or an aggregate can shrink them.
    pub spills_to_combine: usize,
    /// How many fetches a host has going at once.
    pub copiers: usize,
    /// The share of the maps that must be done before any fetch.
    pub slow_start: f32,
}

impl Tuning {
    pub(crate) fn new(compression: Compression) -> Self {
        Self {
            compression,
            task_memory: None,
            spill_percent: 100,
            fan_in: None,
            spills_to_combine: 3,
            copiers: 4,
            slow_start: 0.0,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub job_spec: JobSpec,
    pub work: Work,
    /// A part, or the directory for a map's spills.
    pub output: ByteString,
    pub memory: u64,
    /// The memory of all the tasks on the host, which scratch files on tmpfs must leave free.
    pub host_memory: u64,
    pub threads: usize,
    pub scratch: Vec<ByteString>,
    pub tuning: Tuning,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    /// The ranges marked `piped` are not on this host, and come on standard input.
    Map { split: Split, piped: Vec<bool> },
    /// Takes the output of maps on this host from `dirs`, each with its ID, and that of others from the `fetched` file.
    Reduce { partition: u32, dirs: Vec<(usize, ByteString)>, fetched: Option<(ByteString, Vec<PackedSegment>)> },
    /// Writes the split points of a total order as JSON. Each sample is an input's path and a file of its records.
    Sample { samples: Vec<(ByteString, ByteString)>, grain: Grain, is_last_try: bool },
}

/// One input of a reduce.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ReduceInput {
    /// The map output with this ID, on the reduce's own host.
    MapOutput(usize),
    Fetched,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum TaskReport {
    /// The share of the work that is done, from 0 to 1. It is sent only after activity, so it is a sign of life.
    Progress(f32),
    Done(TaskResult),
    /// A reduce also says which of its inputs it could not read, if that is why it failed.
    Failed(Error, Option<ReduceInput>),
}

/// The values of counters, by group and then by name.
pub(crate) type CounterGroups = BTreeMap<String, BTreeMap<String, i64>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub counters: CounterGroups,
    /// Two attempts at a map have the same digest only if they wrote the same records.
    pub digest: u64,
    /// Whether every field that the spec names was in some record of a map, and otherwise which were.
    pub has_key_fields: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields_seen: Box<FieldsSeen>,
    pub part: Option<Checksum>,
    pub usage: Usage,
}

/// Runs the task in `file`. The process ends as soon as nobody reads its reports.
pub(crate) fn serve(file: &Path) -> Result<()> {
    secrets::adopt_from_environment();
    let task = fs::read(file).and_then(|json| Ok(serde_json::from_slice::<Task>(&json)?));
    let task = task.context(|| format!("cannot read the task in {}", shown(file)))?;
    let counters = Arc::<Counters>::default();
    let watched = counters.clone();
    crate::threads::spawn(move || report_progress(&watched))?;
    match task.run(counters) {
        Ok(result) => send(&TaskReport::Done(result)),
        Err(error) => {
            let unreadable = task.work.unreadable_input(&error);
            send(&TaskReport::Failed(error, unreadable))?;
            Err(Error::negative(String::new()))
        }
    }
}

fn send(report: &TaskReport) -> Result<()> {
    std::io::stdout().write_all((to_json(report) + "\n").as_bytes()).context(|| "cannot report")
}

fn report_progress(counters: &Counters) {
    let (stdout, interval) = (std::io::stdout(), Timespec::try_from(REPORT_INTERVAL).expect("it is short"));
    let gauges = [&counters.reading, &counters.merging, &counters.writing];
    let mut last_activity = 0;
    // With no events asked for, this returns only when the other end has closed.
    while poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&interval)) != Ok(1) {
        let activity =
            gauges.iter().map(|gauge| gauge.done.get()).sum::<u64>() + IO_ACTIVITY.get() + counters.runs_spilled.get();
        if std::mem::replace(&mut last_activity, activity) != activity {
            let gauge = if counters.reading.total.get() > 0 { &counters.reading } else { &counters.writing };
            let _ = send(&TaskReport::Progress((gauge.done.get() as f32 / gauge.total.get().max(1) as f32).min(1.0)));
        }
    }
    cleanup::remove_all_and(|| std::process::exit(2));
}

impl Work {
    /// Opens each input of a reduce in turn. Other work has none.
    fn open_inputs(&self, scratch: &Scratch) -> impl Iterator<Item = (ReduceInput, Result<Vec<Segment>>)> {
        let (partition, dirs, fetched) = match self {
            Self::Reduce { partition, dirs, fetched } => (Some(*partition), &dirs[..], fetched.as_ref()),
            _ => (None, &[][..], None),
        };
        let open_dir = move |dir: &Path| SpillSet::open(&[dir.into()], scratch)?.segments(partition);
        let open_fetched = |(path, packed): &(ByteString, Vec<PackedSegment>)| {
            SharedFile::open(path.path()).map(|file| packed.iter().map(|it| it.open(path.path(), &file)).collect())
        };
        let local = dirs.iter().map(move |(id, dir)| (ReduceInput::MapOutput(*id), open_dir(dir.path())));
        local.chain(fetched.into_iter().map(move |fetched| (ReduceInput::Fetched, open_fetched(fetched))))
    }

    /// Finds the input to blame for a reduce's `error`, by checking the blocks of each input on its own.
    fn unreadable_input(&self, error: &Error) -> Option<ReduceInput> {
        let is_disk_full = matches!(error.remedy(), Some(Remedy::FreeSpace | Remedy::RaiseFileSizeLimit));
        if is_disk_full || matches!(error.kind(), ErrorKind::BadInput | ErrorKind::CommandFailed) {
            return None;
        }
        let check = |all: Vec<Segment>| all.into_iter().try_for_each(|it| it.copy_blocks(Some(&mut &IO_ACTIVITY)));
        self.open_inputs(&Scratch::new(Vec::new(), 1)).find_map(|(input, opened)| {
            // The index rows in the fetched file have no checksum, so damage that no map explains is put down to it.
            let is_suspect = input == ReduceInput::Fetched && error.kind() == ErrorKind::Damaged;
            (is_suspect || opened.and_then(check).is_err()).then_some(input)
        })
    }
}

impl Task {
    fn run(&self, counters: Arc<Counters>) -> Result<TaskResult> {
        let Tuning { compression, task_memory, spill_percent, fan_in, .. } = self.tuning;
        let budget = Budget::new(Some(self.memory.min(task_memory.unwrap_or(u64::MAX))), Some(self.threads));
        let budget = Budget { compression, spill_percent, fan_in: fan_in.unwrap_or(budget.fan_in), ..budget };
        let scratch = Scratch::new(self.scratch.iter().map(|dir| dir.path().into()).collect(), budget.threads);
        crate::files::tmpfs::reserve_for_sorting(self.host_memory);
        let resources = Resources { budget, scratch, counters };
        let (mut result, usage) = usage::measure(&resources.counters, || match &self.work {
            Work::Map { split, piped } if self.job_spec.map_only => {
                self.map_only(&self.source(split, piped), &resources)
            }
            Work::Map { split, piped } => self.map(&self.source(split, piped), &resources),
            Work::Reduce { partition, .. } => self.reduce(*partition, &resources),
            Work::Sample { samples, grain, is_last_try } => self.sample(samples, *grain, *is_last_try),
        })?;
        let tallies = resources.counters.tallies().into_iter().map(|(name, count)| (name.to_owned(), count as i64));
        result.counters.insert(counter::GROUP.to_owned(), tallies.collect());
        Ok(TaskResult { usage, ..result })
    }

    fn source(&self, split: &Split, piped: &[bool]) -> MapSource {
        let input = |(range, &is_piped)| if is_piped { Input::Piped(range) } else { Input::Range(range) };
        let inputs = split.ranges.iter().cloned().zip(piped).map(input).collect();
        let (side, mapper) = (self.job_spec.side_of_split(split.number), self.job_spec.command(Role::Mapper));
        let input_format = self.job_spec.input_format_of(side).clone();
        MapSource { inputs, input_format, split: Some(split.clone()), mapper, side }
    }

    fn map(&self, source: &MapSource, resources: &Resources) -> Result<TaskResult> {
        let (spec, combiner, output) = (&self.job_spec.spec, self.job_spec.command(Role::Combiner), self.output.path());
        let checksum = map::run(source, spec, combiner.as_ref(), output, resources)?;
        let spills = crate::spill::dir::data_files(output)?.len();
        if spills > MOST_SPILLS
            || (spills >= self.tuning.spills_to_combine && (combiner.is_some() || spec.fold.shrinks_runs()))
        {
            let (pieces, began) = (output.with_added_extension("pieces"), Instant::now());
            fs::rename(output, &pieces).context(|| format!("cannot rename {}", shown(output)))?;
            merge::run(std::slice::from_ref(&pieces), None, combiner.as_ref(), &output.join("merged"), resources)?;
            cleanup::remove(&pieces);
            resources.counters.tally(counter::MAP_MERGES, 1);
            resources.counters.spill_merge.get_or_init(|| began.elapsed());
        }
        let set = SpillSet::open(&[output.into()], &resources.scratch)?;
        let records = set.spills().iter().map(|spill| spill.totals().records).sum();
        resources.counters.tally(counter::SHUFFLE_RECORDS, records);
        resources.counters.tally(counter::SHUFFLE_BYTES, set.spills().iter().map(|spill| spill.file_sizes().0).sum());
        let (has_key_fields, fields_seen) = set.provenances(None)?.records_and_fields().1.stored();
        let digest = records << 32 ^ u64::from(checksum);
        Ok(TaskResult { digest, has_key_fields, fields_seen: fields_seen.into(), ..TaskResult::default() })
    }

    fn sample(&self, samples: &[(ByteString, ByteString)], grain: Grain, is_last_try: bool) -> Result<TaskResult> {
        let JobSpec { spec, input_format, .. } = &self.job_spec;
        let mapper = self.job_spec.command(Role::Mapper).map(|mapper| map::with_header(&mapper, input_format));
        let samples = samples.iter().map(|(input, file)| {
            Ok((input.path(), fs::read(file.path()).context(|| format!("cannot read {}", shown(file)))?))
        });
        let cuts = Sampler { spec, mapper: mapper.as_ref(), partitions: spec.partitions, grain }
            .cuts_of(samples, is_last_try)?;
        let keys: Vec<_> = cuts.into_iter().map(|cut| cut.key).collect();
        fs::write(self.output.path(), to_json(&keys)).context(|| format!("cannot write {}", shown(&self.output)))?;
        Ok(TaskResult::default())
    }

    fn map_only(&self, source: &MapSource, resources: &Resources) -> Result<TaskResult> {
        let (path, header) = (self.output.path(), source.header(&self.job_spec.spec));
        let sum =
            part::write(path, &self.job_spec, header, resources, |part| source.copy_to(part, &resources.counters))?;
        Ok(TaskResult { part: Some(sum), has_key_fields: true, ..TaskResult::default() })
    }

    fn reduce(&self, partition: u32, resources: &Resources) -> Result<TaskResult> {
        let mut segments = Vec::new();
        for (_, opened) in self.work.open_inputs(&resources.scratch) {
            segments.extend(opened?);
        }
        if let Work::Reduce { fetched: Some((path, _)), .. } = &self.work {
            resources.counters.tally(counter::FETCHED_BYTES, path.path().metadata().map_or(0, |status| status.len()));
        }
        resources.counters.tally(counter::MERGED_RECORDS, segments.iter().map(|segment| segment.totals.records).sum());
        let (mut env, reducer) = (SortEnv::new(&self.job_spec.spec, resources), self.job_spec.command(Role::Reducer));
        env.budget = env.budget.beside(self.job_spec.compression()?);
        let header = if reducer.is_none() { self.job_spec.spec.header_of_part(partition) } else { &[] };
        let sum = part::write(self.output.path(), &self.job_spec, header, resources, |part| {
            let reduce =
                |sink: &mut dyn ByteSink| reduce::reduce_partition(env, partition, segments, reducer.as_ref(), sink);
            match self.job_spec.dialect.as_ref().filter(|_| reducer.is_none()) {
                Some(dialect) => dialect.without_reducer(part, reduce),
                None => reduce(part),
            }
        })?;
        Ok(TaskResult { part: Some(sum), ..TaskResult::default() })
    }
}
