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
