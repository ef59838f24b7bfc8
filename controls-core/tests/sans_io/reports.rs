//! What the machines say: events, health entries and the text of reports.

use std::error::Error as _;
use std::time::Duration;

use controls_core::machines::health::{ReportKind, judge_children};
use controls_core::machines::{ChildSpec, Input, Output, OwnerMachine, RunEnd, Verbosity};
use controls_core::policy::{Budget, ReadyOn, Role, Rules};
use controls_core::report::Counts;
use controls_core::*;

use crate::at;
use crate::reporting::Report;
use crate::supervisor::{Machine, attach, running, settle};

fn events(machine: &mut Machine) -> Vec<EventKind> {
    let outputs = std::iter::from_fn(|| machine.poll_output());
    outputs
        .filter_map(|output| {
            if let Output::Event(event) = output {
                Some(event.kind)
            } else {
                None
            }
        })
        .collect()
}

fn error(text: &str) -> RunEnd {
    RunEnd::returned(Err(text.into()), |_| false)
}

#[test]
fn routine_events_can_be_turned_off_and_a_terminal_failure_cannot() {
    use EventKind::*;
    let mut machine = running();
    let live = |machine: &mut Machine| {
        let id = attach(machine, "a");
        machine.exited(id, Some(error("down")), false, at(0));
        machine.detach(&id.into(), at(0), at(0)).unwrap();
        events(machine)
    };
    machine.units_mut().set_verbosity(Verbosity::Essential);
    assert!(matches!(live(&mut machine)[..], [Failed { .. }]));
    machine.units_mut().set_verbosity(Verbosity::All);
    assert!(matches!(
        live(&mut machine)[..],
        [
            Attached,
            Started {
                attempt: 1,
                ready: true
            },
            RunFailed { .. },
            Failed { .. },
            Stopped { .. },
            Removed
        ]
    ));
}

#[test]
fn a_detail_is_announced_only_when_it_changes() {
    let mut machine = running();
    let id = attach(&mut machine, "a");
    events(&mut machine);
    let announced = ["x", "x", "y"].map(|text| {
        machine.give(id, Input::Detail(text.into()), at(0));
        events(&mut machine).len()
    });
    assert_eq!(announced, [1, 0, 1]);
}

#[test]
fn a_service_that_is_not_ready_yet_is_said_to_be_starting() {
    let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
    rules.ready_on = ReadyOn::Notice;
    machine
        .attach(ChildSpec::new("a", &rules, ()), at(0))
        .unwrap();
    let answer = ReportKind::Readiness
        .for_service(&machine.units().status("a").unwrap())
        .unwrap();
    assert_eq!(
        (answer.status(), answer.message()),
        (HealthStatus::Error, Some("starting"))
    );
}

#[test]
fn the_health_check_counts_failed_and_failing_children_apart_from_abandoned_ones() {
    let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
    for name in ["failed-1", "failed-2"] {
        let id = attach(&mut machine, name);
        machine.exited(id, Some(error("down")), false, at(0));
    }
    let stuck = attach(&mut machine, "stuck");
    machine.detach(&stuck.into(), at(0), at(0)).unwrap();
    settle(&mut machine, at(100));
    rules.restart = Some(RestartPolicy::on_failure());
    let failing = machine
        .attach(ChildSpec::new("failing", &rules, ()), at(0))
        .unwrap();
    for now in [at(0), at(5000)] {
        machine.polled(failing, now);
        machine.run_ended(failing, error("down"), now);
    }
    let result = judge_children(machine.units().counts(), machine.units().troubled());
    assert_eq!(
        result.message(),
        Some("3 failed and 1 failing repeatedly, of 4 children")
    );
}

#[test]
fn a_stop_report_counts_its_children_and_names_the_unclean() {
    let stop = |endings: &[bool]| {
        let mut machine = running();
        let ids: Vec<_> = (0..endings.len())
            .map(|n| attach(&mut machine, n))
            .collect();
        machine.stop(StopReason::Shutdown, Budget::until(Instant::NEVER), at(0));
        for (id, &aborted) in ids.into_iter().zip(endings) {
            machine.exited(id, aborted.then(|| error("late")), aborted, at(1500));
        }
        settle(&mut machine, at(1500));
        machine.report().unwrap().to_string()
    };
    assert_eq!(stop(&[false]), "1 child stopped cleanly");
    assert_eq!(
        stop(&[false, true]),
        "1 of 2 children did not stop cleanly; \"1\" was aborted after 1.5s (late)"
    );
}

#[test]
fn a_failure_says_how_often_it_was_restarted_and_keeps_its_source() {
    let texts = [0, 1, 2].map(|restarts| {
        let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
        rules.restart = Some(
            RestartPolicy::on_failure()
                .max_restarts(restarts)
                .backoff(Duration::ZERO, Duration::ZERO),
        );
        let id = machine
            .attach(ChildSpec::new("a", &rules, ()), at(0))
            .unwrap();
        (0..=restarts).for_each(|_| _ = machine.run_ended(id, error("down"), at(0)));
        machine.exited(id, None, false, at(0));
        let mut outputs = std::iter::from_fn(|| machine.poll_output());
        let failure = outputs.find_map(|output| {
            if let Output::Failed(failure) = output {
                Some(failure)
            } else {
                None
            }
        });
        assert_eq!(
            failure.as_ref().unwrap().source().unwrap().to_string(),
            "down"
        );
        failure.unwrap().to_string()
    });
    assert_eq!(
        texts,
        [
            "\"a\" failed: down",
            "\"a\" failed after 1 restart: down",
            "\"a\" failed after 2 restarts: down"
        ]
    );
}

#[test]
fn snapshots_and_counts_describe_themselves() {
    let mut machine = running();
    assert!(machine.units().health().is_empty());
    _ = ["first", "second"].map(|name| attach(&mut machine, name));
    let (health, counts) = (machine.units().health(), machine.units().counts());
    assert!(!health.is_empty() && format!("{health:?}").contains("second"));
    let mut statuses = health.iter();
    statuses.next();
    assert_eq!(statuses.len(), 1);
    assert!(format!("{counts:?}").contains("Running: 2"));
    assert_eq!(
        [counts, counts]
            .into_iter()
            .sum::<Counts>()
            .of(ChildState::Running),
        4
    );
}
