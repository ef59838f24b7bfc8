use std::future::pending;
use std::time::Duration;

use controls_core::{Child, Controller, RestartPolicy, Service, Supervisor};
use controls_host::Metrics;
use controls_testkit::Sim;
use metrics_exporter_prometheus::PrometheusBuilder;
use metrics_util::MetricKindMask;

use crate::{Exporter, SECOND, fail, idle, with_exporter};

fn units(state: &str) -> String {
    format!(r#"units{{service="",role="child",state="{state}"}}"#)
}

#[test]
fn a_burst_of_failures_is_counted_in_full() {
    with_exporter(|sim, exporter| {
        let pool = Supervisor::new(sim.runtime());
        Metrics::new(&pool).install();
        let total = |name| format!(r#"{name}_total{{service="",role="child"}}"#);
        exporter.assert_shows(&total("terminal_failures"), 0.0);

        let _unread = pool.failures();
        let policy = RestartPolicy::on_failure().max_restarts(2);
        for n in 0..2000 {
            let child = Child::new(n.to_string(), fail).restart(policy.clone());
            pool.attach(child).unwrap();
        }
        let panics = Child::new("panics", |_| async { panic!("on purpose") });
        pool.attach(panics.restart(policy)).unwrap();
        let panics_late = Child::new("panics late", |cx| async move {
            cx.cancelled().await;
            panic!("on purpose")
        });
        pool.attach(panics_late).unwrap();
        pool.start().unwrap();
        sim.advance(10 * SECOND);
        sim.block_on(pool.stop(SECOND));

        exporter.assert_shows(&total("restarts"), 4002.0);
        exporter.assert_shows(&total("panics"), 4.0);
        exporter.assert_shows(&total("terminal_failures"), 2001.0);
        exporter.assert_shows(&total("dropped_reports"), 2001.0 - 16.0);
    });
}

#[test]
fn gauges_follow_children_as_they_come_and_go() {
    with_exporter(|sim, exporter| {
        let pool = Supervisor::new(sim.runtime());
        pool.attach(Child::new("a", idle)).unwrap();
        Metrics::new(&pool).install();
        exporter.assert_shows(&units("pending"), 1.0);

        pool.start().unwrap();
        pool.attach(Child::new("b", fail)).unwrap();
        sim.advance(SECOND);
        for (state, count) in [("pending", 0.0), ("running", 1.0), ("failed", 1.0)] {
            exporter.assert_shows(&units(state), count);
        }

        sim.block_on(pool.detach("b", SECOND)).unwrap();
        sim.advance(SECOND);
        exporter.assert_shows(&units("failed"), 0.0);
    });
}

#[test]
fn gauges_and_stop_times_are_right_as_soon_as_the_stop_returns() {
    with_exporter(|sim, exporter| {
        let pool = Supervisor::new(sim.runtime());
        let stubborn = Child::new("stubborn", |_| pending()).stop_timeout(3 * SECOND);
        pool.attach(stubborn).unwrap();
        let app = Controller::new(sim.runtime());
        let slow = Service::new("db", |cx| async move {
            cx.cancelled().await;
            cx.sleep(2 * SECOND).await;
            Ok(())
        });
        app.register(slow).unwrap();
        app.register(Service::of("pool", pool)).unwrap();
        Metrics::new(&app).install();
        app.start().unwrap();
        sim.advance(SECOND);

        app.stop();
        sim.block_on(async {
            app.wait().await;
            let (db, pool) = (
                r#"service="db",role="service""#,
                r#"service="pool",role="child""#,
            );
            let took = "stop_duration_seconds_sum";
            for (series, value) in [
                (format!(r#"units{{{db},state="stopped"}}"#), 1.0),
                (format!(r#"units{{{db},state="stopping"}}"#), 0.0),
                (format!(r#"units{{{pool},state="running"}}"#), 0.0),
                (format!(r#"units{{{pool},state="stopping"}}"#), 0.0),
                (format!(r#"{took}{{{db},outcome="clean"}}"#), 2.0),
                (format!(r#"{took}{{{pool},outcome="aborted"}}"#), 3.0),
            ] {
                exporter.assert_shows(&series, value);
            }
        });
    });
}

#[test]
fn two_trees_add_up_and_are_not_kept_running() {
    with_exporter(|sim, exporter| {
        let pools = [(); 2].map(|()| {
            let pool = Supervisor::new(sim.runtime());
            Metrics::new(&pool).install();
            pool.attach(Child::new("a", idle)).unwrap();
            pool.start().unwrap();
            pool
        });
        sim.advance(SECOND);
        exporter.assert_shows(&units("running"), 2.0);

        drop(pools);
        sim.advance(Duration::ZERO);
        exporter.assert_shows(&units("running"), 0.0);
        assert_eq!(sim.live_tasks(), 0);
    });
}

#[test]
fn an_owner_that_is_dropped_unstarted_leaves_no_task() {
    with_exporter(|sim, _| {
        Metrics::new(&Supervisor::new(sim.runtime())).install();
        sim.advance(SECOND);
        assert_eq!(sim.live_tasks(), 0);
    });
}

#[test]
fn failed_jobs_are_counted() {
    with_exporter(|sim, exporter| {
        let pool = Supervisor::new(sim.runtime());
        Metrics::new(&pool).install();
        pool.attach(Child::every("job", 10 * SECOND, fail)).unwrap();
        pool.start().unwrap();
        sim.advance(25 * SECOND);
        exporter.assert_shows(r#"job_failures_total{service="",role="child"}"#, 3.0);
    });
}

fn one_idle_child(sim: &Sim) -> Supervisor {
    let pool = Supervisor::new(sim.runtime());
    Metrics::new(&pool).install();
    pool.attach(Child::new("a", idle)).unwrap();
    pool.start().unwrap();
    sim.advance(SECOND);
    pool
}

#[test]
fn a_recorder_that_is_installed_late_gets_the_gauges() {
    let (sim, recorder) = (Sim::new(1), PrometheusBuilder::new().build_recorder());
    let _pools = [one_idle_child(&sim), one_idle_child(&sim)];
    metrics::with_local_recorder(&recorder, || sim.advance(5 * SECOND));
    Exporter(recorder.handle()).assert_shows(&units("running"), 2.0);
}

#[test]
fn gauges_that_the_exporter_has_dropped_as_idle_come_back() {
    let builder = PrometheusBuilder::new().idle_timeout(MetricKindMask::ALL, Some(SECOND / 100));
    let (sim, recorder) = (Sim::new(1), builder.build_recorder());
    let exporter = Exporter(recorder.handle());
    metrics::with_local_recorder(&recorder, || {
        let _pool = one_idle_child(&sim);
        while exporter.value(&units("running")).is_some() {
            std::thread::sleep(SECOND / 50);
        }
        sim.advance(5 * SECOND);
        assert_eq!(exporter.value(&units("running")), Some(1.0));
    });
}

#[test]
fn waits_and_the_restart_limit_are_counted() {
    with_exporter(|sim, exporter| {
        let waiting =
            |reason| format!(r#"units_waiting{{service="",role="child",reason="{reason}"}}"#);
        let limits = Supervisor::builder(sim.runtime()).max_running(1);
        let pool = limits.restart_limit(0, SECOND).build();
        Metrics::new(&pool).install();
        pool.attach(Child::new("a", idle)).unwrap();
        pool.attach(Child::new("b", idle)).unwrap();
        pool.attach(Child::new("c", fail).restart(RestartPolicy::on_failure()))
            .unwrap();
        pool.start().unwrap();
        sim.block_on(pool.pause("a", SECOND)).unwrap();
        sim.advance(10 * SECOND);
        exporter.assert_shows(&waiting("paused"), 1.0);
        exporter.assert_shows(&waiting("capacity"), 1.0);

        sim.block_on(pool.pause("b", SECOND)).unwrap();
        sim.advance(10 * SECOND);
        exporter.assert_shows(
            r#"restart_limits_reached_total{service="",role="child"}"#,
            1.0,
        );
        exporter.assert_shows(&waiting("paused"), 0.0);
    });
}
