//! Faults that supervision would otherwise hide from a search.

use controls_testkit::{
    Child, Controller, FindingKind, RestartPolicy, Script, Search, Service, Sim, Supervisor, search,
};

use crate::{SECOND, Shared};

fn supervising(child: impl Fn() -> Child) -> impl Fn(&Sim) {
    move |sim| {
        let workers = Supervisor::new(sim.runtime());
        workers.attach(child()).unwrap();
        workers.start().unwrap();
        sim.advance(5 * SECOND);
        sim.block_on(workers.stop(SECOND));
    }
}

fn asserting() -> Child {
    Child::new("a", |cx| async move {
        assert!(cx.attempt() > 1, "the books do not balance");
        Ok(())
    })
}

#[test]
fn a_panic_that_supervision_catches_fails_the_search() {
    type MakeChild = fn() -> Child;
    let children: [(MakeChild, &str); 4] = [
        (asserting, "do not balance"),
        (
            || {
                Child::new("a", |_| async {
                    tokio::time::sleep(SECOND).await;
                    Ok(())
                })
            },
            "no reactor running",
        ),
        (
            || {
                Script::new("a")
                    .child()
                    .on_stop(|_| async { panic!("in the hook") })
            },
            "in the hook",
        ),
        (
            || {
                Child::new("a", |cx| async move {
                    cx.spawn(async { panic!("in a subtask") });
                    Ok(())
                })
            },
            "in a subtask",
        ),
    ];
    for (child, message) in children {
        let finding = Search::new().find(supervising(child)).unwrap_err();
        assert_eq!(finding.kind(), FindingKind::Panic);
        assert!(finding.to_string().contains(message), "{finding}");
    }
}

#[test]
fn a_panic_is_named_in_place_of_the_deadlock_that_it_causes() {
    let found = Search::new().find(|sim| {
        let workers = Supervisor::new(sim.runtime());
        workers.attach(asserting()).unwrap();
        workers.start().unwrap();
        sim.block_on(std::future::pending::<()>());
    });
    assert_eq!(found.unwrap_err().kind(), FindingKind::Panic);
}

#[test]
fn a_panic_that_is_scripted_or_allowed_passes() {
    search(supervising(|| {
        Script::new("a")
            .panics(1)
            .child()
            .restart(RestartPolicy::on_failure())
    }));
    Search::new().allow_panics().run(supervising(asserting));
}

#[test]
fn a_flush_that_nobody_awaits_is_found() {
    let found = Search::new().find(|sim| {
        let (app, flushed) = (Controller::new(sim.runtime()), Shared::<bool>::default());
        let own = flushed.clone();
        let writer = Service::cleanup("writer", |cx| async move {
            cx.runtime()
                .spawn(async move { own.with(|flushed| *flushed = true) });
            Ok(())
        });
        app.register(writer).unwrap();
        app.start().unwrap();
        sim.stop_anywhere(SECOND, &app);
        assert!(flushed.get(), "the flush was lost");
    });
    assert!(
        found
            .unwrap_err()
            .to_string()
            .contains("the flush was lost")
    );
}
