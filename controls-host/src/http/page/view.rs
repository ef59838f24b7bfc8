//! The page's markup. maud escapes all that is spliced in, and `one_line` bounds it.

use std::time::Duration;

use controls_core::report::Branch;
use controls_core::{
    ChildState, ChildStatus, HealthReport, HealthStatus, Instant, Name, Tree, WaitReason,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::select::{List, Outline};
use crate::http::text::one_line;

pub(super) const STYLE: &str = include_str!("page.css");
pub(super) const SCRIPT: &str = include_str!("page.js");

const NAME_LIMIT: usize = 160;
const NOTE_LIMIT: usize = 300;
const ENTRY_ROWS: usize = 20;
const DEEPEST_INDENT: usize = 8;

pub(super) struct Page<'a> {
    pub(super) tree: &'a Tree,
    pub(super) readiness: HealthReport,
    pub(super) liveness: HealthReport,
    pub(super) search: &'a str,
    pub(super) found: List<'a>,
    pub(super) trouble: List<'a>,
    pub(super) outline: Outline,
    pub(super) show_errors: bool,
}

impl Page<'_> {
    pub(super) fn render(&self) -> Markup {
        let verdict = match self.trouble.total {
            0 if self.readiness.overall_healthy => "Ready".to_owned(),
            0 => "Not ready".to_owned(),
            total => format!("{} in trouble", with_commas(total)),
        };
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (verdict) " · Status" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                    noscript { meta http-equiv="refresh" content="10"; }
                }
                body {
                    header {
                        h1 { "Status" }
                        div #verdict { (self.verdict()) }
                        form role="search" {
                            input type="search" name="q" value=(one_line(self.search, Name::MAX_LEN))
                                placeholder="Find a unit by name" aria-label="Find a unit by name";
                        }
                    }
                    p #stale role="alert" hidden { "The process is not answering. This is the last that it said." }
                    main #live { (self.sections()) }
                    footer { "Refreshes by itself." @if !self.show_errors { " Error text is withheld." } }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        }
    }

    fn verdict(&self) -> Markup {
        html! {
            span.pill { (self.readiness.state) }
            @for (word, report) in self.reports() {
                @if report.overall_healthy { span.pill.good { (word) } }
                @else { span.pill.bad { "not " (word) } }
            }
        }
    }

    fn reports(&self) -> [(&str, &HealthReport); 2] {
        [("live", &self.liveness), ("ready", &self.readiness)]
    }

    fn sections(&self) -> Markup {
        html! {
            ul.counts {
                @for (state, count) in self.tree.counts().iter() {
                    li class=(if count == 0 { "none" } else { state_class(state) }) { b { (with_commas(count)) } (state) }
                }
            }
            @if !self.search.is_empty() { section #found { (self.list("Found", &self.found)) } }
            @if self.trouble.total > 0 { section #trouble { (self.list("In trouble", &self.trouble)) } }
            (entries("Liveness", &self.liveness))
            (entries("Readiness", &self.readiness))
            section #tree {
                (heading("All units", self.tree.counts().total()))
                (unit_table(self.branch(0, 0)))
            }
        }
    }

    fn list(&self, title: &str, list: &List<'_>) -> Markup {
        let rows = html! {
            @for (owner, unit) in &list.rows {
                (self.row(unit, owner.at, html! {
                    @if owner.path.depth() > 0 { bdi.owner { (one_line(&owner.path, NAME_LIMIT)) "/" } }
                }))
            }
            (more(list.total - list.rows.len(), html! {}, None))
        };
        html! {
            (heading(title, list.total))
            @if list.total == 0 { p.more { "No unit has such a name." } } @else { (unit_table(rows)) }
        }
    }

    fn branch(&self, index: usize, depth: usize) -> Markup {
        let (Some(branch), Some(units)) = (
            self.tree.branches().get(index),
            self.outline.units.get(&index),
        ) else {
            return html! {};
        };
        let indent = || html! { @for _ in 0..depth.min(DEEPEST_INDENT) { i {} } };
        html! {
            @for unit in units {
                (self.row(unit, branch.at, indent()))
                @for &nested in &self.outline.beneath[&(index, unit.id)] { (self.branch(nested, depth + 1)) }
            }
            (more(branch.units.len() - units.len(), indent(), Some(branch)))
        }
    }

    fn row(&self, unit: &ChildStatus, now: Instant, before_name: Markup) -> Markup {
        html! {
            tr {
                td.name { (before_name) bdi { (one_line(&unit.name, NAME_LIMIT)) } }
                td.state {
                    @if unit.state == ChildState::Running && !unit.ready { span.pill.warn { "starting" } }
                    @else if unit.state == ChildState::Running && unit.in_trouble { span.pill.warn { "failing" } }
                    @else if unit.state == ChildState::Pending && unit.waits_for == Some(WaitReason::Paused) { span.pill.warn { "paused" } }
                    @else if unit.state == ChildState::Pending && unit.waits_for.is_some() { span.pill.calm { "waiting" } }
                    @else { span.pill.(state_class(unit.state)) { (unit.state) } }
                }
                td.number { (short_duration(now - unit.since)) }
                td.number.none[unit.restarts == 0] { (unit.restarts) }
                td.number.none[unit.panics == 0] { (unit.panics) }
                td.note {
                    @if let Some(detail) = &unit.detail { bdi { (one_line(detail, NOTE_LIMIT)) } }
                    @if let Some(holders) = &unit.held_by { span { "held by " (one_line(holders, NOTE_LIMIT)) } }
                    @match unit.next_retry {
                        Some(Instant::NEVER) => span { "no retry is due" },
                        Some(at) => span { "retry in " (short_duration(at - now)) },
                        None => {},
                    }
                    @if let Some(at) = unit.next_turn { span { "next turn in " (short_duration(at - now)) } }
                    @if unit.missed_turns > 0 { span { (unit.missed_turns) " missed" } }
                    @if let Some(error) = &unit.last_error {
                        @if self.show_errors { bdi.error { (one_line(format_args!("{error:#}"), NOTE_LIMIT)) } }
                        @else { span { "error withheld" } }
                    }
                }
            }
        }
    }
}

/// The entries of a report that are not OK.
fn entries(title: &str, report: &HealthReport) -> Markup {
    let not_ok = || {
        report
            .services
            .iter()
            .filter(|entry| entry.status != HealthStatus::Ok)
    };
    let total = not_ok().count();
    html! {
        @if total > 0 {
            section {
                (heading(title, total))
                table {
                    @for entry in not_ok().take(ENTRY_ROWS) {
                        @let class = if entry.status == HealthStatus::Error { "bad" } else { "warn" };
                        tr {
                            td.name { bdi { (one_line(&entry.name, NAME_LIMIT)) } }
                            td.state { span.pill.(class) { (entry.status.as_str().to_lowercase()) } }
                            td.note { (one_line(entry.error.as_deref().unwrap_or("reason withheld"), NOTE_LIMIT)) }
                        }
                    }
                }
                @if total > ENTRY_ROWS { p.more { "and " (with_commas(total - ENTRY_ROWS)) " more" } }
            }
        }
    }
}

fn heading(title: &str, total: usize) -> Markup {
    html! { h2 { (title) " " small { (with_commas(total)) } } }
}

fn unit_table(rows: Markup) -> Markup {
    html! {
        table {
            thead { tr {
                th.name { "Unit" } th.state { "State" } th.number { "For" }
                th.number { "Restarts" } th.number { "Panics" } th { "Detail and last error" }
            } }
            tbody { (rows) }
        }
    }
}

/// The row that stands for `hidden` units. Given their `owner`, it also counts all that owner's
/// units by state.
fn more(hidden: usize, indent: Markup, owner: Option<&Branch>) -> Markup {
    let counts = owner.iter().flat_map(|owner| owner.counts.iter());
    let counts = counts.filter(|&(_, count)| count > 0);
    let counts: Vec<_> = counts
        .map(|(state, count)| format!("{} {state}", with_commas(count)))
        .collect();
    html! {
        @if hidden > 0 {
            tr { td.more colspan="6" {
                (indent) "and " (with_commas(hidden)) " more"
                @if !counts.is_empty() { " (in all: " (counts.join(", ")) ")" }
            } }
        }
    }
}

fn state_class(state: ChildState) -> &'static str {
    match state {
        ChildState::Running => "good",
        ChildState::Backoff | ChildState::Stopping => "warn",
        ChildState::Failed | ChildState::Abandoned => "bad",
        ChildState::Pending | ChildState::Stopped => "calm",
    }
}

/// A duration in its two largest units.
fn short_duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m {}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h {}m", s / 3600, s / 60 % 60),
        s => format!("{}d {}h", s / 86_400, s / 3600 % 24),
    }
}

fn with_commas(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", with_commas(count / 1000), count % 1000),
    }
}
