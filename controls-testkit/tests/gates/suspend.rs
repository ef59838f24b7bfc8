use std::pin::pin;

use controls_core::fsm::{Notifier, Resumed, Suspend};
use controls_testkit::{Sim, search};
use futures_lite::future::{poll_once, zip};

use crate::support::{SECOND, at};

#[test]
fn until_ends_at_its_instant() {
    let sim = Sim::new(1);
    let resumed = sim.block_on(Suspend::until(at(3)).wait(&sim.runtime()));
    assert_eq!((resumed, sim.elapsed()), (Resumed::Elapsed, 3 * SECOND));
}

#[test]
fn a_wait_that_is_already_over_yields_exactly_once() {
    let sim = Sim::new(1);
    let (runtime, notifier) = (sim.runtime(), Notifier::new());
    let notified = Suspend::notified(&notifier, SECOND);
    notifier.notify();
    for suspend in [Suspend::yield_once(), Suspend::until(at(0)), notified] {
        let mut wait = pin!(suspend.wait(&runtime));
        assert!(sim.block_on(poll_once(&mut wait)).is_none());
        assert!(sim.block_on(poll_once(&mut wait)).is_some());
    }
}

#[test]
fn an_earlier_notification_leaves_the_wait_to_its_cap() {
    let sim = Sim::new(1);
    let notifier = Notifier::new();
    let unused = Suspend::notified(&notifier, SECOND);
    notifier.notify();
    let suspend = Suspend::notified(&notifier, 5 * SECOND);
    drop(unused);
    let resumed = sim.block_on(suspend.wait(&sim.runtime()));
    assert_eq!((resumed, sim.elapsed()), (Resumed::Elapsed, 5 * SECOND));
}

#[test]
fn a_notification_reaches_every_wait_wherever_it_lands() {
    search(|sim| {
        let (runtime, notifier) = (sim.runtime(), Notifier::new());
        let wait = || Suspend::notified(&notifier, SECOND).wait(&runtime);
        let both = zip(wait(), wait());
        let sender = notifier.clone();
        runtime.spawn(async move { sender.notify() });
        assert_eq!(sim.block_on(both), (Resumed::Notified, Resumed::Notified));
        assert!(sim.elapsed().is_zero());
    });
}
