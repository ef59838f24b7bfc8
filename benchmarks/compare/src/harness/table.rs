//! A suite's results as Markdown.

use super::{Bar, Entrant, Outcome, Role, Spread, markdown};

const CASE: [&str; 3] = ["Row", "Size", "Runtime"];
const RATIONING: &str = "A peer that was slow or too large at a size was not repeated. After that \
    it was *skipped* at that size, in the rows where it was well behind the best peer at a smaller one.";

/// Renders the outcomes of one suite, of which there is at least one.
pub fn render(outcomes: &[Outcome]) -> String {
    let Outcome { case, runs, .. } = outcomes[0];
    let mut entrants: Vec<&Entrant> = Vec::new();
    for entrant in outcomes.iter().flat_map(|each| &each.case.entrants) {
        if entrants.iter().all(|known| known.name != entrant.name) {
            entrants.push(entrant);
        }
    }
    let mut text = format!(
        "## {}\n\n{}\n\nA figure is the median of {runs}, each from its own process, ± half their \
         range. After a ratio comes its range, run by run.\n\n{}{}",
        case.suite.name,
        case.suite.method,
        ratios(outcomes),
        costs(outcomes, &entrants),
    );
    let mut all = outcomes.iter().flat_map(|each| &each.samples);
    if all.any(|samples| samples.was_rationed(runs)) {
        text += &format!("{RATIONING}\n\n");
    }
    for entrant in entrants {
        text += &format!("- {}: {}\n", entrant.name, entrant.note);
    }
    text + "\n"
}

fn ratios(outcomes: &[Outcome]) -> String {
    let titles = [
        "Best peer",
        "Its cost ÷ ours",
        "Our cost ÷ bare",
        "Must",
        "Aim",
    ];
    let lines = outcomes.iter().filter_map(|outcome| {
        let verdict = |bar| match (bar, outcome.judge(bar)) {
            (Bar::None, _) => None,
            (_, None) => Some("not judged".to_owned()),
            (_, Some(verdict)) => Some(verdict.to_string()),
        };
        let cells = [
            outcome
                .best(Role::Peer)
                .map(|peer| peer.entrant.name.to_owned()),
            outcome
                .ratio(Role::Peer, Role::Ours)
                .map(Spread::show_as_ratio),
            outcome
                .ratio(Role::Ours, Role::Bare)
                .map(Spread::show_as_ratio),
            verdict(outcome.case.row.bar),
            verdict(outcome.case.row.bar.aim()),
        ];
        cells
            .iter()
            .any(Option::is_some)
            .then(|| line(outcome, cells))
    });
    markdown::table(&[&CASE[..], &titles].concat(), &Vec::from_iter(lines))
}

fn costs(outcomes: &[Outcome], entrants: &[&Entrant]) -> String {
    let names: Vec<_> = entrants.iter().map(|entrant| entrant.name).collect();
    let lines = outcomes.iter().map(|outcome| {
        let cell = |name| Some(outcome.of(name)?.show(outcome.case.row.unit));
        line(outcome, names.iter().copied().map(cell))
    });
    markdown::table(&[&CASE[..], &names].concat(), &Vec::from_iter(lines))
}

fn line(outcome: &Outcome, cells: impl IntoIterator<Item = Option<String>>) -> Vec<String> {
    let case = outcome.case;
    let labels = [
        case.row.name.to_owned(),
        markdown::count(case.size),
        case.flavour.name().to_owned(),
    ];
    let cells = cells.into_iter().map(Option::unwrap_or_default);
    labels.into_iter().chain(cells).collect()
}
