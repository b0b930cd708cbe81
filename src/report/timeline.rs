//! A journal as spans of time. The clock is in seconds, and stands still between one run of a job and the next.

use std::collections::HashMap;

use serde::Serialize;

use super::redact::Redactor;
use crate::cluster::{AttemptId, Ending, TaskId};
use crate::job::{Event, Line};
use crate::stage::{TaskResult, Usage, counter};

#[derive(Default, Serialize)]
pub(super) struct Timeline {
    pub seconds: f64,
    #[serde(rename = "runs")]
    pub job_run_starts: Vec<f64>,
    pub hosts: Vec<HostHistory>,
    /// The attempts, in the order in which they started.
    pub attempts: Vec<AttemptSpan>,
}

#[derive(Default, Serialize)]
pub(super) struct HostHistory {
    pub name: String,
    pub slots: usize,
    /// Why the host was last lost.
    #[serde(rename = "trouble")]
    pub last_error: Option<String>,
    /// The spans in which the host was still fetching map output after the last map had ended.
    pub copying: Vec<(f64, f64)>,
    /// For each time that the host was lost, the span from its last message until it was given up.
    pub silences: Vec<(f64, f64)>,
    #[serde(skip)]
    last_heard: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SpanOutcome {
    Running,
    Succeeded,
    Failed,
    /// The attempt was lost with its host, or its output was lost later.
    Lost,
    /// Another attempt at the task finished first.
    Overtaken,
    /// The attempt was stopped through no fault of its own, as when the job ends.
    Stopped,
}

impl SpanOutcome {
    pub(super) fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Serialize)]
pub(super) struct AttemptSpan {
    #[serde(flatten)]
    pub id: AttemptId,
    /// An index into [`Timeline::hosts`].
    pub host: usize,
    pub start: f64,
    pub end: f64,
    pub outcome: SpanOutcome,
    pub why: Option<String>,
    pub is_speculative: bool,
    /// A map's input in bytes, or a reduce's in records. This and the later fields are known only once it has finished.
    pub size: u64,
    pub output_records: u64,
    pub output_bytes: u64,
    pub usage: Usage,
}

impl AttemptSpan {
    pub(super) fn is_map(&self) -> bool {
        matches!(self.id.task, TaskId::Map(_))
    }

    pub(super) fn is_retry(&self) -> bool {
        self.id.number > 1 && !self.is_speculative
    }

    pub(super) fn seconds(&self) -> f64 {
        self.end - self.start
    }

    fn take_result(&mut self, result: TaskResult) {
        let ours = result.counters.get(counter::GROUP);
        let count = |name| ours.and_then(|counters| counters.get(name)).map_or(0, |&count| count as u64);
        self.size = count(if self.is_map() { counter::MAP_INPUT_BYTES } else { counter::MERGED_RECORDS });
        (self.output_records, self.output_bytes) = (count(counter::OUTPUT_RECORDS), count(counter::OUTPUT_BYTES));
        self.usage = result.usage;
    }
}

impl Timeline {
    pub(super) fn winners(&self) -> impl Iterator<Item = &AttemptSpan> {
        self.attempts.iter().filter(|attempt| attempt.outcome == SpanOutcome::Succeeded)
    }

    /// The winners among the maps, or else among the reduces.
    pub(super) fn winners_of_kind(&self, is_map: bool) -> impl Iterator<Item = &AttemptSpan> {
        self.winners().filter(move |attempt| attempt.is_map() == is_map)
    }
}

/// Makes a timeline of a journal's lines.
#[derive(Default)]
pub(super) struct Recorder {
    redactor: Redactor,
    timeline: Timeline,
    microseconds: u64,
    /// The time of the last line, unless the job is between runs.
    last_line: Option<u64>,
    /// When the latest map ended.
    maps_ended: f64,
    /// When each copy was ordered, by host and partition.
    copies_ordered: HashMap<(usize, u32), f64>,
    // These map to indexes into the timeline's lists.
    hosts: HashMap<String, usize>,
    running: HashMap<AttemptId, usize>,
    winners: HashMap<TaskId, usize>,
}

impl Recorder {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self { redactor, ..Self::default() }
    }

    pub(super) fn add(&mut self, Line { at, event }: Line) {
        if matches!(event, Event::Taken { .. }) {
            self.last_line = None;
            self.timeline.hosts.iter_mut().for_each(|host| host.last_heard = None);
        }
        let now = self.advance(at);
        match event {
            Event::Began => {
                self.last_line = Some(at);
                self.timeline.job_run_starts.push(now);
            }
            Event::Taken { .. } | Event::Closed(_) => self.end_running(SpanOutcome::Stopped, |_| true),
            Event::HostUp { host, slots, .. } => {
                let host = self.host(host);
                (self.timeline.hosts[host].slots, self.timeline.hosts[host].last_heard) = (slots, Some(now));
            }
            Event::HostLost { host, why } => {
                let host = self.host(host);
                let lost = &mut self.timeline.hosts[host];
                lost.last_error = Some(self.redactor.clean(why));
                lost.silences.extend(lost.last_heard.take().map(|since| (since, now)));
                self.end_running(SpanOutcome::Lost, |attempt| attempt.host == host);
            }
            Event::Launched { attempt, host, is_speculative, .. } => self.launched(attempt, host, is_speculative),
            Event::Ended { attempt, ending, is_accepted } => self.ended(attempt, ending, is_accepted),
            Event::Copying { host, partitions } => {
                let host = self.host(host);
                self.copies_ordered.extend(partitions.into_iter().map(|partition| ((host, partition), now)));
            }
            Event::Copied { host, partition } => self.copied(host, partition),
            Event::PartsDropped => {
                for (_, index) in self.winners.extract_if(|task, _| matches!(task, TaskId::Reduce(_))) {
                    self.timeline.attempts[index].outcome = SpanOutcome::Lost;
                }
            }
            Event::Sampling | Event::Status { .. } | Event::Damage { .. } | Event::Committing { .. } => {}
        }
    }

    /// `now` is given if the job is still running.
    pub(super) fn finish(mut self, now: Option<u64>) -> Timeline {
        if let Some(now) = now {
            self.advance(now);
        }
        self.end_running(if now.is_some() { SpanOutcome::Running } else { SpanOutcome::Stopped }, |_| true);
        self.timeline
    }

    /// Moves the timeline's clock to the journal time `at`. It never goes back, even if the system's clock does.
    fn advance(&mut self, at: u64) -> f64 {
        if let Some(last) = &mut self.last_line {
            self.microseconds += at.saturating_sub(std::mem::replace(last, at));
            self.timeline.seconds = self.microseconds as f64 / 1e6;
        }
        self.timeline.seconds
    }

    fn host(&mut self, name: String) -> usize {
        *self.hosts.entry(name).or_insert_with_key(|name| {
            self.timeline.hosts.push(HostHistory { name: self.redactor.clean(name), ..HostHistory::default() });
            self.timeline.hosts.len() - 1
        })
    }

    fn launched(&mut self, id: AttemptId, host: String, is_speculative: bool) {
        let (host, now) = (self.host(host), self.timeline.seconds);
        // A finished task runs again only if its output is gone.
        if let Some(earlier) = self.winners.remove(&id.task) {
            self.timeline.attempts[earlier].outcome = SpanOutcome::Lost;
        }
        self.running.insert(id, self.timeline.attempts.len());
        self.timeline.attempts.push(AttemptSpan {
            id,
            host,
            start: now,
            end: now,
            outcome: SpanOutcome::Running,
            why: None,
            is_speculative,
            size: 0,
            output_records: 0,
            output_bytes: 0,
            usage: Usage::default(),
        });
    }

    fn ended(&mut self, id: AttemptId, ending: Ending, is_accepted: bool) {
        // When a lost host comes back, it reports the maps that it finished meanwhile.
        let cut_off = || self.timeline.attempts.iter().rposition(|attempt| attempt.id == id).filter(|_| is_accepted);
        let Some(index) = self.running.remove(&id).or_else(cut_off) else { return };
        let attempt = &mut self.timeline.attempts[index];
        (attempt.end, attempt.outcome) = (self.timeline.seconds, SpanOutcome::Stopped);
        self.timeline.hosts[attempt.host].last_heard = Some(attempt.end);
        match ending {
            Ending::Done(result) if is_accepted => {
                attempt.outcome = SpanOutcome::Succeeded;
                attempt.take_result(result);
                if attempt.is_map() {
                    self.maps_ended = attempt.end;
                }
                self.winners.insert(id.task, index);
                // Its rivals are ended here, since the job may close before their hosts report on them.
                self.end_running(SpanOutcome::Overtaken, |rival| rival.id.task == id.task);
            }
            Ending::Failed(why) => {
                (attempt.outcome, attempt.why) = (SpanOutcome::Failed, Some(self.redactor.clean(why)))
            }
            Ending::Done(_) | Ending::Aborted => {}
        }
    }

    /// Records a finished copy. Only the time after the last map counts, since until then a copy holds nothing up.
    fn copied(&mut self, host: String, partition: u32) {
        let host = self.host(host);
        let mut start = self.copies_ordered.remove(&(host, partition)).unwrap_or(0.0).max(self.maps_ended);
        let spans = &mut self.timeline.hosts[host].copying;
        while let Some((earlier, _)) = spans.pop_if(|(_, end)| *end >= start) {
            start = start.min(earlier);
        }
        spans.push((start, self.timeline.seconds));
    }

    /// Ends the running attempts for which `applies` is true.
    fn end_running(&mut self, outcome: SpanOutcome, applies: impl Fn(&AttemptSpan) -> bool) {
        self.running.retain(|_, &mut index| {
            let attempt = &mut self.timeline.attempts[index];
            let ends = applies(attempt);
            if ends {
                (attempt.end, attempt.outcome) = (self.timeline.seconds, outcome);
            }
            !ends
        });
    }
}
