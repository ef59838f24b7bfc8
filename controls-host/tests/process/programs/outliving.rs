//! What is left of a program, and what it sees, when its supervisor is a whole process.

use controls_core::{Outcome, Service};
use controls_host::run;

use super::*;
use crate::support::{A_WHILE, SHORT, Signal, block_for_ever, controller, polite, scenario};

/// Says "group N", and ignores SIGTERM as the process that it starts does.
fn stubborn() -> Service {
    let script = "trap '' TERM; sleep 1000 & echo group $$; wait";
    Service::of("p", shell(script).inherit_output())
}

#[test]
fn a_second_signal_takes_the_whole_group() {
    let main = async |runtime| run(controller(&runtime, PATIENCE, [stubborn()])).await;
    scenario(main, |launch| {
        let mut process = launch.start();
        let group = process.expect("group ").parse().unwrap();
        process.signal(Signal::TERM);
        std::thread::sleep(A_WHILE);
        process.signal(Signal::TERM);
        assert_soon_gone(group);
        process.end().assert(143, &[]);
    });
}

#[test]
fn the_last_deadline_takes_the_whole_group_while_the_executor_is_stuck() {
    let main = async |runtime| {
        let stuck = polite("stuck").on_stop(|_| async { block_for_ever() });
        run(controller(&runtime, SHORT, [stubborn(), stuck])).await
    };
    scenario(main, |launch| {
        let mut process = launch.start();
        let group = process.expect("group ").parse().unwrap();
        process.signal_after("stuck up", Signal::TERM);
        assert_soon_gone(group);
        process.end().assert(1, &[]);
    });
}

async fn one_process(runtime: Runtime) -> Outcome {
    let script = "trap '' TERM; test -e /proc/$$/fd/3 && fd=3; \
                  echo sees $(env | grep -c '^NOTIFY_\\|^WATCHDOG_\\|^LISTEN_') $fd; \
                  echo group $$; exec sleep 1000";
    let program = Service::of("p", shell(script).inherit_output());
    run(controller(&runtime, PATIENCE, [program])).await
}

#[test]
fn a_program_does_not_outlive_a_sigkill_of_its_supervisor() {
    scenario(one_process, |launch| {
        let mut process = launch.start();
        let group = process.expect("group ").parse().unwrap();
        // It leads a group of its own, which the terminal's Ctrl-C does not reach.
        assert_eq!(members(group), 1);
        process.signal(Signal::KILL);
        assert_soon_gone(group);
    });
}

#[test]
fn a_program_gets_nothing_that_systemd_has_passed() {
    const ACTIVATE: &[&str] = &[
        "sh",
        "-c",
        "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$0\" \"$@\" 3</dev/null",
    ];
    scenario(one_process, |launch| {
        let launch = launch
            .env("NOTIFY_SOCKET", "/nonexistent/notify")
            .env("WATCHDOG_USEC", "60000000");
        assert_eq!(launch.under(ACTIVATE).start().expect("sees "), "0");
    });
}

#[test]
fn as_pid_1_it_waits_for_the_orphans_of_a_group_and_reaps_them() {
    const UNSHARE: &[&str] = &["unshare", "--map-root-user", "--pid", "--kill-child"];
    let main = async |runtime| {
        let script = "trap '' TERM; (sleep 0.3; echo orphan ends) &";
        let program = Service::of("p", shell(script).inherit_output()).stop_when_done();
        let outcome = run(controller(&runtime, PATIENCE, [program])).await;
        let child = rustix::process::wait(rustix::process::WaitOptions::NOHANG);
        println!(
            "no child: {}",
            matches!(child, Err(rustix::io::Errno::CHILD))
        );
        outcome
    };
    scenario(main, |launch| {
        let can_unshare = Command::new(UNSHARE[0])
            .args(&UNSHARE[1..])
            .arg("true")
            .output();
        if !can_unshare.is_ok_and(|tried| tried.status.success()) {
            return eprintln!("skipped: this machine does not allow a PID namespace");
        }
        let ended = launch.under(UNSHARE).start().end();
        ended.assert_said_in_order(&["orphan ends", "no child: true"]);
    });
}
