use controls_testkit::{Child, History, Instant, Script};

use crate::support::*;

/// The texts of the picture, which must be well-formed XML.
fn svg_texts(history: &History) -> Vec<String> {
    let svg = history.timeline().to_svg();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document
        .descendants()
        .filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().to_owned()).collect()
}

/// The run that the manual shows.
fn a_millisecond_and_an_hour() -> History {
    let uploader = Child::new("uploader", |cx| async move {
        cx.set_detail("idle");
        cx.cancelled().await;
        cx.set_detail("flushing");
        std::future::pending().await
    });
    let bench = Bench::of([
        Script::new("cache")
            .ready_after(2 * SECOND)
            .slow_to_stop(20 * MS)
            .child(),
        Script::new("poller")
            .fails(1)
            .after(MS)
            .slow_to_stop(MS)
            .child()
            .restart(every(SECOND)),
        uploader,
    ]);
    bench.sim.advance(HOUR);
    bench
        .history
        .mark(bench.sim.runtime().now(), "the deploy begins");
    bench.stop(5 * SECOND);
    bench.history
}

#[test]
fn the_manual_shows_what_is_drawn() {
    let timeline = a_millisecond_and_an_hour().timeline();
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let read = |file| std::fs::read_to_string(docs.join(file)).unwrap();
    if std::env::var_os("REDRAW").is_some() {
        std::fs::write(docs.join("timeline.svg"), timeline.to_svg()).unwrap();
        println!("{timeline}");
    }
    assert_has(&read("test-tools.md"), &timeline.to_string());
    assert!(
        read("timeline.svg") == timeline.to_svg(),
        "run this test with REDRAW=1"
    );
}

#[test]
fn the_picture_has_exact_times_and_a_rule_only_at_a_deadline_that_came() {
    let history = a_millisecond_and_an_hour();
    let texts = svg_texts(&history);
    for text in [
        "1ms",
        "+59m 58s",
        "1h 1ms",
        "\"flushing\"",
        "the deploy begins",
        "aborted",
    ] {
        assert!(
            texts.iter().any(|drawn| drawn == text),
            "{text} is not in {texts:?}"
        );
    }
    let in_the_key = 1;
    assert_eq!(
        history
            .timeline()
            .to_svg()
            .matches("class=\"deadline\"")
            .count(),
        1 + in_the_key
    );
}

#[test]
fn trouble_is_kept_among_thousands_of_units() {
    let bench = Bench::of((0..3000).map(|n| {
        let script = Script::new(format!("unit-{n}"));
        if n == 1777 { script.hangs() } else { script }.child()
    }));
    bench.stop(SECOND);
    let text = bench.history.timeline().to_string();
    assert_has(&text, "(2990 left out, 0 of them with trouble)");
    assert_has(&text, "unit-1777  aborted");
    assert!(text.len() < 8_000, "{text}");
    assert!(svg_texts(&bench.history).contains(&"aborted".to_owned()));
}

#[test]
fn a_lone_failure_and_a_mark_are_kept_among_thousands_of_restarts() {
    let bench = Bench::of([
        Script::new("flaky")
            .fails(3000)
            .child()
            .restart(every(SECOND)),
        Script::new("once").fails(1).after(1500 * SECOND).child(),
    ]);
    bench.sim.advance(HOUR);
    bench.history.mark(Instant::ORIGIN + 700 * SECOND, "a note");
    let text = bench.history.timeline().to_string();
    for drawn in [&text, &svg_texts(&bench.history).join("\n")] {
        for part in [
            "failed for good",
            "a note",
            "events left out",
            "attempt 3001",
        ] {
            assert_has(drawn, part);
        }
    }
    assert!(text.find("a note") < text.find("failed for good"));
    assert!(text.lines().count() < 80, "{text}");
    assert!(bench.history.timeline().to_svg().len() < 200_000);
}

#[test]
fn names_errors_details_and_marks_stay_text() {
    const ODD: &str = "<b>&]]>\n\0\u{1b}\u{202e}\u{ffff}日本";
    const SHOWN: &str = r"<b>&]]>\n\u{0}\u{1b}\u{202e}\u{ffff}日本";
    let bench = Bench::of([Child::new(ODD, |cx| async move {
        cx.set_detail(ODD);
        Err(ODD.into())
    })]);
    bench.history.mark(Instant::ORIGIN, ODD);
    for drawn in [
        bench.history.timeline().to_string(),
        svg_texts(&bench.history).join("\n"),
    ] {
        assert_has(&drawn, &format!("run failed: {SHOWN}"));
        assert_has(&drawn, &format!("\"{SHOWN}\""));
        assert!(!drawn.contains(['\0', '\u{1b}', '\u{202e}', '\u{ffff}']));
    }
}

#[test]
fn a_long_text_keeps_both_ends() {
    let history = History::new();
    history.mark(Instant::ORIGIN, format!("start{}end", "é".repeat(100_000)));
    let text = history.timeline().to_string();
    assert!(
        text.contains("starté") && text.contains("éend") && text.len() < 400,
        "{text}"
    );
}

#[test]
fn an_empty_history_says_what_may_be_missing() {
    assert_has(&svg_texts(&History::new())[0], "History::watch");
}

#[test]
fn a_wait_is_drawn_with_its_reason() {
    let sweeper = Script::new("sweeper").child();
    let bench = Bench::of([sweeper.run_while(futures::stream::pending())]);
    bench.sim.advance(SECOND);
    bench.stop(SECOND);
    let timeline = bench.history.timeline().to_string();
    assert!(timeline.contains("condition"), "{timeline}");
}
