//! Runs the ignored tests below in a process of their own, as a user runs a failing test.

use std::process::Command;

use controls_testkit::search;

use crate::{running_order, seven_is_not_before_two};

#[test]
#[ignore = "fails on purpose, for the tests in this file"]
fn subject_racy() {
    search(seven_is_not_before_two);
}

#[test]
#[ignore = "run by the tests in this file"]
fn subject_sound() {
    search(|sim| assert_eq!(running_order(sim, 3).len(), 3));
}

#[test]
#[ignore = "fails on purpose, for the tests in this file"]
fn subject_with_an_ordinary_panic() {
    search(|_| ());
    panic!("an ordinary panic");
}

fn output(variables: &[(&str, &str)], threads: &str) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            "subject_",
            "--ignored",
            "--show-output",
            "--test-threads",
            threads,
        ])
        .env_remove("CONTROLS_REPLAY")
        .env_remove("CONTROLS_SEARCH")
        .env_remove("RUST_TEST_NOCAPTURE")
        .envs(variables.iter().copied())
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn only_the_report_and_other_tests_panics_are_printed() {
    let output = output(&[], "3");
    assert_eq!(output.matches("panicked at").count(), 2, "{output}");
    for message in ["seven overtook two", "an ordinary panic\n"] {
        assert_eq!(output.matches(message).count(), 1, "{output}");
    }
}

#[test]
fn the_printed_line_replays_its_search_and_leaves_the_others_alone() {
    let first = output(&[], "3");
    let value = first
        .lines()
        .find_map(|line| line.strip_prefix("CONTROLS_REPLAY="));
    let second = output(&[("CONTROLS_REPLAY", value.unwrap())], "1");
    for part in [
        "The replayed run failed",
        "subject_sound ... ok",
        "257 schedules passed",
    ] {
        assert!(second.contains(part), "{second}");
    }
}

#[test]
fn a_variable_makes_the_search_longer_or_is_refused_by_name() {
    for (value, says) in [
        ("3", "769 schedules"),
        (" '3' ", "769 schedules"),
        ("", "257 schedules"),
        ("0", "CONTROLS_SEARCH is \"0\""),
        ("long", "CONTROLS_SEARCH is \"long\""),
    ] {
        let output = output(&[("CONTROLS_SEARCH", value)], "3");
        assert!(output.contains(says), "{output}");
    }
}
