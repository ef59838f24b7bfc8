//! Every entrant's measurements of one case, and what follows from them.

use super::{Bar, Case, Role, Samples, Spread, Verdict};

pub const RUNS_TO_JUDGE: u16 = 5;

pub struct Outcome<'a> {
    pub case: &'a Case<'a>,
    pub samples: Vec<Samples<'a>>,
    pub runs: u16,
}

impl<'a> Outcome<'a> {
    /// The cheapest entrant with this role, of those that finished.
    pub fn best(&self, role: Role) -> Option<&Samples<'a>> {
        let all = self.samples.iter().filter(|each| each.entrant.role == role);
        let finished = all.filter_map(|each| Some((each, each.median()?)));
        Some(finished.min_by(|(_, a), (_, b)| a.total_cmp(b))?.0)
    }

    pub fn cost(&self, role: Role) -> Option<f64> {
        self.best(role)?.median()
    }

    pub fn ratio(&self, role: Role, over: Role) -> Option<Spread> {
        self.best(role)?.ratio_to(self.best(over)?)
    }

    pub fn of(&self, entrant: &str) -> Option<&Samples<'a>> {
        self.samples
            .iter()
            .find(|each| each.entrant.name == entrant)
    }

    pub fn ours_failed(&self) -> bool {
        let mut all = self.samples.iter();
        all.any(|each| each.entrant.role == Role::Ours && each.median().is_none())
    }

    /// `None` if there is no such bar, the run was partial, or there is nothing to compare with.
    pub fn judge(&self, bar: Bar) -> Option<Verdict> {
        let is_partial =
            self.runs < RUNS_TO_JUDGE || self.samples.len() < self.case.row.entrants.len();
        if is_partial || matches!(bar, Bar::None) {
            return None;
        }
        let Some(ours) = self.cost(Role::Ours) else {
            let test = "did not finish".to_owned();
            return Some(Verdict { test, met: false });
        };
        bar.judge(ours, self.cost(Role::Peer), self.cost(Role::Bare))
    }
}
