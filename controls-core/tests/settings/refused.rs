use std::fmt::Debug;

use controls_core::UnitSettings;
use controls_core::machines::{ControllerSettings, SupervisorSettings};
use serde::de::DeserializeOwned;

use crate::from_each_format;

#[track_caller]
fn assert_refused<T: DeserializeOwned + Debug>(key: &str, value: &str, cause: &str) {
    let document = format!("{key} = {value}");
    for read in from_each_format::<T>(&document) {
        let message = read.expect_err(&document);
        let is_clear = message.contains(&format!("`{key}")) && message.contains(cause);
        assert!(is_clear, "{document}: {message}");
    }
}

#[test]
fn an_unknown_key_is_named_beside_the_known_ones() {
    assert_refused::<ControllerSettings>("drain", "'5s'", "`drain_delay`");
    assert_refused::<UnitSettings>("restart.backoff.min", "'5s'", "`initial`");
}

#[test]
fn a_bare_number_is_no_duration() {
    for number in ["30", "'30'", "1.5", "' 1.5 '", "0", "'0'", "-1"] {
        assert_refused::<UnitSettings>("stop_timeout", number, "no unit");
    }
}

#[test]
fn a_duration_that_is_ambiguous_or_malformed_is_not_guessed_at() {
    for (value, cause) in [
        ("'5M'", "minutes or months"),
        ("'1,500ms'", "comma"),
        ("'1 month'", "no fixed length"),
        ("'-5s'", "negative"),
        ("'-1.5d'", "negative"),
        ("'1 30s'", "not a duration"),
        ("'1m 30'", "not a duration"),
        ("'1:30'", "not a duration"),
        ("'99999999999999999999s'", "not a duration"),
        ("''", "not a duration"),
        ("false", "not a duration"),
        ("['5s']", "found a list"),
    ] {
        assert_refused::<UnitSettings>("stop_timeout", value, cause);
    }
}

#[test]
fn a_senseless_restart_setting_is_named() {
    for (key, value, cause) in [
        ("restart", "true", "on_failure"),
        ("restart.when", "'sometimes'", "always"),
        ("restart.max_restarts", "-1", "whole number"),
        ("restart.max_restarts", "2.5", "whole number"),
        ("restart.max_restarts", "4294967296", "whole number"),
        ("restart.multiplier", "0.5", "at least 1"),
        ("restart.multiplier", "nan", "a number"),
        ("restart.jitter", "20", "from 0 to 1"),
        ("restart.reset_after", "'0s'", "above zero"),
        ("restart.backoff", "'5s'", "`initial`"),
        ("restart.backoff.initial", "'1m'", "default `max` of 30s"),
        ("restart.backoff", "{initial='9s', max='2s'}", "above `max`"),
        ("restart.at_most", "{restarts=3}", "`window` is missing"),
        ("restart.at_most", "{restarts=3, window='0s'}", "above zero"),
        (
            "restart.health_threshold",
            "{failures=0, interval='1s'}",
            "at least 1",
        ),
    ] {
        assert_refused::<UnitSettings>(key, value, cause);
    }
}

#[test]
fn a_senseless_controller_setting_is_named() {
    for (key, value, cause) in [
        ("drain_delay", "'never'", "\"0s\""),
        ("start_timeout", "'0s'", "\"never\""),
        ("stop_on_failure", "'maybe'", "true or false"),
        ("stop_order", "'random'", "reverse or dependencies"),
    ] {
        assert_refused::<ControllerSettings>(key, value, cause);
    }
}

#[test]
fn a_key_given_twice_or_left_blank_is_named() {
    let twice = r#"{"stop_timeout": "1s", "stop_timeout": "2s"}"#;
    let error = serde_json::from_str::<UnitSettings>(twice).unwrap_err();
    assert!(error.to_string().contains("`stop_timeout`: given twice"));
    for key in ["restart", "stop_timeout"] {
        let error = serde_norway::from_str::<UnitSettings>(&format!("{key}:")).unwrap_err();
        assert!(error.to_string().contains(&format!("`{key}`: expected")));
    }
}

#[test]
fn a_limit_on_starts_needs_both_parts_above_zero() {
    for (limit, cause) in [
        ("{ starts = 0, per = '1s' }", "above zero"),
        ("{ starts = 5, per = '0s' }", "above zero"),
        ("{ starts = 5 }", "`per` is missing"),
    ] {
        assert_refused::<SupervisorSettings>("start_limit", limit, cause);
    }
}

#[test]
fn a_limit_that_lets_nothing_run_is_refused() {
    assert_refused::<UnitSettings>("run_timeout", "'0s'", "zero");
    assert_refused::<SupervisorSettings>("max_running", "0", "at least 1");
    assert_refused::<SupervisorSettings>("restart_limit", "{ restarts = 1, per = '0s' }", "window");
}
