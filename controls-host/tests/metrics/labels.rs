use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};

use controls_core::{Child, Controller, Service, Supervisor};
use controls_host::Metrics;
use controls_testkit::Sim;

use crate::{SECOND, fail, idle, with_exporter};

async fn fail_once_up(cx: controls_core::Context) -> controls_core::RunResult {
    cx.sleep(SECOND / 10).await;
    fail(cx).await
}

/// The service `edge` is a controller, whose service `tenants` has a controller as its child.
fn nested(sim: &Sim) -> Controller {
    let tenant = Controller::new(sim.runtime());
    tenant
        .register(Service::new("acme-db", fail_once_up))
        .unwrap();
    tenant.register(Service::new("acme-api", idle)).unwrap();
    let jobs = Supervisor::new(sim.runtime());
    jobs.attach(Child::new("acme-job", fail)).unwrap();
    let tenants = Supervisor::new(sim.runtime());
    tenants.attach(Child::of("acme", tenant)).unwrap();
    tenants.attach(Child::of("acme-jobs", jobs)).unwrap();
    let edge = Controller::new(sim.runtime());
    edge.register(Service::of("tenants", tenants)).unwrap();
    edge.register(Service::new("cache", fail_once_up)).unwrap();
    let app = Controller::new(sim.runtime());
    app.register(Service::of("edge", edge)).unwrap();
    app
}

#[test]
fn no_name_at_or_beneath_a_child_is_a_label() {
    with_exporter(|sim, exporter| {
        let app = nested(sim);
        Metrics::new(&app).install();
        app.start().unwrap();
        sim.advance(SECOND);
        for series in [
            r#"terminal_failures_total{service="edge/tenants",role="child"}"#,
            r#"units{service="edge/tenants",role="child",state="failed"}"#,
        ] {
            exporter.assert_shows(series, 2.0);
        }
        let cache = r#"terminal_failures_total{service="edge/cache",role="service"}"#;
        exporter.assert_shows(cache, 1.0);

        app.stop();
        sim.block_on(app.wait());
        assert!(!exporter.0.render().contains("acme"));
    });
}

#[test]
fn children_are_named_on_request() {
    with_exporter(|sim, exporter| {
        let app = nested(sim);
        Metrics::new(&app).child_names().install();
        app.start().unwrap();
        sim.advance(SECOND);
        let labels = r#"service="edge/tenants",role="child",child="acme/acme-db""#;
        exporter.assert_shows(&format!("terminal_failures_total{{{labels}}}"), 1.0);
        exporter.assert_shows(&format!(r#"units{{{labels},state="failed"}}"#), 1.0);
    });
}

#[test]
fn labels_begin_at_the_owner_that_is_measured() {
    with_exporter(|sim, exporter| {
        let edge = Controller::new(sim.runtime());
        edge.register(Service::new("cache", fail)).unwrap();
        Metrics::new(&edge).install();
        let outer = Supervisor::new(sim.runtime());
        outer.attach(Child::of("edge", edge)).unwrap();
        outer.start().unwrap();
        sim.advance(SECOND);
        let labels = r#"service="cache",role="service""#;
        exporter.assert_shows(&format!("terminal_failures_total{{{labels}}}"), 1.0);
        exporter.assert_shows(&format!(r#"units{{{labels},state="failed"}}"#), 1.0);
    });
}

const HOSTILE_NAMES: [&str; 10] = [
    "a\\",
    "a\\\\",
    "a%5C",
    "a\"",
    "a\\\"",
    "a\n",
    "a\\n",
    "a\"} 1\ninjected{b=\"",
    "\r\0\t# HELP",
    "żółć 🦀",
];

fn output_with_hostile_names() -> String {
    let mut text = String::new();
    with_exporter(|sim, exporter| {
        let app = Controller::new(sim.runtime());
        let pool = Supervisor::new(sim.runtime());
        for name in HOSTILE_NAMES {
            app.register(Service::new(name, idle)).unwrap();
            pool.attach(Child::new(name, fail)).unwrap();
        }
        app.register(Service::of("pool", pool)).unwrap();
        Metrics::new(&app).child_names().install();
        app.start().unwrap();
        sim.advance(SECOND);
        app.stop();
        sim.block_on(app.wait());
        text = exporter.0.render();
    });
    text
}

#[test]
fn hostile_names_stay_text_and_stay_apart() {
    let text = output_with_hostile_names();
    let mut seen = HashSet::new();
    for line in text.split('\n') {
        if !line.is_empty() && !line.starts_with('#') {
            assert!(line.starts_with("controls_"), "{line}");
            assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "{line}");
        }
    }
    let restarts = seen.iter().filter(|s| s.starts_with("controls_restarts"));
    assert_eq!(restarts.count(), 2 * HOSTILE_NAMES.len() + 1);
}

#[test]
#[ignore = "needs promtool, from Prometheus"]
fn promtool_accepts_the_output() {
    let text = output_with_hostile_names();
    assert_eq!(text.matches("# HELP controls_").count(), 9);
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = promtool.stdin.take().unwrap();
    input.write_all(text.as_bytes()).unwrap();
    drop(input);
    assert!(promtool.wait().unwrap().success());
}
