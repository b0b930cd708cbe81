//! The report as one HTML page, with no script and nothing to fetch. maud escapes everything but the style sheet.

use indicatif::{HumanBytes, HumanCount};
use maud::{DOCTYPE, Html, html};

use super::account::COMMANDS;
use super::timeline::SpanOutcome;
use super::{Report, chart};
use crate::figures::{counted_with_commas, duration, median, percent};
use crate::job::status::listed_counters;

const LARGEST_PARTITIONS: usize = 5;
const LONGEST_ATTEMPTS: usize = 8;
const MOST_COUNTERS: usize = 200;

impl Report {
    pub(crate) fn page(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.job) ": " (self.state) }
                    style { (Html::from_already_escaped_const(include_str!("style.css"))) }
                }
                body {
                    (self.heading())
                    (self.verdict_box())
                    @let failures = section("failures", "Failures", self.failure_list());
                    @if self.failure.is_some() { (failures) }
                    @if !self.timeline.attempts.is_empty() {
                        section { h2 { "Timeline" } (chart::attempts(&self.timeline)) }
                    }
                    div.columns { (section("time", "Where the time went", self.time_table())) (self.partition_sizes()) }
                    @if self.failure.is_none() { (failures) }
                    (section("longest", "Longest attempts", self.longest_attempts()))
                    div.columns {
                        (section("hosts", "Hosts", self.host_table()))
                        (section("counters", "Counters", self.counter_table()))
                    }
                }
            }
        };
        page.into_string()
    }

    fn heading(&self) -> Html {
        let runs = self.timeline.job_run_starts.len();
        html! {
            h1 { (self.job) " " span #state class=(self.state) { (self.state) } }
            p.note {
                (duration(self.timeline.seconds)) @if runs > 1 { " in " (runs) " runs" }
                @for (kind, tasks) in [("maps", &self.maps), ("reduces", &self.reduces)] {
                    @if tasks.total > 0 {
                        " · " (HumanCount(tasks.done as u64)) " of " (HumanCount(tasks.total as u64)) " " (kind)
                    }
                }
                " · submitted " (self.submitted)
            }
            dl #settings {
                @for (_, role) in COMMANDS {
                    @if let Some(script) = self.commands.get(role) { dt { (role) } dd { code { (script) } } }
                }
                dt { "output" } dd { code { (self.output) } }
            }
        }
    }

    fn verdict_box(&self) -> Html {
        html! {
            @if let Some(failure) = &self.failure { div #failure.box { p { strong { (failure) } } } }
            div #verdict.box {
                @for finding in &self.verdict.findings { p { strong { (finding.text) } br; (finding.advice) } }
                @if self.verdict.findings.is_empty() { p { strong { (self.verdict.line) } } }
            }
        }
    }

    fn time_table(&self) -> Html {
        let whole = self.timeline.seconds;
        let rows = html! {
            @for (cause, seconds) in self.account.ranked().into_iter().filter(|(_, time)| *time >= 0.005 * whole) {
                @let share = percent(seconds, whole);
                tr {
                    td { (cause.title()) }
                    td.meter { div style={ "width:" (share) } {} }
                    td.number { (share) }
                    td.number { (duration(seconds)) }
                }
            }
        };
        table(html! {}, rows)
    }

    fn partition_sizes(&self) -> Html {
        let Some(typical) = median(self.partitions.iter().map(|partition| partition.records as f64)) else {
            return html! {};
        };
        let mut largest: Vec<_> = self.partitions.iter().collect();
        largest.sort_by_key(|partition| std::cmp::Reverse(partition.records));
        html! {
            section {
                h2 { "Partitions" }
                p.note {
                    (HumanCount(largest.len() as u64))
                    " finished, with a median of " (counted_with_commas(typical as usize, "record"))
                }
                (chart::partitions(&self.partitions))
                table {
                    (headings(&["Largest"], &["Records", "Output", "Time"]))
                    @for partition in largest.iter().take(LARGEST_PARTITIONS) {
                        tr {
                            td { (crate::storage::part_name(partition.number, "")) }
                            td.number { (HumanCount(partition.records)) }
                            td.number { (HumanBytes(partition.output_bytes)) }
                            td.number { (duration(partition.seconds)) }
                        }
                    }
                }
            }
        }
    }

    fn failure_list(&self) -> Html {
        let unlisted = self.tasks_with_failures - self.failures.len();
        html! {
            @for (index, failure) in self.failures.iter().enumerate() {
                details open[index == 0] {
                    summary {
                        strong { (failure.attempt) } " on " (failure.host) " "
                        span.note {
                            (counted_with_commas(failure.failed_attempts, "failed attempt"))
                            @if failure.is_recovered { ", then the task succeeded" }
                        }
                    }
                    dl {
                        dt { "cause" } dd { (failure.why) }
                        @if let Some(input) = &failure.input { dt { "input" } dd { code { (input) } } }
                        dt { "stderr" }
                        @if failure.stderr.is_empty() {
                            dd.note { "nothing" }
                        } @else {
                            dd { div.log { pre { (failure.stderr) } } }
                        }
                        dt { "replay" } dd { code.replay { (failure.replay) } }
                    }
                }
            }
            @if unlisted > 0 {
                p.note { "For " (counted_with_commas(unlisted, "more task")) ", see mr-jobtracker logs." }
            }
        }
    }

    fn longest_attempts(&self) -> Html {
        let mut longest: Vec<_> = self.timeline.attempts.iter().collect();
        longest.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        let rows = html! {
            @for attempt in longest.iter().take(LONGEST_ATTEMPTS) {
                @let usage = &attempt.usage;
                tr {
                    td { (attempt.id) }
                    td.text { (self.timeline.hosts[attempt.host].name) }
                    td { (attempt.outcome.word()) }
                    td.number { (duration(attempt.seconds())) }
                    @for seconds in [usage.waited_for.values().sum(), usage.command_cpu, usage.own_cpu, usage.merging] {
                        td.number { @if seconds > 0.0 { (duration(seconds)) } }
                    }
                }
            }
        };
        let figures = ["Time", "Waiting for commands", "Commands' CPU", "Own CPU", "Extra merges"];
        table(headings(&["Attempt", "Host", "Outcome"], &figures), rows)
    }

    fn host_table(&self) -> Html {
        let mut hosts: Vec<_> = self.timeline.hosts.iter().zip(&self.account.paces).map(|host| (host, 0, 0)).collect();
        for attempt in &self.timeline.attempts {
            let (_, attempts, failed) = &mut hosts[attempt.host];
            *attempts += 1;
            *failed += u64::from(matches!(attempt.outcome, SpanOutcome::Failed | SpanOutcome::Lost));
        }
        hosts.sort_by_key(|((host, _), ..)| &host.name);
        let rows = html! {
            @for ((host, pace), attempts, failed) in hosts {
                tr {
                    td.text { (host.name) @if let Some(why) = &host.last_error { div.note { "lost: " (why) } } }
                    td.number { (host.slots) }
                    td.number { (HumanCount(attempts)) }
                    td.number { (HumanCount(failed)) }
                    td.number { @if let Some(pace) = pace { (format!("{pace:.1}×")) } }
                }
            }
        };
        table(headings(&["Host"], &["Slots", "Attempts", "Failed or lost", "Time per task"]), rows)
    }

    fn counter_table(&self) -> Html {
        let counters: Vec<_> = listed_counters(&self.counters).collect();
        let rows = html! {
            @for (name, count) in counters.iter().take(MOST_COUNTERS) {
                tr { td.text { (name) } td.number { @if *count < 0 { "-" } (HumanCount(count.unsigned_abs())) } }
            }
        };
        html! {
            (table(html! {}, rows))
            @if counters.len() > MOST_COUNTERS { p.note { "The --json report has the rest." } }
        }
    }
}

/// Gives nothing if `body` is empty.
fn section(id: &str, title: &str, body: Html) -> Html {
    html! { @if !is_empty(&body) { section id=(id) { h2 { (title) } (body) } } }
}

/// Gives nothing if there are no rows.
fn table(headings: Html, rows: Html) -> Html {
    html! { @if !is_empty(&rows) { table { (headings) (rows) } } }
}

fn headings(texts: &[&str], numbers: &[&str]) -> Html {
    html! { tr { @for name in texts { th { (name) } } @for name in numbers { th.number { (name) } } } }
}

fn is_empty(html: &Html) -> bool {
    html.clone().into_string().is_empty()
}
