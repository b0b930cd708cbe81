//! The simulated cluster. The scheduler, each host's shuffle and the journal's history are the real ones. This file
//! stands in for what does I/O: the driver's event loop, the tasktrackers, their tasks, and the network.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::cluster::shuffle::state::{
    FetchFailure, FetchRequest, FetcherOrder, ShuffleAction, ShuffleEvent, ShuffleState,
};
use crate::cluster::{Address, AttemptId, Ending, Host, LaunchRequest, StatusUpdate, TaskId, TrackerCommand};
use crate::error::Error;
use crate::job::journal::{Event, History, Line};
use crate::job::scheduler::{HostLoss, Locality, Scheduler, SchedulerAction, SchedulerConfig, SchedulerEvent};
use crate::spill::PackedSegment;
use crate::stage::{ReduceInput, TaskResult, Work};
use crate::stream::Checksum;
use crate::text::{ByteString, to_json};

/// Simulated time is in milliseconds.
pub(super) const SECOND: u64 = 1000;
const FETCHERS: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Scenario {
    pub seed: u64,
    pub hosts: usize,
    pub maps: usize,
    pub partitions: u32,
    pub attempts: u32,
    /// The chance of each kind of fault.
    pub fault_rate: f64,
    /// Every link is down for the second half of each period of this length.
    pub outage_period: Option<u64>,
    /// A task that fails in this way in every attempt.
    pub broken_task: Option<(TaskId, Error)>,
    /// Whether the journal's lines are kept, which a resume needs.
    pub keeps_journal: bool,
}

enum Happening {
    Tick,
    Connected,
    Heartbeat,
    Command(TrackerCommand),
    Update(StatusUpdate),
    Fetch(usize, FetchRequest),
    Shuffle(ShuffleEvent),
    Finish(AttemptId),
    Abort(AttemptId),
}

/// A map's output, or one partition of it.
#[derive(Clone, Copy)]
struct MapData {
    map: u32,
    digest: u64,
    is_damaged: bool,
}

#[derive(Default)]
struct SimulatedHost {
    /// What was planned for an earlier tasktracker does not happen.
    generation: u32,
    is_up: bool,
    is_frozen: bool,
    latency: u64,
    /// Each attempt, with its input if it is a reduce.
    running: BTreeMap<AttemptId, Option<Work>>,
    announced: usize,
    shuffle: Option<ShuffleState>,
    /// How many fetches in a row each fetcher has failed by chance.
    glitches: [u32; FETCHERS],
    /// The segments in each file of fetched data, with their partition.
    files: HashMap<PathBuf, Vec<(u32, MapData)>>,
    /// Map output outlives a tasktracker, unless the host crashes.
    disk: BTreeMap<AttemptId, MapData>,
}

#[derive(Default)]
pub(super) struct World {
    pub scenario: Scenario,
    random: Rng,
    config: SchedulerConfig,
    slots: usize,
    pub now: u64,
    run_began: u64,
    agenda: BTreeMap<(u64, u64), (usize, u32, Happening)>,
    planned: u64,
    hosts: Vec<SimulatedHost>,
    scheduler: Scheduler,
    journal: Vec<String>,
    history: History,
    /// The staging directory. A part's checksum is that of the map output that it was made from.
    parts: BTreeMap<u32, Checksum>,
    accepted_parts: BTreeSet<TaskId>,
    pub outcome: Option<SchedulerAction>,
    /// Each attempt, with its host and locality.
    pub launches: Vec<(AttemptId, usize, Option<Locality>)>,
    /// How often each notable thing has happened, by which a test knows that it tested something.
    counts: HashMap<&'static str, usize>,
    pub scheduler_time: Duration,
}

fn checksum_of(inputs: impl Iterator<Item = (u32, u64)>) -> Checksum {
    let bytes: Vec<_> = BTreeMap::from_iter(inputs).into_values().flat_map(u64::to_le_bytes).collect();
    Checksum { len: bytes.len() as u64, crc: crc32fast::hash(&bytes) }
}

fn done(digest: u64, part: Option<Checksum>) -> Ending<Error> {
    Ending::Done(TaskResult { digest, part, ..TaskResult::default() })
}

/// The test's side, and the driver's.
impl World {
    pub(super) fn new(scenario: Scenario) -> Self {
        let Scenario { seed, hosts, maps, partitions, attempts, .. } = scenario;
        let mut random = Rng::with_seed(seed);
        let config = SchedulerConfig {
            racks: (0..hosts).map(|host| Some(host / 20)).collect(),
            data_hosts: (0..maps).map(|_| seed.is_multiple_of(2).then(|| random.usize(..hosts))).collect(),
            partitions,
            attempts,
            slow_start: [0.0, 0.5, 1.0][seed as usize % 3],
            speculates: true,
            host_timeout: Duration::from_secs(15),
        };
        let slots = if hosts > 100 { 8 } else { random.usize(1..4) };
        let hosts = (0..hosts).map(|_| SimulatedHost::default()).collect();
        Self { scenario, random, config, slots, hosts, ..Self::default() }
    }

    /// Starts or resumes the job, and kills its jobtracker if there is no outcome within `limit`.
    pub(super) fn run_for(&mut self, limit: u64) {
        self.history = History::default();
        self.journal.iter().for_each(|line| self.history.apply(serde_json::from_str(line).unwrap()));
        self.record(Event::Taken { process: 1, machine: String::new() });
        let hosts: Vec<_> = (0..self.hosts.len()).map(|host| Host::named(&host.to_string()).unwrap()).collect();
        let earlier = self.history.earlier_tasks(&hosts, |task, sum| self.parts.get(&task.number()) == Some(&sum));
        self.accepted_parts = earlier.iter().filter(|task| task.has_part).map(|task| task.task).collect();
        *self.counts.entry("parts reused").or_default() += self.accepted_parts.len();

        let (scheduler, actions) = Scheduler::new(self.config.clone(), &earlier);
        (self.scheduler, self.outcome, self.run_began) = (scheduler, None, self.now);
        self.perform(actions);
        self.plan(SECOND, 0, Happening::Tick);
        while self.outcome.is_none() && self.now < self.run_began + limit {
            let ((time, _), (host, generation, happening)) = self.agenda.pop_first().unwrap();
            self.now = time;
            let is_alive = generation == self.hosts[host].generation && !self.hosts[host].is_frozen;
            if is_alive || matches!(happening, Happening::Tick) {
                self.happen(host, happening);
            }
        }
        self.agenda.clear();
        (0..self.hosts.len()).for_each(|host| self.end_tasktracker(host));
    }

    pub(super) fn run(&mut self) {
        self.run_for(20_000 * SECOND);
        assert!(self.outcome.is_some(), "seed {}: the job is stuck", self.scenario.seed);
    }

    /// Loses the end of the journal, a part and a host's map output, each by chance, as a power cut might.
    pub(super) fn damage_state(&mut self) {
        let lost_lines = if self.random.bool() { self.random.usize(..20) } else { 0 };
        self.journal.truncate(self.journal.len().saturating_sub(lost_lines));
        self.parts.remove(&self.random.u32(..10));
        if let Some(host) = self.hosts.get_mut(self.random.usize(..10)) {
            host.disk.clear();
        }
    }

    pub(super) fn count(&self, what: &str) -> usize {
        self.counts.get(what).copied().unwrap_or(0)
    }

    /// Checks that the job has succeeded, and that every part was made from the winning output of every map.
    pub(super) fn assert_correct(&self) {
        let Scenario { seed, maps, partitions, .. } = self.scenario;
        assert_eq!(self.outcome, Some(SchedulerAction::Succeed), "seed {seed}");
        let winners = self.history.winners.iter();
        let (parts, outputs): (Vec<_>, Vec<_>) = winners.partition(|(_, winner)| winner.result.part.is_some());
        let expected = checksum_of(outputs.iter().map(|(task, winner)| (task.number(), winner.result.digest)));
        let counts = if partitions == 0 { (maps, 0) } else { (partitions as usize, maps) };
        assert_eq!((parts.len(), outputs.len()), counts, "seed {seed}");
        for (task, winner) in parts {
            assert_eq!(
                [winner.result.part, self.parts.get(&task.number()).copied()],
                [Some(expected); 2],
                "seed {seed}"
            );
        }
    }

    fn note(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn plan(&mut self, delay: u64, host: usize, happening: Happening) {
        self.planned += 1;
        self.agenda.insert((self.now + delay, self.planned), (host, self.hosts[host].generation, happening));
    }

    fn strikes(&mut self, factor: f64) -> bool {
        self.random.f64() < self.scenario.fault_rate * factor
    }

    fn record(&mut self, event: Event) {
        let line = Line { at: self.now, event };
        self.journal.extend(self.scenario.keeps_journal.then(|| to_json(&line)));
        self.history.apply(line);
    }

    fn send(&mut self, host: usize, command: TrackerCommand) {
        assert!(self.hosts[host].is_up, "seed {}: a command for a host that is down", self.scenario.seed);
        self.plan(self.hosts[host].latency, host, Happening::Command(command));
    }

    fn step(&mut self, event: SchedulerEvent) -> Vec<SchedulerAction> {
        let start = Instant::now();
        let actions = self.scheduler.step(Duration::from_millis(self.now - self.run_began), event);
        self.scheduler_time += start.elapsed();
        self.note("events");
        actions
    }

    fn tell(&mut self, event: SchedulerEvent) {
        let actions = self.step(event);
        self.perform(actions);
    }

    fn lose(&mut self, host: usize, loss: HostLoss) {
        // A map may finish while its link is down.
        let maps = self.hosts[host].running.iter().filter(|(_, work)| work.is_none() && self.scenario.partitions > 0);
        for attempt in maps.map(|(&attempt, _)| attempt).filter(|_| self.random.bool()).collect::<Vec<_>>() {
            self.hosts[host].disk.insert(attempt, MapData { map: attempt.task.number(), digest: 0, is_damaged: false });
        }
        self.end_tasktracker(host);
        self.hosts[host].disk.retain(|_, _| loss == HostLoss::Link);
        self.note("hosts lost");
        self.record(Event::HostLost { host: host.to_string(), why: String::new() });
        self.tell(SchedulerEvent::HostLost { host, loss });
    }

    fn handle_update(&mut self, host: usize, update: StatusUpdate) {
        match update {
            StatusUpdate::Heartbeat(_) => self.tell(SchedulerEvent::Heartbeat(host)),
            StatusUpdate::Ready(partition) => self.tell(SchedulerEvent::Ready { host, partition }),
            StatusUpdate::Unfit(_) => self.lose(host, HostLoss::Unfit),
            StatusUpdate::BadOutput(log_index, error) => {
                let Some(output) = self.scheduler.current_output(log_index) else { return };
                let is_damaged = self.hosts[output.host].disk[&output.attempt].is_damaged;
                assert!(is_damaged, "seed {}: valid output was blamed", self.scenario.seed);
                self.note("maps blamed");
                self.send(output.host, TrackerCommand::Discard(output.attempt, error));
                self.tell(SchedulerEvent::BadOutput(log_index));
            }
            StatusUpdate::Ended(attempt, ending, _) => {
                let actions = self.step(SchedulerEvent::Ended { host, attempt, ending: &ending });
                let ending = ending.map_failure(|error| error.to_string());
                if let Ending::Done(TaskResult { part: Some(sum), .. }) = ending
                    && actions.contains(&SchedulerAction::Accept(attempt))
                {
                    assert!(self.accepted_parts.insert(attempt.task), "seed {}: a second part", self.scenario.seed);
                    self.parts.insert(attempt.task.number(), sum);
                }
                Event::of_ending(attempt, ending, &actions).into_iter().for_each(|event| self.record(event));
                self.perform(actions);
            }
            StatusUpdate::Up(_) | StatusUpdate::Damage(_) | StatusUpdate::Relaying(..) => {}
        }
    }

    fn perform(&mut self, actions: Vec<SchedulerAction>) {
        for action in actions {
            match action {
                SchedulerAction::Connect(host) => {
                    let delay = self.random.u64(..2 * SECOND);
                    self.plan(delay, host, Happening::Connected);
                }
                SchedulerAction::Abandon(host) => self.lose(host, HostLoss::Link),
                SchedulerAction::Launch { host, attempt, locality, is_speculative } => {
                    self.record(Event::Launched { attempt, host: host.to_string(), locality, is_speculative });
                    self.launches.push((attempt, host, locality));
                    self.note(if is_speculative { "speculative attempts" } else { "plain attempts" });
                    self.send(host, TrackerCommand::Launch(LaunchRequest { attempt, input: None, peers: 1 }));
                }
                SchedulerAction::Kill { host, attempt } => self.send(host, TrackerCommand::Kill(attempt)),
                SchedulerAction::Announce { host, log_range } => {
                    assert_eq!(std::mem::replace(&mut self.hosts[host].announced, log_range.end), log_range.start);
                    let outputs =
                        self.scheduler.output_log[log_range].iter().map(|&output| (output, Address::default()));
                    self.send(host, TrackerCommand::Announce(outputs.collect()));
                }
                SchedulerAction::Gather { host, partitions } => self.send(host, TrackerCommand::Gather(partitions)),
                SchedulerAction::Accept(AttemptId { task: TaskId::Map(_), .. }) => self.note("maps accepted"),
                SchedulerAction::DropParts => {
                    self.note("restarts of the reduces");
                    self.accepted_parts.clear();
                }
                SchedulerAction::Accept(_) | SchedulerAction::Blacklist(_) => {}
                SchedulerAction::Succeed | SchedulerAction::Fail(_) => self.outcome = Some(action),
            }
        }
    }
}

/// The hosts' side.
impl World {
    fn happen(&mut self, host: usize, happening: Happening) {
        let is_cut_off = self.scenario.outage_period.is_some_and(|period| self.now % period >= period / 2);
        match happening {
            Happening::Tick => {
                self.plan(SECOND, 0, Happening::Tick);
                self.tell(SchedulerEvent::Tick);
            }
            Happening::Connected if is_cut_off => self.lose(host, HostLoss::Link),
            Happening::Connected => self.start_tasktracker(host),
            Happening::Heartbeat if is_cut_off => self.hosts[host].is_frozen = true,
            // The first host never fails, so the job can always succeed.
            Happening::Heartbeat if host > 0 && self.strikes(0.02) => self.lose(host, HostLoss::Crash),
            Happening::Heartbeat if host > 0 && self.strikes(0.02) => self.hosts[host].is_frozen = true,
            Happening::Heartbeat => {
                self.plan(SECOND, host, Happening::Heartbeat);
                self.report(host, StatusUpdate::Heartbeat(Vec::new()));
            }
            Happening::Command(command) => self.handle_command(host, command),
            Happening::Update(update) => self.handle_update(host, update),
            // A fetch from a frozen host hangs until that host is given up on.
            Happening::Fetch(_, ref request) if self.hosts[request.output.host].is_frozen => {
                self.plan(SECOND, host, happening)
            }
            Happening::Fetch(fetcher, request) => {
                let result = self.fetch(host, fetcher, request);
                // A fetch may lag for so long that its map runs again meanwhile.
                let lag = if self.scenario.hosts < 100 && self.strikes(0.5) { 60 * SECOND } else { 0 };
                self.plan(lag, host, Happening::Shuffle(ShuffleEvent::Fetched(fetcher, result)));
            }
            Happening::Shuffle(event) => self.tell_shuffle(host, event),
            Happening::Finish(attempt) | Happening::Abort(attempt) => {
                let Some(work) = self.hosts[host].running.remove(&attempt) else { return };
                let is_aborted = matches!(happening, Happening::Abort(_));
                let ending = if is_aborted { Ending::Aborted } else { self.finish(host, attempt, work) };
                self.report(host, StatusUpdate::Ended(attempt, ending, ByteString::default()));
            }
        }
    }

    fn report(&mut self, host: usize, update: StatusUpdate) {
        self.plan(self.hosts[host].latency, host, Happening::Update(update));
    }

    fn start_tasktracker(&mut self, host: usize) {
        let (earlier, cut_off) = self.history.maps_on(&host.to_string());
        let simulated = &mut self.hosts[host];
        simulated.disk.retain(|id, data| !data.is_damaged && (earlier.contains(id) || cut_off.contains(id)));
        (simulated.is_up, simulated.latency) = (true, self.random.u64(1..200));
        let kept: Vec<_> = simulated.disk.keys().copied().collect();
        for &attempt in kept.iter().filter(|attempt| cut_off.contains(attempt)) {
            let ending = done(self.hosts[host].disk[&attempt].digest, None);
            self.handle_update(host, StatusUpdate::Ended(attempt, ending, ByteString::default()));
        }
        self.plan(SECOND, host, Happening::Heartbeat);
        self.tell(SchedulerEvent::HostUp { host, slots: self.slots, kept });
    }

    fn end_tasktracker(&mut self, host: usize) {
        let SimulatedHost { generation, disk, .. } = std::mem::take(&mut self.hosts[host]);
        self.hosts[host] = SimulatedHost { generation: generation + 1, disk, ..SimulatedHost::default() };
    }

    fn handle_command(&mut self, host: usize, command: TrackerCommand) {
        match command {
            TrackerCommand::Launch(LaunchRequest { attempt, .. }) => {
                let (simulated, is_map) = (&mut self.hosts[host], matches!(attempt.task, TaskId::Map(_)));
                let work = simulated.shuffle.as_ref().filter(|_| !is_map).and_then(|it| it.work(attempt.task.number()));
                let can_start = is_map || work.is_some();
                assert!(simulated.running.len() < self.slots && simulated.running.insert(attempt, work).is_none());
                let runtime = self.random.u64(5 * SECOND..15 * SECOND) * if self.strikes(1.0) { 100 } else { 1 };
                match can_start {
                    true => self.plan(runtime, host, Happening::Finish(attempt)),
                    false => self.plan(0, host, Happening::Abort(attempt)),
                }
            }
            // This is slow enough that the attempt may finish first.
            TrackerCommand::Kill(attempt) if self.hosts[host].running.contains_key(&attempt) => {
                self.plan(SECOND, host, Happening::Abort(attempt))
            }
            TrackerCommand::Kill(attempt) | TrackerCommand::Discard(attempt, _) => {
                self.hosts[host].disk.remove(&attempt);
                self.tell_shuffle(host, ShuffleEvent::Removed(attempt));
            }
            TrackerCommand::Announce(outputs) => self.tell_shuffle(host, ShuffleEvent::Announced(outputs)),
            TrackerCommand::Gather(partitions) => self.tell_shuffle(host, ShuffleEvent::Gather(partitions)),
            TrackerCommand::Setup(_) | TrackerCommand::Remove(_) | TrackerCommand::Ping => unreachable!(),
        }
    }

    fn tell_shuffle(&mut self, host: usize, event: ShuffleEvent) {
        let SimulatedHost { shuffle, disk, .. } = &mut self.hosts[host];
        // A shuffle starts only when it is needed, since a thousand of them for a large job would not fit in memory.
        if shuffle.is_none() && matches!(event, ShuffleEvent::Announced(_) | ShuffleEvent::Gather(_)) {
            let new =
                shuffle.insert(ShuffleState::new(host, self.scenario.maps, FETCHERS, vec!["0".into(), "1".into()]));
            disk.keys().for_each(|&attempt| _ = new.step(ShuffleEvent::Stored(attempt, to_json(&attempt).into())));
        }
        for action in shuffle.as_mut().map_or_default(|shuffle| shuffle.step(event)) {
            match action {
                ShuffleAction::Order(fetcher, FetcherOrder::Fetch(request)) => {
                    // A partition takes about 15 s at most, since a new tasktracker has to fetch all of it again.
                    let duration = self.random.u64(..(30 * SECOND / self.scenario.maps as u64).clamp(2, SECOND));
                    self.plan(duration, host, Happening::Fetch(fetcher, request));
                }
                ShuffleAction::Order(fetcher, FetcherOrder::Wait(pause)) => {
                    self.plan(pause.as_millis() as u64, host, Happening::Shuffle(ShuffleEvent::Waited(fetcher)))
                }
                ShuffleAction::Report(update) => self.report(host, update),
                ShuffleAction::RemoveFile(path) => _ = self.hosts[host].files.remove(&path),
            }
        }
    }

    fn fetch(
        &mut self,
        host: usize,
        fetcher: usize,
        request: FetchRequest,
    ) -> Result<Vec<PackedSegment>, FetchFailure> {
        let FetchRequest { output, partition, file, .. } = request;
        // A second full disk makes a host unfit, which the first host must never be.
        let is_first_disk = file.starts_with((partition % 2).to_string());
        if (host > 0 || is_first_disk) && self.scenario.hosts < 100 && self.strikes(0.1) {
            self.note("full disks");
            return Err(FetchFailure::OwnDisk(Error::failed("full")));
        }
        // Chance alone never uses up the tries, so output that is blamed must really be damaged.
        let is_glitch = self.hosts[host].glitches[fetcher] < 2 && self.strikes(2.0);
        self.hosts[host].glitches[fetcher] += u32::from(is_glitch);
        let source = &self.hosts[output.host];
        let data = source.disk.get(&output.attempt).filter(|data| source.is_up && !data.is_damaged && !is_glitch);
        let data = *data.ok_or_else(|| FetchFailure::Source(Error::damaged("unreadable")))?;
        self.hosts[host].glitches[fetcher] = 0;
        let file = self.hosts[host].files.entry(file).or_default();
        file.push((partition, data));
        Ok(vec![PackedSegment::at(file.len() as u64 - 1)])
    }

    fn finish(&mut self, host: usize, attempt: AttemptId, work: Option<Work>) -> Ending<Error> {
        if let Some((_, error)) = self.scenario.broken_task.as_ref().filter(|(task, _)| *task == attempt.task) {
            return Ending::Failed(error.clone());
        } else if self.strikes(1.0) {
            return Ending::Failed(Error::failed("by chance"));
        } else if self.scenario.partitions == 0 {
            return done(0, Some(Checksum::default()));
        }
        let Some(work) = work else {
            // Some mappers do not write the same records every time.
            let digest = if self.scenario.hosts < 100 && self.strikes(2.0) { self.random.u64(..) } else { 0 };
            let data = MapData { map: attempt.task.number(), digest, is_damaged: self.strikes(0.5) };
            self.hosts[host].disk.insert(attempt, data);
            self.tell_shuffle(host, ShuffleEvent::Stored(attempt, to_json(&attempt).into()));
            return done(digest, None);
        };
        let (partition, error) = (attempt.task.number(), Error::damaged("unreadable"));
        let reduced = self.reduce(host, work);
        let event = |input| ShuffleEvent::Unreadable(partition, input, error.clone());
        self.tell_shuffle(host, reduced.map_or_else(event, |_| ShuffleEvent::Reduced(partition)));
        match reduced {
            Ok(sum) => done(0, Some(sum)),
            Err(ReduceInput::MapOutput(_)) => Ending::Aborted,
            Err(ReduceInput::Fetched) => Ending::Failed(error),
        }
    }

    /// Checks that a reduce was given exactly one share of each map, and returns the checksum of its part.
    fn reduce(&mut self, host: usize, work: Work) -> Result<Checksum, ReduceInput> {
        let Work::Reduce { partition, dirs, fetched } = work else { unreachable!() };
        let (mut inputs, seed) = (Vec::new(), self.scenario.seed);
        for (id, dir) in dirs {
            let data = self.hosts[host].disk.get(&serde_json::from_slice(dir.bytes()).unwrap());
            inputs.push(*data.filter(|data| !data.is_damaged).ok_or(ReduceInput::MapOutput(id))?);
        }
        if let Some((path, segments)) = fetched {
            let is_damaged = self.strikes(1.0);
            let file = self.hosts[host].files.get(path.path()).filter(|_| !is_damaged).ok_or(ReduceInput::Fetched)?;
            for segment in segments {
                let (owner, data) = file[segment.offset() as usize];
                assert_eq!(owner, partition, "seed {seed}");
                inputs.push(data);
            }
        }
        inputs.sort_by_key(|data| data.map);
        assert!(inputs.iter().map(|data| data.map).eq(0..self.scenario.maps as u32), "seed {seed}");
        Ok(checksum_of(inputs.iter().map(|data| (data.map, data.digest))))
    }
}
