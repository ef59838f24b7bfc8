//! A call gives the same result however much of the wanted set before it has been applied.

use std::collections::BTreeMap;

use controls_core::machines::{
    ChildSpec, Input, Output, OwnerMachine, SupervisorMachine, WantedSet,
};
use controls_core::policy::{Role, Rules};
use controls_core::{Instant, SupervisorSettings, UnitId};
use fastrand::Rng;

const NOW: Instant = Instant::ORIGIN;
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Each child's payload is a number of its own.
struct Driver {
    machine: SupervisorMachine<u32>,
    running: BTreeMap<UnitId, u32>,
    cancelled: Vec<UnitId>,
    results: Vec<String>,
}

impl Driver {
    fn follow(&mut self) {
        while let Some(output) = self.machine.poll_output() {
            match output {
                Output::Spawn(id, _) => {
                    let number = *self.machine.units().data(id).unwrap();
                    self.running.insert(id, number);
                }
                Output::Command(id, _) => self.cancelled.push(id),
                Output::Reconciled(_, result) => {
                    let done = result.unwrap();
                    self.results.push(format!(
                        "{:?}",
                        [done.added, done.removed, done.replaced, done.unchanged]
                    ));
                }
                _ => {}
            }
        }
    }

    fn apply(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.machine.handle_timeout(NOW);
            self.follow();
        }
    }

    fn come_to_rest(&mut self) {
        self.apply(20);
        // In the order of their numbers, which unlike their ids is the same on both sides.
        self.cancelled
            .sort_by_key(|id| self.running.get(id).copied());
        while let Some(id) = self.cancelled.pop() {
            self.running.remove(&id);
            let exited = Input::Exited {
                last_run: None,
                aborted: false,
            };
            self.machine.handle_input(id, exited, NOW);
            self.follow();
        }
    }
}

/// What each call returned, and the children that were left after each round.
fn play(seed: u64, ticks_after_a_call: usize) -> Vec<String> {
    let (mut rng, rules, mut numbers) = (Rng::with_seed(seed), Rules::new(Role::Child), 1..);
    let mut driver = Driver {
        machine: SupervisorMachine::new(0, &SupervisorSettings::default()),
        running: BTreeMap::new(),
        cancelled: Vec::new(),
        results: Vec::new(),
    };
    driver.machine.start().unwrap();
    for _ in 0..4 {
        let mut child = |name, rng: &mut Rng| {
            ChildSpec::new(name, &rules, numbers.next().unwrap()).revision(rng.u64(..2))
        };
        let mut set = Vec::new();
        for name in NAMES {
            if rng.bool() {
                set.push(child(name, &mut rng));
            }
        }
        let set = WantedSet::new(set).unwrap();
        driver.machine.reconcile(set, Instant::NEVER).unwrap();
        for _ in 0..rng.usize(..6) {
            driver.apply(ticks_after_a_call);
            let (machine, name) = (&mut driver.machine, NAMES[rng.usize(..NAMES.len())]);
            let refusal = match rng.u8(..3) {
                0 => machine
                    .attach(child(name, &mut rng), NOW)
                    .err()
                    .map(|refused| refused.error),
                1 => machine
                    .replace(child(name, &mut rng), Instant::NEVER, NOW)
                    .err()
                    .map(|refused| refused.error),
                _ => machine.detach(&name.into(), Instant::NEVER, NOW).err(),
            };
            driver.results.push(format!("{refusal:?}"));
            driver.follow();
        }
        driver.come_to_rest();
        let mut left: Vec<_> = driver.running.values().collect();
        left.sort();
        driver.results.push(format!("{left:?}"));
    }
    driver.results
}

#[test]
fn a_call_finds_the_whole_set_in_place() {
    // The attach order may differ, and so may the moment at which a reconcile is over.
    let unordered = |results: Vec<String>| {
        let (mut sets, calls): (Vec<_>, Vec<_>) = results
            .into_iter()
            .partition(|result| result.starts_with("[["));
        for lists in &mut sets {
            let sorted = lists.split(']').map(|list| {
                let mut letters: Vec<_> = list.chars().filter(char::is_ascii_lowercase).collect();
                letters.sort();
                String::from_iter(letters) + "/"
            });
            *lists = sorted.collect();
        }
        (sets, calls)
    };
    for seed in 0..2000 {
        let at_once = unordered(play(seed, 20));
        for ticks in [0, 1] {
            assert_eq!(unordered(play(seed, ticks)), at_once, "seed {seed}");
        }
    }
}
