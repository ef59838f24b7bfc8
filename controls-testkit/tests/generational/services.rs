//! A generation for each run of a unit.

use std::future::ready;
use std::io;

use controls_testkit::{BoxError, Generational, Service, Sim, Supervisor, permanent};

use crate::support::*;

#[test]
fn a_service_is_ready_once_built_and_a_restart_by_name_builds_afresh() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    let app = running(&sim, held.service("db"));
    sim.block_on(app.ready()).unwrap();
    assert_eq!(*held.lease().unwrap(), 1);
    app.restart("db").unwrap();
    sim.advance(MINUTE);
    assert_eq!(*held.lease().unwrap(), 2);
    assert!(sim.stop_anywhere(SECOND, &app).is_clean());
    server.assert_each_closed_once_in_turn();
}

#[test]
fn a_borrowers_failure_restarts_the_service_and_a_stale_one_does_not() {
    let sim = Sim::new(0);
    let (_, held) = idle(&sim);
    let app = running(&sim, Service::of("db", held.clone()).restart(restarts()));
    sim.advance(MINUTE);
    let stale = held.lease().unwrap();
    held.lease().unwrap().fail("reset");
    sim.advance(MINUTE);
    stale.fail("reset");
    sim.advance(MINUTE);
    assert_eq!(*held.lease().unwrap(), 2);
    assert_eq!(app.service("db").unwrap().restarts, 1);
}

#[test]
fn a_failing_probe_restarts_the_service() {
    let sim = Sim::new(0);
    let probe = |n: &u32| if *n == 1 { Err("slow".into()) } else { Ok(()) };
    let held = Server::default().builder(&sim).probe(probe).build();
    let policy = restarts().health_threshold(2, SECOND / 10);
    let _app = running(&sim, held.service("db").restart(policy));
    sim.advance(MINUTE);
    assert_eq!(*held.lease().unwrap(), 2);
}

#[test]
fn a_watch_that_returns_or_panics_restarts_the_unit() {
    let sim = Sim::new(0);
    let server = Server::default();
    let held = server.builder(&sim).watch(|n, _| async move {
        match *n {
            1 => Ok(()),
            2 => Err("hung up".into()),
            3 => panic!("planted"),
            _ => std::future::pending().await,
        }
    });
    let held = held.build();
    let _app = running(
        &sim,
        held.service("db").restart(restarts()).recover_panics(),
    );
    sim.advance(MINUTE);
    assert_eq!(*held.lease().unwrap(), 4);
    assert_eq!(server.books().closed, [1, 2, 3]);
}

#[test]
fn the_owner_gets_the_builds_own_error_or_panic() {
    let builds: [fn() -> Result<(), BoxError>; 2] = [
        || Err(permanent(io::Error::other("denied"))),
        || panic!("planted"),
    ];
    for (build, panics) in builds.into_iter().zip([false, true]) {
        let sim = Sim::new(0);
        let held = Generational::new(sim.runtime(), move || ready(build()), |_| ready(Ok(())));
        let owner = Supervisor::new(sim.runtime());
        let failures = owner.failures();
        owner
            .attach(held.child("db").restart(restarts().max_restarts(1)))
            .unwrap();
        owner.start().unwrap();
        let failure = sim.block_on(failures.recv());
        assert_eq!(failure.panicked, panics);
        assert_eq!(failure.error.is::<io::Error>(), !panics);
        assert_eq!(failure.restarts, u32::from(panics));
    }
}

#[test]
fn a_lease_that_is_never_returned_leaves_the_release_half_of_the_shutdown() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    let app = running(&sim, held.service("db"));
    sim.advance(2 * SECOND);
    let _lease = held.lease().unwrap();
    app.stop();
    assert!(!sim.block_on(app.wait()).is_clean());
    assert_eq!(server.books().close_attempts_ms, [12_000]);
    assert_eq!(server.books().closed, [1]);
}

#[test]
fn a_shutdown_waits_for_the_release_of_a_service_that_failed_permanently() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    let app = running(&sim, held.service("db"));
    sim.advance(2 * SECOND);
    held.lease().unwrap().fail("reset");
    sim.run_until_idle();
    app.stop();
    let _outcome = sim.block_on(app.wait());
    assert_eq!(server.books().closed, [1]);
}

#[test]
fn a_release_goes_on_after_its_service_is_aborted() {
    let sim = Sim::new(0);
    let (server, held) = idle(&sim);
    server.books().closes_to_fail = 3;
    let app = running(&sim, held.service("db").stop_timeout(SECOND));
    sim.advance(2 * SECOND);
    app.stop();
    assert!(!sim.block_on(app.wait()).is_clean());
    sim.advance(MINUTE);
    assert_eq!(server.books().closed, [1]);
}
