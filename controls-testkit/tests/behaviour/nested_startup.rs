//! Nested owners and stuck services as dependencies and dependants.

use crate::support::*;

#[test]
fn a_nested_owner_cannot_be_bound_since_it_cannot_run_again() {
    simulate(async |w| {
        let app = w.controller([w.service("db", &[Serve])]);
        let refused = app.register(Service::of("pool", w.supervisor()).bound_to("db"));
        assert_eq!(
            refused,
            Err(Error::RestartOnOnce {
                name: "pool".into()
            })
        );
    });
}

#[test]
fn a_nested_controller_that_notifies_is_ready_when_its_services_are() {
    simulate(async |w| {
        let inner = w.controller([w.setup("migrate", &[Finish(3000)])]);
        let api = w.service("api", &[Serve]).depends_on("storage");
        let _app = w
            .control([Service::of("storage", inner).notifies_ready(), api])
            .await;
        w.pass(5000).await;
        assert_eq!(w.times("api start"), [3000]);
    });
}

#[test]
fn a_stuck_dependant_lets_its_dependency_restart_and_is_then_running_or_failed() {
    simulate(async |w| {
        let root = w.service("root", &[Fail(1000), Serve]).restart(retry());
        let b = w.service("b", &[Stuck(20_000), Serve]).bound_to("root");
        let app = w.control([root, b]).await;
        w.pass(30_000).await;
        assert_eq!(w.times("root start"), [0, 9100]);
        let (state, starts) = (service(&app, "b").state, w.times("b start"));
        let runs_again = state == ChildState::Running && starts == [0, 20_000];
        assert!(
            runs_again || state == ChildState::Failed,
            "{state} {starts:?}"
        );
    });
}

type Nest = fn(Controller) -> Service;

const NESTINGS: [Nest; 2] = [
    |inner| Service::of("inner", inner),
    |inner| Service::once("inner", |cx| async move { inner.run(cx).await }),
];

fn dependant(w: &World) -> Service {
    w.service("api", &[Serve]).depends_on("inner")
}

#[test]
fn a_dependant_waits_for_a_nested_startup() {
    for nest in NESTINGS {
        simulate(async |w| {
            let inner = w.controller([w.setup("migrate", &[Finish(60_000)])]);
            let app = w.control([nest(inner), dependant(w)]).await;
            app.ready().await.unwrap();
            assert_eq!(w.times("api start"), [60_000]);
        });
    }
}

#[test]
fn a_nested_startup_that_is_late_is_the_parents() {
    for nest in NESTINGS {
        simulate(async |w| {
            let inner = w.controller([w.setup("migrate", &[Serve])]);
            let app = w
                .boot(w.builder().start_timeout(ms(1000)).build(), [nest(inner)])
                .await;
            assert_eq!(
                app.wait().await.cause(),
                &Cause::StartTimeout(vec!["inner".into()])
            );
        });
    }
}

#[test]
fn a_nested_startup_that_fails_is_the_parents_failure() {
    for nest in NESTINGS {
        simulate(async |w| {
            let inner = w.controller([w.service("db", &[Serve]), w.setup("migrate", &[Fail(100)])]);
            let app = w.control([nest(inner), dependant(w)]).await;
            assert_eq!(
                app.ready().await,
                Err(Error::StartFailed {
                    name: "inner".into()
                })
            );
            assert_says(&w.shut_down(&app).await, "\"migrate\" failed: boom");
            assert_eq!(w.count("api start"), 0);
        });
    }
}
