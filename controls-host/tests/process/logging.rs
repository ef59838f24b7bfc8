//! What is printed with no subscriber, and what a broken subscriber cannot do.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use controls_core::*;
use controls_host::run;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::*;

fn failing(name: impl Into<Name>) -> Child {
    Child::new(name, |_| async { Err("no route\nforged line".into()) })
}

/// Runs `workers` as a service until each of its children has ended.
async fn until_all_failed(runtime: &Runtime, workers: Supervisor) -> Outcome {
    let app = controller(runtime, PATIENCE, [Service::of("workers", workers.clone())]);
    app.start().unwrap();
    while workers.counts().of(ChildState::Failed) < workers.counts().total() {
        runtime.sleep(SHORT / 10).await;
    }
    app.stop();
    app.wait().await
}

async fn one_crash_loop(runtime: Runtime) -> Outcome {
    let workers = Supervisor::new(runtime.clone());
    let policy = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
    workers
        .attach(failing("feed").restart(policy.max_restarts(1000)))
        .unwrap();
    until_all_failed(&runtime, workers).await
}

#[test]
fn failures_that_nobody_hears_go_to_standard_error_at_a_limited_rate() {
    scenario(one_crash_loop, |launch| {
        let ended = launch.start().end();
        ended.assert(
            0,
            &[
                r#""workers/feed": run failed: no route\nforged"#,
                r#""workers/feed": failed for good"#,
            ],
        );
        assert!(ended.stderr.lines().count() <= 25, "{ended:#?}");
    });
}

#[test]
fn terminal_failures_past_the_limit_are_counted() {
    scenario(
        async |runtime| {
            let workers = Supervisor::new(runtime.clone());
            (0..100).for_each(|n| workers.attach(failing(n.to_string())).unwrap());
            until_all_failed(&runtime, workers).await
        },
        |launch| launch.start().end().assert(0, &["90 more errors"]),
    );
}

#[test]
fn a_failure_that_a_callback_or_a_receiver_takes_is_not_printed() {
    scenario(
        async |runtime| {
            let heard = Supervisor::builder(runtime.clone())
                .on_failure(|_| async {})
                .build();
            let [received, forgotten] = [(); 2].map(|()| Supervisor::new(runtime.clone()));
            let receiver = received.failures();
            drop(forgotten.failures());
            let mut outcomes = Vec::new();
            for (workers, name) in [
                (heard, "heard"),
                (received, "received"),
                (forgotten, "forgotten"),
            ] {
                workers.attach(failing(name)).unwrap();
                outcomes.push(until_all_failed(&runtime, workers).await);
            }
            assert_eq!(receiver.recv().await.name, "received");
            outcomes.remove(0)
        },
        |launch| {
            let ended = launch.start().end();
            ended.assert(0, &["forgotten"]);
            assert_eq!(ended.stderr.lines().count(), 1, "{ended:#?}");
        },
    );
}

#[test]
fn nothing_is_printed_beside_a_subscriber() {
    scenario(
        async |runtime| {
            tracing_subscriber::fmt().init();
            one_crash_loop(runtime).await
        },
        |launch| {
            let ended = launch.start().end();
            let failures = ended
                .stdout
                .iter()
                .filter(|line| line.contains("run failed"));
            assert_eq!((failures.count(), &*ended.stderr), (1001, ""));
        },
    );
}

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        println!("{}", record.args());
    }

    fn flush(&self) {}
}

#[test]
fn a_logger_of_the_log_crate_gets_the_events() {
    scenario(
        async |runtime| {
            log::set_logger(&Printer).unwrap();
            log::set_max_level(log::LevelFilter::Debug);
            one_crash_loop(runtime).await
        },
        |launch| {
            let mut program = launch.start();
            for message in ["started", "run failed", "restarting", "failed for good"] {
                assert!(program.expect(message).contains("workers"));
            }
            assert_eq!(program.end().stderr, "");
        },
    );
}

/// Needs a rebuild, five deliveries and the shutdown after a panic.
async fn eventful(runtime: Runtime) -> Outcome {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let build = || async {
        if HAS_FAILED.swap(true, SeqCst) {
            Ok(())
        } else {
            Err("refused".into())
        }
    };
    let db = Generational::new(runtime.clone(), build, |_| async { Ok(()) });
    let (delivered, deliveries) = smol::channel::unbounded();
    let deliver = move |_| {
        delivered.try_send(()).unwrap();
        async {}
    };
    let workers = Supervisor::builder(runtime.clone())
        .on_failure(deliver)
        .build();
    (0..5).for_each(|n| workers.attach(failing(n.to_string())).unwrap());
    let borrowed = db.clone();
    let last = Service::once("last", |cx| async move {
        borrowed.lease()?.fail("reset");
        while borrowed.lease().is_err() {
            cx.sleep(SHORT / 10).await;
        }
        for _ in 0..5 {
            deliveries.recv().await?;
        }
        std::panic::resume_unwind(Box::new("all went on"))
    });
    let retry = RestartPolicy::on_failure().backoff(SHORT, SHORT);
    let services = [
        db.service("db").restart(retry),
        Service::of("workers", workers),
        last.depends_on("db"),
    ];
    run(controller(&runtime, PATIENCE, services)).await
}

#[test]
fn a_subscriber_that_panics_changes_nothing() {
    scenario(
        async |runtime| {
            let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
            let broken = || -> io::Sink { std::panic::resume_unwind(Box::new("broken pipe")) };
            logger
                .with_span_events(FmtSpan::FULL)
                .with_writer(broken)
                .init();
            eventful(runtime).await
        },
        |launch| launch.start().end().assert(101, &["all went on"]),
    );
}

#[test]
fn a_subscriber_that_blocks_changes_nothing() {
    scenario(
        async |runtime| {
            let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
            logger
                .with_writer(|| -> io::Sink { block_for_ever() })
                .init();
            eventful(runtime).await
        },
        |launch| launch.start().end().assert(101, &["all went on"]),
    );
}

#[test]
fn what_was_left_to_a_reader_who_went_away_is_printed() {
    scenario(
        async |runtime| {
            let unflushed = |name: &str| {
                let error = format!("{name} was not flushed");
                Child::once(name, |cx| async move {
                    cx.cancelled().await;
                    Err(error.into())
                })
            };
            let started = |child| {
                let workers = Supervisor::new(runtime.clone());
                workers.attach(child).unwrap();
                workers.start().unwrap();
                workers
            };
            let workers = started(unflushed("report"));
            let stop = workers.stop(PATIENCE);
            workers.monitor().stopped().await;
            drop(stop);

            let hung = Child::new("hung", |_| std::future::pending()).stop_timeout(SHORT);
            let monitor = started(hung).monitor();
            monitor.stopped().await;

            let pool = Generational::supervisor(runtime.clone(), move |runtime| {
                let workers = Supervisor::new(runtime);
                workers.attach(unflushed("pool"))?;
                Ok(workers)
            });
            pool.start(PATIENCE).await.unwrap();
            pool.stop(PATIENCE).await.unwrap();

            let workers = Supervisor::new(runtime.clone());
            let receiver = workers.failures();
            workers.attach(failing("unread")).unwrap();
            until_all_failed(&runtime, workers).await;
            drop(receiver);
            until_all_failed(&runtime, Supervisor::new(runtime.clone())).await
        },
        |launch| {
            let printed = [
                "report was not flushed",
                r#""hung": aborted"#,
                "pool was not flushed",
                r#"unread": failed for good"#,
            ];
            launch.start().end().assert(0, &printed);
        },
    );
}

#[test]
fn the_error_of_a_thread_that_was_abandoned_is_printed() {
    scenario(
        async |runtime| {
            let (release, released) = std::sync::mpsc::channel::<()>();
            let late = controls_host::blocking_once(move |_| {
                _ = released.recv();
                Err("disk full".into())
            });
            let workers = Supervisor::new(runtime.clone());
            workers.attach(Child::once("late", late)).unwrap();
            workers.start().unwrap();
            workers.detach("late", SHORT).await.unwrap_err();
            drop(release);
            until_all_failed(&runtime, workers).await
        },
        |launch| launch.start().end().assert(0, &["disk full"]),
    );
}

#[test]
fn a_subscriber_that_blocks_does_not_delay_each_tree_that_stops() {
    scenario(
        async |runtime| {
            let blocked = || -> io::Sink { block_for_ever() };
            tracing_subscriber::fmt().with_writer(blocked).init();
            let own = runtime.clone();
            let service = Service::once("many", |cx| async move {
                for _ in 0..1000 {
                    let app = Controller::new(own.clone());
                    app.stop();
                    app.wait().await;
                }
                cx.request_shutdown();
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [service])).await
        },
        |launch| launch.start().end().assert(0, &[]),
    );
}
