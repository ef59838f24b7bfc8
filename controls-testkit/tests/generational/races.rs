//! Calls that overlap or are dropped, under many schedules.

use std::future::{pending, ready};

use controls_testkit::{BoxError, Generational, Sim, search};
use futures::FutureExt;

use crate::support::*;

#[test]
fn of_two_racing_starts_one_builds() {
    search(|sim| {
        let (server, held) = idle(sim);
        // The second round races at the end of a release.
        for n in 1..=2 {
            let starts = [starting(sim, &held), starting(sim, &held)];
            let built = starts
                .into_iter()
                .filter_map(|start| sim.block_on(start).ok());
            assert_eq!(Vec::from_iter(built), [n]);
            drop(held.stop(MINUTE));
        }
        sim.block_on(held.stop(MINUTE)).unwrap();
        assert_eq!(server.books().closed, [1, 2]);
        server.assert_each_closed_once_in_turn();
    });
}

#[test]
fn a_stop_during_a_build_releases_what_is_built_and_never_lends_it() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    let start = starting(&sim, &held);
    sim.advance(SECOND / 2);
    let stop = held.stop(MINUTE);
    assert_refused!(sim.block_on(start), Stopped);
    sim.advance(SECOND);
    assert_refused!(held.lease(), Releasing { .. });
    sim.block_on(stop).unwrap();
    assert_eq!(server.books().closed, [1]);
}

#[test]
fn a_build_that_hangs_is_dropped_at_the_stops_deadline() {
    let sim = Sim::new(0);
    let held = Generational::new(sim.runtime(), pending::<Result<(), BoxError>>, |_| {
        ready(Ok(()))
    });
    assert!(held.start(MINUTE).now_or_never().is_none());
    drop(held.stop(SECOND));
    sim.advance(SECOND);
    assert_refused!(held.lease(), NotLive);
    sim.assert_nothing_left();
}

#[test]
fn a_stop_anywhere_in_a_build_whose_start_was_dropped_is_not_lost() {
    search(|sim| {
        let (server, held) = idle(sim);
        assert!(held.start(MINUTE).now_or_never().is_none());
        let stop = sim.anywhere(2 * SECOND, "stop", || held.stop(MINUTE));
        sim.block_on(stop).unwrap();
        assert_refused!(held.lease(), NotLive);
        assert_eq!(server.books().closed, [1]);
    });
}

#[test]
fn a_start_dropped_while_it_waits_for_a_release_builds_nothing() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    drop(held.stop(MINUTE));
    assert!(held.start(MINUTE).now_or_never().is_none());
    sim.advance(MINUTE);
    assert_refused!(held.lease(), NotLive);
    assert_eq!(server.books().opened, 1);
}

#[test]
fn wherever_a_shutdown_lands_among_restarts_each_resource_is_released_once_and_unborrowed() {
    search(|sim| {
        let (server, held) = idle(sim);
        server.books().closes_to_fail = 1;
        let app = running(sim, held.service("db").restart(restarts()));
        let (runtime, seen) = (sim.runtime(), server.clone());
        sim.runtime().spawn(async move {
            for _ in 0..6 {
                runtime.sleep(SECOND).await;
                if let Ok(lease) = held.lease() {
                    runtime.sleep(2 * SECOND).await;
                    assert!(!seen.books().closed.contains(&lease));
                    lease.fail("reset");
                }
            }
        });
        let outcome = sim.stop_anywhere(8 * SECOND, &app);
        assert!(outcome.is_clean(), "{outcome}");
        server.assert_each_closed_once_in_turn();
        sim.advance(MINUTE);
    });
}
