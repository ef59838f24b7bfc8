//! The answers of a health check.

use std::time::Duration;

use controls_core::machines::health::{CheckSettings, ReportKind};
use controls_core::machines::{ControllerMachine, ControllerSettings};
use controls_core::{CheckResult, HealthStatus};

use crate::at;

#[test]
fn a_result_is_stale_only_after_three_periods_and_a_timeout() {
    let mut machine = ControllerMachine::<()>::new(0, ControllerSettings::default());
    let mut settings = CheckSettings::default();
    settings.every = Some(Duration::from_secs(1));
    machine.register_check("db".into(), settings).unwrap();
    machine.checks()[0].join(at(0));
    machine.finish_check(0, Some(CheckResult::healthy()), at(0));
    let check = &machine.checks()[0];
    let answer = |millis| {
        check
            .periodic_result(ReportKind::Status, at(millis))
            .unwrap()
    };
    assert_eq!(answer(8000).message(), None);
    assert_eq!(answer(8001).status(), HealthStatus::Error);
    assert_eq!(answer(8001).message(), Some("stale: no result for 8.0s"));
}
