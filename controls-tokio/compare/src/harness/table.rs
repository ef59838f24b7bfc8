//! A suite's results as Markdown.

use super::{Case, Entrant, Role, Samples};

const RUNS_TO_JUDGE: u16 = 5;

/// Renders the results of one suite, of which there is at least one.
pub fn render(results: &[(&Case, Vec<Samples>)], runs: u16) -> String {
    let mut entrants: Vec<&Entrant> = Vec::new();
    for entrant in results.iter().flat_map(|(case, _)| &case.entrants) {
        if entrants.iter().all(|known| known.name != entrant.name) {
            entrants.push(entrant);
        }
    }
    let names: Vec<_> = entrants.iter().map(|entrant| entrant.name).collect();
    let mut costs = header(&names);
    let mut ratios = header(&["Best peer", "Its cost ÷ ours", "Our cost ÷ bare", "Bar"]);
    for (case, all) in results {
        let cells = names.iter().map(|&name| {
            let samples = all.iter().find(|samples| samples.entrant.name == name)?;
            Some(samples.show(case.row.unit))
        });
        costs += &line(case, cells);
        ratios += &line(case, compare(case, all, runs));
    }
    let notes: String = entrants
        .iter()
        .map(|each| format!("- {}: {}\n", each.name, each.note))
        .collect();
    let suite = results[0].0.suite;
    format!(
        "## {}\n\n{}\n\nA figure is the median of {runs}, each from its own process, ± half their \
         range. After a ratio comes its range, run by run.\n\n{costs}\n{ratios}\n{notes}\n",
        suite.name, suite.method,
    )
}

fn compare(case: &Case, all: &[Samples], runs: u16) -> [Option<String>; 4] {
    let [ours, peer, bare] = [Role::Ours, Role::Peer, Role::Bare].map(|role| {
        all.iter()
            .filter(|samples| samples.entrant.role == role)
            .filter_map(|samples| Some((samples, samples.median()?)))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))
    });
    let judge = || {
        case.row.bar.judge(
            ours?.1,
            peer.map(|(_, cost)| cost),
            bare.map(|(_, cost)| cost),
        )
    };
    let verdict = if runs < RUNS_TO_JUDGE || all.len() < case.row.entrants.len() {
        "not judged: a partial run".to_owned()
    } else if ours.is_none() {
        "**missed**: did not finish".to_owned()
    } else {
        judge().unwrap_or_else(|| "not judged: nothing to compare with".to_owned())
    };
    [
        peer.map(|(peer, _)| peer.entrant.name.to_owned()),
        peer.zip(ours)
            .and_then(|(peer, ours)| peer.0.show_ratio_to(ours.0)),
        ours.zip(bare)
            .and_then(|(ours, bare)| ours.0.show_ratio_to(bare.0)),
        Some(verdict),
    ]
}

fn header(columns: &[&str]) -> String {
    let rule = "---|".repeat(columns.len() + 1);
    format!("| Case | {} |\n|{rule}\n", columns.join(" | "))
}

fn line(case: &Case, cells: impl IntoIterator<Item = Option<String>>) -> String {
    let cells: Vec<_> = cells.into_iter().map(Option::unwrap_or_default).collect();
    format!("| {case} | {} |\n", cells.join(" | "))
}
