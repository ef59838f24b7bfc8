use std::future::pending;
use std::time::Duration;

use controls_core::{Cause, Service};
use controls_host::run;
use futures_lite::future::{or, zip};

use crate::support::*;

/// Longer than any deadline that a budget of [`SHORT`] sets.
const PAST_THE_DEADLINE: Duration = Duration::from_millis(1500);

fn outlasting() -> Service {
    Service::new("later", |cx| async move {
        cx.sleep(PAST_THE_DEADLINE).await;
        println!("survived");
        cx.cancelled().await;
        Ok(())
    })
}

#[test]
fn a_controller_that_has_started_is_taken_as_it_is() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, PATIENCE, [polite("api")]);
            app.start().unwrap();
            app.ready().await.unwrap();
            let after_the_first_poll = async { println!("handlers installed") };
            zip(run(app), after_the_first_poll).await.0
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("handlers installed", Signal::TERM);
            let ended = program.end();
            ended.assert(0, &[]);
            ended.assert_said_in_order(&["api up", "api down"]);
        },
    );
}

#[test]
fn a_controller_that_has_stopped_gives_its_outcome() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, PATIENCE, [polite("api")]);
            app.stop();
            let outcome = run(app).await;
            assert_eq!(outcome.cause(), &Cause::Requested);
            outcome
        },
        |launch| {
            let ended = launch.start().end();
            ended.assert(0, &[]);
            assert_eq!(ended.position("api up"), None);
        },
    );
}

#[test]
fn a_later_run_lifts_the_deadline_and_gets_a_first_signal_of_its_own() {
    scenario(
        async |runtime| {
            run(controller(&runtime, SHORT, [polite("earlier")])).await;
            run(controller(&runtime, PATIENCE, [outlasting()])).await
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("earlier up", Signal::TERM);
            program.signal_after("survived", Signal::TERM);
            program.end().assert(0, &[]);
        },
    );
}

#[test]
fn a_run_that_ends_beside_another_sets_no_deadline() {
    scenario(
        async |runtime| {
            let brief = || {
                let app = controller(&runtime, SHORT, [polite("brief")]);
                app.stop_when(runtime.sleep(SHORT));
                run(app)
            };
            let lasting = run(controller(&runtime, PATIENCE, [outlasting()]));
            zip(zip(brief(), lasting), brief()).await.0.1
        },
        |launch| {
            let mut program = launch.start();
            program.signal_after("survived", Signal::TERM);
            program.end().assert(0, &[]);
        },
    );
}

#[test]
fn one_signal_stops_concurrent_runs_with_the_latest_first() {
    scenario(
        async |runtime| {
            let [earlier, later] =
                ["earlier", "later"].map(|name| controller(&runtime, PATIENCE, [polite(name)]));
            let (earlier, later) = zip(run(earlier), run(later)).await;
            assert_eq!(earlier.cause(), later.cause());
            earlier
        },
        |launch| {
            let mut program = launch.start();
            program.expect("earlier up");
            program.signal_after("later up", Signal::TERM);
            let ended = program.end();
            ended.assert(0, &[]);
            ended.assert_said_in_order(&["later down", "earlier down"]);
        },
    );
}

#[test]
fn dropping_run_stops_the_controller_and_swallows_no_signal() {
    scenario(
        async |runtime| {
            let app = controller(&runtime, Duration::MAX, [polite("api")]);
            or(async { drop(run(app).await) }, cue()).await;
            pending().await
        },
        |launch| {
            let mut program = launch.start();
            program.expect("api up");
            program.give_cue();
            program.signal_after("api down", Signal::INT);
            program.end().assert(130, &[]);
        },
    );
}
