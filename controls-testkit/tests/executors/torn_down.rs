//! A runtime that shuts down under live children. async-std's never does.

use std::sync::Arc;

use crate::support::*;

fn pools() -> [Pool; 4] {
    [Pool::tokio(1), Pool::tokio(2), Pool::smol(1), Pool::smol(2)]
}

#[test]
fn children_of_a_runtime_that_has_gone_are_dropped_and_reported() {
    for pool in pools() {
        on_foreign_thread(move || {
            let (sup, held) = (started(&pool.runtime), Arc::new(()));
            let failures = sup.failures();
            block_on(attach_hung(&sup, "early", held.clone()));
            drop(pool);
            assert_eq!(Arc::strong_count(&held), 1);
            sup.attach(Child::new("late", serve).restart(RestartPolicy::always()))
                .unwrap();
            for name in ["early", "late"] {
                assert_eq!(&*failures.try_recv().unwrap().name, name);
                assert_eq!(sup.child(name).unwrap().state, ChildState::Failed);
            }
            block_on(sup.stop(Duration::MAX));
            assert_eq!(sup.state(), State::Stopped);
        });
    }
}

#[test]
fn a_shutdown_under_way_ends_when_its_runtime_goes() {
    for pool in pools() {
        on_foreign_thread(move || {
            let (inner, held) = (started(&pool.runtime), Arc::new(()));
            block_on(attach_hung(&inner, "leaf", held.clone()));
            let app = Controller::builder(pool.runtime.clone())
                .shutdown_timeout(AMPLE * 10)
                .build();
            app.register(Service::new("db", serve)).unwrap();
            let (running, runs) = oneshot::channel();
            let nested = |cx| async move {
                running.send(()).unwrap();
                Component::run(&inner, cx).await
            };
            app.register(Service::once("inner", nested)).unwrap();
            app.start().unwrap();
            block_on(runs).unwrap();
            app.stop();
            drop(pool);
            assert_eq!(
                (block_on(app.wait()).exit_code(), Arc::strong_count(&held)),
                (1, 1)
            );
        });
    }
}
