//! A tree's time, on a clock that stands still.

use std::pin::Pin;

use controls_core::*;

use crate::at;

struct Still;

impl Spawner for Still {
    fn spawn(&self, _: Task) {}
}

impl Clock for Still {
    fn now(&self) -> Instant {
        at(1500)
    }

    fn timer(&self, _: Instant) -> Pin<Box<dyn Timer>> {
        unreachable!("no task is polled")
    }
}

#[test]
fn a_tree_says_when_it_was_read() {
    let supervisor = Supervisor::new(Runtime::new(Still, Still));
    assert_eq!(supervisor.tree().at(), at(1500));
}
