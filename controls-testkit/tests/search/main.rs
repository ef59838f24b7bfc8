//! Searching schedules: what is found, how much is covered, and how a failure is replayed.

mod coverage;
mod environment;
mod fleets;
mod hidden;
mod planted;
mod replays;
mod steering;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_testkit::Sim;

const SECOND: Duration = Duration::from_secs(1);

/// A value that the tasks of a scenario share.
#[derive(Clone, Default)]
struct Shared<T>(Arc<Mutex<T>>);

impl<T: Clone> Shared<T> {
    fn get(&self) -> T {
        self.0.lock().unwrap().clone()
    }

    fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        change(&mut self.0.lock().unwrap())
    }
}

fn running_order(sim: &Sim, tasks: usize) -> Vec<usize> {
    let order = Shared::<Vec<usize>>::default();
    for number in 0..tasks {
        let order = order.clone();
        let task = async move { order.with(|order| order.push(number)) };
        sim.runtime().spawn(task);
    }
    sim.run_until_idle();
    order.get()
}

/// Fails with one departure, however many the run has that first shows it.
fn seven_is_not_before_two(sim: &Sim) {
    let order = running_order(sim, 12);
    let place = |number| order.iter().position(|ran| *ran == number);
    assert!(place(2) < place(7), "seven overtook two");
}
