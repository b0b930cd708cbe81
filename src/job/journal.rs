//! The one record of what has happened in a job: a line of JSON for each event, after a checksum of that line.
//!
//! It is not synced as it grows. Any prefix of it is consistent, and a resumed job checks the files that it names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::JobLock;
use super::dir::{JobDir, microseconds_now};
use super::scheduler::{EarlierTask, Locality, SchedulerAction};
use crate::cluster::{AttemptId, Ending, Host, TaskId};
use crate::error::{Context, Result, bail, excerpt, shown};
use crate::stage::TaskResult;
use crate::stream::Checksum;
use crate::text::to_json;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Event {
    /// A process has taken the job on, and may have to wait its turn.
    Taken { process: u32, machine: String },
    /// The input is being sampled for the split points of a total order.
    Sampling,
    /// The job's turn has come, and it has its hosts.
    Began,
    /// A tasktracker is ready.
    HostUp { host: String, slots: usize, memory: u64 },
    /// A host was lost with its running attempts, or could not be reached.
    #[serde(rename = "host-down")]
    HostLost { host: String, why: String },
    /// An attempt has started.
    Launched { attempt: AttemptId, host: String, locality: Option<Locality>, is_speculative: bool },
    /// An attempt has ended. If it is accepted, it is now its task's winner.
    Ended { attempt: AttemptId, ending: Ending, is_accepted: bool },
    /// What a running attempt's command has reported.
    Status { attempt: AttemptId, text: String },
    /// A host is to gather these partitions.
    Copying { host: String, partitions: Vec<u32> },
    /// Every map's share of a partition is on this host.
    Copied { host: String, partition: u32 },
    /// Data on this host was damaged, and is made or fetched again.
    Damage(DamageRecord),
    /// A map ran again and wrote other records, so the finished parts no longer count.
    PartsDropped,
    /// The output is about to appear, with a `_SUCCESS` file that has this mark.
    Committing { mark: String },
    /// The run is over.
    Closed(JobOutcome),
}

impl Event {
    /// The events that record an attempt's end, given the scheduler's response to it. Parts are dropped first, so that
    /// no prefix of the journal has a map's new output beside parts that were made from the old.
    pub(super) fn of_ending(attempt: AttemptId, ending: Ending, actions: &[SchedulerAction]) -> Vec<Self> {
        let is_accepted = actions.contains(&SchedulerAction::Accept(attempt));
        let ended = Self::Ended { attempt, ending, is_accepted };
        if actions.contains(&SchedulerAction::DropParts) { vec![Self::PartsDropped, ended] } else { vec![ended] }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DamageRecord {
    pub host: String,
    pub what: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum JobOutcome {
    Succeeded,
    Failed(String),
    Killed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    /// The time in microseconds since 1970.
    pub at: u64,
    pub event: Event,
}

#[derive(Clone)]
pub(crate) struct LaunchRecord {
    pub host: String,
    pub locality: Option<Locality>,
    pub status: Option<String>,
}

pub(crate) struct Winner {
    pub attempt: AttemptId,
    pub launch: LaunchRecord,
    pub result: TaskResult,
}

/// What a journal adds up to.
#[derive(Default)]
pub(crate) struct History {
    /// Whether any process has taken the job on.
    pub was_taken: bool,
    /// When the latest run began, and when its latest event was.
    pub span: Option<(u64, u64)>,
    pub is_sampling: bool,
    pub attempts: BTreeMap<TaskId, u32>,
    pub running: BTreeMap<AttemptId, LaunchRecord>,
    /// Attempts of the latest run that were running when their host was lost. The host may yet report their end.
    pub cut_off: BTreeMap<AttemptId, LaunchRecord>,
    pub winners: BTreeMap<TaskId, Winner>,
    pub failed_attempts: u64,
    pub speculative_attempts: u64,
    pub damage: Vec<DamageRecord>,
    pub commit_mark: Option<String>,
    pub outcome: Option<JobOutcome>,
}

impl History {
    pub(crate) fn of(job: &JobDir) -> Result<Self> {
        let mut history = Self::default();
        read_lines(job, |line| history.apply(line)).map(|_| history)
    }

    /// What a resumed job's scheduler starts from. `is_valid` checks a task's part against its checksum.
    pub(super) fn earlier_tasks(
        &self,
        hosts: &[Host],
        mut is_valid: impl FnMut(TaskId, Checksum) -> bool,
    ) -> Vec<EarlierTask> {
        let earlier = |(&task, &attempts)| {
            let winner = self.winners.get(&task);
            let map = winner.filter(|winner| winner.result.part.is_none());
            let output = map.map(|map| (map.attempt, map.result.digest));
            let host = map.and_then(|map| hosts.iter().position(|host| host.login == map.launch.host));
            let has_part = winner.and_then(|winner| winner.result.part).is_some_and(|sum| is_valid(task, sum));
            EarlierTask { task, attempts, output, host, has_part }
        };
        self.attempts.iter().map(earlier).collect()
    }

    /// The maps whose output was accepted on a host, and the attempts that were running there when it was lost.
    pub(super) fn maps_on(&self, host: &str) -> (Vec<AttemptId>, Vec<AttemptId>) {
        let maps = self.winners.values().filter(|winner| winner.result.part.is_none() && winner.launch.host == host);
        let cut_off = self.cut_off.iter().filter(|(_, launch)| launch.host == host);
        (maps.map(|map| map.attempt).collect(), cut_off.map(|(attempt, _)| *attempt).collect())
    }

    pub(super) fn apply(&mut self, Line { at, event }: Line) {
        self.span = self.span.map(|(began, _)| (began, at));
        match event {
            Event::Taken { .. } => {
                (self.was_taken, self.span, self.outcome) = (true, None, None);
                self.is_sampling = false;
                self.running.clear();
                self.cut_off.clear();
            }
            Event::Sampling => (self.span, self.is_sampling) = (Some((at, at)), true),
            Event::Began => (self.span, self.is_sampling) = (Some((at, at)), false),
            Event::Damage(damage) => self.damage.push(damage),
            Event::HostUp { .. } | Event::Copying { .. } | Event::Copied { .. } => {}
            Event::HostLost { host, .. } => {
                self.cut_off.extend(self.running.extract_if(.., |_, launch| launch.host == host))
            }
            Event::Launched { attempt, host, locality, is_speculative } => {
                self.attempts.insert(attempt.task, attempt.number);
                self.running.insert(attempt, LaunchRecord { host, locality, status: None });
                self.speculative_attempts += u64::from(is_speculative);
            }
            Event::Ended { attempt, ending, is_accepted } => {
                match (self.running.remove(&attempt).or_else(|| self.cut_off.remove(&attempt)), ending) {
                    (Some(launch), Ending::Done(result)) if is_accepted => {
                        _ = self.winners.insert(attempt.task, Winner { attempt, launch, result })
                    }
                    (_, Ending::Failed(_)) => self.failed_attempts += 1,
                    _ => {}
                }
            }
            Event::Status { attempt, text } => {
                self.running.get_mut(&attempt).into_iter().for_each(|launch| launch.status = Some(text.clone()))
            }
            Event::PartsDropped => self.winners.retain(|task, _| matches!(task, TaskId::Map(_))),
            Event::Committing { mark } => self.commit_mark = Some(mark),
            Event::Closed(outcome) => self.outcome = Some(outcome),
        }
    }
}

/// Returns the length of the valid lines. A torn or damaged line ends the journal. An intact line with an unknown event
/// is an error, since truncating the journal there would throw away what another version recorded.
pub(crate) fn read_lines(job: &JobDir, mut visit: impl FnMut(Line)) -> Result<u64> {
    let (path, mut valid_len) = (job.path.join("journal"), 0);
    let failed = || format!("cannot read {}", shown(&path));
    let mut file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        file => BufReader::new(file.context(failed)?),
    };
    let (mut bytes, mut number) = (Vec::new(), 0);
    while file.read_until(b'\n', &mut bytes).context(failed)? > 0 {
        number += 1;
        let Some(json) = bytes.get(9..bytes.len() - 1).filter(|json| bytes == with_checksum(json)) else { break };
        match serde_json::from_slice(json) {
            Ok(line) => visit(line),
            Err(why) => bail!(
                "{}:{number}: this is no event that mrkit knows ({}); use the version that ran the job, or clean it",
                shown(&path),
                excerpt(why.to_string().as_bytes())
            ),
        }
        valid_len += bytes.len() as u64;
        bytes.clear();
    }
    Ok(valid_len)
}

fn with_checksum(json: &[u8]) -> Vec<u8> {
    [format!("{:08x} ", crc32fast::hash(json)).as_bytes(), json, b"\n"].concat()
}

pub(crate) struct Journal {
    lock: JobLock,
    file: File,
    path: PathBuf,
    pub history: History,
}

impl Journal {
    pub(crate) fn open(lock: &JobLock) -> Result<Self> {
        let (mut history, path) = (History::default(), lock.job.path.join("journal"));
        let valid_len = read_lines(&lock.job, |line| history.apply(line))?;
        let failed = || format!("cannot write {}", shown(&path));
        let file = File::options().append(true).create(true).open(&path).context(failed)?;
        file.set_len(valid_len).context(failed)?;
        Ok(Self { lock: lock.clone(), file, path, history })
    }

    /// Fails once another run has taken the job over. Every step that matters is recorded, so that stops this run.
    pub(crate) fn record(&mut self, event: Event) -> Result<()> {
        self.lock.check_held()?;
        let line = Line { at: microseconds_now(), event };
        let failed = || format!("cannot write {}", shown(&self.path));
        self.file.write_all(&with_checksum(to_json(&line).as_bytes())).context(failed)?;
        if let Event::Committing { .. } = line.event {
            self.file.sync_data().context(failed)?;
        }
        self.history.apply(line);
        Ok(())
    }
}
