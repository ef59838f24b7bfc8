//! What a whole run comes to: the bars missed, and how costs grow.

use super::outcome::RUNS_TO_JUDGE;
use super::{Bar, Outcome, Role, Unit, Verdict, markdown};

const SMALL: usize = 10_000;
const LARGE: usize = 1_000_000;
const GROWTH_LIMIT: f64 = 2.5;

pub fn render(outcomes: &[Outcome]) -> String {
    format!("## Summary\n\n{}{}", growth(outcomes), bars(outcomes))
}

fn bars(outcomes: &[Outcome]) -> String {
    let count_met = |bar: fn(Bar) -> Bar| {
        let verdicts = outcomes
            .iter()
            .filter_map(|each| each.judge(bar(each.case.row.bar)));
        verdicts.fold((0, 0), |(met, all), verdict| {
            (met + usize::from(verdict.met), all + 1)
        })
    };
    let ((musts_met, musts), (aims_met, aims)) = (count_met(|bar| bar), count_met(Bar::aim));
    let mut text = format!("Musts met: {musts_met} of {musts}. Aims met: {aims_met} of {aims}.\n");

    let has_bar = |each: &&Outcome| !matches!(each.case.row.bar, Bar::None);
    let unjudged = outcomes.iter().filter(has_bar).count() - musts;
    if unjudged > 0 {
        text += &format!(
            "Musts not judged: {unjudged}. A verdict takes {RUNS_TO_JUDGE} runs, every entrant, and \
             a rival that finished.\n"
        );
    }
    if musts_met < musts {
        text += "\n";
    }
    for outcome in outcomes {
        if let Some(Verdict { test, met: false }) = outcome.judge(outcome.case.row.bar) {
            let lead = outcome.ratio(Role::Peer, Role::Ours);
            let lead = lead
                .map(|lead| format!("; the best peer's cost ÷ ours is {}", lead.show_as_ratio()));
            text += &format!(
                "- **Missed** {}. Must: {test}{}.\n",
                outcome.case,
                lead.unwrap_or_default()
            );
        }
    }
    text
}

fn growth(outcomes: &[Outcome]) -> String {
    let larges = outcomes
        .iter()
        .filter(|each| each.case.size == LARGE && each.case.row.bar.leads().is_some());
    let lines: Vec<_> = larges
        .filter_map(|large| {
            let small = outcomes
                .iter()
                .find(|each| each.case.size == SMALL && each.case.is_like(large.case))?;
            Some(growth_line(small, large))
        })
        .collect();
    if lines.is_empty() {
        return String::new();
    }
    format!(
        "The cost for each child at {}, over that at {}:\n\n{}",
        markdown::count(LARGE),
        markdown::count(SMALL),
        markdown::table(&["Row", "Runtime", "Ours", "Bare", "Limit"], &lines),
    )
}

fn growth_line(small: &Outcome, large: &Outcome) -> Vec<String> {
    let share = match large.case.row.unit {
        Unit::TimeForAll => SMALL as f64 / LARGE as f64,
        _ => 1.0,
    };
    let growth = |role| Some(large.best(role)?.ratio_to(small.best(role)?)?.scaled(share));
    let show = |role| {
        growth(role)
            .map(|each| each.show_as_ratio())
            .unwrap_or_default()
    };
    let verdict = Verdict {
        test: format!("{GROWTH_LIMIT}×"),
        met: growth(Role::Ours).is_some_and(|growth| growth.median <= GROWTH_LIMIT),
    };
    let is_judged =
        large.runs >= RUNS_TO_JUDGE && (large.ours_failed() || growth(Role::Ours).is_some());
    vec![
        large.case.row.name.to_owned(),
        large.case.flavour.name().to_owned(),
        show(Role::Ours),
        show(Role::Bare),
        if is_judged {
            verdict.to_string()
        } else {
            "not judged".to_owned()
        },
    ]
}
