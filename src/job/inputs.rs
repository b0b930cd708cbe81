//! A job's inputs, wherever they are: planned into splits, sampled, and checked again before a resume.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Change, Cluster, Settings};
use crate::cluster::hosts::{self, Host};
use crate::cluster::{PlannedRange, PlannedSplit, Resource, SplitPlan, Tracker, TrackerLauncher};
use crate::counters::Counter;
use crate::error::{Context, ErrorKind, Remedy, Result, bail, shown};
use crate::files::{Output, staged};
use crate::memory::{Buffer, Padded};
use crate::record::{Header, Input, InputFormat, split};
use crate::spec::Side;
use crate::storage::FileRange;
use crate::stream::Checksum;
use crate::text::ByteString;

/// A split size at which no file is cut.
pub(super) const UNCUT: u64 = u64::MAX / 4;

pub(super) fn ranges_of(splits: &[PlannedSplit]) -> impl Iterator<Item = &FileRange> {
    splits.iter().flat_map(|planned| &planned.split.ranges)
}

/// Aims at sixteen maps, which balance a few slots well. A large input gets more maps rather than larger ones.
pub(super) fn default_split_size(total: u64) -> u64 {
    total.div_ceil(16).clamp(4 << 20, crate::stage::split::DEFAULT_SIZE)
}

/// Aims at 64 MiB a partition. An even number balances better, and a thousand parts are enough for any directory.
pub(super) fn default_partitions(total: u64) -> u32 {
    match total.div_ceil(64 << 20) {
        0 | 1 => 1,
        count => count.next_multiple_of(2).min(1000) as u32,
    }
}

enum InputLocation {
    Here(Vec<PathBuf>),
    On(Host, ByteString),
}

/// Reaches the hosts that hold inputs, before the job has started there.
pub(super) struct DataHosts<'a> {
    cluster: &'a Cluster,
    opened: Option<(TrackerLauncher, Vec<Host>)>,
    trackers: HashMap<String, Arc<Tracker>>,
}

impl<'a> DataHosts<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, opened: None, trackers: HashMap::new() }
    }

    pub(super) fn tracker(&mut self, name: &str) -> Result<Arc<Tracker>> {
        if let Some(tracker) = self.trackers.get(name) {
            return Ok(tracker.clone());
        }
        let unknown = format!("there is no input called {name}:..., and {name} is no host of this job");
        if matches!(self.cluster, Cluster::Local)
            || (matches!(self.cluster, Cluster::Slurm { .. }) && std::env::var_os("SLURM_JOB_ID").is_none())
        {
            bail!(Remedy::GiveHost => "{unknown}");
        }
        let (launcher, hosts) = match &mut self.opened {
            Some(opened) => opened,
            none => none.insert(self.cluster.open(&[])?),
        };
        let Some(host) = hosts.iter().find(|host| host.answers_to(name)) else {
            bail!("{unknown}; check the path, or add the host")
        };
        Ok(self.trackers.entry(name.to_owned()).insert_entry(launcher.visit(host)?).get().clone())
    }

    /// Gets a resource that comes as JSON from the host that has an input.
    fn ask<T: serde::de::DeserializeOwned>(&mut self, host: &str, resource: Resource) -> Result<T> {
        let json = self.tracker(host)?.get_whole(resource).map_err(|error| match error.kind() {
            // It is the link that has closed, and not our own output.
            ErrorKind::ClosedOutput => error.within(host).with_kind(ErrorKind::Failed),
            _ => error.within(host),
        })?;
        serde_json::from_slice(&json).context(|| format!("cannot understand {host}"))
    }

    pub(super) fn sample(
        &mut self,
        planned: &PlannedRange,
        input_format: &InputFormat,
        windows: u64,
    ) -> Result<Vec<u8>> {
        let Some(host) = planned.host() else { return input_format.sample(planned.range(), windows) };
        let wanted = Resource::Sample { of: planned.clone(), input_format: input_format.clone(), windows };
        self.tracker(host)?.get_whole(wanted)
    }

    /// Finds the first input that has changed since it was planned. A new file in an input directory is an error.
    pub(super) fn changed_input(&mut self, settings: &Settings) -> Result<Option<Change>> {
        let known: HashSet<_> = ranges_of(&settings.splits).map(|range| &range.path).collect();
        let dirs: Vec<_> = settings.dirs.iter().map(|dir| dir.path().to_owned()).collect();
        let now = SplitPlan::of(&dirs, UNCUT, &settings.job_spec.input_format, Some(settings.output.path()))?;
        if let Some(new) = ranges_of(&now.splits).find(|range| !known.contains(&range.path)) {
            bail!("{} is new since the job was submitted; run the job again", shown(&new.path));
        }
        let ranges = settings.splits.iter().flat_map(PlannedSplit::ranges);
        for planned in ranges.filter(|planned| planned.range().start == 0) {
            let freshness = match planned.host() {
                None => planned.freshness()?,
                Some(host) => self.ask(host, Resource::Version(planned.clone()))?,
            };
            if let Some(change) = Change::of_input(&planned, freshness) {
                return Ok(Some(change));
            }
        }
        Ok(None)
    }
}

pub(super) struct Inputs<'a> {
    /// Only a join has any on the right.
    locations: [Vec<InputLocation>; 2],
    hosts: DataHosts<'a>,
    /// The path and checksum of the copy of each input that could be read only once.
    pub saved: HashMap<PathBuf, Checksum>,
}

impl<'a> Inputs<'a> {
    /// Pipes are copied into the directory `saved`. If there is none, they are refused.
    pub(super) fn open(arguments: [&[PathBuf]; 2], cluster: &'a Cluster, saved: Option<&Path>) -> Result<Self> {
        let mut inputs = Self { locations: Default::default(), hosts: DataHosts::new(cluster), saved: HashMap::new() };
        for (side, argument) in (0..2).flat_map(|side| arguments[side].iter().map(move |argument| (side, argument))) {
            if let Some((host, path)) = hosts::remote_path(argument) {
                inputs.locations[side].push(InputLocation::On(host, path));
                continue;
            }
            let path = match saved {
                _ if !Input::from_argument(argument.clone()).is_stream() => argument.clone(),
                Some(dir) => inputs.save(argument, dir)?,
                None => bail!(Remedy::SaveForDryRun => "{} can be read only once", shown(argument)),
            };
            match inputs.locations[side].last_mut() {
                Some(InputLocation::Here(paths)) => paths.push(path),
                _ => inputs.locations[side].push(InputLocation::Here(vec![path])),
            }
        }
        Ok(inputs)
    }

    fn save(&mut self, argument: &Path, dir: &Path) -> Result<PathBuf> {
        let (path, progress) = (dir.join(format!("stream-{}", self.saved.len() + 1)), Counter::default());
        staged::create_parents(&path)?;
        let mut copy = Output::in_staged_dir(&path)?;
        let sum = Checksum::of(Input::from_argument(argument.into()).open(false, &progress)?.reader, Some(&mut copy))?;
        copy.finish()?;
        self.saved.insert(FileRange::whole(&path)?.path, sum);
        Ok(path)
    }

    /// Plans splits of about `size` bytes. An earlier `output` that lies in an input directory is left out.
    pub(super) fn plan(
        &mut self,
        side: Side,
        size: u64,
        input_format: &InputFormat,
        output: &Path,
    ) -> Result<SplitPlan> {
        let mut all = SplitPlan { splits: Vec::new(), skipped: 0 };
        for location in &self.locations[side as usize] {
            let (plan, host) = match location {
                InputLocation::Here(paths) => (SplitPlan::of(paths, size, input_format, Some(output))?, None),
                InputLocation::On(host, path) => {
                    let wanted = Resource::Plan { path: path.clone(), size, input_format: input_format.clone() };
                    (self.hosts.ask(host.name(), wanted)?, Some(host.name().to_owned()))
                }
            };
            all.skipped += plan.skipped;
            all.splits.extend(plan.splits.into_iter().map(|planned| PlannedSplit { host: host.clone(), ..planned }));
        }
        // Empty splits are dropped, but an empty input still makes one map.
        let first = all.splits.first().cloned();
        all.splits.retain(|planned| !planned.split.ranges.is_empty());
        all.splits.extend(first.filter(|_| all.splits.is_empty()));
        split::number(all.splits.iter_mut().map(|planned| &mut planned.split).collect()).map(|()| all)
    }

    /// The first header that any file of `splits` has.
    pub(super) fn header(&mut self, splits: &[PlannedSplit], input_format: &InputFormat) -> Result<Option<Header>> {
        input_format.choose_first(splits.iter().flat_map(PlannedSplit::ranges).map(|planned| match planned.host() {
            None => input_format.header_of(&mut Input::Range(planned.range().clone())),
            Some(host) => {
                self.hosts.ask(host, Resource::Header { of: planned.clone(), input_format: input_format.clone() })
            }
        }))
    }

    /// Shows the first records of the files of `splits` to `observe`, for as long as that returns true.
    pub(super) fn show_first_records(
        &mut self,
        splits: &[PlannedSplit],
        input_format: &InputFormat,
        mut observe: impl FnMut(Padded) -> bool,
    ) -> Result<()> {
        for planned in splits.iter().flat_map(PlannedSplit::ranges) {
            let wants_more = match planned.host() {
                None => {
                    let mut input = Input::Range(planned.range().clone());
                    input_format.first_records(&mut input, &mut observe)?
                }
                Some(host) => {
                    let wanted = Resource::FirstRecords { of: planned.clone(), input_format: input_format.clone() };
                    observe(Buffer::from(&self.hosts.tracker(host)?.get_whole(wanted)?[..]).padded())
                }
            };
            if !wants_more {
                break;
            }
        }
        Ok(())
    }
}
