use std::cell::Cell;
use std::time::Duration;

use controls_core::Instant;
use controls_core::fsm::SignalDecision::{Continue, Pause, Suppress};
use controls_core::fsm::{SignalDecision, SignalGate, pass_signal};
use controls_testkit::Sim;

use crate::support::{Log, SECOND, at};

struct Unopinionated;

impl<C> SignalGate<C> for Unopinionated {}

#[test]
fn the_default_lets_a_signal_continue_at_once_though_it_is_not_sync() {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let sim = Sim::new(1);
    let (runtime, mut signal) = (sim.runtime(), Cell::new(1));
    assert!(sim.block_on(sendable(pass_signal(&Unopinionated, &mut signal, &runtime))));
    assert!(sim.elapsed().is_zero());
}

#[test]
fn the_longest_pause_wins_and_then_suppress() {
    let always = |decision: SignalDecision| move |_: &(), _: Instant| decision;
    let rising = [Continue, Suppress, Pause(Duration::ZERO), Pause(2 * SECOND)];
    for (i, &first) in rising.iter().enumerate() {
        for (j, &second) in rising.iter().enumerate() {
            let joint = (always(first), always(second)).decide(&(), at(0));
            assert_eq!(joint, rising[i.max(j)]);
        }
    }
}

#[test]
fn the_gate_is_asked_again_after_each_pause() {
    for (last, passes) in [(Continue, true), (Suppress, false)] {
        let sim = Sim::new(1);
        let asked = Log::default();
        let log = asked.clone();
        let gate = move |_: &(), now: Instant| {
            log.push(now);
            if now < at(4) { Pause(2 * SECOND) } else { last }
        };
        let passed = sim.block_on(pass_signal(&gate, &mut (), &sim.runtime()));
        assert_eq!(passed, passes);
        assert_eq!(asked.take(), [at(0), at(2), at(4)]);
    }
}
