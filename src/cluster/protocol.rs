//! What the jobtracker and a tasktracker say to each other. Both are the same build, so this may change freely,
//! except for [`Ending`] and [`JobFile`], which are also stored in a job's directory.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AttemptId, PlannedRange, PlannedSplit, WorkspaceId};
use crate::error::Error;
use crate::os::Memory;
use crate::record::InputFormat;
use crate::stage::{JobSpec, TaskResult, Tuning};
use crate::text::ByteString;
use crate::transfer::{JobKey, Link};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

/// A tasktracker's end of its link to the jobtracker.
pub(crate) type Uplink = Arc<Link<StatusUpdate, Resource>>;

/// What the jobtracker tells a tasktracker.
#[derive(Serialize, Deserialize)]
pub(crate) enum TrackerCommand {
    Setup(Box<Setup>),
    Launch(LaunchRequest),
    /// Stop an attempt, or remove its output if it has ended.
    Kill(AttemptId),
    /// Remove a map's output, which another host could not use for this reason, and report what is wrong with it.
    Discard(AttemptId, Error),
    /// These are the next items of the output log of finished maps.
    Announce(Vec<(MapOutput, Address)>),
    /// Gather these partitions here.
    Gather(Vec<u32>),
    /// Remove the directories of these jobs, and exit if the current job is among them.
    Remove(Vec<String>),
    Ping,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub workspace: WorkspaceId,
    /// This host's number in the job.
    pub host: usize,
    pub job_spec: JobSpec,
    pub maps: u32,
    pub files: Vec<JobFile>,
    pub variables: Vec<(ByteString, ByteString)>,
    pub slots: Option<usize>,
    pub memory: Option<Memory>,
    pub tuning: Tuning,
    pub task_timeout: Duration,
    /// How long the link may be down. There is no limit if the jobtracker is on this machine.
    pub host_timeout: Option<Duration>,
    /// The key is present if the job has other hosts.
    pub key: Option<JobKey>,
    /// The directory for parts, and the name of a file in it by which a host can tell that it shares the directory.
    pub parts_dir: (ByteString, String),
    /// Maps that finished here under an earlier tasktracker.
    pub earlier: Vec<AttemptId>,
    /// Attempts that were running here when the host was lost, and may have finished since.
    pub cut_off: Vec<AttemptId>,
}

/// A file that commands find in their working directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct JobFile {
    pub name: ByteString,
    pub is_executable: bool,
    pub crc: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LaunchRequest {
    pub attempt: AttemptId,
    /// The split of a map. A reduce has none.
    pub input: Option<PlannedSplit>,
    /// How many tasks of this kind the job has. If they are fewer than the slots, each gets more memory and threads.
    pub peers: u32,
}

/// An item of the output log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct MapOutput {
    /// This identifies the output. An attempt gets a new index when its host comes back.
    #[serde(rename = "entry")]
    pub log_index: usize,
    pub attempt: AttemptId,
    pub digest: u64,
    pub host: usize,
}

impl MapOutput {
    pub(crate) fn map(&self) -> u32 {
        self.attempt.task.number()
    }
}

/// Where a host serves its map output. If it gives no `ip`, the jobtracker fills in the host's name.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub ip: Option<String>,
    pub port: Option<u16>,
}

/// What a tasktracker tells the jobtracker.
#[derive(Serialize, Deserialize)]
pub(crate) enum StatusUpdate {
    Up(HostInfo),
    Heartbeat(Vec<Activity>),
    /// Every map's share of this partition is here.
    Ready(u32),
    /// An attempt has ended, and wrote this log to standard error.
    Ended(AttemptId, Ending<Error>, ByteString),
    /// The map output at this index of the output log cannot be fetched, or is damaged.
    BadOutput(usize, Error),
    /// Data on this host, or on its way here, was damaged. The error says what is done about it.
    Damage(Error),
    /// This host can do no more for the job.
    Unfit(Error),
    /// Map output from that host is fetched through the jobtracker, for this reason.
    Relaying(usize, Error),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostInfo {
    pub slots: usize,
    pub memory: u64,
    pub address: Address,
    /// Whether it can write parts straight into the job's staging directory.
    pub shares_output: bool,
    /// The earlier maps whose output is still valid.
    pub kept: Vec<AttemptId>,
    /// Other jobs of the same owner that left a directory here.
    pub leftovers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Activity {
    pub attempt: AttemptId,
    pub progress: f32,
    pub status: Option<String>,
}

/// How an attempt ended. A failure is an [`Error`] on the wire, and the text that the user saw in the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending<Failure = String> {
    Done(TaskResult),
    Failed(Failure),
    /// It was killed, or stopped by something that is not its fault.
    Aborted,
}

impl Ending<Error> {
    pub(crate) fn map_failure(self, word: impl FnOnce(Error) -> String) -> Ending {
        match self {
            Self::Done(result) => Ending::Done(result),
            Self::Failed(error) => Ending::Failed(word(error)),
            Self::Aborted => Ending::Aborted,
        }
    }
}

/// What one end can get from the other. Only the first three are asked of the jobtracker.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Resource {
    /// The jobtracker passes this request on to `host`. It is the only one that is also served over TLS.
    MapOutput { host: usize, attempt: AttemptId, partition: u32 },
    /// One range of a map's split.
    Input { map: u32, range: usize },
    /// The job's file with this index.
    JobFile(usize),
    /// A part that the host wrote.
    Part(AttemptId),
    /// A range of a file on the host.
    Range(PlannedRange),
    /// One partition of a spill or of a directory of spills, as a stream.
    Spills { path: ByteString, partition: u32 },
    /// Some records of a range. This resource and those below it each come in one answer.
    Sample { of: PlannedRange, input_format: InputFormat, windows: u64 },
    /// The first records of a range's file.
    FirstRecords { of: PlannedRange, input_format: InputFormat },
    /// What has become of a range's file, as JSON.
    Version(PlannedRange),
    /// The header of a range's file, if it has one, as JSON.
    Header { of: PlannedRange, input_format: InputFormat },
    /// The plan for a file or a directory on the host, as JSON.
    Plan { path: ByteString, size: u64, input_format: InputFormat },
    /// A line that describes the host, if a job could use these scratch directories.
    Check(Vec<ByteString>),
    /// An empty answer, once these directories have been removed.
    Removal(WorkspaceId),
}
