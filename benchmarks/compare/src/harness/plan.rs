//! Turns the command line's selection into the cases to run.

use std::collections::BTreeSet;
use std::fmt;

use super::{Entrant, Flavour, Options, Result, Row, Suite, markdown};

/// A row at one size on one flavour: the scope within which entrants are compared.
pub struct Case<'a> {
    pub suite: &'a Suite,
    pub row: &'a Row,
    pub size: usize,
    pub flavour: Flavour,
    pub entrants: Vec<&'a Entrant>,
}

impl Case<'_> {
    /// Whether the two differ at most in size.
    pub fn is_like(&self, other: &Case) -> bool {
        std::ptr::eq(self.row, other.row) && self.flavour == other.flavour
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, size {}, {}",
            self.row.name,
            markdown::count(self.size),
            self.flavour.name()
        )
    }
}

pub fn select<'a>(suites: &'a [Suite], options: &Options) -> Result<Vec<Case<'a>>> {
    let suites = pick("suite", &options.suite, suites, |suite| suite.name)?;
    let rows = suites
        .into_iter()
        .flat_map(|suite| suite.rows.iter().map(move |row| (suite, row)));
    let rows = pick("row", &options.row, rows, |(_, row)| row.name)?;
    let entrants = rows.iter().flat_map(|(_, row)| &row.entrants);
    let chosen = pick("entrant", &options.entrant, entrants, |entrant| {
        entrant.name
    })?;
    let is_chosen = |entrant: &&Entrant| chosen.iter().any(|each| each.name == entrant.name);
    let asked_sizes: Vec<_> = options.size.iter().map(|size| size.get()).collect();

    let mut cases = Vec::new();
    for (suite, row) in rows {
        let sizes = if asked_sizes.is_empty() {
            row.sizes
        } else {
            &asked_sizes
        };
        for &size in sizes {
            let is_asked = |flavour: &&Flavour| {
                options.flavour.is_empty() || options.flavour.contains(flavour)
            };
            cases.extend(suite.flavours.iter().filter(is_asked).map(|&flavour| Case {
                suite,
                row,
                size,
                flavour,
                entrants: row.entrants.iter().filter(is_chosen).collect(),
            }));
        }
    }
    cases.retain(|case| !case.entrants.is_empty());
    Ok(cases)
}

/// Keeps the items that `wanted` names, or all of them when it names none.
fn pick<T>(
    kind: &str,
    wanted: &[String],
    items: impl IntoIterator<Item = T>,
    name: impl Fn(&T) -> &'static str,
) -> Result<Vec<T>> {
    let mut items: Vec<_> = items.into_iter().collect();
    let known: BTreeSet<_> = items.iter().map(&name).collect();
    if let Some(unknown) = wanted.iter().find(|each| !known.contains(each.as_str())) {
        let known = Vec::from_iter(known).join(", ");
        return Err(format!("there is no {kind} {unknown:?}; choose from {known}").into());
    }
    items.retain(|item| wanted.is_empty() || wanted.iter().any(|each| each == name(item)));
    Ok(items)
}
