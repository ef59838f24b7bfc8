use std::process::Command;
use std::time::{Duration, Instant};

use controls_core::{Child, Controller, Outcome, Runtime, Service, Supervisor};
use controls_host::run;

use crate::manager::{Manager, count};
use crate::support::*;

const PING: &str = "WATCHDOG=1";

async fn one_logged_service(runtime: Runtime) -> Outcome {
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    logger.with_ansi(false).init();
    run(controller(&runtime, PATIENCE, [polite("api")])).await
}

fn stop(mut program: Program) -> Ended {
    program.signal_after("api up", Signal::TERM);
    let ended = program.end();
    ended.assert(0, &[]);
    ended
}

#[test]
fn a_childs_failure_during_startup_leaves_one_ready_and_then_one_stopping() {
    scenario(
        async |runtime| {
            let workers = Supervisor::new(runtime.clone());
            let faulty = Child::new("faulty", |_| async { Err("refused".into()) });
            workers.attach(faulty).unwrap();
            let failures = workers.failures();
            let db = Service::once("db", |cx| async move {
                failures.recv().await;
                cue().await;
                cx.ready();
                cx.cancelled().await;
                Ok(())
            });
            let app = Controller::builder(runtime)
                .start_timeout(Duration::from_secs(100))
                .drain_delay(Duration::from_millis(5))
                .build();
            app.register(db.notifies_ready()).unwrap();
            app.register(Service::of("workers", workers)).unwrap();
            run(app).await
        },
        |launch| {
            for manager in [Manager::new(), Manager::at("@")] {
                let mut program = manager.launch(&launch).start();
                let mut seen = manager.until("STATUS=starting; waiting for \"db\" (running)");
                assert_eq!(count(&seen, "EXTEND_TIMEOUT_USEC=102000000"), 1);
                assert_eq!(count(&seen, "READY=1"), 0);
                program.give_cue();
                seen.extend(manager.until("READY=1\nSTATUS=running"));
                assert_eq!(count(&seen, "STOPPING=1"), 0);
                program.signal(Signal::TERM);
                program.end().assert(0, &[]);
                seen.extend(manager.queued());
                for once in ["READY=1", "STOPPING=1", "EXTEND_TIMEOUT_USEC=10005000"] {
                    assert_eq!(count(&seen, once), 1, "{once} in {seen:?}");
                }
                assert_eq!(count(&seen, PING), 0);
                assert_eq!(seen.last().unwrap(), "STATUS=stopped");
            }
        },
    );
}

#[test]
fn ready_is_the_datagram_that_systemd_notify_sends() {
    scenario(one_logged_service, |launch| {
        let manager = Manager::at("@");
        let reference = Command::new("systemd-notify")
            .args(["--no-block", "--ready", "--status=running"])
            .env("NOTIFY_SOCKET", &manager.address)
            .status();
        if reference.is_err() {
            return eprintln!("skipped: systemd-notify is not installed");
        }
        let expected = manager.receive();
        let _program = manager.launch(&launch).start();
        assert_eq!(manager.until("READY=1").pop(), expected);
    });
}

#[test]
fn a_failed_start_is_never_ready_and_names_inject_nothing() {
    scenario(
        async |runtime| {
            let names = ["a\nREADY=1\n\0".into(), "é".repeat(500), "ü".repeat(500)];
            let services = names.map(|name: String| {
                Service::setup(name, |cx| async move {
                    cx.set_detail("x\nREADY=1\r\n");
                    cue().await;
                    Err("password".into())
                })
                .stop_timeout(Duration::ZERO)
            });
            run(controller(&runtime, Duration::MAX, services)).await
        },
        |launch| {
            let manager = Manager::new();
            let mut program = manager.launch(&launch).start();
            let mut seen = manager.until(r#""a\nREADY=1\n\0" (running, "x\nREADY=1\r\n")"#);
            assert!(seen.last().unwrap().ends_with("..."));
            program.give_cue();
            program.end().assert(1, &[]);
            seen.extend(manager.queued());
            assert_eq!(count(&seen, "STOPPING=1"), 1);
            for line in seen.iter().flat_map(|datagram| datagram.lines()) {
                assert!(
                    line == "STOPPING=1" || line.starts_with("STATUS="),
                    "{line}"
                );
                assert!(!line.contains(char::is_control) && !line.contains("password"));
            }
        },
    );
}

#[test]
fn pings_come_every_half_interval_until_a_heartbeat_or_the_executor_stalls() {
    scenario(
        async |runtime| {
            let worker = Service::new("worker", |cx| async move {
                let beat = async {
                    loop {
                        cx.heartbeat();
                        cx.sleep(SHORT).await;
                    }
                };
                futures_lite::future::or(cue(), beat).await;
                if std::env::var_os("BLOCK").is_some() {
                    println!("stalled");
                    block_for_ever();
                }
                cx.cancelled().await;
                Ok(())
            });
            let worker = worker.heartbeat_timeout(Duration::from_secs(1));
            let app = controller(&runtime, PATIENCE, [worker]);
            let monitor = app.monitor();
            runtime.spawn(async move {
                while monitor.liveness().await.overall_healthy {
                    monitor.runtime().sleep(SHORT).await;
                }
                println!("stalled");
            });
            run(app).await
        },
        |launch| {
            let mut launches = vec![launch.clone()];
            if launch.executor != Executor::Tokio {
                launches.push(launch.env("BLOCK", "1"));
            }
            for launch in launches {
                let (manager, began) = (Manager::new(), Instant::now());
                let launch = manager.launch(&launch).env("WATCHDOG_USEC", "500000");
                let mut program = launch.start();
                (0..5).for_each(|_| drop(manager.until(PING)));
                assert!(began.elapsed() >= 4 * Duration::from_millis(250));
                program.give_cue();
                program.expect("stalled");
                manager.queued();
                // Only time can show that nothing comes. One ping may have been on its way.
                std::thread::sleep(Duration::from_secs(1));
                assert!(count(&manager.queued(), PING) <= 1);
            }
        },
    );
}

#[test]
fn the_watchdog_is_fed_only_for_its_own_pid() {
    const AS_ITSELF: &[&str] = &["sh", "-c", r#"WATCHDOG_PID=$$ exec "$0" "$@""#];
    scenario(one_logged_service, |launch| {
        let manager = Manager::new();
        let launch = manager.launch(&launch).env("WATCHDOG_USEC", " 2000 ");
        let others = std::process::id().to_string();
        stop(launch.clone().env("WATCHDOG_PID", &others).start());
        assert_eq!(count(&manager.queued(), PING), 0);

        let _program = launch.under(AS_ITSELF).start();
        manager.until(PING);
    });
}

#[test]
fn a_malformed_variable_is_named_in_the_log_and_the_process_runs() {
    scenario(one_logged_service, |launch| {
        let manager = Manager::new();
        for (variable, value) in [
            ("WATCHDOG_USEC", "30s"),
            ("WATCHDOG_USEC", "0"),
            ("WATCHDOG_PID", "me"),
            ("NOTIFY_SOCKET", "relative"),
            ("NOTIFY_SOCKET", &format!("{}.missing", manager.address)),
            ("NOTIFY_SOCKET", &manager.address.repeat(10)),
        ] {
            let launch = manager.launch(&launch).env("WATCHDOG_USEC", "2000");
            let log = stop(launch.env(variable, value).start()).stdout;
            let names_it = |line: &&String| line.contains(variable) && line.contains(value);
            assert_eq!(log.iter().filter(names_it).count(), 1, "{log:?}");
            assert_eq!(count(&manager.queued(), PING), 0);
        }
    });
}

#[test]
fn nothing_is_logged_when_nobody_asks() {
    scenario(one_logged_service, |launch| {
        let launch = launch.env("WATCHDOG_USEC", "junk");
        for launch in [launch.clone(), launch.env("NOTIFY_SOCKET", "")] {
            let log = stop(launch.start()).stdout;
            assert!(!log.concat().contains("systemd "), "{log:?}");
            assert!(!log.concat().contains("WATCHDOG"), "{log:?}");
        }
    });
}

#[test]
fn a_full_socket_delays_ready_and_blocks_nothing() {
    scenario(one_logged_service, |launch| {
        let manager = Manager::new();
        manager.fill();
        let mut program = manager.launch(&launch).start();
        program.expect("api up");
        manager.until("READY=1");
        manager.fill();
        stop(program);

        stop(manager.launch(&launch).env("WATCHDOG_USEC", "1").start());
    });
}

#[test]
fn pings_come_only_between_ready_and_stopping() {
    scenario(
        async |runtime| {
            let pause = |cx: controls_core::Context| async move {
                cx.sleep(5 * SHORT).await;
                Ok(())
            };
            run(controller(
                &runtime,
                PATIENCE,
                [Service::setup("migrate", pause).on_stop(pause)],
            ))
            .await
        },
        |launch| {
            let manager = Manager::new();
            let program = manager
                .launch(&launch)
                .env("WATCHDOG_USEC", "100000")
                .start();
            assert_eq!(count(&manager.until("READY=1"), PING), 0);
            manager.until(PING);
            program.signal(Signal::TERM);
            manager.until("STOPPING=1");
            assert_eq!(count(&manager.until("STATUS=stopped"), PING), 0);
        },
    );
}

#[test]
fn a_reload_that_a_subscriber_never_takes_ends_as_failed() {
    scenario(
        async |runtime| {
            let _unread = controls_host::reloads().unwrap();
            run(controller(&runtime, PATIENCE, [polite("api")])).await
        },
        |launch| {
            let manager = Manager::new();
            let program = manager.launch(&launch).start();
            manager.until("READY=1");
            program.signal(Signal::HUP);
            manager.until("RELOADING=1");
            assert!(
                manager
                    .until("READY=1")
                    .concat()
                    .contains("did not take it")
            );
        },
    );
}
