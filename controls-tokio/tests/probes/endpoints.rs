use axum::Router;
use axum::body::Body;
use axum::http::Request;
use controls_tokio::{CheckResult, Controller, HealthCheck, Probes, Service};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::{SECRET, World, idle, read, unready};

#[test]
fn a_healthy_process_says_ok() {
    let world = World::new([]);
    for uri in [
        "/livez",
        "/readyz",
        "/readyz/",
        "/readyz/pool",
        "/healthz?format=text",
    ] {
        assert_eq!(world.get(uri), (200, "ok".into()), "{uri}");
    }
}

#[test]
fn a_failure_lists_what_failed_and_verbose_lists_everything() {
    let world = World::new([unready("db")]);
    let failed = "[-]db failed: reason withheld\n";
    assert_eq!(
        world.get("/readyz"),
        (503, format!("{failed}readyz check failed\n"))
    );
    assert_eq!(
        world.get("/readyz?verbose").1,
        format!("{failed}[+]pool ok\nreadyz check failed\n")
    );
    assert_eq!(
        world.get("/livez?verbose=1"),
        (200, "[+]db ok\n[+]pool ok\nlivez check passed\n".into())
    );
}

#[test]
fn exclude_repeats_and_warns_of_an_unknown_name() {
    let world = World::new([unready("db"), unready("mail queue")]);
    assert_eq!(world.get("/readyz?exclude=db").0, 503);
    assert_eq!(world.get("/readyz/db?exclude=db").0, 503);
    let list = "[+]db excluded: ok\n[+]mail queue excluded: ok\n[+]pool ok\n\
                warn: no entry named \"x\" to exclude\nreadyz check passed\n";
    assert_eq!(
        world.get("/readyz?exclude=db&exclude=mail+queue&exclude=x&verbose"),
        (200, list.into())
    );
}

#[test]
fn excluding_every_entry_does_not_make_a_stopping_process_ready() {
    let world = World::new([]);
    world.app.stop();
    let (status, body) = world.get("/readyz?exclude=pool");
    assert_eq!(
        (status, &*body),
        (503, "readyz check failed: the state is stopping\n")
    );
    assert_eq!(world.get("/healthz?exclude=pool").0, 503);
    assert_eq!(world.get("/livez").0, 200);
}

#[test]
fn one_entry_is_asked_for_by_its_encoded_name() {
    let world = World::new([unready("db"), Service::new("eu/é +1", idle)]);
    assert_eq!(world.get("/readyz/db").0, 503);
    assert_eq!(world.get("/readyz/eu%2F%C3%A9%20+1").0, 200);
    assert_eq!(world.get("/readyz/eu/%C3%A9%20%2B1").0, 200);
    assert_eq!(world.get("/readyz/%FF").0, 404);
}

#[test]
fn a_degraded_check_is_shown_and_passes() {
    let mut world = World::new([]);
    let app = Controller::new(world.sim.runtime());
    let check = HealthCheck::new("cache", || async { CheckResult::degraded(SECRET) });
    app.register_check(check).unwrap();
    app.start().unwrap();
    world.probes = Probes::new(&app);
    let list = "[+]cache degraded: reason withheld\nreadyz check passed\n";
    assert_eq!(world.get("/readyz?verbose"), (200, list.into()));
}

#[test]
fn the_report_comes_as_json() {
    let world = World::new([unready("db")]);
    let report = |uri| serde_json::from_str::<Value>(&world.get(uri).1).unwrap();
    let services = json!([{"name": "db", "status": "ERROR"}, {"name": "pool", "status": "OK"}]);
    assert_eq!(
        report("/readyz?format=json"),
        json!({"overall_healthy": false, "state": "running", "services": services})
    );
    assert_eq!(
        report("/readyz?format=json&exclude=db")["overall_healthy"],
        true
    );
    assert_eq!(report("/healthz")["services"][0]["status"], "OK");
    assert_eq!(world.get("/readyz?format=xml").0, 400);
}

#[test]
fn error_text_appears_only_when_it_is_turned_on() {
    let mut world = World::new([Service::new("db", |_| async { Err(SECRET.into()) })]);
    let uris = [
        "/livez",
        "/readyz?verbose",
        "/readyz/db",
        "/healthz",
        "/statusz",
        "/statusz?q=db",
    ];
    for uri in uris {
        assert!(!world.get(uri).1.contains("hunter2"), "{uri}");
    }
    world.probes = Probes::new(&world.app).show_errors();
    for uri in uris {
        assert!(world.get(uri).1.contains(SECRET), "{uri}");
    }
}

#[test]
fn line_breaks_in_names_and_errors_make_no_lines_of_their_own() {
    let service = Service::new("a\n[+]b", idle).readiness(|| Err("c\r\n[+]d ok".into()));
    let mut world = World::new([service]);
    world.probes = Probes::new(&world.app).show_errors();
    assert_eq!(
        world.get("/readyz").1,
        "[-]a\\n[+]b failed: c\\r\\n[+]d ok\nreadyz check failed\n"
    );
    assert_eq!(world.get("/readyz/x%0Ay").1.lines().count(), 1);
}

#[test]
fn head_has_no_body_and_other_methods_and_paths_are_refused() {
    let world = World::new([]);
    let head = world.send("HEAD", "/readyz");
    assert_eq!((head.status().as_u16(), head.body().as_str()), (200, ""));
    assert_eq!(head.headers()["content-length"], "2");
    assert_eq!(head.headers()["cache-control"], "no-store");
    let post = world.send("POST", "/readyz");
    assert_eq!(post.status(), 405);
    assert_eq!(post.headers()["allow"], "GET, HEAD");
    for uri in ["/", "/readyzz", "/statusz/x"] {
        assert_eq!(world.get(uri).0, 404, "{uri}");
    }
}

#[test]
fn it_mounts_in_axum_at_the_root_and_under_a_prefix() {
    let world = World::new([unready("db")]);
    let router = Router::new()
        .nest_service("/ops", world.probes.clone())
        .fallback_service(world.probes.clone());
    for (uri, status) in [
        ("/livez", 200),
        ("/ops/readyz", 503),
        ("/ops/readyz?exclude=db", 200),
        ("/ops/statusz", 200),
    ] {
        let request = Request::get(uri).body(Body::empty()).unwrap();
        let response = world.sim.block_on(read(router.clone().oneshot(request)));
        assert_eq!(response.status(), status, "{uri}");
    }
}
