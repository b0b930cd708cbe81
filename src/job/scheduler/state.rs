//! What the scheduler knows of each host and task.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::events::{SchedulerAction, SchedulerConfig};
use super::queue::MapQueue;
use crate::cluster::{AttemptId, MapOutput, TaskId};

/// Its methods are in `step.rs`, `hosts.rs`, `tasks.rs` and `placement.rs`, each of which calls only the later ones.
#[derive(Default)]
pub(crate) struct Scheduler {
    pub(super) config: SchedulerConfig,
    pub(super) hosts: Vec<HostRecord>,
    pub(super) maps: Vec<TaskRecord>,
    pub(super) reduces: Vec<TaskRecord>,
    /// Every map output that has been accepted. A later one for a map replaces the earlier ones.
    pub output_log: Vec<MapOutput>,
    pub(super) queue: MapQueue,
    /// Maps that have failed. They are not in `queue`, since they avoid the hosts where they did.
    pub(super) retries: Vec<u32>,
    /// Maps whose output is lost and no longer awaited. They run again once a reduce turns out to need them.
    pub(super) rerun_if_needed: Vec<u32>,
    /// Partitions that need a home.
    pub(super) unassigned: Vec<u32>,
    /// Hosts that are up and have a free slot.
    pub(super) idle: BTreeSet<usize>,
    pub(super) hosts_up: usize,
    pub(super) hosts_starting: usize,
    pub(super) maps_done: usize,
    pub(super) parts_left: usize,
    pub(super) last_map_at: Duration,
    pub(super) last_connect_at: Duration,
    pub(super) map_runtime: MeanRuntime,
    pub(super) reduce_runtime: MeanRuntime,
    /// Whether work has appeared that any idle host might take.
    pub(super) has_new_work: bool,
    pub(super) is_over: bool,
    pub(super) now: Duration,
    /// What the current step will return.
    pub(super) actions: Vec<SchedulerAction>,
}

impl Scheduler {
    pub(super) fn task(&mut self, id: TaskId) -> &mut TaskRecord {
        match id {
            TaskId::Map(map) => &mut self.maps[map as usize],
            TaskId::Reduce(partition) => &mut self.reduces[partition as usize],
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum HostState {
    #[default]
    Starting,
    Up,
    /// It gets no new work, but still serves its map output.
    Blacklisted,
    /// It was lost, and is being reconnected.
    Reconnecting,
    /// It was lost for good.
    GivenUp,
}

#[derive(Clone, Default)]
pub(super) struct HostRecord {
    pub state: HostState,
    pub slots: usize,
    pub running: BTreeSet<AttemptId>,
    /// The maps whose output it has. While it is not connected, these are the maps that wait for its return.
    pub stored_maps: Vec<u32>,
    /// The partitions that it has reported ready.
    pub ready: VecDeque<u32>,
    /// How many unfinished partitions have a home here.
    pub homes: usize,
    /// How many items of the output log it has been sent.
    pub announced: usize,
    /// This is `None` while the host is not connected.
    pub last_heard: Option<Duration>,
    pub failures: u32,
    pub has_been_up: bool,
    /// How often it has crashed since it last finished a task.
    pub crashes: u32,
    /// How many tries to reconnect it have failed.
    pub reconnects: u32,
    pub next_connect: Option<Duration>,
    /// While it is away, its maps do not run again before this time.
    pub awaited_until: Duration,
}

impl HostRecord {
    /// Whether it is not connected now, but may be soon.
    pub(super) fn is_expected(&self) -> bool {
        matches!(self.state, HostState::Starting | HostState::Reconnecting)
    }
}

#[derive(Clone, Default)]
pub(super) struct TaskRecord {
    pub is_done: bool,
    pub running: Vec<LiveAttempt>,
    pub attempts: u32,
    /// The host of each failure.
    pub failed_on: Vec<usize>,
    /// A map's output, while it has one.
    pub output: Option<MapOutput>,
    /// The attempt and digest of a map's latest output, even if that is lost.
    pub latest: Option<(AttemptId, u64)>,
    /// Whether a map must not run yet, because its output may turn up or may not be needed.
    pub is_held_back: bool,
    /// The hosts that gather a reduce's partition. A straggler gets a second one.
    pub homes: Vec<Home>,
    /// Whether a reduce should start at its second home although it is running at its first.
    pub wants_speculation: bool,
}

impl TaskRecord {
    /// Whether it has a running attempt whose result would count.
    pub(super) fn is_active(&self) -> bool {
        self.running.iter().any(|running| !running.is_killed)
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.is_done && !self.is_held_back && !self.is_active()
    }
}

#[derive(Clone)]
pub(super) struct LiveAttempt {
    pub attempt: AttemptId,
    pub host: usize,
    pub since: Duration,
    /// A killed attempt holds its slot until it has ended, but its result no longer counts.
    pub is_killed: bool,
}

#[derive(Clone)]
pub(super) struct Home {
    pub host: usize,
    pub is_ready: bool,
}

/// How long the finished tasks of one kind took.
#[derive(Default)]
pub(super) struct MeanRuntime {
    count: u32,
    total: Duration,
}

impl MeanRuntime {
    pub(super) fn add(&mut self, runtime: Duration) {
        (self.count, self.total) = (self.count + 1, self.total + runtime);
    }

    /// Whether a task that has taken this long is a straggler. None is until one task has finished.
    pub(super) fn is_exceeded_by(&self, runtime: Duration) -> bool {
        self.total.checked_div(self.count).is_some_and(|mean| runtime > (mean * 5 / 2).max(Duration::from_secs(3)))
    }
}
