//! Says in plain words which causes took a notable part of a job's time, and what to do about each.

#[cfg(test)]
mod tests;

use serde::Serialize;

use super::account::{COMMANDS, Cause, TimeAccount, TypicalTask};
use super::timeline::{AttemptSpan, SpanOutcome, Timeline};
use crate::figures::{counted_with_commas, duration, percent, ratio};

/// A cause is notable with this share of the job's time, and this many seconds.
const NOTABLE_SHARE: f64 = 0.2;
const NOTABLE_SECONDS: f64 = 0.5;

#[derive(Serialize)]
pub(super) struct Diagnosis {
    #[serde(rename = "verdict")]
    pub line: String,
    /// The notable causes, the most significant first.
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub cause: Cause,
    pub text: String,
    pub advice: &'static str,
}

impl Diagnosis {
    pub(super) fn of(timeline: &Timeline, account: &TimeAccount) -> Self {
        let least = NOTABLE_SECONDS.max(NOTABLE_SHARE * timeline.seconds);
        let finding = |(cause, seconds)| {
            let (evidence, advice) = explain(cause, timeline, account)?;
            let text =
                format!("{} took {} of the time: {evidence}.", cause.title(), percent(seconds, timeline.seconds));
            Some(Finding { cause, text, advice })
        };
        let mut notable: Vec<_> = account.ranked().into_iter().filter(|&(_, seconds)| seconds >= least).collect();
        notable.sort_by(|a, b| (b.0.weight() * b.1).total_cmp(&(a.0.weight() * a.1)));
        let findings: Vec<_> = notable.into_iter().filter_map(finding).collect();
        let line = match findings.first() {
            Some(finding) => finding.text.clone(),
            None if timeline.attempts.is_empty() => "Nothing notable: no task has started.".to_owned(),
            None => "Nothing notable: no command, task or host held the job up for long.".to_owned(),
        };
        Self { line, findings }
    }
}

impl Cause {
    /// How much a cause's seconds count in ranking the findings. An imbalance counts double, since it also explains
    /// some of the command's time, and on two slots it can be charged with at most half of the job. Unfinished
    /// attempts explain nothing, so they come last.
    fn weight(self) -> f64 {
        match self {
            Self::Skew | Self::SlowHost | Self::Straggler => 2.0,
            Self::Unfinished => 0.0,
            _ => 1.0,
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Mapper => "The mapper",
            Self::Combiner => "The combiner",
            Self::Reducer => "The reducer",
            Self::Skew => "Skew",
            Self::SlowHost => "A slow host",
            Self::Straggler => "Stragglers",
            Self::ExtraMerges => "Extra merge passes",
            Self::Retries => "Failed and lost attempts",
            Self::Copying => "Copying map output",
            Self::Unfinished => "Unfinished attempts",
            Self::Overhead => "Starting and committing",
            Self::OwnWork => "Reading, sorting and writing",
        }
    }
}

/// The evidence and the advice for a cause. There are none for useful work.
fn explain(cause: Cause, timeline: &Timeline, account: &TimeAccount) -> Option<(String, &'static str)> {
    let worst = account.worst(cause, timeline);
    let host = |attempt: &AttemptSpan| &timeline.hosts[attempt.host].name;
    let count = |outcome| timeline.attempts.iter().filter(|attempt| attempt.outcome == outcome).count();
    let unfinished = count(SpanOutcome::Running) + count(SpanOutcome::Stopped);
    Some(match cause {
        Cause::Mapper | Cause::Combiner | Cause::Reducer => {
            explain_command(COMMANDS.iter().find(|command| command.0 == cause)?.1, timeline)
        }
        Cause::Skew => explain_skew(worst?, timeline),
        Cause::SlowHost => (
            format!("tasks take {:.1} times as long on {} as elsewhere", account.paces[worst?.host]?, host(worst?)),
            "See what else runs on that host, then give it fewer slots or leave it out.",
        ),
        Cause::Straggler => {
            let (worst, typical) = (worst?, TypicalTask::of(timeline, worst?.is_map())?);
            let (ran, typical) = (duration(worst.seconds()), duration(typical.seconds));
            let verb = if worst.outcome == SpanOutcome::Running { "has run" } else { "ran" };
            (
                format!("{} {verb} for {ran} on {}, where {typical} is usual", worst.id, host(worst)),
                "Run that task with mr-jobtracker replay. If it is slow again, the cause is in its records.",
            )
        }
        Cause::ExtraMerges => {
            let merges = timeline.winners().map(|attempt| attempt.usage.extra_merges as usize).sum();
            (
                format!("{} only wrote the same records again", counted_with_commas(merges, "merge")),
                "Give each task more memory, with a larger -S or fewer --slots.",
            )
        }
        Cause::Retries => {
            let tally = format!("{} failed and {} lost", count(SpanOutcome::Failed), count(SpanOutcome::Lost));
            let lost = timeline.hosts.iter().find(|host| !host.silences.is_empty());
            let lost = lost.map_or_default(|host| format!(", and {} went down", host.name));
            (tally + &lost, "The failures and the hosts below say why.")
        }
        Cause::Copying => (
            "reduces were still waiting for it after the last map".to_owned(),
            "Shrink it with --combiner or --aggregate, and heed any warning that hosts cannot connect to each other.",
        ),
        Cause::Unfinished => (
            format!("{} did not get to say how it was spent", counted_with_commas(unfinished, "attempt")),
            "Make the report again when more tasks have finished.",
        ),
        Cause::Overhead => (
            format!("no task ran for {}", duration(account.time[&cause])),
            "Time the logins with mr-jobtracker check, and see whether the output's disk is slow to sync.",
        ),
        Cause::OwnWork => return None,
    })
}

fn explain_command(role: &str, timeline: &Timeline) -> (String, &'static str) {
    let usages = timeline.winners().map(|attempt| &attempt.usage).filter(|usage| usage.waited_for.contains_key(role));
    let (waited, cpu) =
        usages.fold((0.0, 0.0), |(waited, cpu), usage| (waited + usage.waited_for[role], cpu + usage.command_cpu));
    let figures = format!("{} of CPU in {}", duration(cpu), duration(waited));
    if ratio(cpu, waited) >= 0.5 {
        (format!("it computes, with {figures}"), "Make the command faster, or run more tasks at once on more cores.")
    } else {
        (
            format!("it mostly waits, with {figures}"),
            "It sleeps, or waits for a disk, a network or a core. If cores are free, raise --slots.",
        )
    }
}

fn explain_skew(worst: &AttemptSpan, timeline: &Timeline) -> (String, &'static str) {
    let peers = || timeline.winners_of_kind(worst.is_map());
    let (task, count) = (worst.id.task, peers().count());
    let own_size = peers().filter(|peer| peer.id.task == task).map(|peer| peer.size as f64).sum();
    let share = percent(own_size, peers().map(|peer| peer.size as f64).sum());
    if worst.is_map() {
        (
            format!("{task} read {share} of the input of {}", counted_with_commas(count, "map")),
            "Lower --split-size. A file that cannot be split is best cut into several.",
        )
    } else {
        (
            format!("{task} got {share} of the records of {}", counted_with_commas(count, "reduce")),
            "Look for a hot key. Shrink it with --combiner or --aggregate, or spread it with --partition-keys.",
        )
    }
}
