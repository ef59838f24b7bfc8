use std::time::Duration;

use controls_core::{Outcome, Runtime, Service};
use controls_host::{reloads, run};
use rustix::time::{ClockId, clock_gettime};

use crate::manager::{Manager, count};
use crate::support::*;

const READY: &str = "READY=1";
const RELOADING: &str = "RELOADING=1";

fn now() -> u128 {
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic));
    now.unwrap().as_micros()
}

fn stamp(datagram: &str) -> u128 {
    let rest = datagram
        .strip_prefix("RELOADING=1\nMONOTONIC_USEC=")
        .unwrap();
    rest.lines().next().unwrap().parse().unwrap()
}

fn start_until_ready(launch: &Launch) -> (Manager, Program) {
    let manager = Manager::new();
    let program = manager.launch(launch).start();
    manager.until(READY);
    (manager, program)
}

/// Asks as `systemctl reload` does, and accepts only the answer that systemd would.
fn ask(manager: &Manager, program: &Program) {
    let asked = now();
    program.signal(Signal::HUP);
    let seen = manager.until(RELOADING);
    assert_eq!(count(&seen, READY), 0, "{seen:?}");
    assert!((asked..=now()).contains(&stamp(seen.last().unwrap())));
}

fn answer(manager: &Manager) -> String {
    manager.until(READY).pop().unwrap()
}

/// Only time can show that nothing comes.
fn assert_no_news(manager: &Manager) {
    std::thread::sleep(SHORT);
    let seen = manager.queued();
    assert_eq!(count(&seen, READY) + count(&seen, RELOADING), 0, "{seen:?}");
}

async fn one_reloader(runtime: Runtime) -> Outcome {
    run(controller(&runtime, PATIENCE, [reloader("config")])).await
}

#[test]
fn ready_waits_for_the_reload_that_covers_the_latest_signal() {
    scenario(one_reloader, |launch| {
        let (manager, mut program) = start_until_ready(&launch);
        ask(&manager, &program);
        program.expect("config begins 1");
        (0..3).for_each(|_| ask(&manager, &program));
        program.give_cue();
        program.expect("config begins 2");
        assert_no_news(&manager);
        program.give_cue();
        assert_eq!(answer(&manager), "READY=1\nSTATUS=running");
        assert_no_news(&manager);
    });
}

#[test]
fn ready_waits_for_every_subscriber_until_it_is_dropped() {
    scenario(
        async |runtime| {
            let (mut quick, idle) = (reloads().unwrap(), reloads().unwrap());
            runtime.spawn(async move {
                drop(quick.recv().await);
                drop(quick);
                println!("quick is done");
                cue().await;
                drop(idle);
            });
            run(controller(&runtime, PATIENCE, [polite("api")])).await
        },
        |launch| {
            let (manager, mut program) = start_until_ready(&launch);
            ask(&manager, &program);
            program.expect("quick is done");
            assert_no_news(&manager);
            program.give_cue();
            assert_eq!(answer(&manager), "READY=1\nSTATUS=running");

            ask(&manager, &program);
            assert!(answer(&manager).ends_with("reload failed: \"nothing is subscribed\""));
            program.signal(Signal::TERM);
            program.end().assert(0, &[]);
        },
    );
}

#[test]
fn a_reload_during_the_start_does_not_say_ready() {
    scenario(
        async |runtime| {
            let mut reloads = reloads().unwrap();
            let slow = Service::once("slow", |cx| async move {
                println!("up");
                drop(reloads.recv().await);
                println!("reloaded");
                let unfinished = match std::env::var_os("UNFINISHED") {
                    Some(_) => Some(reloads.recv().await),
                    None => None,
                };
                cue().await;
                cx.ready();
                cue().await;
                drop(unfinished);
                cx.cancelled().await;
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [slow.notifies_ready()])).await
        },
        |launch| {
            let manager = Manager::new();
            let mut program = manager.launch(&launch).start();
            program.signal_after("up", Signal::HUP);
            program.expect("reloaded");
            assert_no_news(&manager);
            program.give_cue();
            assert_eq!(answer(&manager), "READY=1\nSTATUS=running");
            assert_no_news(&manager);

            let manager = Manager::new();
            let mut program = manager.launch(&launch).env("UNFINISHED", "1").start();
            program.signal_after("up", Signal::HUP);
            program.signal_after("reloaded", Signal::HUP);
            assert_no_news(&manager);
            program.give_cue();
            assert_eq!(answer(&manager), "READY=1\nSTATUS=reloading");
            manager.until(RELOADING);
            program.give_cue();
            assert_eq!(answer(&manager), "READY=1\nSTATUS=running");
        },
    );
}

#[test]
fn nothing_is_said_of_reloads_once_the_shutdown_has_begun() {
    scenario(
        async |runtime| {
            let mut reloads = reloads().unwrap();
            let config = Service::once("config", |cx| async move {
                let cut_short = reloads.recv().await;
                println!("reloading");
                cx.cancelled().await;
                drop(cut_short);
                drop(reloads.recv().await);
                cx.sleep(SHORT).await;
                Ok(())
            });
            run(controller(&runtime, PATIENCE, [config])).await
        },
        |launch| {
            let (manager, mut program) = start_until_ready(&launch);
            ask(&manager, &program);
            program.signal_after("reloading", Signal::TERM);
            assert_eq!(count(&manager.until("STOPPING=1"), READY), 0);
            program.signal(Signal::HUP);
            program.end().assert(0, &[]);
            assert_no_news(&manager);
        },
    );
}

#[test]
fn a_failure_shows_in_the_status_until_the_next_reload_and_injects_nothing() {
    scenario(
        async |runtime| {
            let mut reloads = reloads().unwrap();
            runtime.spawn(async move {
                reloads.recv().await.fail("line 7\nSTOPPING=1");
                reloads.recv().await.fail("é".repeat(5000));
                let reload = reloads.recv().await;
                _ = std::panic::catch_unwind(move || {
                    let _reload = reload;
                    panic!("on purpose")
                });
                drop(reloads.recv().await);
            });
            run(controller(&runtime, PATIENCE, [polite("api")])).await
        },
        |launch| {
            let (manager, program) = start_until_ready(&launch);
            for ending in [
                r#"STATUS=running; reload failed: "line 7\nSTOPPING=1""#,
                "éé...",
                r#"STATUS=running; reload failed: "it panicked""#,
                "STATUS=running",
            ] {
                ask(&manager, &program);
                let answer = answer(&manager);
                assert!(answer.ends_with(ending), "{answer}");
            }
        },
    );
}

#[test]
fn a_full_socket_delays_both_messages_and_keeps_the_time_of_the_signal() {
    scenario(one_reloader, |launch| {
        let (manager, mut program) = start_until_ready(&launch);
        manager.fill();
        let asked = now();
        program.signal(Signal::HUP);
        program.give_cue();
        program.expect("config ends 1");
        std::thread::sleep(SHORT);
        let drained = now();
        let seen = manager.until(RELOADING);
        assert_eq!(count(&seen, READY), 0);
        assert!((asked..drained).contains(&stamp(seen.last().unwrap())));
        assert_eq!(answer(&manager), "READY=1\nSTATUS=running");
    });
}
