//! Each verdict, from a journal that is written by hand.

use super::*;
use crate::cluster::ids::TaskId::{self, Map, Reduce};
use crate::cluster::{AttemptId, Ending};
use crate::job::{Event, Line};
use crate::report::chart;
use crate::report::redact::Redactor;
use crate::report::timeline::Recorder;
use crate::stage::{TaskResult, Usage, counter};

struct FakeJob {
    lines: Vec<Line>,
    launched: std::collections::HashMap<TaskId, u32>,
}

fn done(size: i64, usage: Usage) -> Option<Ending> {
    let sizes = [counter::MAP_INPUT_BYTES, counter::MERGED_RECORDS].map(|name| (name.to_owned(), size));
    let counters = [(counter::GROUP.to_owned(), sizes.into())].into();
    Some(Ending::Done(TaskResult { counters, usage, ..TaskResult::default() }))
}

fn plain(size: i64) -> Option<Ending> {
    done(size, Usage::default())
}

fn waited(role: &str, seconds: f64, command_cpu: f64) -> Usage {
    Usage { waited_for: [(role.to_owned(), seconds)].into(), command_cpu, ..Usage::default() }
}

impl FakeJob {
    /// Each host has one slot.
    fn on(hosts: &[&str]) -> Self {
        let mut job = Self { lines: Vec::new(), launched: Default::default() };
        job.at(0.0, Event::Began);
        hosts.iter().for_each(|&host| _ = job.at(0.0, Event::HostUp { host: host.into(), slots: 1, memory: 0 }));
        job
    }

    fn at(&mut self, seconds: f64, event: Event) -> &mut Self {
        self.lines.push(Line { at: (seconds * 1e6) as u64, event });
        self
    }

    /// Without an ending, the journal has only its start.
    fn ran(&mut self, task: TaskId, host: &str, (start, end): (f64, f64), ending: Option<Ending>) -> &mut Self {
        let number = *self.launched.entry(task).and_modify(|number| *number += 1).or_insert(1);
        let attempt = AttemptId { task, number };
        self.at(start, Event::Launched { attempt, host: host.into(), locality: None, is_speculative: false });
        let Some(ending) = ending else { return self };
        self.at(end, Event::Ended { attempt, is_accepted: matches!(ending, Ending::Done(_)), ending })
    }

    fn speculatively(&mut self) -> &mut Self {
        let mut launches = self.lines.iter_mut().rev().filter_map(|line| match &mut line.event {
            Event::Launched { is_speculative, .. } => Some(is_speculative),
            _ => None,
        });
        *launches.next().unwrap() = true;
        self
    }

    fn timeline(&mut self, now: Option<u64>) -> Timeline {
        self.lines.sort_by_key(|line| line.at);
        let mut recorder = Recorder::new(Redactor::new(&[]));
        self.lines.drain(..).for_each(|line| recorder.add(line));
        recorder.finish(now)
    }

    fn verdict(&mut self) -> String {
        judge(&self.timeline(None))
    }
}

fn judge(timeline: &Timeline) -> String {
    let account = TimeAccount::of(timeline);
    assert!((account.time.values().sum::<f64>() - timeline.seconds).abs() < 1e-4, "{:?}", account.time);
    Diagnosis::of(timeline, &account).line
}

const NOTHING: &str = "Nothing notable: no command, task or host held the job up for long.";

#[test]
fn even_work_a_short_job_and_no_work_are_not_notable() {
    let mut job = FakeJob::on(&["a", "b"]);
    job.ran(Map(0), "a", (0.0, 9.0), done(5, waited("mapper", 1.0, 1.0))).ran(Map(1), "b", (0.0, 10.0), plain(5));
    assert_eq!(job.verdict(), NOTHING);
    assert_eq!(
        FakeJob::on(&["a"]).ran(Map(0), "a", (0.0, 0.3), done(5, waited("mapper", 0.3, 0.0))).verdict(),
        NOTHING
    );
    assert_eq!(FakeJob::on(&[]).verdict(), "Nothing notable: no task has started.");
}

#[test]
fn a_command_that_computes_is_told_from_one_that_waits() {
    let verdict = |task, usage| FakeJob::on(&["a"]).ran(task, "a", (0.0, 10.0), done(5, usage)).verdict();
    assert_eq!(
        verdict(Map(0), waited("mapper", 9.0, 8.5)),
        "The mapper took 90% of the time: it computes, with 8.5 s of CPU in 9.0 s."
    );
    assert_eq!(
        verdict(Reduce(0), waited("reducer", 8.0, 0.0)),
        "The reducer took 80% of the time: it mostly waits, with 0 ms of CPU in 8.0 s."
    );
    assert!(verdict(Map(0), waited("combiner", 30.0, 30.0)).starts_with("The combiner took 100% "));
}

#[test]
fn skew_is_blamed_before_the_command_or_host_that_bears_it() {
    let verdict = |task: fn(u32) -> TaskId| {
        let mut job = FakeJob::on(&["a", "b", "c", "d"]);
        for (number, host) in (0..).zip(["a", "b", "c"]) {
            job.ran(task(number), host, (0.0, 1.0), done(10, waited("reducer", 1.0, 1.0)));
        }
        job.ran(task(3), "d", (0.0, 10.0), done(90, waited("reducer", 10.0, 10.0))).verdict()
    };
    assert_eq!(verdict(Reduce), "Skew took 68% of the time: reduce-00003 got 75% of the records of 4 reduces.");
    assert_eq!(verdict(Map), "Skew took 68% of the time: map-00003 read 75% of the input of 4 maps.");
}

#[test]
fn skew_leads_on_two_slots_and_costs_nothing_on_one() {
    let mut job = FakeJob::on(&["a", "b"]);
    job.ran(Reduce(0), "a", (0.0, 1.0), done(1, waited("reducer", 1.0, 1.0)));
    job.ran(Reduce(1), "b", (0.0, 10.0), done(9, waited("reducer", 10.0, 10.0)));
    assert!(job.verdict().starts_with("Skew took 45% "));

    let mut job = FakeJob::on(&["a"]);
    job.ran(Reduce(0), "a", (0.0, 1.0), plain(1)).ran(Reduce(1), "a", (1.0, 20.0), plain(99));
    assert_eq!(job.verdict(), NOTHING);
}

#[test]
fn a_slow_host_is_named() {
    let mut job = FakeJob::on(&["fast", "slow"]);
    for (host, seconds, numbers) in [("fast", 1.0, 0..10), ("slow", 5.0, 10..12)] {
        for (turn, number) in (0..).map(f64::from).zip(numbers) {
            job.ran(Map(number), host, (turn * seconds, (turn + 1.0) * seconds), plain(5));
        }
    }
    assert_eq!(job.verdict(), "A slow host took 40% of the time: tasks take 5.0 times as long on slow as elsewhere.");
}

#[test]
fn one_slow_attempt_is_a_straggler_whether_overtaken_or_running() {
    let begun = || {
        let mut job = FakeJob::on(&["a", "b"]);
        job.ran(Map(0), "a", (0.0, 1.0), plain(5)).ran(Map(1), "b", (0.0, 0.0), None);
        job
    };
    let timeline = begun().ran(Map(1), "a", (9.0, 10.0), plain(5)).speculatively().timeline(None);
    assert_eq!(
        judge(&timeline),
        "Stragglers took 90% of the time: map-00001.1 ran for 10.0 s on b, where 1.0 s is usual."
    );
    let chart = chart::attempts(&timeline).into_string();
    assert!(chart.contains("bar speculative") && chart.contains("map-00001.1 overtaken") && !chart.contains("retry"));
    assert!(judge(&begun().timeline(Some(90_000_000))).contains("map-00001.1 has run for 1 min 30 s on b"));
}

#[test]
fn extra_merges_are_counted() {
    let usage = Usage { extra_merges: 7, merging: 6.0, ..Usage::default() };
    assert_eq!(
        FakeJob::on(&["a"]).ran(Reduce(0), "a", (0.0, 10.0), done(5, usage)).verdict(),
        "Extra merge passes took 60% of the time: 7 merges only wrote the same records again."
    );
}

#[test]
fn work_that_fails_or_is_lost_is_charged_to_retries() {
    let mut job = FakeJob::on(&["a", "b"]);
    job.ran(Map(0), "a", (0.0, 3.0), Some(Ending::Failed("no".into()))).ran(Map(0), "b", (3.0, 5.0), plain(5));
    job.ran(Reduce(0), "b", (5.0, 0.0), None).at(7.0, Event::HostLost { host: "b".into(), why: "gone".into() });
    job.ran(Map(0), "a", (7.0, 9.0), plain(5)).ran(Reduce(0), "a", (9.0, 10.0), plain(5));
    assert_eq!(job.verdict(), "Failed and lost attempts took 70% of the time: 1 failed and 2 lost, and b went down.");
}

#[test]
fn time_with_no_attempt_is_copying_or_overhead() {
    let mut job = FakeJob::on(&["a", "b"]);
    job.ran(Map(0), "a", (0.0, 1.0), plain(5)).ran(Reduce(0), "b", (9.0, 10.0), plain(5));
    job.at(9.0, Event::Copied { host: "a".into(), partition: 1 })
        .at(8.0, Event::Copied { host: "b".into(), partition: 0 });
    assert!(job.verdict().starts_with("Copying map output took 80% "));
    assert_eq!(
        FakeJob::on(&["a"]).ran(Map(0), "a", (9.0, 10.0), plain(5)).verdict(),
        "Starting and committing took 90% of the time: no task ran for 9.0 s."
    );
}

#[test]
fn a_copy_that_is_ordered_late_starts_late() {
    let mut job = FakeJob::on(&["a"]);
    job.at(0.0, Event::Copying { host: "a".into(), partitions: vec![0, 1] }).ran(Map(0), "a", (0.0, 1.0), plain(5));
    job.at(7.0, Event::Copying { host: "a".into(), partitions: vec![2] });
    for (partition, seconds) in [(0, 2.0), (1, 3.0), (2, 8.0)] {
        job.at(seconds, Event::Copied { host: "a".into(), partition });
    }
    assert_eq!(job.timeline(None).hosts[0].copying, [(1.0, 3.0), (7.0, 8.0)]);
}

#[test]
fn the_pause_before_a_resume_is_not_counted() {
    let mut job = FakeJob::on(&["a"]);
    job.ran(Map(0), "a", (0.0, 0.0), None).at(1.5, Event::PartsDropped);
    job.at(5000.0, Event::Taken { process: 1, machine: "here".into() }).at(6000.0, Event::Began);
    let timeline = job.ran(Map(0), "a", (6000.0, 6001.0), plain(5)).timeline(None);
    assert_eq!((timeline.seconds, &timeline.job_run_starts[..]), (2.5, &[0.0, 1.5][..]));
    assert!(judge(&timeline).starts_with("Unfinished attempts took 60% "));
}

#[test]
fn ten_thousand_tasks_make_a_small_chart_that_still_shows_one_failure() {
    let hosts: Vec<_> = (0..50).map(|number| format!("node{number}")).collect();
    let mut job = FakeJob::on(&hosts.iter().map(String::as_str).collect::<Vec<_>>());
    for number in 0..10_000 {
        let start = f64::from(number / 50);
        let ending = if number == 5000 { Some(Ending::Failed("no".into())) } else { plain(5) };
        job.ran(Map(number), &hosts[number as usize % 50], (start, start + 0.9), ending);
    }
    let timeline = job.timeline(None);
    let chart = chart::attempts(&timeline).into_string();
    assert!(chart.len() < 50_000 && chart.matches("<path class=\"failed\"").count() == 1, "{}", chart.len());
    assert_eq!(judge(&timeline), NOTHING);
}

#[test]
fn the_wait_for_a_dead_host_is_not_taken_for_a_slow_start() {
    let mut job = FakeJob::on(&["a", "b"]);
    job.ran(Map(0), "a", (0.0, 1.0), plain(5)).ran(Map(1), "b", (0.0, 1.0), plain(5));
    job.at(9.0, Event::HostLost { host: "b".into(), why: "no heartbeat".into() });
    job.ran(Map(1), "a", (9.0, 10.0), plain(5));
    assert_eq!(job.verdict(), "Failed and lost attempts took 85% of the time: 0 failed and 1 lost, and b went down.");
}
