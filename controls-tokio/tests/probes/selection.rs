//! Each request runs only what it asks for, and the startup has a probe of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use controls_testkit::Sim;
use controls_tokio::{
    CheckKind, CheckResult, Controller, HealthCheck, Probes, Service, Supervisor,
};

use crate::support::{World, failing, idle};

const SECOND: Duration = Duration::from_secs(1);

/// It is ready after a second.
fn checked(check: HealthCheck) -> World {
    let sim = Sim::new(1);
    let (app, pool) = (
        Controller::new(sim.runtime()),
        Supervisor::new(sim.runtime()),
    );
    let migrate = Service::setup("migrate", |cx| async move {
        cx.sleep(SECOND).await;
        Ok(())
    });
    app.register(migrate).unwrap();
    app.register(Service::new("api", idle)).unwrap();
    app.register_check(check).unwrap();
    app.start().unwrap();
    World {
        probes: Probes::new(&app),
        sim,
        app,
        pool,
    }
}

fn hanging(runs: &Arc<AtomicU32>) -> HealthCheck {
    let runs = runs.clone();
    HealthCheck::new("mail", move || {
        runs.fetch_add(1, SeqCst);
        std::future::pending()
    })
}

#[test]
fn a_check_that_is_not_asked_for_does_not_run() {
    let runs = Arc::default();
    let world = checked(hanging(&runs));
    world.sim.advance(SECOND);
    for uri in [
        "/readyz?exclude=mail",
        "/readyz/api",
        "/healthz/api",
        "/livez",
        "/startupz",
    ] {
        assert_eq!(world.get(uri).0, 200, "{uri}");
    }
    assert_eq!((runs.load(SeqCst), world.sim.elapsed()), (0, SECOND));
    assert_eq!(world.get("/readyz/mail").0, 503);
}

#[test]
fn the_startup_probe_waits_for_services_and_liveness_checks_and_then_stays_passed() {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let check = move || {
        std::future::ready(CheckResult::from(
            flag.load(SeqCst).then_some(()).ok_or("down"),
        ))
    };
    let world = checked(HealthCheck::new("db", check).kind(CheckKind::Both));
    let codes = || ["/startupz", "/livez"].map(|uri| world.get(uri).0);
    assert_eq!(world.get("/startupz?exclude=db").0, 503);
    world.sim.advance(SECOND);
    assert_eq!(world.get("/startupz?exclude=db").0, 200);
    assert_eq!(codes(), [503, 503]);
    is_up.store(true, SeqCst);
    assert_eq!(codes(), [200, 200]);
    is_up.store(false, SeqCst);
    assert_eq!(codes(), [200, 503]);
    world.app.stop();
    assert_eq!(codes(), [200, 200]);
}

#[test]
fn the_page_can_be_switched_off() {
    let mut world = World::new([]);
    world.probes = world.probes.without_page();
    assert_eq!(
        ["/statusz", "/livez"].map(|uri| world.get(uri).0),
        [404, 200]
    );
}

#[test]
fn viewers_of_the_page_cannot_take_every_connection() {
    use tower::ServiceExt;

    let world = World::new([]);
    world.attach((0..1000).map(|n| failing(&n.to_string(), "down")));
    let (answer, answers) = std::sync::mpsc::channel();
    for _ in 0..180 {
        let request = axum::http::Request::get("/statusz?q=7").body(()).unwrap();
        let (call, answer) = (world.probes.clone().oneshot(request), answer.clone());
        world
            .sim
            .runtime()
            .spawn(async move { answer.send(call.await.unwrap().status()).unwrap() });
    }
    world.sim.run_until_idle();
    let refused = answers
        .try_iter()
        .filter(|status| status.as_u16() == 503)
        .count();
    assert!(
        (180 - 128 + 1..=180 - 64).contains(&refused),
        "{refused} were refused"
    );
}

#[cfg(feature = "grpc")]
mod grpc {
    use tonic_health::pb::HealthCheckRequest;
    use tonic_health::pb::health_check_response::ServingStatus::{NotServing, Serving};
    use tonic_health::pb::health_client::HealthClient;

    use super::*;

    fn asking(name: &str) -> HealthCheckRequest {
        HealthCheckRequest {
            service: name.into(),
        }
    }

    #[test]
    fn the_reports_have_names_and_an_entry_runs_no_other_check() {
        let runs = Arc::default();
        let world = checked(hanging(&runs));
        world.sim.advance(SECOND);
        let mut client = HealthClient::new(controls_tokio::grpc_health(&world.app));
        let mut check = |name| {
            world
                .sim
                .block_on(client.check(asking(name)))
                .unwrap()
                .get_ref()
                .status()
        };
        assert_eq!(["api", "liveness", "startup"].map(&mut check), [Serving; 3]);
        assert_eq!(runs.load(SeqCst), 0);
        assert_eq!(check("readiness"), NotServing);
    }

    #[test]
    fn watchers_share_one_run_of_a_check() {
        let runs = Arc::<AtomicU32>::default();
        let counted = runs.clone();
        let world = checked(HealthCheck::new("db", move || {
            counted.fetch_add(1, SeqCst);
            async { CheckResult::healthy() }
        }));
        let client = HealthClient::new(controls_tokio::grpc_health(&world.app));
        for _ in 0..100 {
            let mut client = client.clone();
            world.sim.runtime().spawn(async move {
                let mut watch = client.watch(asking("")).await.unwrap().into_inner();
                while watch.message().await.unwrap().is_some() {}
            });
            world.sim.advance(SECOND / 100);
        }
        world.sim.advance(9 * SECOND);
        assert_eq!(runs.load(SeqCst), 21);
    }
}
