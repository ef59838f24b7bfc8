//! Tries many seeds, and shrinks the first case that fails.

use crate::case::{Call, Case, Kind, Mode, Trait, Unit};
use crate::model::Model;
use crate::real::{Real, Reply};
use crate::{generate, invariants};
use std::panic::catch_unwind;
use std::time::Duration;

/// Says what went wrong.
pub(crate) type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        match $holds {
            true => (),
            false => return Err(format!($($message)+)),
        }
    };
}
pub(crate) use ensure;

pub(crate) fn search(kind: Kind, mode: Mode) {
    let first = setting("CONTROLS_MODEL_SEED", 0);
    for seed in (first..).take(setting("CONTROLS_MODEL_CASES", 600) as usize) {
        let mut case = generate::case(kind, mode, seed);
        let Err(mut fault) = check(&case) else {
            continue;
        };
        while let Some(found) =
            smaller(&case).find_map(|case| check(&case).err().map(|fault| (case, fault)))
        {
            (case, fault) = found;
        }
        let calls: String = case
            .calls
            .iter()
            .map(|call| format!("  {call:?}\n"))
            .collect();
        panic!(
            "CONTROLS_MODEL_SEED={seed} fails, and shrinks to\n  {:?}\n{calls}{fault}",
            case.settings
        );
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.trim()
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
    })
}

fn check(case: &Case) -> Verdict {
    catch_unwind(|| play(case)).unwrap_or_else(|_| Err("a call or a task panicked".into()))
}

fn play(case: &Case) -> Verdict {
    let mut real = Real::new(case);
    let mut model = (case.mode == Mode::Predicted).then(|| Model::new(case.settings));
    // Every case ends with a stop that must finish, whatever is still running.
    let ending = Real::ending();
    for call in case.calls.iter().chain(&ending) {
        let Some(reply) = real.call(call)? else {
            continue;
        };
        if let Some(model) = &mut model {
            // The gap keeps two calls from setting timers that are due together.
            let gap = Call::Pass(Duration::from_millis(1));
            real.call(&gap)?;
            model.take_ties_from(&real.view(), &real.journal.entries());
            model.call(call, &reply)?;
            model.call(&gap, &Reply::Done)?;
            model.compare(&real.view(), &real.journal.entries())?;
        }
    }
    let journal = real.journal.clone();
    real.finish()
        .and_then(|accepted| invariants::check(&case.settings, &accepted, &journal.entries()))
        .map_err(|fault| format!("{fault}\n{journal}"))
}

/// Every case that has one thing less.
fn smaller(case: &Case) -> impl Iterator<Item = Case> + use<> {
    let case = case.clone();
    let lists = lesser_lists(&case.calls, |call| match call {
        Call::Add(unit) => lesser_units(unit)
            .into_iter()
            .map(|unit| Call::Add(unit.into()))
            .collect(),
        Call::Replace(unit, wait) => lesser_units(unit)
            .into_iter()
            .map(|unit| Call::Replace(unit.into(), *wait))
            .collect(),
        Call::Reconcile(units, wait) => lesser_lists(units, lesser_units)
            .into_iter()
            .map(|units| Call::Reconcile(units, *wait))
            .collect(),
        _ => Vec::new(),
    });
    lists.into_iter().map(move |calls| Case { calls, ..case })
}

fn lesser_units(unit: &Unit) -> Vec<Unit> {
    let traits = lesser_lists(&unit.traits, |found| match found {
        Trait::Nests(settings, units) => {
            let lists = lesser_lists(units, lesser_units).into_iter();
            lists.map(|units| Trait::Nests(*settings, units)).collect()
        }
        _ => Vec::new(),
    });
    let runs = lesser_lists(&unit.runs, |_| Vec::new())
        .into_iter()
        .filter(|runs| !runs.is_empty());
    let traits = traits.into_iter().map(|traits| Unit {
        traits,
        ..unit.clone()
    });
    traits
        .chain(runs.map(|runs| Unit {
            runs,
            ..unit.clone()
        }))
        .collect()
}

/// The list with one item left out, then with one item made smaller.
fn lesser_lists<T: Clone>(list: &[T], lesser: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let with = |i: usize, item: &[T]| [&list[..i], item, &list[i + 1..]].concat();
    let shorter = (0..list.len()).rev().map(|i| with(i, &[]));
    let simpler = (0..list.len()).flat_map(|i| {
        lesser(&list[i])
            .into_iter()
            .map(move |item| with(i, &[item]))
    });
    shorter.chain(simpler).collect()
}
