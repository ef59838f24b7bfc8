//! Every call in every state.

use std::time::Duration;

use controls_testkit::Sim;
use futures::FutureExt;

use crate::support::*;

#[test]
fn with_none_leases_and_health_are_refused_and_a_stop_does_nothing() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    for closed in [0, 1] {
        assert_refused!(held.lease(), NotLive);
        assert_refused!(held.health(), NotLive);
        held.stop(Duration::ZERO).now_or_never().unwrap().unwrap();
        assert_eq!(server.books().closed.len(), closed);
        sim.block_on(held.start(MINUTE)).unwrap();
        sim.block_on(held.stop(MINUTE)).unwrap();
    }
}

#[test]
fn each_start_builds_the_next_generation() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    for n in 1..=3 {
        assert_eq!(
            sim.block_on(held.start(Duration::ZERO)).unwrap(),
            u64::from(n)
        );
        let lease = held.lease().unwrap();
        assert_eq!((*lease, lease.generation()), (n, u64::from(n)));
        drop(lease);
        sim.block_on(held.stop(Duration::MAX)).unwrap();
    }
    server.assert_each_closed_once_in_turn();
    sim.assert_nothing_left();
}

#[test]
fn while_building_everything_but_a_stop_is_refused() {
    let sim = Sim::new(0);
    let (_, held) = idle(&sim);
    let first = starting(&sim, &held);
    sim.run_until_idle();
    assert_refused!(held.lease(), Building);
    assert_refused!(held.health(), Building);
    assert_refused!(sim.block_on(held.start(MINUTE)), Building);
    assert_eq!(sim.block_on(first).unwrap(), 1);
}

#[test]
fn while_live_a_start_is_refused() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    assert_refused!(sim.block_on(held.start(MINUTE)), AlreadyLive);
    assert_eq!((server.books().opened, sim.elapsed()), (1, SECOND));
}

#[test]
fn while_live_health_is_the_probes_answer() {
    let sim = Sim::new(0);
    let probe = |n: &u32| if *n == 1 { Ok(()) } else { Err("slow".into()) };
    let held = Server::default().builder(&sim).probe(probe).build();
    sim.block_on(held.start(MINUTE)).unwrap();
    held.health().unwrap();
    drop(held.stop(MINUTE));
    sim.block_on(held.start(MINUTE)).unwrap();
    assert_eq!(
        held.health().unwrap_err().to_string(),
        "the resource is unhealthy: slow"
    );
}

#[test]
fn a_stop_refuses_new_leases_and_waits_for_one_held_across_an_await() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    let (lease, runtime) = (held.lease().unwrap(), sim.runtime());
    sim.runtime().spawn(async move {
        lease.recalled().await;
        runtime.sleep(3 * SECOND).await;
    });
    sim.advance(SECOND);
    let stop = held.stop(MINUTE);
    assert_refused!(held.lease(), Releasing { last_error: None });
    assert_refused!(held.health(), Releasing { last_error: None });
    sim.block_on(stop).unwrap();
    assert_eq!(server.books().close_attempts_ms, [5000]);
}

#[test]
fn a_lease_that_outlasts_the_budget_is_reported_and_holds_up_no_later_generation() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    let stale = held.lease().unwrap();
    assert_refused!(sim.block_on(held.stop(2 * SECOND)), LeasesOut { count: 1 });
    assert_eq!(sim.block_on(held.start(MINUTE)).unwrap(), 2);
    assert_eq!(server.books().close_attempts_ms, [3000]);
    assert_eq!(*stale, 1);
    sim.block_on(held.stop(MINUTE)).unwrap();
}

#[test]
fn while_releasing_a_start_waits_within_its_budget() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    drop(held.stop(MINUTE));
    assert_refused!(sim.block_on(held.start(SECOND / 2)), Releasing { .. });
    assert_eq!(sim.elapsed(), SECOND * 3 / 2);
    assert_eq!(sim.block_on(held.start(SECOND)).unwrap(), 2);
    assert_eq!(server.books().overlaps, 0);
}

#[test]
fn while_releasing_a_stop_joins() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    let first = held.stop(MINUTE);
    sim.advance(SECOND / 2);
    sim.block_on(held.stop(MINUTE)).unwrap();
    assert_eq!(sim.elapsed(), 2 * SECOND);
    sim.block_on(first).unwrap();
    assert_eq!(server.books().close_attempts_ms, [1000]);
}

#[test]
fn the_earliest_deadline_of_several_stops_ends_the_wait_for_leases() {
    let sim = Sim::new(0);
    let (server, held) = live(&sim);
    let _lease = held.lease().unwrap();
    for budget in [MINUTE, 2 * SECOND, MINUTE] {
        drop(held.stop(budget));
        sim.run_until_idle();
    }
    sim.advance(MINUTE);
    assert_eq!(server.books().close_attempts_ms, [3000]);
}

#[test]
fn dropping_the_last_handle_releases_after_the_lease_timeout() {
    let sim = Sim::new(0);
    let server = Server::default();
    let held = server.builder(&sim).lease_timeout(2 * SECOND).build();
    sim.block_on(held.start(MINUTE)).unwrap();
    drop(held.clone());
    let _lease = held.lease().unwrap();
    drop(held);
    sim.advance(MINUTE);
    assert_eq!(server.books().close_attempts_ms, [3000]);
    sim.assert_nothing_left();
}
