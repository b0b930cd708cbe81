//! Gathers what a job's report says. The JSON report is this data as it stands, and `page.rs` shows it as HTML.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::account::TimeAccount;
use super::redact::Redactor;
use super::timeline::{AttemptSpan, Recorder, SpanOutcome, Timeline};
use super::verdict::Diagnosis;
use crate::cluster::TaskId;
use crate::error::Result;
use crate::job::dir::{JobDir, microseconds_now};
use crate::job::status::{self, JobState, JobStatus, Tasks};
use crate::job::{Settings, journal};
use crate::stage::CounterGroups;

const MOST_FAILURES: usize = 20;
const STDERR_TAIL: usize = 4 << 10;

/// A job's report. All text in it that came from a user has been through the [`Redactor`].
#[derive(Serialize)]
pub(crate) struct Report {
    pub(super) job: String,
    pub(super) state: JobState,
    /// When the job was submitted, in RFC 3339 format.
    pub(super) submitted: String,
    pub(super) output: String,
    /// The user's commands, by role.
    pub(super) commands: BTreeMap<&'static str, String>,
    pub(super) maps: Tasks,
    pub(super) reduces: Tasks,
    /// Why the job failed.
    pub(super) failure: Option<String>,
    #[serde(flatten)]
    pub(super) verdict: Diagnosis,
    #[serde(flatten)]
    pub(super) account: TimeAccount,
    #[serde(flatten)]
    pub(super) timeline: Timeline,
    /// The parts that are finished, in order.
    pub(super) partitions: Vec<PartReport>,
    pub(super) counters: CounterGroups,
    /// How many tasks had an attempt fail. `failures` may have only some of them.
    pub(super) tasks_with_failures: usize,
    pub(super) failures: Vec<FailureReport>,
}

#[derive(Serialize)]
pub(super) struct PartReport {
    pub(super) number: u32,
    /// How many records the reduce read, or in a job without reduces, how many the map wrote.
    pub(super) records: u64,
    pub(super) output_bytes: u64,
    pub(super) seconds: f64,
}

/// The latest failed attempt at a task.
#[derive(Serialize)]
pub(super) struct FailureReport {
    pub(super) attempt: String,
    pub(super) host: String,
    pub(super) why: String,
    pub(super) failed_attempts: usize,
    pub(super) is_recovered: bool,
    pub(super) input: Option<String>,
    pub(super) stderr: String,
    pub(super) replay: String,
}

/// Where the job's time went, in one line.
pub(crate) fn verdict(job: &JobDir, state: JobState) -> Result<String> {
    let timeline = read_timeline(job, &job.settings()?, state)?;
    Ok(Diagnosis::of(&timeline, &TimeAccount::of(&timeline)).line)
}

fn read_timeline(job: &JobDir, settings: &Settings, state: JobState) -> Result<Timeline> {
    let mut recorder = Recorder::new(Redactor::new(&settings.variables));
    journal::read_lines(job, |line| recorder.add(line))?;
    Ok(recorder.finish((state == JobState::Running).then(microseconds_now)))
}

impl Report {
    pub(crate) fn of(job: &JobDir) -> Result<Self> {
        let (status, settings) = (JobStatus::of(job)?, job.settings()?);
        let (redactor, job_spec) = (Redactor::new(&settings.variables), &settings.job_spec);
        let timeline = read_timeline(job, &settings, status.state)?;
        let account = TimeAccount::of(&timeline);
        let (tasks_with_failures, failures) = failures(job, &settings, &timeline);
        let commands = [("mapper", &job_spec.mapper), ("combiner", &job_spec.combiner), ("reducer", &job_spec.reducer)];
        let commands =
            commands.into_iter().filter_map(|(role, script)| Some((role, redactor.clean(script.as_ref()?.bytes()))));
        let submitted = std::time::UNIX_EPOCH + std::time::Duration::from_micros(status.submitted);
        Ok(Self {
            job: status.job,
            state: status.state,
            submitted: humantime::format_rfc3339_seconds(submitted).to_string(),
            output: redactor.clean(settings.output.bytes()),
            commands: commands.collect(),
            maps: status.maps,
            reduces: status.reduces,
            // Only the first line is kept, since `failures` has the rest in full.
            failure: status.failure.map(|why| redactor.clean(why.lines().next().unwrap_or_default())),
            verdict: Diagnosis::of(&timeline, &account),
            account,
            partitions: partitions(&timeline, job_spec.map_only),
            timeline,
            // The tasktrackers have already redacted the names of users' counters.
            counters: status.counters,
            tasks_with_failures,
            failures,
        })
    }
}

fn partitions(timeline: &Timeline, is_map_only: bool) -> Vec<PartReport> {
    let describe = |attempt: &AttemptSpan| PartReport {
        number: attempt.id.task.number(),
        records: if is_map_only { attempt.output_records } else { attempt.size },
        output_bytes: attempt.output_bytes,
        seconds: attempt.seconds(),
    };
    let mut partitions: Vec<_> = timeline.winners_of_kind(is_map_only).map(describe).collect();
    partitions.sort_by_key(|partition| partition.number);
    partitions
}

/// Counts the tasks that had a failure, and describes some: first those that never succeeded, then the most tried.
fn failures(job: &JobDir, settings: &Settings, timeline: &Timeline) -> (usize, Vec<FailureReport>) {
    let redactor = Redactor::new(&settings.variables);
    let recovered: BTreeSet<_> = timeline.winners().map(|attempt| attempt.id.task).collect();
    let mut by_task = BTreeMap::<TaskId, (usize, &AttemptSpan)>::new();
    for attempt in timeline.attempts.iter().filter(|attempt| attempt.outcome == SpanOutcome::Failed) {
        let (count, latest) = by_task.entry(attempt.id.task).or_insert((0, attempt));
        (*count, *latest) = (*count + 1, attempt);
    }
    let mut latest: Vec<_> = by_task.into_values().collect();
    latest.sort_by_key(|&(count, attempt)| (recovered.contains(&attempt.id.task), Reverse(count)));
    let describe = |&(failed_attempts, attempt): &(usize, &AttemptSpan)| FailureReport {
        attempt: attempt.id.to_string(),
        host: timeline.hosts[attempt.host].name.clone(),
        why: attempt.why.clone().unwrap_or_default(),
        failed_attempts,
        is_recovered: recovered.contains(&attempt.id.task),
        input: status::describe_input(settings, attempt.id.task).map(|input| redactor.clean(input)),
        stderr: stderr_tail(&redactor.clean(status::log(job, attempt.id).unwrap_or_default())),
        replay: redactor.clean(job.command("replay", &attempt.id.task.to_string())),
    };
    (latest.len(), latest.iter().take(MOST_FAILURES).map(describe).collect())
}

fn stderr_tail(log: &str) -> String {
    let log = log.rsplit_once(status::CAUSE_PREFIX).map_or(log, |(stderr, _)| stderr);
    match log.ceil_char_boundary(log.len().saturating_sub(STDERR_TAIL)) {
        0 => log.to_owned(),
        start => format!("...{}", &log[start..]),
    }
}
