//! The report's charts, as SVG that stretches to the page's width. Their labels are HTML, so that text is not
//! stretched.

use std::collections::BTreeSet;

use indicatif::HumanCount;
use maud::{Html, html};

use super::contents::PartReport;
use super::timeline::{AttemptSpan, SpanOutcome, Timeline};
use crate::figures::{duration, ratio};

const WIDTH: f64 = 1000.0;
/// The height of a lane, in the chart's own units.
const LANE: usize = 10;
/// With more attempts than this, adjacent bars of one style are merged and have no tooltips.
const MOST_SINGLE_ATTEMPTS: usize = 1000;
const MOST_COLUMNS: usize = 200;

/// The styles are listed in drawing order, so that rare ones lie on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum BarStyle {
    Map,
    Copy,
    Reduce,
    Merge,
    Running,
    Stopped,
    Failed,
    Retry,
    Speculative,
}

impl BarStyle {
    fn css_class(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn legend(self) -> String {
        match self {
            Self::Merge => "extra merge".to_owned(),
            Self::Stopped => "overtaken or stopped".to_owned(),
            Self::Failed => "failed or lost".to_owned(),
            _ => self.css_class(),
        }
    }
}

struct Bar<'a> {
    style: BarStyle,
    lane: usize,
    left: f64,
    right: f64,
    attempt: Option<&'a AttemptSpan>,
}

impl Bar<'_> {
    fn outline(&self) -> String {
        // Retries and speculative attempts are marked by stripes, which leave the attempt's own colour in view.
        let (top, height) = if self.style >= BarStyle::Retry { (6, 3) } else { (1, 8) };
        format!("M{:.1} {}H{:.1}v{height}H{0:.1}z", self.left, self.lane * LANE + top, self.right)
    }
}

/// One host's bars.
#[derive(Default)]
struct HostRow<'a> {
    /// When each lane is free again.
    lanes: Vec<f64>,
    bars: Vec<Bar<'a>>,
}

impl<'a> HostRow<'a> {
    /// Puts a span in the first lane that is free, and returns that lane.
    fn place(&mut self, (start, end): (f64, f64)) -> usize {
        let lane = self.lanes.iter().position(|&free| free <= start).unwrap_or(self.lanes.len());
        self.lanes.resize(self.lanes.len().max(lane + 1), 0.0);
        self.lanes[lane] = end;
        lane
    }

    /// Joins bars of one style that touch, which bounds their number by the chart's width.
    fn merge_adjacent(&mut self) {
        self.bars.sort_by_key(|bar| (bar.style, bar.lane));
        self.bars.dedup_by(|next, bar| {
            let touches = (next.style, next.lane) == (bar.style, bar.lane) && next.left <= bar.right + 1.0;
            if touches {
                bar.right = bar.right.max(next.right);
            }
            touches
        });
    }
}

/// The bars to draw for an attempt: its whole span, its extra merges, and its stripes.
fn spans(attempt: &AttemptSpan) -> Vec<(BarStyle, (f64, f64))> {
    let (whole, merging) = ((attempt.start, attempt.end), attempt.usage.merging.min(attempt.seconds()));
    let style = match attempt.outcome {
        SpanOutcome::Succeeded if attempt.is_map() => BarStyle::Map,
        SpanOutcome::Succeeded => BarStyle::Reduce,
        SpanOutcome::Running => BarStyle::Running,
        SpanOutcome::Failed | SpanOutcome::Lost => BarStyle::Failed,
        SpanOutcome::Overtaken | SpanOutcome::Stopped => BarStyle::Stopped,
    };
    let merge = if attempt.is_map() { (whole.1 - merging, whole.1) } else { (whole.0, whole.0 + merging) };
    let extras = [
        (merging > 0.0, BarStyle::Merge, merge),
        (attempt.is_retry(), BarStyle::Retry, whole),
        (attempt.is_speculative, BarStyle::Speculative, whole),
    ];
    let extras = extras.into_iter().filter_map(|(applies, style, span)| applies.then_some((style, span)));
    [(style, whole)].into_iter().chain(extras).collect()
}

fn rows(timeline: &Timeline) -> Vec<HostRow<'_>> {
    let bar = |style, lane, (start, end), attempt| {
        let least = if style >= BarStyle::Failed { 3.0 } else { 1.0 };
        let left = (WIDTH * ratio(start, timeline.seconds)).min(WIDTH - least);
        Bar { style, lane, left, right: (WIDTH * ratio(end, timeline.seconds)).max(left + least), attempt }
    };
    let mut rows: Vec<_> = timeline.hosts.iter().map(|_| HostRow::default()).collect();
    for attempt in &timeline.attempts {
        let row = &mut rows[attempt.host];
        let lane = row.place((attempt.start, attempt.end));
        row.bars.extend(spans(attempt).into_iter().map(|(style, span)| bar(style, lane, span, Some(attempt))));
    }
    for (row, host) in rows.iter_mut().zip(&timeline.hosts) {
        // Copying holds no slot, so it has a lane of its own, if it lasts long enough to be seen.
        let copies = host.copying.iter().filter(|(start, end)| WIDTH * ratio(end - start, timeline.seconds) >= 1.0);
        let copies: Vec<_> = copies.map(|&span| bar(BarStyle::Copy, row.lanes.len(), span, None)).collect();
        row.lanes.extend(copies.first().map(|_| timeline.seconds));
        row.bars.extend(copies);
    }
    rows
}

fn tooltip(attempt: &AttemptSpan) -> String {
    format!("{} {}, {}", attempt.id, attempt.outcome.word(), duration(attempt.seconds()))
}

/// Between two and six round times for the axis.
fn ticks(seconds: f64) -> impl Iterator<Item = f64> {
    let below_a_minute = [0.001, 0.01, 0.1, 1.0].into_iter().flat_map(|unit| [unit, 2.0 * unit, 5.0 * unit]);
    let minutes = [1.0, 2.0, 5.0, 10.0, 20.0, 30.0].into_iter().chain((0..32).map(|power| 60.0 * 2f64.powi(power)));
    let mut steps = below_a_minute.chain([10.0, 20.0, 30.0]).chain(minutes.map(|minutes| 60.0 * minutes));
    let step = steps.find(|step| 6.0 * step >= seconds).unwrap_or(seconds);
    // The last label needs room on its right.
    (0..).map(move |number| f64::from(number) * step).take_while(move |&time| time < 0.93 * seconds)
}

pub(super) fn attempts(timeline: &Timeline) -> Html {
    let (mut rows, is_dense) = (rows(timeline), timeline.attempts.len() > MOST_SINGLE_ATTEMPTS);
    if is_dense {
        rows.iter_mut().for_each(HostRow::merge_adjacent);
    }
    let lane_pixels = (480.0 / rows.iter().map(|row| row.lanes.len()).sum::<usize>() as f64).clamp(1.0, 18.0);
    let styles: BTreeSet<_> = rows.iter().flat_map(|row| &row.bars).map(|bar| bar.style).collect();
    let rules = |times: &mut dyn Iterator<Item = f64>| -> String {
        times.map(|time| format!("M{:.1} 0V99999", WIDTH * ratio(time, timeline.seconds))).collect()
    };
    let (grid, resumes) =
        (rules(&mut ticks(timeline.seconds)), rules(&mut timeline.job_run_starts.iter().skip(1).copied()));
    let mut rows: Vec<_> = timeline.hosts.iter().map(|host| &host.name).zip(rows).collect();
    rows.sort_by_key(|&(name, _)| name);
    html! {
        p.legend {
            @for style in styles { span { i class=(style.css_class()) {} (style.legend()) } }
            @if !resumes.is_empty() { span { i.resumed {} "resumed" } }
        }
        div #timeline {
            @for (name, row) in &rows {
                @let lanes = row.lanes.len().max(1);
                div.host title=(name) { (name) }
                svg viewBox={ "0 0 " (WIDTH) " " (lanes * LANE) } preserveAspectRatio="none" role="img"
                    aria-label={ "Attempts on " (name) } height=((lanes as f64 * lane_pixels).max(16.0).round()) {
                    path.grid d=(grid) {}
                    @if is_dense {
                        @for bars in row.bars.chunk_by(|a, b| a.style == b.style) {
                            @let outlines = bars.iter().map(Bar::outline).collect::<String>();
                            path class=(bars[0].style.css_class()) d=(outlines) {}
                        }
                    } @else {
                        @for bar in &row.bars {
                            path class={ "bar " (bar.style.css_class()) } d=(bar.outline()) {
                                title { (bar.attempt.map_or("copying map output".to_owned(), tooltip)) }
                            }
                        }
                    }
                    @if !resumes.is_empty() { path.resumed d=(resumes) {} }
                }
            }
            div {}
            div.axis {
                @for time in ticks(timeline.seconds) {
                    span style=(format!("left:{:.1}%", 100.0 * time / timeline.seconds)) {
                        @if time > 0.0 { (duration(time)) } @else { "0" }
                    }
                }
            }
        }
        @if is_dense { p.note { "Neighbouring attempts are drawn as one. The --json report has each of them." } }
    }
}

/// Draws the partitions' sizes. If there are too many, each column shows the largest of several, so that skew stays
/// visible.
pub(super) fn partitions(partitions: &[PartReport]) -> Html {
    let group = partitions.len().div_ceil(MOST_COLUMNS).max(1);
    let columns: Vec<_> =
        partitions.chunks(group).filter_map(|group| group.iter().max_by_key(|partition| partition.records)).collect();
    let most = columns.iter().map(|partition| partition.records).max().unwrap_or(0);
    html! {
        svg #partitions viewBox={ "0 0 " (columns.len().max(12) * 10) " 100" } preserveAspectRatio="none" height="110"
            role="img" aria-label="Records in each partition" {
            @for (index, partition) in columns.iter().enumerate() {
                @let height = (100.0 * ratio(partition.records as f64, most as f64)).max(1.0);
                path.reduce d=(format!("M{} 100h8v-{height:.1}h-8z", index * 10)) {
                    title { "partition " (partition.number) ": " (HumanCount(partition.records)) " records" }
                }
            }
        }
        @if group > 1 { p.note { "Each column is the largest of " (group) " partitions." } }
    }
}
