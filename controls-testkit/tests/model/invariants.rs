//! What must hold of any journal, however the calls raced.

use crate::case::{Ending, Kind, NEVER, Settings, Tag, Trait, Unit, find};
use crate::journal::{Entry, Fact::*};
use crate::links;
use crate::search::{Verdict, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) fn check(settings: &Settings, units: &[Unit], journal: &[Entry]) -> Verdict {
    overruled_wishes_never_run(units, journal)?;
    failures_are_delivered_once_and_in_order(units, journal)?;
    nothing_outlives_its_stop(units, journal)?;
    every_caller_gets_the_same_report(journal)?;
    links::failures_show_at_once(units, journal)?;
    links::unclean_stops_are_reported(units, journal)?;
    among_siblings(settings, units, journal)
}

fn every_caller_gets_the_same_report(journal: &[Entry]) -> Verdict {
    let facts = journal.iter().map(|entry| &entry.1);
    let reports: BTreeSet<_> = facts
        .filter(|fact| matches!(fact, StopReturned(_)))
        .collect();
    ensure!(reports.len() <= 1, "one stop gave {reports:?}");
    Ok(())
}

fn among_siblings(settings: &Settings, units: &[Unit], journal: &[Entry]) -> Verdict {
    starts_keep_their_limit(settings, units, journal)?;
    runs_keep_their_limit(settings, units, journal)?;
    runs_do_not_overlap(units, journal)?;
    links::threads_hold_back_their_name(units, journal)?;
    links::dependants_wait_for_a_nested_startup(units, journal)?;
    units.iter().try_for_each(|unit| {
        hooks_run_once_a_stop(unit, journal)?;
        find!(unit, Nests(settings, members) => among_siblings(settings, members, journal))
            .unwrap_or(Ok(()))
    })
}

fn overruled_wishes_never_run(units: &[Unit], journal: &[Entry]) -> Verdict {
    let noted = |fact| journal.iter().any(|entry| entry.1 == fact);
    for unit in units.iter().filter(|unit| noted(Overruled(unit.tag))) {
        let ran = unit
            .family()
            .iter()
            .any(|member| noted(RunBegan(member.tag)));
        ensure!(!ran, "{} ran, though a later call overruled it", unit.tag);
    }
    Ok(())
}

fn starts_keep_their_limit(settings: &Settings, units: &[Unit], journal: &[Entry]) -> Verdict {
    let Some((limit, period)) = settings.start_limit else {
        return Ok(());
    };
    // The journal has a periodic unit's jobs, most of which are not starts.
    let units: Vec<_> = units.iter().filter(|unit| !find!(unit, Every(_))).collect();
    let starts: Vec<_> = journal
        .iter()
        .filter(|entry| units.iter().any(|unit| entry.1 == RunBegan(unit.tag)))
        .collect();
    for crowd in starts.windows(limit as usize + 1) {
        ensure!(
            crowd[limit as usize].0 - crowd[0].0 >= period,
            "too many starts in {period:?}: {crowd:?}"
        );
    }
    Ok(())
}

fn runs_keep_their_limit(settings: &Settings, units: &[Unit], journal: &[Entry]) -> Verdict {
    let Some(limit) = settings
        .max_running
        .filter(|_| settings.kind == Kind::Supervisor)
    else {
        return Ok(());
    };
    let mut busy = Busy::default();
    for (at, fact) in journal {
        busy.follow(fact);
        let running = units
            .iter()
            .filter(|unit| busy.runs.contains(&unit.tag))
            .count();
        ensure!(
            running <= limit as usize,
            "at {at:?}, {running} children ran at once"
        );
    }
    Ok(())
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
            // The jobs of a periodic unit are parts of one run, whose subtasks and dependants stay.
            let next_job = find!(unit, Every(_))
                && !busy.runs.contains(&unit.tag)
                && !busy.hooks.contains(&unit.tag);
            let rivals = units
                .iter()
                .filter(|other| !next_job || other.name == unit.name && other.tag != unit.tag);
            for other in rivals.filter(|other| busy.with(other)) {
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
                !hooked || forced || find!(unit, BoundTo(_) | RunTimeout(_) | RunWhile(_)),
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
        // With `detach_when_done`, the failure waits for the hook. A thread holds it for a moment.
        let prompt =
            !(find!(unit, DetachWhenDone) && find!(unit, Hook(_)) || find!(unit, Holds(_)));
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
    let grace = links::grace(units);
    for unit in units {
        let (root, family) = (unit.tag, unit.family());
        let (mut busy, mut due, mut gone) = (Busy::default(), NEVER, false);
        let mut asked = Duration::ZERO;
        for (at, fact) in journal {
            busy.follow(fact);
            let gone_before = gone;
            match fact {
                Due(tag, by) if *tag == root => (due, asked) = (due.min(*by.max(at)), *at),
                _ if fact.says_gone(root) => gone = true,
                RunBegan(tag) | RunDropped(tag) | HookBegan(tag) | HookDropped(tag)
                | SubtaskDropped(tag)
                    if family.iter().any(|member| member.tag == *tag) =>
                {
                    ensure!(
                        *at <= due.saturating_add(grace),
                        "{fact:?} at {at:?}, but {root} was due to be gone at {due:?}"
                    );
                }
                _ => {}
            }
            ensure!(
                gone_before
                    || !matches!(fact, DetachReturned(tag, _) if *tag == root)
                    || *at <= due.saturating_add(grace).max(asked),
                "the detach of {root} returned at {at:?}, but was due at {due:?}"
            );
            ensure!(
                !(gone && busy.with(unit)),
                "at {at:?}, {root} was alive after its stop returned"
            );
        }
        ensure!(!busy.with(unit), "{root} never ended");
        // An abandoned unit keeps its closure until its thread has ended.
        let can_be_dropped = !family.iter().any(|member| find!(member, Holds(_)));
        for member in family
            .iter()
            .filter(|member| can_be_dropped && !find!(member, Nests(..)))
        {
            let released = journal
                .iter()
                .take_while(|entry| !entry.1.says_gone(root))
                .any(|entry| entry.1 == Released(member.tag));
            ensure!(released, "the closure of {} outlived its stop", member.tag);
        }
    }
    Ok(())
}

/// The runs, hooks and subtasks that are alive.
#[derive(Default)]
struct Busy {
    runs: BTreeSet<Tag>,
    hooks: BTreeSet<Tag>,
    subtasks: BTreeMap<Tag, usize>,
}

impl Busy {
    fn follow(&mut self, fact: &crate::journal::Fact) {
        match fact {
            RunBegan(tag) => _ = self.runs.insert(*tag),
            RunDropped(tag) => _ = self.runs.remove(tag),
            HookBegan(tag) => _ = self.hooks.insert(*tag),
            HookDropped(tag) => _ = self.hooks.remove(tag),
            SubtaskSpawned(tag) => *self.subtasks.entry(*tag).or_default() += 1,
            SubtaskDropped(tag) => *self.subtasks.entry(*tag).or_default() -= 1,
            _ => {}
        }
    }

    /// Whether the unit, or any beneath it, has one.
    fn with(&self, unit: &Unit) -> bool {
        self.runs.contains(&unit.tag)
            || self.hooks.contains(&unit.tag)
            || self.subtasks.get(&unit.tag).is_some_and(|alive| *alive > 0)
            || unit.members().iter().any(|member| self.with(member))
    }
}
