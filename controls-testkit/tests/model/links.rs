//! What must hold of subtasks, of threads that cannot be stopped, and of nested owners.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::case::{Ending, Kind, Tag, Trait, Unit, find};
use crate::journal::{Entry, Fact::*};
use crate::search::{Verdict, ensure};

/// How far past its deadline a stop may go. It takes time only to abandon a thread, once more for
/// each level that has one.
pub(crate) fn grace(units: &[Unit]) -> Duration {
    let has_thread = units
        .iter()
        .flat_map(Unit::family)
        .any(|unit| find!(unit, Holds(_)));
    Duration::from_millis(if has_thread { 360 } else { 0 })
}

/// Whatever its run leaves behind, a unit is not ready between a failure and its next run.
pub(crate) fn failures_show_at_once(units: &[Unit], journal: &[Entry]) -> Verdict {
    // A run that restarts at once counts as begun a moment before its first poll.
    let begins_at = |tag, at| journal.contains(&(at, RunBegan(tag)));
    for unit in units.iter().filter(|unit| !find!(unit, Every(_))) {
        let mut has_failed = false;
        for &(at, ref fact) in journal {
            match *fact {
                RunBegan(tag) if tag == unit.tag => has_failed = false,
                RunReturned(tag, ending) if tag == unit.tag => {
                    has_failed = !matches!(ending, Ending::Ok | Ending::ValidError)
                }
                SeenReady(tag) if tag == unit.tag => ensure!(
                    !has_failed || begins_at(tag, at),
                    "at {at:?}, {tag} was ready after its failure"
                ),
                _ => {}
            }
        }
    }
    Ok(())
}

/// A stop is not called clean if it left a thread behind, or cut off the subtask of a clean run.
pub(crate) fn unclean_stops_are_reported(units: &[Unit], journal: &[Entry]) -> Verdict {
    for unit in units.iter().filter(|unit| !find!(unit, Every(_))) {
        let (tag, mut threads) = (unit.tag, 0);
        let (mut is_owed, mut was_cut, mut is_stopping) = (false, false, false);
        for (at, fact) in journal {
            let is_called_clean = match fact {
                DetachReturned(detached, in_time) => *detached == tag && *in_time,
                StopReturned(late) => !late.contains(&tag),
                _ => false,
            };
            match *fact {
                ThreadBegan(of) if of == tag => threads += 1,
                ThreadEnded(of) if of == tag => threads -= 1,
                SubtaskSpawned(of) if of == tag => {
                    (is_owed, was_cut) = (find!(unit, Spawns(_)), false)
                }
                SubtaskFinished(of) if of == tag => is_owed = false,
                RunReturned(of, ending) if of == tag => {
                    is_owed &= matches!(ending, Ending::Ok | Ending::ValidError)
                }
                SubtaskDropped(of) if of == tag => was_cut = is_owed && is_stopping,
                Due(of, _) if of == tag => (is_stopping, was_cut) = (true, false),
                _ => {}
            }
            ensure!(
                !is_called_clean || threads == 0,
                "at {at:?}, {tag} stopped cleanly with a thread left"
            );
            let is_detach = matches!(fact, DetachReturned(..));
            ensure!(
                !(is_called_clean && is_detach && was_cut),
                "at {at:?}, {tag} stopped cleanly with a subtask cut off"
            );
            // Whoever comes later finds the unit gone.
            was_cut &= !fact.says_gone(tag);
        }
    }
    Ok(())
}

/// No run begins beside the thread of an earlier run of that name, abandoned or not.
pub(crate) fn threads_hold_back_their_name(units: &[Unit], journal: &[Entry]) -> Verdict {
    let mut threads = BTreeMap::<Tag, usize>::new();
    for (at, fact) in journal {
        match *fact {
            ThreadBegan(tag) => *threads.entry(tag).or_default() += 1,
            ThreadEnded(tag) => *threads.entry(tag).or_default() -= 1,
            _ => {}
        }
        let Some(unit) = units.iter().find(|unit| *fact == RunBegan(unit.tag)) else {
            continue;
        };
        // The jobs of a periodic unit are parts of one run.
        let is_rival = |other: &&Unit| {
            other.name == unit.name && !(other.tag == unit.tag && find!(unit, Every(_)))
        };
        for other in units.iter().filter(is_rival) {
            ensure!(
                threads.get(&other.tag).is_none_or(|left| *left == 0),
                "at {at:?}, {} began beside a thread of {}",
                unit.tag,
                other.tag
            );
        }
    }
    Ok(())
}

/// A service that depends on a nested controller begins only after that one's services have.
pub(crate) fn dependants_wait_for_a_nested_startup(units: &[Unit], journal: &[Entry]) -> Verdict {
    let is_controller =
        |unit: &&Unit| find!(unit, Nests(settings, _) => settings.kind) == Some(Kind::Controller);
    // Only these are sure to have been accepted.
    let is_plain = |member: &&Unit| {
        !member.traits.iter().any(|found| {
            matches!(
                found,
                Trait::Once
                    | Trait::Nests(..)
                    | Trait::DependsOn(_)
                    | Trait::BoundTo(_)
                    | Trait::RunWhile(_)
            )
        })
    };
    let mut begun = BTreeSet::new();
    for (at, fact) in journal {
        let RunBegan(tag) = *fact else { continue };
        begun.insert(tag);
        let traits = units
            .iter()
            .filter(|unit| unit.tag == tag)
            .flat_map(|unit| &unit.traits);
        for found in traits {
            let (Trait::DependsOn(name) | Trait::BoundTo(name)) = found else {
                continue;
            };
            let needed = units
                .iter()
                .find(|unit| unit.name == *name)
                .filter(is_controller);
            for member in needed
                .iter()
                .flat_map(|unit| unit.members())
                .filter(is_plain)
            {
                ensure!(
                    begun.contains(&member.tag),
                    "at {at:?}, {tag} began before {}",
                    member.tag
                );
            }
        }
    }
    Ok(())
}
