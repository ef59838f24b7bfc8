//! Errors and panics in users' code, and an executor that goes away.

use std::future::ready;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use controls_testkit::{Generational, Sim};
use futures::FutureExt;

use crate::support::*;

#[test]
fn a_failed_release_is_retried_with_backoff_after_the_caller_has_gone() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    server.books().closes_to_fail = 3;
    let error = sim.block_on(held.stop(2 * SECOND)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the resource is being released, and the last attempt failed: busy"
    );
    drop(held);
    sim.advance(MINUTE);
    assert_eq!(server.books().close_attempts_ms, [1000, 2100, 3300, 4700]);
    server.assert_each_closed_once_in_turn();
}

#[test]
fn only_a_successful_release_allows_the_next_start() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    server.books().closes_to_fail = u32::MAX;
    drop(held.stop(SECOND));
    assert_refused!(
        sim.block_on(held.start(60 * MINUTE)),
        Releasing {
            last_error: Some(_)
        }
    );
    server.books().closes_to_fail = 0;
    assert_eq!(sim.block_on(held.start(MINUTE)).unwrap(), 2);
    assert_eq!(server.books().overlaps, 0);
}

#[test]
fn a_backoff_of_zero_still_waits() {
    let sim = Sim::new(0);
    let server = Server::default();
    server.books().closes_to_fail = 2;
    let held = server
        .builder(&sim)
        .release_backoff(Duration::ZERO, Duration::ZERO)
        .build();
    sim.block_on(held.start(MINUTE)).unwrap();
    sim.block_on(held.stop(MINUTE)).unwrap();
    assert_eq!(server.books().close_attempts_ms, [1000, 2001, 3002]);
}

#[test]
fn a_build_that_fails_or_panics_leaves_none_and_uses_no_number() {
    let sim = Sim::new(0);
    let calls = AtomicU32::new(0);
    let build = move || {
        let call = calls.fetch_add(1, Relaxed);
        assert!(call != 0, "in the closure");
        async move {
            assert!(call != 1, "in the future");
            if call == 2 {
                Err("refused".into())
            } else {
                Ok(())
            }
        }
    };
    let held = Generational::new(sim.runtime(), build, |_| ready(Ok(())));
    for expected in [
        "panicked: in the closure",
        "panicked: in the future",
        "the resource could not be built: refused",
    ] {
        assert_eq!(
            sim.block_on(held.start(MINUTE)).unwrap_err().to_string(),
            expected
        );
        assert_refused!(held.lease(), NotLive);
    }
    assert_eq!(sim.block_on(held.start(MINUTE)).unwrap(), 1);
}

#[test]
fn a_release_that_panics_is_retried() {
    let sim = Sim::new(0);
    let calls = Arc::new(AtomicU32::new(0));
    let counted = calls.clone();
    let held = Generational::new(
        sim.runtime(),
        || ready(Ok(())),
        move |_| {
            assert!(counted.fetch_add(1, Relaxed) > 0, "planted");
            ready(Ok(()))
        },
    );
    sim.block_on(held.start(MINUTE)).unwrap();
    sim.block_on(held.stop(MINUTE)).unwrap();
    assert_eq!(calls.load(Relaxed), 2);
}

#[test]
fn a_probe_that_panics_is_an_error_and_keeps_no_lease() {
    let sim = Sim::new(0);
    let held = Server::default()
        .builder(&sim)
        .probe(|_| panic!("planted"))
        .build();
    sim.block_on(held.start(MINUTE)).unwrap();
    assert_refused!(held.health(), Panicked(_));
    sim.block_on(held.stop(MINUTE)).unwrap();
}

/// Calls back into its holder when dropped, and then panics.
struct Awkward(Arc<OnceLock<Generational<Awkward>>>);

impl Drop for Awkward {
    fn drop(&mut self) {
        drop(self.0.get().unwrap().lease());
        panic!("planted");
    }
}

#[test]
fn a_probe_and_a_destructor_may_call_back_and_a_destructor_may_panic() {
    let sim = Sim::new(0);
    let slot = Arc::new(OnceLock::new());
    let shared = slot.clone();
    let build = move || ready(Ok(Awkward(shared.clone())));
    let held = slot.get_or_init(|| {
        Generational::builder(sim.runtime(), build, |_| ready(Ok(())))
            .probe(|awkward| Ok(awkward.0.get().unwrap().lease().map(drop)?))
            .build()
    });
    for n in 1..=2 {
        assert_eq!(sim.block_on(held.start(MINUTE)).unwrap(), n);
        held.health().unwrap();
        sim.block_on(held.stop(MINUTE)).unwrap();
    }
}

#[test]
fn an_executor_that_goes_away_leaves_no_caller_waiting() {
    let sim = Sim::new(0);
    let (_, held) = live(&sim);
    drop(sim);
    assert_refused!(held.lease(), Abandoned);
    assert_refused!(held.stop(MINUTE).now_or_never().unwrap(), Abandoned);
    assert_refused!(held.start(MINUTE).now_or_never().unwrap(), Abandoned);
}
