use std::future::pending;

use controls_testkit::{Finding, FindingKind, Sim};
use tokio::time::{interval, sleep};

use crate::{HOUR, SECOND, on_tokio};

#[track_caller]
fn assert_found(kind: FindingKind, parts: &[&str], scenario: impl FnMut(&Sim)) -> Finding {
    let search = on_tokio().time_limit(HOUR).livelock_polls(1_000);
    let finding = search.find(scenario).unwrap_err();
    assert_eq!(finding.kind(), kind, "{finding}");
    for part in parts {
        assert!(finding.to_string().contains(part), "{finding}");
    }
    finding
}

#[test]
fn a_panic_that_tokio_swallows_fails_the_search() {
    let scenario = |_: &Sim| drop(tokio::spawn(async { panic!("unseen") }));
    assert_found(FindingKind::Panic, &["unseen", "diagnoses.rs"], scenario);
    on_tokio().allow_panics().run(scenario);
}

#[test]
fn a_deadlock_is_reported_at_the_time_when_it_began() {
    let parts = [
        "deadlock after 5s",
        "1 of tokio's tasks",
        "1 was still alive",
    ];
    assert_found(FindingKind::Deadlock, &parts, |sim| {
        let task = tokio::spawn(async { (sleep(5 * SECOND).await, pending::<()>().await) });
        sim.block_on(task).unwrap();
    });
}

#[test]
fn a_task_of_tokios_that_spins_is_a_livelock() {
    assert_found(FindingKind::Livelock, &["tokio's tasks"], |sim| {
        let (_, mut closed) = tokio::sync::mpsc::channel::<()>(1);
        tokio::spawn(async move { while closed.recv().await.is_none() {} });
        sim.advance(SECOND);
    });
}

#[test]
fn tokios_timers_run_into_the_time_limit() {
    assert_found(FindingKind::TimeLimit, &["3600s"], |sim| {
        tokio::spawn(async {
            let mut ticks = interval(60 * SECOND);
            loop {
                ticks.tick().await;
            }
        });
        sim.block_on(pending::<()>());
    });
    assert_found(FindingKind::TimeLimit, &[], |sim| {
        sim.block_on(sleep(2 * HOUR))
    });
    assert_found(FindingKind::TimeLimit, &[], |sim| sim.advance(2 * HOUR));
    on_tokio()
        .time_limit(HOUR)
        .run(|sim| sim.block_on(sleep(HOUR)));
}

#[test]
fn a_task_of_the_librarys_that_is_left_is_named_alone() {
    let finding = assert_found(FindingKind::LeftAlive, &["the task spawned at"], |_| {
        controls_tokio::runtime().spawn(pending());
    });
    assert!(!finding.message().contains("tokio's tasks"), "{finding}");
}

#[test]
fn a_deadlock_beside_a_ticker_is_found_in_one_short_run() {
    let mut runs = 0;
    let found = on_tokio().find(|sim| {
        runs += 1;
        tokio::spawn(async {
            loop {
                sleep(SECOND / 100).await;
            }
        });
        sim.block_on(pending::<()>());
    });
    let finding = found.unwrap_err();
    assert_eq!((finding.kind(), runs), (FindingKind::TimeLimit, 1));
    assert!(finding.message().contains("100000 jumps"), "{finding}");
}
