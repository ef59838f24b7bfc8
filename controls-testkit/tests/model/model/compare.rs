//! Holds the model's predictions against what the library did.

use super::Model;
use crate::journal::{Entry, Fact};
use crate::real::View;
use crate::search::{Verdict, ensure};
use std::time::Duration;

impl Model {
    pub(crate) fn compare(&self, view: &View, journal: &[Entry]) -> Verdict {
        let (expected, actual) = (predictable(&self.world.facts), predictable(journal));
        // The two sides round a service's share of the time differently.
        let same =
            |(a, b): (&Entry, &Entry)| a.1 == b.1 && a.0.abs_diff(b.0) < Duration::from_nanos(100);
        let agreed = expected
            .iter()
            .zip(&actual)
            .take_while(|pair| same(*pair))
            .count();
        let (expected, actual) = (expected.get(agreed), actual.get(agreed));
        let now = self.world.now;
        ensure!(
            expected.or(actual).is_none(),
            "by {now:?}\n  expected {expected:?}\n  actual   {actual:?}\n{journal:?}"
        );
        ensure!(
            self.view() == *view,
            "at {now:?}\n  expected {:?}\n  actual   {view:?}",
            self.view()
        );
        Ok(())
    }
}

/// The facts that the model predicts, grouped so that the order within one instant does not matter.
fn predictable(facts: &[Entry]) -> Vec<Entry> {
    use Fact::*;
    let kept = |entry: &&Entry| {
        !matches!(
            entry.1,
            RunReturned(..)
                | RunCancelled(_)
                | Released(_)
                | RestartAsked(_)
                | SeenFailed(_)
                | Received(_)
                | Due(..)
                | Overruled(_)
                | SubtaskSpawned(_)
                | SubtaskFinished(_)
                | SubtaskDropped(_)
                | SeenReady(_)
        )
    };
    let mut facts: Vec<_> = facts.iter().filter(kept).cloned().collect();
    facts.sort_by(|a, b| a.1.cmp(&b.1));
    facts
}
