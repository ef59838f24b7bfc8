use controls_testkit::{Controller, History, Script, Sim};

use crate::support::*;

fn db_then_api() -> History {
    let (sim, history) = (Sim::new(1), History::new());
    let app = Controller::new(history.watch(sim.runtime()));
    app.register(Script::new("db").ready_after(SECOND).service())
        .unwrap();
    app.register(Script::new("other").service()).unwrap();
    app.register(Script::new("api").service().depends_on("db"))
        .unwrap();
    app.start().unwrap();
    sim.block_on(app.ready()).unwrap();
    app.stop();
    sim.block_on(app.wait());
    history
}

#[test]
fn a_wrong_order_is_shown_beside_the_right_one() {
    let history = db_then_api();
    history.assert_start_order(&["db", "api"]);
    history.assert_stop_order(&["api", "db"]);
    history.assert_clean_stop();
    let table =
        "         expected   actual\n>     1  api        db\n>     2  db         api\n\nTimeline";
    assert_has(
        &panic_of(|| history.assert_start_order(&["api", "db"])),
        table,
    );
    assert_has(
        &panic_of(|| history.assert_stop_order(&["db", "api"])),
        ">     1  db         api",
    );
}

#[test]
fn a_mistyped_name_or_an_unwatched_runtime_fails() {
    let history = db_then_api();
    assert_has(
        &panic_of(|| history.assert_start_order(&["db", "apy"])),
        "apy        (nothing)",
    );
    assert_has(
        &panic_of(|| history.assert_restarts_at("apy", &[])),
        "no unit with the path \"apy\"",
    );
    assert_has(
        &panic_of(|| History::new().assert_clean_stop()),
        "History::watch",
    );
}

#[test]
fn a_long_comparison_shows_its_first_difference() {
    let bench = Bench::of([Script::new("a").fails(1000).child().restart(every(SECOND))]);
    bench.sim.advance(HOUR);
    let mut times: Vec<_> = (1..=1000).map(|n| n * SECOND).collect();
    bench.history.assert_restarts_at("a", &times);
    times[599] += MS;
    let message = panic_of(|| bench.history.assert_restarts_at("a", &times));
    assert_has(&message, ">   600  10m 1ms    10m\n");
    assert!(message.lines().count() < 100, "{message}");
}

#[test]
fn an_unclean_stop_names_each_unit_and_its_fault() {
    let bench = Bench::of([
        Script::new("hung").hangs().child(),
        Script::new("sour")
            .child()
            .on_stop(|_| async { Err("no flush".into()) }),
        Script::new("fine").child(),
    ]);
    assert_has(
        &panic_of(|| bench.history.assert_clean_stop()),
        "fine: still alive",
    );
    bench.stop(SECOND);
    let message = panic_of(|| bench.history.assert_clean_stop());
    assert_has(&message, "hung: stopped cleanly   hung: aborted");
    assert_has(&message, "sour: error while stopping: no flush");
    assert!(!message.contains("fine: "), "{message}");
}
