use std::fmt::Debug;
use std::time::Duration;

use controls_core::machines::{ControllerSettings, SupervisorSettings};
use controls_core::{Child, RestartPolicy, Service, StopOrder, UnitSettings};
use serde::de::DeserializeOwned;

use crate::from_each_format;

const MS: fn(u64) -> Duration = Duration::from_millis;
const SECS: fn(u64) -> Duration = Duration::from_secs;

#[track_caller]
fn assert_reads<T: DeserializeOwned + PartialEq + Debug>(document: &str, expected: &T) {
    for read in from_each_format::<T>(document) {
        assert_eq!(read.as_ref(), Ok(expected), "{document}");
    }
}

#[test]
fn durations_are_read_as_people_type_them() {
    for (text, duration) in [
        ("30s", SECS(30)),
        ("1m 30s", SECS(90)),
        ("1m30s", SECS(90)),
        ("1 minute, 30 seconds", SECS(90)),
        ("500ms", MS(500)),
        ("500 milliseconds", MS(500)),
        ("1.5s", MS(1500)),
        ("2 minutes", SECS(120)),
        ("  1m   30 s\t", SECS(90)),
        ("30\u{a0}s", SECS(30)),
        ("30S", SECS(30)),
        ("500MS", MS(500)),
        ("2 Min", SECS(120)),
        ("1d", SECS(86_400)),
        ("1.5d", SECS(36 * 3600)),
        ("1.5 Days", SECS(36 * 3600)),
        ("0.5w", SECS(84 * 3600)),
        ("1w 0.5d", SECS(180 * 3600)),
        ("P1.5D", SECS(36 * 3600)),
        ("PT1M30S", SECS(90)),
        ("0s", Duration::ZERO),
        ("never", Duration::MAX),
        (" Never ", Duration::MAX),
    ] {
        let mut expected = SupervisorSettings::default();
        expected.shutdown_timeout = duration;
        assert_reads(&format!("shutdown_timeout = '{text}'"), &expected);
    }
}

#[test]
fn every_restart_setting_is_read() {
    let document = r#"
        when = "always"
        max_restarts = 5
        backoff = { initial = "100ms", max = "1m" }
        multiplier = 3
        jitter = 0.5
        reset_after = "2m"
        at_most = { restarts = 10, window = "1h" }
        health_threshold = { failures = 4, interval = "7s" }
    "#;
    let expected = RestartPolicy::always()
        .max_restarts(5)
        .backoff(MS(100), SECS(60))
        .multiplier(3.0)
        .jitter(0.5)
        .reset_after(SECS(120))
        .at_most(10, SECS(3600))
        .health_threshold(4, SECS(7));
    assert_reads(document, &expected);
}

#[test]
fn every_controller_setting_is_read() {
    let document = r#"
        shutdown_timeout = "20s"
        drain_delay = "5s"
        start_timeout = "1m"
        stop_on_failure = true
        stop_order = "Dependencies"
    "#;
    let mut expected = ControllerSettings::default();
    expected.shutdown_timeout = SECS(20);
    expected.drain_delay = SECS(5);
    expected.start_timeout = SECS(60);
    expected.stop_on_failure = true;
    expected.stop_order = StopOrder::Dependencies;
    assert_reads(document, &expected);
}

#[test]
fn what_is_left_out_has_the_builders_default() {
    assert_reads("", &ControllerSettings::default());
    assert_reads("", &UnitSettings::default());
    for document in ["", "backoff = {}", "max_restarts = 'unlimited'"] {
        assert_reads(document, &RestartPolicy::on_failure());
    }
    let short = RestartPolicy::on_failure().backoff(MS(200), MS(200));
    assert_reads("backoff.max = '200ms'", &short);
}

#[test]
fn quoted_numbers_and_other_spellings_of_a_word_are_read() {
    let expected = RestartPolicy::on_failure().max_restarts(3).jitter(0.1);
    let document = "when = 'On-Failure'\nmax_restarts = ' 3'\njitter = '0.1'";
    assert_reads(document, &expected);
}

#[test]
fn a_unit_takes_the_settings_given_and_keeps_the_rest() {
    let read = |document| toml::from_str::<UnitSettings>(document).unwrap();
    let child = || Child::new("a", |_| async { Ok(()) }).stop_timeout(SECS(3));
    assert_eq!(
        format!("{:?}", child().settings(read("restart = 'always'"))),
        format!("{:?}", child().restart(RestartPolicy::always())),
    );
    let service = || Service::new("a", |_| async { Ok(()) }).restart(RestartPolicy::always());
    assert_eq!(
        format!("{:?}", service().settings(read("stop_timeout = '9s'"))),
        format!("{:?}", service().stop_timeout(SECS(9))),
    );
}

#[test]
fn a_limit_on_starts_is_read() {
    for read in from_each_format::<SupervisorSettings>("start_limit = { starts = 100, per = '1s' }")
    {
        assert_eq!(
            read.unwrap().start_limit,
            Some((100, Duration::from_secs(1)))
        );
    }
}

#[test]
fn restarts_are_turned_off_in_the_usual_ways() {
    let mut expected = UnitSettings::default();
    expected.restart = Some(RestartPolicy::never());
    for value in [
        "'never'",
        "'no'",
        "false",
        "'Off'",
        "'none'",
        "{ when = 'never' }",
    ] {
        assert_reads(&format!("restart = {value}"), &expected);
    }
}

#[test]
fn keys_are_read_in_any_usual_style() {
    let expected = RestartPolicy::on_failure()
        .max_restarts(2)
        .at_most(1, SECS(1));
    for (limit, rate) in [
        ("max-restarts", "at-most"),
        ("maxRestarts", "atMost"),
        ("MAX_RESTARTS", "AT_MOST"),
    ] {
        assert_reads(
            &format!("{limit} = 2\n{rate} = {{ restarts = 1, window = '1s' }}"),
            &expected,
        );
    }
}

#[test]
fn a_backoff_may_begin_at_zero() {
    let expected = RestartPolicy::on_failure().backoff(Duration::ZERO, SECS(30));
    assert_reads("backoff = { initial = '0s' }", &expected);
}

#[test]
fn limits_on_runs_are_read() {
    let mut unit = UnitSettings::default();
    (unit.run_timeout, unit.keep_closure) = (Some(SECS(300)), true);
    assert_reads("run_timeout = '5 min'\nkeep-closure = true", &unit);

    let mut pool = SupervisorSettings::default();
    (pool.restart_limit, pool.max_running) = (Some((3, SECS(60))), Some(8));
    assert_reads(
        "restart_limit = { restarts = 3, per = '1m' }\nmaxRunning = 8",
        &pool,
    );
}
