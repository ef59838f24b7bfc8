//! A span for each run, and an event for each thing that goes wrong.

use crate::support::*;

#[test]
fn each_run_has_a_span_with_its_name_and_attempt() {
    simulate(async |w| {
        let run = |cx: Context| async move {
            tracing::info!("before");
            cx.sleep(ms(10)).await;
            tracing::info!("after");
            Err(Boom::boxed())
        };
        let _sup = w
            .supervise([Child::new("a", run).restart(retry().max_restarts(1))])
            .await;
        let _app = w.control([Service::new("b", run)]).await;
        w.pass(5000).await;
        tracing::info!("outside");
        for span in [
            "run{unit=a attempt=1}",
            "run{unit=a attempt=2}",
            "run{unit=b attempt=1}",
        ] {
            assert_eq!(
                (
                    logged(&[span, "before"]).len(),
                    logged(&[span, "after"]).len()
                ),
                (1, 1),
                "{span}"
            );
        }
        assert!(!logged(&["outside"])[0].contains("run{"));
    });
}

#[test]
fn every_failure_and_restart_is_logged() {
    for (act, error) in [(Fail(0), "boom"), (Crash(0), "crash")] {
        simulate(async |w| {
            let _sup = w
                .supervise([w.child("a", &[act]).restart(retry().max_restarts(2))])
                .await;
            w.pass(5000).await;
            assert_eq!(
                logged(&["WARN", "run failed", "unit=a", error]).len()
                    + logged(&["ERROR", "failed for good", "unit=a", error]).len(),
                logged(&[error]).len()
            );
            assert!(logged(&[error]).len() >= 3);
            assert!(logged(&["WARN", "run failed", "unit=a"]).len() >= 2);
            assert_eq!(logged(&["INFO", "restarting", "unit=a"]).len(), 2);
            assert_eq!(logged(&["ERROR", "failed for good", "unit=a"]).len(), 1);
        });
    }
}

#[test]
fn an_unclean_detach_is_logged_once() {
    for (act, level, message, detached) in [
        (FailOnCancel, "WARN", "stop error", true),
        (Hang, "WARN", "aborted", false),
        (Stuck(9000), "ERROR", "abandoned", false),
    ] {
        simulate(async |w| {
            let sup = w.supervise([w.child("a", &[act])]).await;
            assert_eq!(sup.detach("a", ms(1000)).await.is_ok(), detached);
            w.pass(60_000).await;
            assert_eq!(logged(&[level, message, "unit=a"]).len(), 1);
        });
    }
}

#[test]
fn a_clean_life_logs_no_warning() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Serve]), w.child("b", &[Finish(0)])])
            .await;
        let app = w.control([Service::of("inner", sup)]).await;
        w.shut_down(&app).await;
        assert_eq!([logged(&["WARN"]), logged(&["ERROR"])].concat(), [""; 0]);
    });
}

#[test]
fn a_quiet_life_has_its_milestones_at_info_and_no_line_for_each_child() {
    simulate_seed(0, async |w| {
        let tenant = |n: u32| Child::of(n.to_string(), w.controller([w.service("db", &[Serve])]));
        let fleet = w.supervise((0..100).map(tenant)).await;
        let app = w.control([Service::of("tenants", fleet)]).await;
        w.shut_down(&app).await;
        let lines = logged(&["INFO"]);
        let expected = [
            "ready unit=tenants",
            "every service is ready",
            "cause=a stop was requested",
            "stopped cleanly",
        ];
        assert_eq!(lines.len(), expected.len(), "{lines:#?}");
        lines
            .iter()
            .zip(expected)
            .for_each(|(line, part)| assert_says(line, part));
    });
}

#[test]
fn events_and_spans_have_the_whole_path_and_a_fleet_recovers_in_one_line() {
    simulate_seed(0, async |w| {
        let run = w.with(|w, cx| async move {
            tracing::info!("inside");
            w.script(&[Fail(10), Serve])(cx).await
        });
        let fleet = w.supervisor();
        fleet
            .attach(Child::new("eu", run).restart(retry()))
            .unwrap();
        for n in 0..100 {
            fleet
                .attach(w.child(&n.to_string(), &[Fail(20), Serve]).restart(retry()))
                .unwrap();
        }
        let _app = w.control([Service::of("tenants", fleet)]).await;
        w.pass(30_000).await;
        assert!(logged(&["recovered"]).is_empty());
        w.pass(2000).await;
        assert_eq!(logged(&["run{unit=tenants/eu attempt=", "inside"]).len(), 2);
        assert_eq!(
            logged(&["run failed", "unit=tenants/eu", "boom: connection reset"]).len(),
            1
        );
        assert_eq!(
            logged(&["recovered"]),
            logged(&["INFO", "recovered", "unit=tenants/eu"])
        );
        assert_eq!(logged(&["recovered"]).len(), 1);
    });
}
