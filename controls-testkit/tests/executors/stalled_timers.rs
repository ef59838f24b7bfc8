//! A task that a timer wakes runs on the one tokio worker that looks after the timers. If it blocks
//! there while the others sleep, every timer stalls.

use std::sync::mpsc;

use crate::support::*;

/// Blocks after a timer, until the sender is dropped.
fn block_after_a_timer() -> (
    mpsc::Sender<()>,
    impl FnOnce(Context) -> futures::future::BoxFuture<'static, RunResult>,
) {
    let (release, released) = mpsc::channel();
    let run = |cx: Context| -> futures::future::BoxFuture<'static, RunResult> {
        Box::pin(async move {
            cx.sleep(BRIEF).await;
            _ = released.recv();
            Ok(())
        })
    };
    (release, run)
}

#[test]
fn a_child_that_blocks_a_quiet_runtime_is_abandoned_and_its_sibling_stops_cleanly() {
    on_foreign_thread(|| {
        let pool = Pool::tokio(8);
        let (sup, (_release, block)) = (started(&pool.runtime), block_after_a_timer());
        sup.attach(Child::new("stuck", serve).on_stop(once(block)))
            .unwrap();
        let slow = |cx: Context| async move {
            for _ in 0..3 {
                cx.sleep(2 * BRIEF).await;
            }
            Ok(())
        };
        sup.attach(Child::new("slow", serve).on_stop(slow)).unwrap();
        let report = block_on(sup.stop(100 * BRIEF));
        let unclean: Vec<_> = report
            .unclean()
            .iter()
            .map(|stop| (&*stop.name, stop.kind))
            .collect();
        assert_eq!(unclean, [("stuck", StopKind::Abandoned)]);
    });
}

#[test]
fn a_start_timeout_fires_and_the_cleanup_runs_while_a_migration_blocks() {
    on_foreign_thread(|| {
        let (pool, (_release, block)) = (Pool::tokio(8), block_after_a_timer());
        let app = Controller::builder(pool.runtime.clone())
            .start_timeout(10 * BRIEF)
            .build();
        app.register(Service::cleanup("pool", |_| async { Ok(()) }))
            .unwrap();
        app.register(Service::setup("migrate", once(block)).stop_timeout(BRIEF))
            .unwrap();
        app.start().unwrap();
        let outcome = block_on(app.wait());
        assert!(
            matches!(outcome.cause(), Cause::StartTimeout(_)),
            "{outcome}"
        );
        assert!(outcome.stops()[1].is_clean(), "{outcome}");
    });
}

fn once<T>(run: impl FnOnce(Context) -> T) -> impl FnMut(Context) -> T {
    let mut run = Some(run);
    move |cx| run.take().unwrap()(cx)
}

#[test]
fn a_backoff_ends_and_a_threshold_is_reached_while_a_sibling_blocks() {
    for is_probed in [false, true] {
        on_foreign_thread(move || {
            let pool = Pool::tokio(8);
            let (sup, (_release, block)) = (started(&pool.runtime), block_after_a_timer());
            sup.attach(Child::once("stuck", block)).unwrap();
            let (ran, runs) = mpsc::channel();
            let run = move |cx: Context| {
                _ = ran.send(());
                async move {
                    if is_probed {
                        cx.cancelled().await;
                    }
                    Err("refused".into())
                }
            };
            let policy = RestartPolicy::on_failure()
                .backoff(5 * BRIEF, 5 * BRIEF)
                .health_threshold(1, 5 * BRIEF);
            let child = Child::new("a", run).status(|| Err("unwell".into()));
            sup.attach(child.restart(policy)).unwrap();
            assert_eq!(runs.iter().take(3).count(), 3);
        });
    }
}

/// Beginning the job wakes the owner's timer task, on the thread that the job then blocks.
#[test]
fn a_job_that_blocks_holds_up_neither_a_sibling_nor_the_stop() {
    on_foreign_thread(|| {
        let pool = Pool::tokio(4);
        let sup = started(&pool.runtime);
        let ((_release, released), (ran, runs)) = (mpsc::channel::<()>(), mpsc::channel());
        let began = ran.clone();
        let block = move |_| {
            _ = began.send(());
            _ = released.recv();
            async { Ok(()) }
        };
        sup.attach(Child::every("stuck", AMPLE, block)).unwrap();
        runs.recv().unwrap();
        let job = move |_| {
            _ = ran.send(());
            async { Ok(()) }
        };
        sup.attach(Child::every("sibling", BRIEF, job)).unwrap();
        assert_eq!(runs.iter().take(3).count(), 3);
        let report = block_on(sup.stop(BRIEF));
        assert_eq!(report.unclean()[0].kind, StopKind::Abandoned);
    });
}
