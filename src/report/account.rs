//! Divides a job's wall time among causes.
//!
//! Each moment is shared equally by the attempts that run in it, so one that runs alone is charged in full. An
//! attempt's share then goes to what it was doing. The charges add up to the job's time.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::timeline::{AttemptSpan, SpanOutcome, Timeline};
use crate::cluster::TaskId;
use crate::figures::{median, ratio};

/// A task or a host is an outlier at this many times the typical size or time.
const OUTLYING: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Cause {
    Mapper,
    Combiner,
    Reducer,
    Skew,
    SlowHost,
    Straggler,
    ExtraMerges,
    Retries,
    Copying,
    /// Attempts that have not finished, and so have not reported how they spent their time.
    Unfinished,
    /// No attempt was running and nothing was being copied.
    Overhead,
    OwnWork,
}

/// The causes that are users' commands, each with the name of its role.
pub(super) const COMMANDS: [(Cause, &str); 3] =
    [(Cause::Mapper, "mapper"), (Cause::Combiner, "combiner"), (Cause::Reducer, "reducer")];

#[derive(Serialize)]
pub(super) struct TimeAccount {
    /// The seconds charged to each cause.
    pub time: BTreeMap<Cause, f64>,
    /// For each host, how long its tasks take relative to those of other hosts, if that is known.
    #[serde(rename = "host_paces")]
    pub paces: Vec<Option<f64>>,
    /// For each cause, the largest charge to one attempt, and that attempt's index.
    #[serde(skip)]
    worst: BTreeMap<Cause, (f64, usize)>,
}

/// The median time and size of a job's maps, or of its reduces.
#[derive(Clone, Copy)]
pub(super) struct TypicalTask {
    pub seconds: f64,
    pub size: f64,
}

impl TypicalTask {
    pub(super) fn of(timeline: &Timeline, is_map: bool) -> Option<Self> {
        let peers = || timeline.winners_of_kind(is_map);
        let size = median(peers().map(|attempt| attempt.size as f64))?;
        Some(Self { seconds: median(peers().map(AttemptSpan::seconds))?, size })
    }
}

impl TimeAccount {
    pub(super) fn of(timeline: &Timeline) -> Self {
        let (peers, concurrency) = (Peers::of(timeline), Concurrency::of(timeline));
        let mut account = Self { time: BTreeMap::new(), paces: peers.paces(timeline), worst: BTreeMap::new() };
        for (index, attempt) in timeline.attempts.iter().enumerate() {
            for (cause, seconds) in charges(attempt, account.paces[attempt.host], &peers, &concurrency) {
                *account.time.entry(cause).or_default() += seconds;
                let worst = account.worst.entry(cause).or_insert((seconds, index));
                if seconds > worst.0 {
                    *worst = (seconds, index);
                }
            }
        }
        // Idle time is charged to a silent host if there was one, else to a copy, and else to overhead.
        let silences = || timeline.hosts.iter().flat_map(|host| host.silences.iter().copied());
        let copies = timeline.hosts.iter().flat_map(|host| host.copying.iter().copied());
        let on_silent_hosts = concurrency.idle_within(silences().collect());
        let explained = concurrency.idle_within(silences().chain(copies).collect());
        let idle = concurrency.idle_within(vec![(0.0, timeline.seconds)]);
        *account.time.entry(Cause::Retries).or_default() += on_silent_hosts;
        account.time.extend([(Cause::Copying, explained - on_silent_hosts), (Cause::Overhead, idle - explained)]);
        account.time.retain(|_, seconds| *seconds >= 1e-6);
        account
    }

    pub(super) fn worst<'a>(&self, cause: Cause, timeline: &'a Timeline) -> Option<&'a AttemptSpan> {
        self.worst.get(&cause).map(|&(_, index)| &timeline.attempts[index])
    }

    /// The causes and their seconds, the greatest first.
    pub(super) fn ranked(&self) -> Vec<(Cause, f64)> {
        let mut ranked: Vec<_> = self.time.iter().map(|(&cause, &seconds)| (cause, seconds)).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

/// Divides an attempt's share of the wall time among causes. `pace` is that of the attempt's host.
fn charges(attempt: &AttemptSpan, pace: Option<f64>, peers: &Peers, concurrency: &Concurrency) -> Vec<(Cause, f64)> {
    let share = concurrency.between(attempt.start, attempt.end).share;
    let (delay, excess) = match (pace.filter(|&pace| pace >= OUTLYING), peers.is_large(attempt)) {
        (Some(pace), false) => (Cause::SlowHost, share * (1.0 - 1.0 / pace)),
        (_, is_large) => {
            // A long task costs only as far as other slots stand empty. Otherwise the work had to be done anyway.
            let typical = peers.typical(attempt).filter(|typical| attempt.seconds() >= OUTLYING * typical.seconds);
            let excess = typical
                .map_or(0.0, |typical| concurrency.between(attempt.start + typical.seconds, attempt.end).unshared);
            (if is_large { Cause::Skew } else { Cause::Straggler }, excess)
        }
    };
    match attempt.outcome {
        SpanOutcome::Failed | SpanOutcome::Lost => vec![(Cause::Retries, share)],
        SpanOutcome::Overtaken => vec![(delay, share)],
        SpanOutcome::Running | SpanOutcome::Stopped => vec![(delay, excess), (Cause::Unfinished, share - excess)],
        SpanOutcome::Succeeded => {
            let usage = &attempt.usage;
            let waits = COMMANDS.map(|(cause, role)| (cause, usage.waited_for.get(role).copied().unwrap_or(0.0)));
            let mut parts = [&waits[..], &[(Cause::ExtraMerges, usage.merging)]].concat();
            // Combiners run beside each other and within merges, so the parts may exceed the whole.
            let measured: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
            let whole = attempt.seconds().max(measured);
            parts.push((Cause::OwnWork, whole - measured));
            let parts = parts.into_iter().map(|(cause, seconds)| (cause, (share - excess) * ratio(seconds, whole)));
            parts.chain([(delay, excess)]).collect()
        }
    }
}

/// Compares an attempt with the finished tasks of its kind.
struct Peers {
    maps: Option<TypicalTask>,
    reduces: Option<TypicalTask>,
    sizes: HashMap<TaskId, u64>,
}

impl Peers {
    fn of(timeline: &Timeline) -> Self {
        let sizes = timeline.winners().map(|attempt| (attempt.id.task, attempt.size)).collect();
        Self { maps: TypicalTask::of(timeline, true), reduces: TypicalTask::of(timeline, false), sizes }
    }

    fn typical(&self, attempt: &AttemptSpan) -> Option<TypicalTask> {
        if attempt.is_map() { self.maps } else { self.reduces }
    }

    fn is_large(&self, attempt: &AttemptSpan) -> bool {
        let sizes = self.sizes.get(&attempt.id.task).zip(self.typical(attempt));
        sizes.is_some_and(|(&size, typical)| size as f64 >= OUTLYING * typical.size.max(1.0))
    }

    /// Computes each host's pace. Tasks of unusual size say nothing about a host, and neither does a single task.
    fn paces(&self, timeline: &Timeline) -> Vec<Option<f64>> {
        let mut samples = vec![Vec::new(); timeline.hosts.len()];
        for attempt in &timeline.attempts {
            let is_comparable = attempt.outcome == SpanOutcome::Succeeded
                || (attempt.outcome == SpanOutcome::Overtaken && !attempt.is_speculative);
            if let Some((typical, &size)) = self.typical(attempt).zip(self.sizes.get(&attempt.id.task))
                && is_comparable
                && !self.is_large(attempt)
                && size as f64 * OUTLYING >= typical.size
            {
                samples[attempt.host].push(ratio(attempt.seconds(), typical.seconds));
            }
        }
        let medians: Vec<_> = samples.iter().map(|samples| median(samples.iter().copied())).collect();
        let pace = |host: usize| {
            let others = medians.iter().enumerate().filter_map(|(other, median)| median.filter(|_| other != host));
            Some(ratio(medians[host].filter(|_| samples[host].len() > 1)?, median(others)?))
        };
        (0..samples.len()).map(pace).collect()
    }
}

/// Running totals of wall time, in seconds.
#[derive(Clone, Copy, Default)]
struct TimeSums {
    /// The share of one running attempt, when each moment is divided among all that run in it.
    share: f64,
    /// The part of `share` that is due to empty slots.
    unshared: f64,
    idle: f64,
}

/// How many attempts were running at each moment.
struct Concurrency {
    slots: f64,
    /// When the number of running attempts changed, what it became, and the sums until then.
    steps: Vec<(f64, i32, TimeSums)>,
}

impl Concurrency {
    fn of(timeline: &Timeline) -> Self {
        let mut changes: Vec<_> =
            timeline.attempts.iter().flat_map(|attempt| [(attempt.start, 1), (attempt.end, -1)]).collect();
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let slots = timeline.hosts.iter().map(|host| host.slots).sum::<usize>().max(1) as f64;
        let (mut concurrency, mut running) = (Self { slots, steps: vec![(0.0, 0, TimeSums::default())] }, 0);
        for (time, change) in changes {
            running += change;
            concurrency.steps.push((time, running, concurrency.until(time)));
        }
        concurrency
    }

    fn until(&self, time: f64) -> TimeSums {
        let (since, running, sums) = self.steps[self.steps.partition_point(|step| step.0 <= time) - 1];
        let passed = time - since;
        if running == 0 {
            return TimeSums { idle: sums.idle + passed, ..sums };
        }
        let share = passed / f64::from(running);
        TimeSums { share: sums.share + share, unshared: sums.unshared + (share - passed / self.slots).max(0.0), ..sums }
    }

    fn between(&self, start: f64, end: f64) -> TimeSums {
        let (from, to) = (self.until(start), self.until(end));
        TimeSums { share: to.share - from.share, unshared: to.unshared - from.unshared, idle: to.idle - from.idle }
    }

    /// The time within `spans` in which no attempt ran. The spans may overlap.
    fn idle_within(&self, mut spans: Vec<(f64, f64)>) -> f64 {
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut idle, mut reached) = (0.0, 0.0);
        for (start, end) in spans {
            idle += self.between(start.max(reached), end.max(reached)).idle;
            reached = end.max(reached);
        }
        idle
    }
}
