use std::time::Duration;

use controls_core::fsm::AttemptOutcome::{Aborted, Failed, Succeeded};
use controls_core::fsm::BreakerState::{Closed, HalfOpen, Open};
use controls_core::fsm::{
    Admission, AttemptOutcome, BreakerState, CircuitBreaker, CircuitOpen, RateLimiter,
};
use controls_testkit::Sim;
use futures_lite::future::zip;

use crate::support::{SECOND, admitted, assert_refused, end, is_paused};

const COOLDOWN: Duration = Duration::from_secs(10);

/// A breaker that two failures open.
struct Bench {
    sim: Sim,
    breaker: CircuitBreaker,
    admission: Admission,
}

impl Bench {
    fn closed() -> Self {
        let (sim, breaker) = (Sim::new(1), CircuitBreaker::new(2, COOLDOWN).unwrap());
        let admission = Admission::new(&sim.runtime()).gate(breaker.clone());
        Self {
            sim,
            breaker,
            admission,
        }
    }

    fn half_open() -> Self {
        let bench = Self::closed();
        bench.after(&[Failed, Failed]);
        bench.sim.advance(COOLDOWN);
        assert_eq!(bench.after(&[]), HalfOpen);
        bench
    }

    fn after(&self, outcomes: &[AttemptOutcome]) -> BreakerState {
        for &outcome in outcomes {
            end(admitted(&self.admission), outcome);
        }
        self.breaker.state(self.sim.runtime().now())
    }
}

#[test]
fn only_failures_in_a_row_open_it_and_aborts_count_for_nothing() {
    let bench = Bench::closed();
    assert_eq!(
        bench.after(&[Failed, Succeeded, Failed, Aborted, Aborted]),
        Closed
    );
    assert_eq!(bench.after(&[Failed]), Open);
}

#[test]
fn a_trial_that_succeeds_closes_it_with_a_clean_count() {
    assert_eq!(Bench::half_open().after(&[Succeeded, Failed]), Closed);
}

#[test]
fn a_trial_that_fails_opens_it_for_a_cooldown_from_the_failure() {
    let bench = Bench::half_open();
    let trial = admitted(&bench.admission);
    bench.sim.advance(SECOND);
    end(trial, Failed);
    assert_eq!(bench.after(&[]), Open);
    drop(bench.sim.block_on(bench.admission.admit()).unwrap());
    assert_eq!(bench.sim.elapsed(), 2 * COOLDOWN + SECOND);
}

#[test]
fn others_wait_for_the_trial_and_go_as_soon_as_it_succeeds_or_is_aborted() {
    for (outcome, state) in [(Succeeded, Closed), (Aborted, HalfOpen)] {
        let bench = Bench::half_open();
        let trial = admitted(&bench.admission);
        let trying = async {
            bench.sim.runtime().sleep(SECOND).await;
            assert!(is_paused(&bench.admission));
            end(trial, outcome);
        };
        assert!(
            bench
                .sim
                .block_on(zip(bench.admission.admit(), trying))
                .0
                .is_ok()
        );
        assert_eq!(
            (bench.after(&[]), bench.sim.elapsed()),
            (state, COOLDOWN + SECOND)
        );
    }
}

#[test]
fn an_attempt_from_before_the_opening_changes_nothing() {
    for outcome in [Succeeded, Failed, Aborted] {
        let bench = Bench::closed();
        let [first, second, third] = [(); 3].map(|()| admitted(&bench.admission));
        bench.after(&[Failed, Failed]);
        bench.sim.advance(SECOND);
        end(first, outcome);
        assert_eq!(bench.after(&[]), Open);

        bench.sim.advance(COOLDOWN - SECOND);
        let trial = admitted(&bench.admission);
        end(second, outcome);
        assert!(is_paused(&bench.admission));

        end(trial, Succeeded);
        end(third, outcome);
        assert_eq!(bench.after(&[Failed]), Closed);
    }
}

#[test]
fn a_pause_by_a_later_gate_does_not_use_up_the_trial() {
    let bench = Bench::half_open();
    let limited = bench
        .admission
        .clone()
        .gate(RateLimiter::new(1, SECOND).unwrap());
    drop(admitted(&limited));
    assert!(is_paused(&limited));
    assert_eq!(bench.after(&[Succeeded]), Closed);
}

#[test]
fn a_rejecting_breaker_refuses_while_open_and_during_the_trial() {
    let bench = Bench::closed();
    let rejecting = Admission::new(&bench.sim.runtime()).gate(bench.breaker.clone().rejecting());
    let reason = || bench.sim.block_on(rejecting.admit()).unwrap_err();
    bench.after(&[Failed, Failed]);
    assert!(reason().is::<CircuitOpen>());
    bench.sim.advance(COOLDOWN);
    let _trial = admitted(&rejecting);
    assert!(reason().is::<CircuitOpen>());
}

#[test]
fn senseless_settings_are_refused() {
    assert_refused(CircuitBreaker::new(0, SECOND), "at least 1 failure");
    assert_refused(
        CircuitBreaker::new(1, Duration::ZERO),
        "cooldown must be above zero",
    );
}
