//! The shuffle's decisions: what is stale, what is ready, what to fetch from where, when to retry and what to blame.
//! [`ShuffleState::step`] takes an event and returns actions, and uses no lock, socket or clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::cluster::{Address, AttemptId, MapOutput, StatusUpdate};
use crate::error::{Error, ErrorKind, shown};
use crate::spill::PackedSegment;
use crate::stage::{ReduceInput, Work};
use crate::text::ByteString;

/// A map's output is reported as bad when this many fetches of it have failed in a row.
const TRIES: u32 = 3;
/// How many queued maps are looked at to choose the next source.
const LOOKAHEAD: usize = 256;

pub(crate) enum ShuffleEvent {
    /// The jobtracker has sent the next items of its output log, each with the address of its host.
    Announced(Vec<(MapOutput, Address)>),
    /// The jobtracker wants these partitions here, and a report when each is ready, even if it was before.
    Gather(Vec<u32>),
    /// A map's output is now in this directory on this host.
    Stored(AttemptId, PathBuf),
    /// A map's output is being removed from this host.
    Removed(AttemptId),
    /// This partition has been reduced.
    Reduced(u32),
    /// The reduce of a partition has failed because it could not read one of its inputs.
    Unreadable(u32, ReduceInput, Error),
    /// This fetcher has done its [`FetcherOrder::Fetch`].
    Fetched(usize, Result<Vec<PackedSegment>, FetchFailure>),
    /// This fetcher has done its [`FetcherOrder::Wait`].
    Waited(usize),
    /// A host answers through the jobtracker, but not at this address.
    Unreachable(usize, Address, Error),
}

pub(crate) enum FetchFailure {
    Source(Error),
    OwnDisk(Error),
}

pub(crate) enum ShuffleAction {
    Order(usize, FetcherOrder),
    Report(StatusUpdate),
    RemoveFile(PathBuf),
}

pub(crate) enum FetcherOrder {
    Fetch(FetchRequest),
    Wait(Duration),
}

/// One partition of a map's output, to be appended to `file`.
pub(crate) struct FetchRequest {
    pub output: MapOutput,
    pub partition: u32,
    pub file: PathBuf,
    /// Without an address, the data comes through the jobtracker.
    pub address: Option<Address>,
}

#[derive(Default)]
pub(crate) struct ShuffleState {
    host: usize,
    scratch: Vec<PathBuf>,
    /// The latest output of each map, as far as this host knows.
    outputs: Vec<Option<MapOutput>>,
    maps_without_output: usize,
    stored: HashMap<AttemptId, PathBuf>,
    partitions: BTreeMap<u32, GatheredPartition>,
    /// Maps that some partition may lack, and that no fetcher has taken.
    queue: VecDeque<u32>,
    fetchers: Vec<Option<Assignment>>,
    addresses: HashMap<usize, Address>,
    unreachable: HashSet<Address>,
    actions: Vec<ShuffleAction>,
}

#[derive(Default)]
struct GatheredPartition {
    /// The maps on other hosts that are still to be fetched.
    lacking: BTreeSet<u32>,
    /// The segments of each map that are in the file, with the digest of the attempt that they came from.
    fetched: HashMap<u32, (u64, Vec<PackedSegment>)>,
    /// How often the file has moved to the next scratch directory because it could not be written.
    moves: usize,
    /// Whether a fetch into this file is under way. One that began before the partition was last reduced is ignored.
    awaits_fetch: bool,
    is_ready: bool,
}

/// A fetcher takes all the partitions of one map in a row, so that it needs only one connection.
struct Assignment {
    output: MapOutput,
    partitions: VecDeque<u32>,
    fetching: Option<u32>,
    is_waiting: bool,
    failures: u32,
    /// Damage is reported even if a retry succeeds, so that a bad disk or network does not go unnoticed.
    damage: Option<Error>,
}

impl ShuffleState {
    pub(crate) fn new(host: usize, maps: usize, fetchers: usize, scratch: Vec<PathBuf>) -> Self {
        let fetchers = (0..fetchers).map(|_| None).collect();
        Self { host, scratch, outputs: vec![None; maps], maps_without_output: maps, fetchers, ..Self::default() }
    }

    pub(crate) fn step(&mut self, event: ShuffleEvent) -> Vec<ShuffleAction> {
        match event {
            ShuffleEvent::Announced(outputs) => {
                for (output, address) in outputs {
                    self.addresses.insert(output.host, address);
                    // The log also lists output that this host has since lost or removed.
                    let is_gone = output.host == self.host && !self.stored.contains_key(&output.attempt);
                    self.set_output(output.map(), (!is_gone).then_some(output));
                }
            }
            ShuffleEvent::Gather(partitions) => {
                for number in partitions {
                    self.partitions.entry(number).or_default().is_ready = false;
                    self.queue_lacking(number);
                }
            }
            ShuffleEvent::Stored(attempt, dir) => _ = self.stored.insert(attempt, dir),
            ShuffleEvent::Removed(attempt) => {
                self.stored.remove(&attempt);
                self.withdraw(|output| output.attempt == attempt);
            }
            ShuffleEvent::Reduced(number) => {
                self.actions.push(ShuffleAction::RemoveFile(self.file_of(number)));
                self.partitions.remove(&number);
            }
            ShuffleEvent::Unreadable(_, ReduceInput::MapOutput(log_index), error) => {
                self.withdraw(|output| output.log_index == log_index);
                self.report(StatusUpdate::BadOutput(log_index, error));
            }
            ShuffleEvent::Unreadable(number, ReduceInput::Fetched, _) => {
                let what = format!("{} cannot be used, so it is fetched again", shown(&self.file_of(number)));
                self.report(StatusUpdate::Damage(Error::damaged(what)));
                self.partitions.entry(number).and_modify(|partition| partition.fetched.clear());
                self.queue_lacking(number);
            }
            ShuffleEvent::Fetched(fetcher, result) => self.fetched(fetcher, result),
            ShuffleEvent::Waited(fetcher) => self.fetchers[fetcher].iter_mut().for_each(|it| it.is_waiting = false),
            ShuffleEvent::Unreachable(host, address, error) => {
                if self.unreachable.insert(address) {
                    self.report(StatusUpdate::Relaying(host, error));
                }
            }
        }
        for (&number, partition) in &mut self.partitions {
            let is_ready = self.maps_without_output == 0 && partition.lacking.is_empty();
            if !std::mem::replace(&mut partition.is_ready, is_ready) && is_ready {
                self.actions.push(ShuffleAction::Report(StatusUpdate::Ready(number)));
            }
        }
        (0..self.fetchers.len()).for_each(|fetcher| self.start_fetch(fetcher));
        std::mem::take(&mut self.actions)
    }

    /// What a reduce of `partition` reads, if all of it is here.
    pub(crate) fn work(&self, partition: u32) -> Option<Work> {
        let gathered = self.partitions.get(&partition).filter(|gathered| gathered.is_ready)?;
        let (mut dirs, mut segments) = (Vec::new(), Vec::new());
        for output in self.outputs.iter().flatten() {
            match output.host == self.host {
                true => dirs.push((output.log_index, ByteString::new(&self.stored[&output.attempt]))),
                false => segments.extend_from_slice(&gathered.fetched[&output.map()].1),
            }
        }
        let fetched = (!segments.is_empty()).then(|| (ByteString::new(self.file_of(partition)), segments));
        Some(Work::Reduce { partition, dirs, fetched })
    }

    fn report(&mut self, update: StatusUpdate) {
        self.actions.push(ShuffleAction::Report(update));
    }

    fn file_of(&self, number: u32) -> PathBuf {
        let moves = self.partitions.get(&number).map_or(0, |partition| partition.moves);
        self.scratch[(number as usize + moves) % self.scratch.len()].join(format!("fetched-{number}"))
    }

    fn set_output(&mut self, map: u32, output: Option<MapOutput>) {
        let remote = output.filter(|output| output.host != self.host);
        self.maps_without_output += usize::from(output.is_none());
        self.maps_without_output -= usize::from(std::mem::replace(&mut self.outputs[map as usize], output).is_none());
        self.partitions.values_mut().for_each(|partition| partition.require(map, remote));
        self.queue.extend(remote.map(|_| map));
    }

    fn withdraw(&mut self, is_bad: impl Fn(&MapOutput) -> bool) {
        if let Some(&output) = self.outputs.iter().flatten().find(|output| is_bad(output)) {
            self.set_output(output.map(), None);
        }
    }

    /// Works out again which maps one partition lacks, and queues them.
    fn queue_lacking(&mut self, number: u32) {
        let Some(partition) = self.partitions.get_mut(&number) else { return };
        let remote = self.outputs.iter().flatten().filter(|output| output.host != self.host);
        remote.for_each(|&output| partition.require(output.map(), Some(output)));
        let queued: HashSet<_> = self.queue.iter().copied().collect();
        self.queue.extend(partition.lacking.iter().filter(|map| !queued.contains(map)));
    }

    /// Spreads the fetchers over the hosts by how many maps each has waiting, so that all links finish together.
    fn next_assignment(&mut self) -> Option<Assignment> {
        while self.queue.pop_front_if(|map| self.outputs[*map as usize].is_none()).is_some() {}
        let window = self.queue.iter().take(LOOKAHEAD).enumerate();
        let candidates = window.filter_map(|(index, &map)| Some((index, self.outputs[map as usize]?)));
        let mut waiting = HashMap::<_, usize>::default();
        candidates.clone().for_each(|(_, output)| *waiting.entry(output.host).or_default() += 1);
        let (index, output) = candidates.rev().max_by_key(|(_, output)| {
            let busy = self.fetchers.iter().flatten().filter(|other| other.output.host == output.host).count();
            self.fetchers.len() * waiting[&output.host] / (busy + 1)
        })?;
        self.queue.remove(index);
        let partitions = self.partitions.keys().copied().collect();
        Some(Assignment { output, partitions, fetching: None, is_waiting: false, failures: 0, damage: None })
    }

    /// Gives a fetcher its next order, if it is free. Only one fetcher at a time may append to a partition's file.
    fn start_fetch(&mut self, fetcher: usize) {
        while let Some(mut assignment) = self.fetchers[fetcher].take().or_else(|| self.next_assignment()) {
            let (output, is_free) = (assignment.output, assignment.fetching.is_none() && !assignment.is_waiting);
            let is_needed = |number: &u32| {
                self.outputs[output.map() as usize] == Some(output)
                    && self.partitions.get(number).is_some_and(|partition| partition.lacking.contains(&output.map()))
            };
            while assignment.partitions.pop_front_if(|number| !is_needed(number)).is_some() {}
            if is_free && assignment.partitions.is_empty() {
                continue;
            }
            let is_busy = |number| self.fetchers.iter().flatten().any(|other| other.fetching == Some(number));
            if is_free
                && let Some(index) = assignment.partitions.iter().position(|it| is_needed(it) && !is_busy(*it))
                && let Some(partition) = assignment.partitions.remove(index)
            {
                assignment.fetching = Some(partition);
                self.partitions.entry(partition).and_modify(|partition| partition.awaits_fetch = true);
                let address = Some(&self.addresses[&output.host]).filter(|it| !self.unreachable.contains(it)).cloned();
                let request = FetchRequest { output, partition, file: self.file_of(partition), address };
                self.actions.push(ShuffleAction::Order(fetcher, FetcherOrder::Fetch(request)));
            }
            self.fetchers[fetcher] = Some(assignment);
            return;
        }
    }

    fn fetched(&mut self, fetcher: usize, result: Result<Vec<PackedSegment>, FetchFailure>) {
        let assignment = self.fetchers[fetcher].as_mut().expect("only a fetcher with an assignment is given orders");
        let (output, number) = (assignment.output, assignment.fetching.take().expect("it was ordered to fetch"));
        let Some(partition) = self.partitions.get_mut(&number).filter(|it| it.awaits_fetch) else { return };
        partition.awaits_fetch = false;
        match result {
            Ok(segments) => {
                if self.outputs[output.map() as usize] == Some(output) {
                    partition.fetched.insert(output.map(), (output.digest, segments));
                    partition.lacking.remove(&output.map());
                }
                assignment.failures = 0;
                if let Some(damage) = assignment.damage.take() {
                    self.report(StatusUpdate::Damage(damage.within("a fetch had to be repeated")));
                }
            }
            Err(FetchFailure::Source(error)) if assignment.failures + 1 < TRIES => {
                (assignment.failures, assignment.is_waiting) = (assignment.failures + 1, true);
                assignment.partitions.push_front(number);
                if error.kind() == ErrorKind::Damaged {
                    assignment.damage = Some(error);
                }
                let pause = Duration::from_millis(50 << assignment.failures);
                self.actions.push(ShuffleAction::Order(fetcher, FetcherOrder::Wait(pause)));
            }
            Err(FetchFailure::Source(error)) => {
                self.fetchers[fetcher] = None;
                self.report(StatusUpdate::BadOutput(output.log_index, error));
            }
            // The partition starts again in the next scratch directory.
            Err(FetchFailure::OwnDisk(_)) if partition.moves + 1 < self.scratch.len() => {
                self.actions.push(ShuffleAction::RemoveFile(self.file_of(number)));
                self.partitions.entry(number).and_modify(|it| (it.moves, it.fetched) = (it.moves + 1, <_>::default()));
                self.queue_lacking(number);
            }
            Err(FetchFailure::OwnDisk(error)) => {
                self.fetchers[fetcher] = None;
                self.report(StatusUpdate::Unfit(error));
            }
        }
    }
}

impl GatheredPartition {
    /// Notes which remote output of `map` the partition needs, if any. What was fetched from another attempt serves as
    /// well if it has the same digest, and so the same records.
    fn require(&mut self, map: u32, remote: Option<MapOutput>) {
        if remote.is_some_and(|output| self.fetched.get(&map).is_none_or(|(digest, _)| *digest != output.digest)) {
            self.lacking.insert(map);
        } else {
            self.lacking.remove(&map);
        }
    }
}
