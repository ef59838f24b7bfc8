//! What must hold of any journal, however the calls raced.

use crate::case::{Ending, NEVER, Tag, Trait, Unit, find};
use crate::journal::{Entry, Fact::*};
use crate::search::{Verdict, ensure};
use std::collections::BTreeSet;

pub(crate) fn check(units: &[Unit], journal: &[Entry]) -> Verdict {
    failures_are_delivered_once_and_in_order(units, journal)?;
    nothing_outlives_its_stop(units, journal)?;
    every_caller_gets_the_same_report(journal)?;
    among_siblings(units, journal)
}

fn every_caller_gets_the_same_report(journal: &[Entry]) -> Verdict {
    let facts = journal.iter().map(|entry| &entry.1);
    let reports: BTreeSet<_> = facts
        .filter(|fact| matches!(fact, StopReturned(_)))
        .collect();
    ensure!(reports.len() <= 1, "one stop gave {reports:?}");
    Ok(())
}

fn among_siblings(units: &[Unit], journal: &[Entry]) -> Verdict {
    runs_do_not_overlap(units, journal)?;
    units.iter().try_for_each(|unit| {
        hooks_run_once_a_stop(unit, journal)?;
        among_siblings(unit.members(), journal)
    })
}

/// Neither with a run or hook of the same name, nor with one of a service bound to it.
fn runs_do_not_overlap(units: &[Unit], journal: &[Entry]) -> Verdict {
    let mut busy = Busy::default();
    // A service whose run has returned is down already, so its last hook holds nobody back.
    let mut down = BTreeSet::new();
    for (at, fact) in journal {
        match fact {
            RunBegan(tag) => down.remove(tag),
            RunReturned(tag, ending) => {
                let setup = units
                    .iter()
                    .any(|unit| unit.tag == *tag && find!(unit, Setup));
                !(setup && *ending == Ending::Ok) && down.insert(*tag)
            }
            _ => false,
        };
        if let Some(unit) = units.iter().find(|unit| *fact == RunBegan(unit.tag)) {
            for other in units.iter().filter(|other| busy.with(other)) {
                let bound = other
                    .traits
                    .iter()
                    .any(|found| matches!(found, Trait::BoundTo(name) if *name == unit.name));
                ensure!(
                    other.name != unit.name && (!bound || down.contains(&other.tag)),
                    "at {at:?}, {} began a run beside {}",
                    unit.tag,
                    other.tag
                );
            }
        }
        busy.follow(fact);
    }
    Ok(())
}

fn hooks_run_once_a_stop(unit: &Unit, journal: &[Entry]) -> Verdict {
    // A nested owner's runs are not in the journal.
    if !find!(unit, Hook(_)) || find!(unit, Nests(..)) {
        return Ok(());
    }
    let tag = unit.tag;
    let (mut owed, mut cancelled, mut hooked, mut forced) = (false, false, false, false);
    for (at, fact) in journal {
        if *fact == RunBegan(tag) {
            ensure!(
                !(owed && cancelled),
                "at {at:?}, {tag} was restarted by force without its hook"
            );
            ensure!(
                !hooked || forced || find!(unit, BoundTo(_)),
                "at {at:?}, {tag} got a hook before a restart that nobody forced"
            );
            // A restart asked for before a run's first poll applies to that run.
            forced &= !hooked || journal.contains(&(*at, RestartAsked(tag)));
            (owed, cancelled, hooked) = (true, false, false);
        } else if *fact == HookBegan(tag) {
            ensure!(owed, "at {at:?}, {tag} got a hook with no run before it");
            (owed, hooked) = (false, true);
        }
        cancelled |= *fact == RunCancelled(tag);
        forced |= *fact == RestartAsked(tag);
    }
    ensure!(!owed, "{tag} never got its last hook");
    Ok(())
}

fn failures_are_delivered_once_and_in_order(units: &[Unit], journal: &[Entry]) -> Verdict {
    let position = |fact| journal.iter().position(|entry| entry.1 == fact);
    let mut order = Vec::new();
    for unit in units {
        let tag = unit.tag;
        let deliveries = journal
            .iter()
            .filter(|entry| entry.1 == Delivered(tag))
            .count();
        let permanent = position(RunReturned(tag, Ending::Permanent));
        let failed = permanent.or(position(SeenFailed(tag))).is_some();
        ensure!(
            deliveries <= 1 && deliveries >= failed.into(),
            "the failure of {tag} was delivered {deliveries} times"
        );
        // With `detach_when_done`, the failure waits for the hook.
        let prompt = !(find!(unit, DetachWhenDone) && find!(unit, Hook(_)));
        order.extend(
            permanent
                .filter(|_| prompt)
                .map(|index| (position(Delivered(tag)), journal[index].0)),
        );
    }
    let received: Vec<_> = journal
        .iter()
        .filter_map(|entry| match entry.1 {
            Received(tag) => Some(position(Delivered(tag))),
            _ => None,
        })
        .collect();
    ensure!(
        !received.contains(&None) && received.is_sorted_by(|a, b| a < b),
        "failures() and on_failure disagree"
    );
    order.sort();
    ensure!(
        order.is_sorted_by_key(|entry| entry.1),
        "failures were delivered out of order"
    );
    Ok(())
}

fn nothing_outlives_its_stop(units: &[Unit], journal: &[Entry]) -> Verdict {
    for unit in units {
        let (root, family) = (unit.tag, unit.family());
        let (mut busy, mut due, mut gone) = (Busy::default(), NEVER, false);
        for (at, fact) in journal {
            busy.follow(fact);
            match fact {
                Due(tag, by) if *tag == root => due = due.min(*by.max(at)),
                DetachReturned(tag, _) if *tag == root => gone = true,
                StopReturned(_) => gone = true,
                RunBegan(tag) | RunDropped(tag) | HookBegan(tag) | HookDropped(tag)
                    if family.iter().any(|member| member.tag == *tag) =>
                {
                    ensure!(
                        *at <= due,
                        "{fact:?} at {at:?}, but {root} was due to be gone at {due:?}"
                    );
                }
                _ => {}
            }
            ensure!(
                !(gone && busy.with(unit)),
                "at {at:?}, {root} was alive after its stop returned"
            );
        }
        ensure!(!busy.with(unit), "{root} never ended");
        for member in family.iter().filter(|member| !find!(member, Nests(..))) {
            let returned = |entry: &&Entry| {
                matches!(entry.1, StopReturned(_))
                    || matches!(entry.1, DetachReturned(tag, _) if tag == root)
            };
            let released = journal
                .iter()
                .take_while(|entry| !returned(entry))
                .any(|entry| entry.1 == Released(member.tag));
            ensure!(released, "the closure of {} outlived its stop", member.tag);
        }
    }
    Ok(())
}

/// The runs and hooks that are alive.
#[derive(Default)]
struct Busy {
    runs: BTreeSet<Tag>,
    hooks: BTreeSet<Tag>,
}

impl Busy {
    fn follow(&mut self, fact: &crate::journal::Fact) {
        match fact {
            RunBegan(tag) => self.runs.insert(*tag),
            RunDropped(tag) => self.runs.remove(tag),
            HookBegan(tag) => self.hooks.insert(*tag),
            HookDropped(tag) => self.hooks.remove(tag),
            _ => false,
        };
    }

    /// Whether the unit, or any beneath it, has one.
    fn with(&self, unit: &Unit) -> bool {
        self.runs.contains(&unit.tag)
            || self.hooks.contains(&unit.tag)
            || unit.members().iter().any(|member| self.with(member))
    }
}
