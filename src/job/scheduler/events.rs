//! What goes into the scheduler and what comes out. A host is its index in the job's list of hosts.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cluster::{AttemptId, Ending, TaskId};
use crate::error::Error;

#[derive(Clone, Default)]
pub(crate) struct SchedulerConfig {
    /// The rack of each host. A rack's number is less than the number of hosts.
    pub racks: Vec<Option<usize>>,
    /// For each map, the host that has its input, if one of the job's hosts does.
    pub data_hosts: Vec<Option<usize>>,
    /// The number of reduces, which is 0 in a map-only job.
    pub partitions: u32,
    /// The job fails when one task has failed this often.
    pub attempts: u32,
    pub speculates: bool,
    /// The share of the maps that must be done before partitions get homes.
    pub slow_start: f32,
    pub host_timeout: Duration,
}

/// What the earlier runs of a resumed job left of one task.
pub(crate) struct EarlierTask {
    pub task: TaskId,
    pub attempts: u32,
    /// The attempt and digest of a map whose output reduces may have read.
    pub output: Option<(AttemptId, u64)>,
    /// The host that may still have that output.
    pub host: Option<usize>,
    pub has_part: bool,
}

pub(crate) enum SchedulerEvent<'a> {
    /// A host is ready. `kept` is the output that it still has from an earlier tasktracker.
    HostUp { host: usize, slots: usize, kept: Vec<AttemptId> },
    /// A host was lost, or could not be reached.
    HostLost { host: usize, loss: HostLoss },
    /// This host has shown that it is alive.
    Heartbeat(usize),
    /// A host has every map's share of a partition.
    Ready { host: usize, partition: u32 },
    /// An attempt has ended, and its slot is free.
    Ended { host: usize, attempt: AttemptId, ending: &'a Ending<Error> },
    /// The map output at this index of the output log cannot be used. The driver tells its host to remove it.
    BadOutput(usize),
    /// Time has passed.
    Tick,
}

/// Why a host was lost or could not be reached, which decides whether it is tried again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HostLoss {
    /// The link is down, or one of its ends was paused. The host is tried again for as long as the job lasts.
    Link,
    /// Its tasktracker ended, or would not start. The host is tried a few more times if it has ever been up.
    Crash,
    /// It can do no more for the job, as when its disks are full.
    Unfit,
}

#[derive(Debug, PartialEq)]
pub(crate) enum SchedulerAction {
    /// Start a tasktracker on this host.
    Connect(usize),
    /// This host has been silent too long. Disconnect it, and answer with [`SchedulerEvent::HostLost`].
    Abandon(usize),
    /// Start an attempt. It is speculative if another attempt of its task is still running.
    Launch { host: usize, attempt: AttemptId, locality: Option<Locality>, is_speculative: bool },
    /// Stop an attempt, or remove its output if it has ended.
    Kill { host: usize, attempt: AttemptId },
    /// Send a host this part of the output log of finished maps.
    Announce { host: usize, log_range: Range<usize> },
    /// Have a host gather these partitions, and report when each is ready.
    Gather { host: usize, partitions: Vec<u32> },
    /// This attempt's output is now its task's.
    Accept(AttemptId),
    /// No part that was accepted counts any more.
    DropParts,
    /// Tell the user that this host gets no more work.
    Blacklist(usize),
    /// Every part has been accepted.
    Succeed,
    /// The job has failed because of this task, or else for lack of hosts.
    Fail(Option<TaskId>),
}

/// How near to its input a map runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Locality {
    Host,
    Rack,
    Elsewhere,
}
