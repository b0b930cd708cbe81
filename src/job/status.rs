//! What a job's journal says, for people and as JSON.

use std::fmt;

use serde::Serialize;

use super::journal::{DamageRecord, History, JobOutcome};
use super::scheduler::Locality;
use super::{JobDir, Settings, commit};
use crate::cluster::{AttemptId, TaskId};
use crate::error::{Context, Printable, Result, shown};
use crate::files::ClaimHolder;
use crate::join::MATCHED_RECORDS;
use crate::stage::{CounterGroups, counter};

/// Starts the line that we add to the log of a failed attempt.
pub(crate) const CAUSE_PREFIX: &str = "mrkit: failed on ";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Killed,
    /// Its jobtracker went away.
    Interrupted,
    /// Its jobtracker is on another machine, and is either suspended or gone.
    Silent,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(crate::text::to_json(self).trim_matches('"'))
    }
}

#[derive(Serialize)]
pub(crate) struct Tasks {
    pub done: usize,
    pub total: usize,
}

#[derive(Serialize)]
struct RunningAttempt {
    attempt: String,
    host: String,
    status: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct JobStatus {
    pub job: String,
    pub state: JobState,
    output: String,
    /// How long the latest run has taken.
    seconds: f64,
    pub maps: Tasks,
    pub reduces: Tasks,
    /// Whether the input is being sampled for a total order.
    sampling: bool,
    running: Vec<RunningAttempt>,
    /// What was found damaged, and was made or fetched again.
    damage: Vec<DamageRecord>,
    /// Only winning attempts count.
    pub counters: CounterGroups,
    pub failure: Option<String>,
    /// Says that a join has succeeded, but found no match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    pub submitted: u64,
}

impl JobStatus {
    pub(crate) fn of(job: &JobDir) -> Result<Self> {
        let (holder, settings, history) = (job.holder(), job.settings()?, History::of(job)?);
        let is_held = matches!(holder, Some(ClaimHolder::Running { .. }));
        let state = match &history.outcome {
            Some(JobOutcome::Succeeded) => JobState::Succeeded,
            None if is_held && history.span.is_some() => JobState::Running,
            None if is_held => JobState::Queued,
            _ if commit::is_committed(&settings, &history) => JobState::Succeeded,
            Some(JobOutcome::Failed(_)) => JobState::Failed,
            Some(JobOutcome::Killed) => JobState::Killed,
            None if holder.is_some() => JobState::Silent,
            None => JobState::Interrupted,
        };
        let maps_done = history.winners.range(..TaskId::Reduce(0)).count();
        let running = history.running.iter().filter(|_| state == JobState::Running);
        let running = running.map(|(attempt, launch)| RunningAttempt {
            attempt: attempt.to_string(),
            host: launch.host.clone(),
            status: launch.status.clone(),
        });
        let until = |last| if state == JobState::Running { super::dir::microseconds_now() } else { last };
        let counters = counters(&settings, &history);
        let has_match = counters.get(counter::GROUP).and_then(|all| all.get(MATCHED_RECORDS)) > Some(&0);
        let unmatched = settings.job_spec.right.as_ref().filter(|_| state == JobState::Succeeded && !has_match);
        Ok(Self {
            job: job.id.clone(),
            state,
            output: shown(&settings.output).to_string(),
            seconds: history.span.map_or(0.0, |(began, last)| until(last).saturating_sub(began) as f64 / 1e6),
            maps: Tasks { done: maps_done, total: settings.splits.len() },
            reduces: Tasks { done: history.winners.len() - maps_done, total: settings.partitions() as usize },
            sampling: state == JobState::Running && history.is_sampling,
            running: running.collect(),
            damage: history.damage.clone(),
            counters,
            warning: unmatched.map(|right| right.no_match_message.clone()),
            failure: if let Some(JobOutcome::Failed(why)) = history.outcome { Some(why) } else { None },
            submitted: settings.submitted,
        })
    }

    pub(crate) fn headline(&self) -> String {
        let Self { job, state, maps, reduces, seconds, output, .. } = self;
        format!(
            "{job}  {state:<11}  maps {}/{}  reduces {}/{}  {seconds:.1} s  {output}",
            maps.done, maps.total, reduces.done, reduces.total
        )
    }

    pub(crate) fn summary(&self) -> String {
        let lines = listed_counters(&self.counters).map(|(name, count)| format!("\n  {count:>15}  {name}"));
        self.headline() + &lines.collect::<String>()
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        if self.sampling {
            f.write_str("\n  the input is being sampled for a total order")?;
        }
        for DamageRecord { host, what } in &self.damage {
            write!(f, "\n  on {host}, {}", Printable(what.as_bytes()))?;
        }
        for RunningAttempt { attempt, host, status } in &self.running {
            write!(f, "\n  {attempt} is running on {host}")?;
            status.iter().try_for_each(|text| write!(f, ": {text}"))?;
        }
        self.failure.iter().try_for_each(|failure| write!(f, "\n{failure}"))
    }
}

/// Users' counters, named with their group, and those of ours that are not zero.
pub(crate) fn listed_counters(counters: &CounterGroups) -> impl Iterator<Item = (String, i64)> {
    counters.iter().flat_map(|(group, names)| {
        let prefix = if group == counter::GROUP { String::new() } else { format!("{group}: ") };
        let names = names.iter().filter(move |(_, count)| **count != 0 || group != counter::GROUP);
        names.map(move |(name, count)| (format!("{prefix}{name}"), *count))
    })
}

fn counters(settings: &Settings, history: &History) -> CounterGroups {
    let mut all = CounterGroups::new();
    let mut add = |group: &str, name: &str, amount: i64| {
        let total = all.entry(group.to_owned()).or_default().entry(name.to_owned()).or_default();
        *total = total.saturating_add(amount);
    };
    for winner in history.winners.values() {
        for (group, names) in &winner.result.counters {
            names.iter().for_each(|(name, amount)| add(group, name, *amount));
        }
        match winner.launch.locality {
            Some(Locality::Host) => add(counter::GROUP, "maps on their data's host", 1),
            Some(Locality::Rack) => add(counter::GROUP, "maps in their data's rack", 1),
            Some(Locality::Elsewhere) => add(counter::GROUP, "maps away from their data", 1),
            None => {}
        }
    }
    add(counter::GROUP, "input files skipped", settings.skipped_files as i64);
    add(counter::GROUP, "failed attempts", history.failed_attempts as i64);
    add(counter::GROUP, "speculative attempts", history.speculative_attempts as i64);
    all
}

/// Names the input of a map. A reduce has none.
pub(crate) fn describe_input(settings: &Settings, task: TaskId) -> Option<String> {
    let TaskId::Map(map) = task else { return None };
    let (range, more) = settings.splits.get(map as usize)?.split.ranges.split_first()?;
    let more = if more.is_empty() { String::new() } else { format!(", and {} more files", more.len()) };
    Some(format!("{}, bytes {} to {}{more}", shown(&range.path), range.start, range.end))
}

/// What an attempt wrote to standard error, and why it failed, if there is either.
pub(crate) fn log(job: &JobDir, attempt: AttemptId) -> Option<Vec<u8>> {
    std::fs::read(job.logs().join(attempt.to_string())).ok()
}

/// What each attempt of `task`, or of every task, wrote to standard error.
pub(crate) fn logs(job: &JobDir, task: Option<TaskId>) -> Result<impl Iterator<Item = (AttemptId, Vec<u8>)>> {
    let (history, dir) = (History::of(job)?, job.logs());
    std::fs::metadata(&dir).context(|| format!("cannot read {}", shown(&dir)))?;
    let tasks = history.attempts.into_iter().filter(move |(id, _)| task.is_none_or(|task| task == *id));
    let attempts = tasks.flat_map(|(task, attempts)| (1..=attempts).map(move |number| AttemptId { task, number }));
    Ok(attempts.filter_map(move |attempt| Some((attempt, log(job, attempt)?))))
}
