use std::future::pending;
use std::thread::sleep;
use std::time::Duration;

use controls_core::{Cause, Controller, Outcome, Runtime, Service};
use controls_host::{catch_signals, run};

use crate::support::*;

async fn two_services(runtime: Runtime) -> Outcome {
    let app = controller(&runtime, PATIENCE, [polite("db"), polite("api")]);
    let outcome = run(app).await;
    println!("cause {:?}", outcome.cause());
    outcome
}

/// Says "slow up", then "slow down", and never ends.
fn slow_to_stop() -> Service {
    polite("slow").on_stop(|_| pending())
}

#[test]
fn sigterm_and_sigint_stop_in_order_and_exit_0() {
    scenario(two_services, |launch| {
        for signal in [Signal::TERM, Signal::INT] {
            let mut program = launch.clone().start();
            program.expect("db up");
            program.signal_after("api up", signal);
            let ended = program.end();
            ended.assert(0, &[]);
            let cause = format!("cause {:?}", Cause::Signal(signal.as_raw()));
            ended.assert_said_in_order(&["api down", "db down", &cause]);
            assert_eq!(ended.stderr, "");
        }
    });
}

#[test]
fn a_second_signal_exits_with_128_plus_its_number_even_with_endless_budgets() {
    scenario(
        async |runtime| {
            let app = Controller::builder(runtime)
                .drain_delay(Duration::MAX)
                .shutdown_timeout(Duration::MAX)
                .start_timeout(Duration::MAX)
                .build();
            let service = Service::new("api", |cx| async move {
                println!("up");
                cx.draining().await;
                println!("draining");
                pending().await
            });
            app.register(service).unwrap();
            run(app).await
        },
        |launch| {
            for (second, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
                let mut program = launch.clone().start();
                program.signal_after("up", Signal::INT);
                program.expect("draining");
                sleep(A_WHILE);
                program.signal(second);
                program.end().assert(code, &[]);
            }
        },
    );
}

#[test]
fn a_first_signal_does_not_cut_short_a_shutdown_that_is_under_way() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, Duration::from_secs(2), [slow_to_stop()]);
            app.stop_when(cue());
            run(app).await
        },
        |launch| {
            let mut program = launch.start();
            program.expect("slow up");
            program.give_cue();
            program.signal_after("slow down", Signal::TERM);
            program.end().assert(1, &["\"slow\" was aborted"]);
        },
    );
}

#[test]
fn a_signal_after_run_has_returned_ends_the_process() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, Duration::MAX, [polite("api")]);
            app.stop_when(cue());
            run(app).await;
            println!("returned");
            pending().await
        },
        |launch| {
            let mut program = launch.start();
            program.give_cue();
            program.signal_after("returned", Signal::TERM);
            program.end().assert(143, &[]);
        },
    );
}

#[test]
fn a_signal_from_the_first_poll_of_a_service_is_handled() {
    scenario(
        async |runtime| {
            let service = Service::new("eager", |cx| async move {
                rustix::process::kill_process(rustix::process::getpid(), Signal::TERM)?;
                cx.cancelled().await;
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [service])).await
        },
        |launch| launch.start().end().assert(0, &[]),
    );
}

#[test]
fn sigterm_during_a_migration_runs_its_hook_and_starts_nothing_more() {
    scenario(
        async |runtime| {
            let migrate = Service::setup("migrate", |cx| async move {
                println!("locked");
                cx.cancelled().await;
                Ok(())
            })
            .on_stop(|_| async {
                println!("unlocked");
                Ok(())
            });
            let api = polite("api").depends_on("migrate");
            run(controller(&runtime, PATIENCE, [migrate, api])).await
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("locked", Signal::TERM);
            let ended = program.end();
            ended.assert(0, &[]);
            ended.assert_said_in_order(&["locked", "unlocked"]);
            assert_eq!(ended.position("api up"), None);
        },
    );
}

#[test]
fn a_failed_start_ends_the_process_without_a_signal() {
    scenario(
        async |runtime| {
            let migrate = Service::setup("migrate", |_| async { Err("no such table".into()) });
            run(controller(&runtime, PATIENCE, [polite("db"), migrate])).await
        },
        |launch| {
            let ended = launch.start().end();
            ended.assert(1, &["\"migrate\" failed: no such table"]);
        },
    );
}

#[cfg(target_os = "linux")]
#[test]
fn signals_work_for_pid_1() {
    const UNSHARE: &[&str] = &["unshare", "--map-root-user", "--pid", "--kill-child"];
    scenario(
        async |runtime| {
            assert_eq!(std::process::id(), 1);
            // This is still the outer namespace's /proc.
            let outer_pid = std::fs::read_link("/proc/self").unwrap();
            println!("pid {}", outer_pid.display());
            let api = polite("api").on_stop(|_| async {
                cue().await;
                Ok(())
            });
            run(controller(&runtime, Duration::MAX, [api])).await
        },
        |launch| {
            let mut trial = std::process::Command::new(UNSHARE[0]);
            let trial = trial.args(&UNSHARE[1..]).arg("true").status();
            if !trial.is_ok_and(|status| status.success()) {
                return eprintln!("skipped: a PID namespace is not permitted here");
            }
            let stopping = || {
                let mut program = launch.clone().under(UNSHARE).start();
                program.pid = program.expect("pid ").parse().unwrap();
                program.signal_after("api up", Signal::TERM);
                program.expect("api down");
                program
            };
            let mut program = stopping();
            program.give_cue();
            program.end().assert(0, &[]);

            let program = stopping();
            sleep(A_WHILE);
            program.signal(Signal::TERM);
            program.end().assert(143, &[]);
        },
    );
}

#[test]
fn a_signal_that_is_repeated_at_once_is_the_same_request() {
    scenario(
        async |runtime| {
            let api = polite("api").on_stop(|cx| async move {
                cx.sleep(SHORT).await;
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [polite("db"), api])).await
        },
        |launch| {
            let mut program = launch.start();
            program.expect("db up");
            program.signal_after("api up", Signal::TERM);
            program.signal_after("api down", Signal::TERM);
            program.signal(Signal::INT);
            let ended = program.end();
            ended.assert(0, &[]);
            ended.assert_said_in_order(&["api down", "db down"]);
        },
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_works_though_the_parent_left_it_blocked_or_ignored() {
    scenario(two_services, |launch| {
        let cases: [(&[&str], _); 3] = [
            (&["env", "--block-signal=TERM"], Signal::TERM),
            (&["env", "--ignore-signal=TERM"], Signal::TERM),
            (&["env", "--ignore-signal=INT"], Signal::INT),
        ];
        for (wrapper, signal) in cases {
            let mut program = launch.clone().under(wrapper).start();
            program.signal_after("api up", signal);
            program.end().assert(0, &[]);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_at_the_terminal_spares_a_background_job() {
    // `script` gives the command a terminal, and passes our standard input on to it.
    const IN_BACKGROUND: &[&str] = &[
        "sh",
        "-c",
        r#"exec script -qefc "exec env --ignore-signal=INT $0 $*" /dev/null"#,
    ];
    const IN_FOREGROUND: &[&str] = &[
        "sh",
        "-c",
        r#"exec script -qefc "exec env --default-signal=INT $0 $*" /dev/null"#,
    ];
    scenario(
        async |runtime| {
            let asks = Service::new("asks", |cx| async move {
                println!("up");
                cx.until_cancelled(cue()).await;
                cx.until_cancelled(cx.sleep(5 * SHORT)).await;
                cx.request_shutdown();
                Ok(())
            });
            let outcome = run(controller(&runtime, PATIENCE, [asks])).await;
            println!("\ncause {:?}", outcome.cause());
            outcome
        },
        |launch| {
            for (wrapper, cause) in [(IN_BACKGROUND, "RequestedBy"), (IN_FOREGROUND, "Signal(2)")] {
                let mut program = launch.clone().under(wrapper).start();
                program.expect("up");
                program.type_in("\x03\n");
                assert!(program.expect("cause ").starts_with(cause));
            }
        },
    );
}

#[test]
fn a_signal_before_run_is_kept_for_it() {
    scenario(
        async |runtime| {
            catch_signals();
            println!("connecting");
            cue().await;
            let pool = Service::cleanup("pool", |_| async {
                println!("pool closed");
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [pool, polite("api")])).await
        },
        |launch| {
            let mut program = launch.clone().start();
            program.signal_after("connecting", Signal::TERM);
            sleep(5 * SHORT);
            program.give_cue();
            let ended = program.end();
            ended.assert(0, &[]);
            ended.assert_said_in_order(&["pool closed"]);

            // This one never gets to `run`.
            let mut program = launch.start();
            program.signal_after("connecting", Signal::TERM);
            program.end().assert(143, &[]);
        },
    );
}
