use std::time::{Duration, Instant};

use controls_testkit::{Finding, FindingKind, Search};

use crate::{running_order, seven_is_not_before_two};

fn finding() -> Finding {
    Search::new().find(seven_is_not_before_two).unwrap_err()
}

fn replayed(value: &str) -> Finding {
    Search::new()
        .replay(value)
        .find(seven_is_not_before_two)
        .unwrap_err()
}

#[test]
fn a_report_has_the_message_the_place_the_picture_and_the_replay_line() {
    let finding = finding();
    let (report, svg) = (finding.to_string(), finding.svg_path().unwrap());
    let line = format!("\nCONTROLS_REPLAY={}", finding.replay().unwrap());
    for part in [
        "needs 1 departure ",
        "seven overtook two",
        "main.rs:",
        svg.to_str().unwrap(),
        &line,
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert!(std::fs::read_to_string(svg).unwrap().contains("<svg"));
}

#[test]
fn shrinking_keeps_to_the_failure_that_was_found() {
    let mut first = None;
    let found = Search::new().find(|sim| {
        let order = running_order(sim, 6);
        let is_plain = order.is_sorted();
        let is_far = order.iter().enumerate().all(|(place, task)| place != *task);
        if is_far {
            first.get_or_insert(());
            panic!("all moved");
        }
        assert!(is_plain || first.is_none(), "another failure");
    });
    assert_eq!(found.unwrap_err().message(), "all moved");
}

#[test]
fn a_pasted_value_works_with_its_quotes_spaces_and_name() {
    let value = finding().replay().unwrap();
    for form in [
        "\"@\"",
        "'@'",
        " @\r\n",
        "CONTROLS_REPLAY=@",
        "`CONTROLS_REPLAY=\"@\"`",
    ] {
        assert_eq!(
            replayed(&form.replace('@', &value)).message(),
            "seven overtook two"
        );
    }
}

#[test]
fn a_value_that_is_cut_or_mistyped_is_called_damaged() {
    let value = finding().replay().unwrap();
    let cut = (0..value.len()).map(|end| value[..end].to_owned());
    for damaged in cut.chain([value.replace("-j", "-j1"), "42".into(), "é-☃".into()]) {
        let finding = replayed(&damaged);
        assert_eq!(finding.kind(), FindingKind::BadSetting, "{damaged}");
        assert!(finding.message().contains("is damaged"), "{finding}");
    }
}

#[test]
fn a_value_from_other_code_or_another_format_is_called_outdated() {
    let value = finding().replay().unwrap();
    let changed = Search::new()
        .replay(&value)
        .find(|sim| _ = running_order(sim, 3));
    for finding in [
        changed.unwrap_err(),
        replayed(&value.replacen("v1", "v2", 1)),
    ] {
        assert!(finding.message().contains("is outdated"), "{finding}");
    }
}

#[test]
fn a_replay_that_takes_the_same_steps_and_passes_is_one_run() {
    let replay = Search::new().replay(finding().replay().unwrap());
    assert_eq!(replay.run(|sim| _ = running_order(sim, 12)).runs(), 1);
}

#[test]
fn a_scenario_that_reads_the_real_clock_passes_but_is_not_complete() {
    let start = Instant::now();
    let coverage = Search::new().exhaustive(1).run(|sim| {
        std::thread::sleep(Duration::from_micros(10));
        sim.advance(start.elapsed());
    });
    assert!(!coverage.is_complete());
    assert!(coverage.to_string().contains("Runs of one schedule differ"));
}

#[test]
fn a_failure_that_shows_now_and_then_is_reported_with_its_rate() {
    for (period, rate) in [(2, "50 of 100"), (50, "4 of 200")] {
        let mut runs = 0;
        let found = Search::new().find(|_| {
            runs += 1;
            assert_ne!(runs % period, 0);
        });
        let finding = found.unwrap_err();
        assert_eq!(finding.kind(), FindingKind::Panic);
        assert!(finding.to_string().contains(rate), "{finding}");
    }
}

#[test]
fn a_failure_that_never_shows_again_is_reported_and_not_blamed_on_a_schedule() {
    let mut runs = 0;
    let found = Search::new().find(|_| {
        runs += 1;
        assert!(runs != 7, "only once");
    });
    let finding = found.unwrap_err();
    assert_eq!(finding.kind(), FindingKind::Nondeterministic);
    assert_eq!(finding.message(), "only once");
}
