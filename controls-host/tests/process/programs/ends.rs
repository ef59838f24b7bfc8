use std::path::Path;
use std::sync::Arc;

use controls_core::{ChildState, RestartPolicy, StopKind, UnitError};
use controls_host::{ProgramError, UnixSignal};

use super::*;
use crate::support::SHORT;

async fn error_of(pool: &Supervisor, child: Child) -> Option<String> {
    pool.attach(child).unwrap();
    let ended = pool.unit_ended("p").await;
    pool.detach("p", PATIENCE).await.unwrap();
    ended.err().map(|error| format!("{error:#}"))
}

#[test]
fn an_end_is_judged_by_its_status_and_has_the_last_lines() {
    on_each_executor(async |pool, _| {
        let run = async |program| error_of(pool, Child::of("p", program)).await;
        assert_eq!(run(shell("exit 0")).await, None);
        assert_eq!(run(shell("exit 3").clean_exit_codes([3])).await, None);
        let error = run(shell("seq 100000 >&2; printf 'no disk' >&2; exit 3"))
            .await
            .unwrap();
        let expected =
            "\"sh\" ended with exit status: 3, after: 99997 | 99998 | 99999 | 100000 | no disk";
        assert!(error.ends_with(expected), "{error}");
        let error = run(shell("kill -TERM $$")).await.unwrap();
        assert!(error.contains("SIGTERM"), "{error}");
        let error = run(Program::new(|| Command::new("no-such-program")))
            .await
            .unwrap();
        assert!(
            error.contains("cannot start \"no-such-program\": No such file"),
            "{error}"
        );
    });
}

#[test]
fn a_permanent_code_is_not_restarted() {
    on_each_executor(async |pool, _| {
        let child = Child::of("p", shell("exit 78").permanent_exit_codes([78]));
        pool.attach(child.restart(RestartPolicy::on_failure()))
            .unwrap();
        let Err(UnitError::Failed(failure)) = pool.unit_ended("p").await else {
            panic!("it has not failed");
        };
        assert_eq!(failure.restarts, 0);
        assert!(failure.to_string().contains("exit status: 78"), "{failure}");
    });
}

#[test]
fn the_error_has_its_type() {
    on_each_executor(async |pool, _| {
        pool.attach(Child::of("p", shell("echo why >&2; exit 4")))
            .unwrap();
        _ = pool.unit_ended("p").await;
        let error = pool.child("p").unwrap().last_error.unwrap();
        let error = error.downcast_ref::<ProgramError>().unwrap();
        assert_eq!(error.status().unwrap().code(), Some(4));
        assert_eq!(error.stderr(), ["why"]);
    });
}

#[test]
fn a_stop_is_clean_waits_for_the_whole_group_and_leaves_no_zombie() {
    on_each_executor(async |pool, _| {
        let slow = "(trap 'sleep 0.2; exit' TERM; echo up; while :; do sleep 0.01; done) & wait";
        let pid = start(pool, shell(slow).ready_on_line("up")).await;
        let report = pool.stop(PATIENCE).await;
        assert!(report.is_clean(), "{report}");
        assert_eq!(members(pid), 0);
        assert!(!Path::new(&format!("/proc/{pid}")).exists());
    });
}

#[test]
fn the_deadline_kills_a_group_that_ignores_the_stop() {
    on_each_executor(async |pool, _| {
        let deaf = shell("trap '' TERM; sleep 1000 & echo up; wait").ready_on_line("up");
        let pid = start(pool, deaf).await;
        let report = pool.stop(SHORT).await;
        // A loaded machine may take longer over the kill than an abort is waited for.
        match report.unclean()[0].kind {
            StopKind::Aborted => assert_eq!(members(pid), 0),
            kind => assert_eq!(kind, StopKind::Abandoned),
        }
        assert_soon_gone(pid);
    });
}

#[test]
fn a_chosen_signal_stops_it_even_while_it_is_suspended() {
    on_each_executor(async |pool, _| {
        let script = "trap '' TERM; echo up; exec sleep 1000";
        let program = Arc::new(
            shell(script)
                .ready_on_line("up")
                .stop_signal(UnixSignal::SIGUSR1),
        );
        start(pool, program.clone()).await;
        program.signal(UnixSignal::SIGSTOP).unwrap();
        assert!(pool.stop(PATIENCE).await.is_clean());
        assert!(program.signal(UnixSignal::SIGHUP).is_err());
    });
}

#[test]
fn what_a_killed_program_leaves_is_gone_before_its_next_run() {
    on_each_executor(async |pool, runtime| {
        let script = "trap '' TERM; sleep 1000 & echo up; wait";
        let program = Arc::new(shell(script).ready_on_line("up"));
        let at_once = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
        pool.attach(
            Child::of("p", program.clone())
                .restart(at_once)
                .stop_timeout(SHORT),
        )
        .unwrap();
        pool.unit_ready("p").await.unwrap();
        let first: u32 = pool.child("p").unwrap().detail.unwrap()[4..]
            .parse()
            .unwrap();
        program.signal(UnixSignal::SIGKILL).unwrap();
        while pool.child("p").unwrap().restarts == 0 {
            runtime.sleep(SHORT / 10).await;
        }
        assert_eq!(members(first), 0);
        assert_eq!(pool.child("p").unwrap().state, ChildState::Running);
    });
}

#[test]
fn a_child_of_other_code_is_not_reaped() {
    on_each_executor(async |pool, _| {
        let mut other = Command::new("sh").args(["-c", "exit 7"]).spawn().unwrap();
        assert_eq!(
            error_of(pool, Child::of("p", shell("sleep 0.1"))).await,
            None
        );
        assert_eq!(other.wait().unwrap().code(), Some(7));
    });
}

#[test]
fn a_process_that_leaves_the_group_with_the_pipes_does_not_hold_the_run() {
    on_each_executor(async |pool, _| {
        let script = "setsid sh -c 'while echo; do sleep 0.05; done' & sleep 0.1";
        assert_eq!(error_of(pool, Child::of("p", shell(script))).await, None);
    });
}
