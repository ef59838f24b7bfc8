use std::sync::mpsc;
use std::time::Duration;

use controls_core::{
    Child, ChildState, Error, RestartPolicy, Runtime, Service, StopKind, StopReason, Supervisor,
};
use controls_host::{blocking, blocking_once};
use futures_lite::future::or;
use smol::channel::unbounded;

use crate::support::{Executor, PATIENCE, SHORT, controller};

fn on_each_executor(test: impl AsyncFn(Runtime)) {
    for executor in Executor::ALL {
        executor.block_on(async |runtime| {
            let patience = runtime.sleep(PATIENCE);
            or(test(runtime), async {
                patience.await;
                panic!("timed out on {executor:?}")
            })
            .await;
        });
    }
}

fn at_once() -> RestartPolicy {
    RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO)
}

#[test]
fn a_thread_reports_ready_and_is_woken_by_its_cancel() {
    on_each_executor(async |runtime| {
        let (note, notes) = mpsc::channel();
        let work = blocking_once(move |cx| {
            let early = [Duration::ZERO, SHORT].map(|wait| cx.wait_for_cancel_timeout(wait));
            cx.ready();
            let late = [Duration::MAX, Duration::ZERO].map(|wait| cx.wait_for_cancel_timeout(wait));
            cx.wait_for_cancel();
            Ok(note.send((early, late, cx.stop_reason()))?)
        });
        let service = Service::once("a\0name", work).notifies_ready();
        let app = controller(&runtime, PATIENCE, [service]);
        app.start().unwrap();
        app.ready().await.unwrap();
        app.stop();
        assert!(app.wait().await.is_clean());
        let expected = ([false; 2], [true; 2], Some(StopReason::Shutdown));
        assert_eq!(notes.try_recv(), Ok(expected));
    });
}

#[test]
fn errors_and_panics_are_restarted_with_the_closures_state() {
    on_each_executor(async |runtime| {
        let mut runs = 0;
        let work = blocking(move |_| {
            runs += 1;
            assert_ne!(runs, 2, "the second run panics");
            Err(format!("run {runs}").into())
        });
        let workers = Supervisor::new(runtime);
        let failures = workers.failures();
        let child = Child::new("flaky", work).restart(at_once().max_restarts(2));
        workers.attach(child).unwrap();
        workers.start().unwrap();
        assert_eq!(failures.recv().await.error.to_string(), "run 3");
        let status = workers.child("flaky").unwrap();
        assert_eq!((status.restarts, status.panics), (2, 1));
    });
}

#[test]
fn a_service_threads_panic_is_the_processs() {
    on_each_executor(async |runtime| {
        let service = Service::new("faulty", blocking(|_| panic!("a bug")));
        let app = controller(&runtime, PATIENCE, [service]);
        app.start().unwrap();
        let outcome = app.wait().await;
        assert_eq!(outcome.exit_code(), 101);
        assert!(outcome.to_string().contains("a bug"), "{outcome}");
    });
}

#[test]
fn a_blocking_setup_is_ready_when_it_returns() {
    on_each_executor(async |runtime| {
        let (note, notes) = mpsc::channel();
        let migrate = Service::setup("migrate", blocking(move |_| Ok(note.send("migrated")?)));
        let app = controller(&runtime, PATIENCE, [migrate]);
        app.start().unwrap();
        app.ready().await.unwrap();
        assert_eq!(notes.try_recv(), Ok("migrated"));
        app.stop();
        assert!(app.wait().await.is_clean());
    });
}

#[test]
fn a_thread_that_ignores_its_cancel_is_abandoned_and_keeps_its_name() {
    on_each_executor(async |runtime| {
        let (release, released) = mpsc::channel::<()>();
        let (begin, began) = unbounded();
        let deaf = blocking(move |_| {
            begin.try_send(())?;
            Ok(released.recv()?)
        });
        let workers = Supervisor::new(runtime.clone());
        workers.attach(Child::new("deaf", deaf)).unwrap();
        workers.start().unwrap();
        began.recv().await.unwrap();

        let detached = workers.detach("deaf", Duration::ZERO).await;
        assert!(matches!(detached, Err(Error::DetachTimeout { .. })));
        assert_eq!(workers.child("deaf").unwrap().state, ChildState::Abandoned);
        let namesake = || Child::new("deaf", |_| async { Ok(()) });
        assert!(workers.attach(namesake()).is_err());

        release.send(()).unwrap();
        while workers.attach(namesake()).is_err() {
            runtime.sleep(Duration::from_millis(1)).await;
        }
    });
}

#[test]
fn a_forced_restart_does_not_overlap_a_thread_that_is_still_running() {
    on_each_executor(async |runtime| {
        let (_release, released) = mpsc::channel::<()>();
        let (begin, began) = unbounded();
        let deaf = blocking(move |cx| {
            begin.try_send(cx.attempt())?;
            Ok(released.recv()?)
        });
        let service = Service::new("deaf", deaf).stop_timeout(Duration::ZERO);
        let app = controller(&runtime, SHORT, [service.restart(at_once())]);
        app.start().unwrap();
        assert_eq!(began.recv().await, Ok(1));

        app.restart("deaf").unwrap();
        while app.service("deaf").unwrap().state != ChildState::Abandoned {
            runtime.sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(app.service("deaf").unwrap().restarts, 0);
        app.stop();
        assert_eq!(app.wait().await.stops()[0].kind, StopKind::Abandoned);
    });
}
