//! Each of these programs would run for ever, so that it ends at all shows the last deadline.

use std::future::pending;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use controls_core::{Child, Context, Controller, RunResult, Service, Supervisor};
use controls_host::{blocking, run};

use crate::support::*;

const ENDED: &str = "ending the process";

/// Holds the thread that polls it.
async fn hog(_: Context) -> RunResult {
    println!("stuck");
    block_for_ever()
}

#[test]
fn a_blocking_job_cannot_hold_the_runtimes_drop() {
    scenario(
        async |runtime| {
            let report = Service::new("report", |_| async {
                let job = || {
                    println!("job began");
                    block_for_ever()
                };
                match tokio::runtime::Handle::try_current() {
                    Ok(tokio) => tokio.spawn_blocking(job).await?,
                    Err(_) => smol::unblock(job).await,
                }
            });
            run(controller(&runtime, SHORT, [report])).await
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("job began", Signal::TERM);
            program.end().assert(1, &["\"report\" was aborted"]);
        },
    );
}

#[test]
fn a_unit_that_holds_the_executor_is_named() {
    scenario(
        async |runtime| {
            let workers = Supervisor::new(runtime.clone());
            workers.attach(Child::new("spinner", hog)).unwrap();
            let workers = Service::of("workers", workers);
            run(controller(&runtime, SHORT, [workers])).await
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("stuck", Signal::TERM);
            let ended = program.end();
            ended.assert(1, &[ENDED, "workers", "spinner\""]);
            assert!(!ended.stderr.contains("no unit is left"), "{ended:?}");
            if ended.stderr.contains("the executor is stuck") {
                ended.assert(1, &["held by \"workers/spinner\""]);
            }
        },
    );
}

#[test]
fn the_deadline_holds_for_a_shutdown_that_no_signal_began() {
    scenario(
        async |runtime| {
            let quitter = Service::new("quitter", |cx| {
                cx.request_shutdown();
                hog(cx)
            });
            run(controller(&runtime, SHORT, [quitter])).await
        },
        |launch| launch.start().end().assert(1, &[ENDED, "\"quitter\""]),
    );
}

#[test]
fn a_panic_keeps_its_exit_code_when_the_process_has_to_be_ended() {
    scenario(
        async |runtime| {
            let stubborn = polite("stubborn").on_stop(hog);
            let faulty = Service::new("faulty", |_| async { panic!("a bug") });
            let services = [stubborn, faulty.depends_on("stubborn")];
            run(controller(&runtime, SHORT, services)).await
        },
        |launch| launch.start().end().assert(101, &[ENDED, "\"stubborn\""]),
    );
}

#[test]
fn a_program_that_goes_on_after_a_clean_run_is_ended_but_not_before_its_budget() {
    const HALF: Duration = Duration::from_secs(1);
    scenario(
        async |runtime| {
            let builder = Controller::builder(runtime).drain_delay(HALF);
            let app = builder.shutdown_timeout(HALF).build();
            app.register(polite("api")).unwrap();
            println!("clean {}", run(app).await.is_clean());
            pending().await
        },
        |launch| {
            let mut program = launch.start();
            program.expect("api up");
            let before_signal = Instant::now();
            program.signal(Signal::TERM);
            assert_eq!(program.expect("clean "), "true");
            program.end().assert(1, &[ENDED, "the code after `run`"]);
            assert!(before_signal.elapsed() >= 2 * HALF);
        },
    );
}

#[test]
fn a_thread_that_ignores_its_cancel_is_named_and_does_not_hold_the_exit() {
    scenario(
        async |runtime| {
            let deaf = blocking(|_| {
                println!("stuck");
                block_for_ever()
            });
            run(controller(&runtime, SHORT, [Service::new("deaf", deaf)])).await
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("stuck", Signal::TERM);
            program.end().assert(1, &["\"deaf\" was abandoned"]);
        },
    );
}

/// From here on, whatever logs or writes to standard error blocks.
fn jam_the_log() {
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    logger.with_writer(io::stderr).init();
    let (locked, is_locked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut stderr = io::stderr().lock();
        locked.send(()).unwrap();
        while stderr.write_all(&[b'.'; 4096]).is_ok() {}
    });
    is_locked.recv().unwrap();
}

#[test]
fn a_blocked_log_and_standard_error_do_not_keep_the_process_alive() {
    scenario(
        async |runtime| {
            let noisy = Service::new("noisy", |cx| async move {
                cue().await;
                jam_the_log();
                println!("jammed");
                if std::env::var_os("ASK_FOR_SHUTDOWN").is_some() {
                    cx.request_shutdown();
                }
                pending().await
            });
            let builder = Controller::builder(runtime).stop_on_failure();
            let app = builder.shutdown_timeout(SHORT).build();
            app.register(noisy).unwrap();
            run(app).await
        },
        |launch| {
            let mut program = launch.clone().start();
            program.give_cue();
            program.signal_after("jammed", Signal::TERM);
            assert_eq!(program.end().code, Some(1));

            let mut program = launch.clone().env("ASK_FOR_SHUTDOWN", "1").start();
            program.give_cue();
            assert_eq!(program.end().code, Some(1));
        },
    );
}

#[test]
fn an_alert_gets_the_rest_of_the_shutdown_timeout_and_no_more() {
    scenario(
        async |runtime| {
            let clock = runtime.clone();
            let alert = move |_| {
                let sending = clock.sleep(SHORT / 2);
                async {
                    sending.await;
                    println!("alerted");
                    pending().await
                }
            };
            let app = Controller::builder(runtime)
                .shutdown_timeout(10 * SHORT)
                .on_failure(alert)
                .build();
            app.register(Service::new("db", |_| async { Err("down".into()) }))
                .unwrap();
            run(app).await
        },
        |launch| {
            let ended = launch.start().end();
            ended.assert(1, &["down"]);
            assert!(ended.stdout.contains(&"alerted".into()), "{ended:?}");
        },
    );
}

#[test]
fn a_clean_stop_that_the_program_asked_for_lifts_the_deadline() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, SHORT, []);
            app.stop();
            let outcome = run(app).await;
            runtime.sleep(A_WHILE).await;
            outcome
        },
        |launch| launch.start().end().assert(0, &[]),
    );
}
