use std::time::Duration;

use controls_core::fsm::{Admission, AdmissionGate, RateLimiter, Resumed, Verdict};
use controls_testkit::{Sim, search};

use crate::support::{Log, SECOND, admitted, assert_refused, at, is_paused};

fn limited(sim: &Sim, limiter: &RateLimiter) -> Admission {
    Admission::new(&sim.runtime()).gate(limiter.clone())
}

#[test]
fn each_attempt_waits_exactly_until_an_older_one_leaves_the_window() {
    let sim = Sim::new(1);
    let admission = limited(&sim, &RateLimiter::new(2, 10 * SECOND).unwrap());
    drop(admitted(&admission));
    sim.advance(9 * SECOND);
    for expected in [9, 10, 19, 20] {
        drop(sim.block_on(admission.admit()).unwrap());
        assert_eq!(sim.elapsed(), expected * SECOND);
    }
}

#[test]
fn idle_time_saves_up_no_more_than_the_limit() {
    let sim = Sim::new(1);
    let admission = limited(&sim, &RateLimiter::new(2, SECOND).unwrap());
    sim.advance(100 * SECOND);
    assert_eq!(
        [(); 3].map(|()| is_paused(&admission)),
        [false, false, true]
    );
}

#[test]
fn clones_share_the_limit_under_any_schedule() {
    search(|sim| {
        let limiter = RateLimiter::new(2, SECOND).unwrap();
        let starts = Log::default();
        for _ in 0..5 {
            let log = starts.clone();
            let admission = limited(sim, &limiter).observer(move |report| log.push(report.started));
            sim.runtime()
                .spawn(async move { drop(admission.admit().await) });
        }
        sim.advance(3 * SECOND);
        assert_eq!(starts.take(), [0, 0, 1, 1, 2].map(at));
    });
}

#[test]
fn a_pause_by_a_later_gate_costs_no_permit() {
    let sim = Sim::new(1);
    let hourly = RateLimiter::new(2, 3600 * SECOND).unwrap();
    let admission = limited(&sim, &hourly).gate(RateLimiter::new(1, SECOND).unwrap());
    drop(admitted(&admission));
    assert!((0..10).all(|_| is_paused(&admission)));
    drop(sim.block_on(admission.admit()).unwrap());
    assert_eq!(sim.elapsed(), SECOND);
}

#[test]
fn a_permit_that_is_given_back_ends_a_pause() {
    let sim = Sim::new(1);
    let limiter = RateLimiter::new(1, Duration::MAX).unwrap();
    let (Verdict::Admit(ticket), Verdict::Pause(pause)) =
        (limiter.admit(at(0)), limiter.admit(at(0)))
    else {
        panic!("only the first should be admitted");
    };
    limiter.withdraw(ticket, at(0));
    assert_eq!(sim.block_on(pause.wait(&sim.runtime())), Resumed::Notified);
    assert!(matches!(limiter.admit(at(0)), Verdict::Admit(_)));
}

#[test]
fn senseless_settings_are_refused() {
    assert_refused(RateLimiter::new(0, SECOND), "at least 1 attempt");
    assert_refused(
        RateLimiter::new(1, Duration::ZERO),
        "period must be above zero",
    );
}
