//! Every call on a controller, in every state.

use crate::support::*;

/// A controller in `state` with one service, "a", that takes a second to stop.
async fn controller_in(w: &World, state: State) -> Controller {
    let app = w.controller([w.service("a", &[Linger(1000)])]);
    if state != State::New {
        app.start().unwrap();
    }
    w.pass(0).await;
    match state {
        State::Stopping => app.stop(),
        State::Stopped => drop(w.shut_down(&app).await),
        _ => {}
    }
    assert_eq!(app.state(), state);
    app
}

#[test]
fn services_are_fixed_before_start() {
    for (state, result) in [
        (State::New, Ok(())),
        (State::Running, Err(Error::AlreadyStarted)),
        (State::Stopping, Err(Error::Stopped)),
        (State::Stopped, Err(Error::Stopped)),
    ] {
        simulate(async |w| {
            let app = controller_in(w, state).await;
            assert_eq!(app.register(w.service("b", &[Serve])), result);
            w.pass(0).await;
            assert_eq!(
                (app.service("b").is_some(), w.count("b start")),
                (result.is_ok(), 0)
            );
        });
    }
}

#[test]
fn start_launches_once_and_never_after_a_stop() {
    for (state, result, after) in [
        (State::New, Ok(()), State::Running),
        (State::Running, Ok(()), State::Running),
        (State::Stopping, Err(Error::Stopped), State::Stopping),
        (State::Stopped, Err(Error::Stopped), State::Stopped),
    ] {
        simulate(async |w| {
            let app = controller_in(w, state).await;
            assert_eq!((app.start(), app.state()), (result.clone(), after));
            w.pass(0).await;
            assert_eq!(w.count("a start"), 1);
        });
    }
}

#[test]
fn stop_returns_at_once_and_is_permanent() {
    for (state, after, wait) in [
        (State::New, State::Stopped, 0),
        (State::Running, State::Stopping, 1000),
        (State::Stopping, State::Stopping, 1000),
        (State::Stopped, State::Stopped, 0),
    ] {
        simulate(async |w| {
            let app = controller_in(w, state).await;
            let began = w.now();
            app.stop();
            assert_eq!((app.state(), app.start()), (after, Err(Error::Stopped)));
            let outcome = app.wait().await;
            assert_eq!((w.now() - began, app.state()), (wait, State::Stopped));
            assert_eq!(
                (outcome.cause(), outcome.exit_code()),
                (&Cause::Requested, 0)
            );
            assert_eq!(w.holders(), 0);
        });
    }
}

#[test]
fn wait_is_pending_until_stopped() {
    for state in [State::New, State::Running, State::Stopping] {
        simulate(async |w| {
            let app = controller_in(w, state).await;
            let mut wait = Box::pin(app.wait());
            assert!(wait.as_mut().now_or_never().is_none());
            w.pass(900).await;
            assert!(wait.as_mut().now_or_never().is_none());
            app.stop();
            assert!(wait.await.is_clean());
        });
    }
}

#[test]
fn every_waiter_gets_the_same_outcome() {
    simulate(async |w| {
        let app = w
            .control([w.service("a", &[Hang]), w.service("b", &[Crash(500)])])
            .await;
        let (first, second) = join(app.wait(), app.wait()).await;
        app.stop();
        for other in [second, app.wait().await] {
            assert_eq!(
                (other.cause(), other.to_string()),
                (first.cause(), first.to_string())
            );
        }
    });
}

#[test]
fn services_start_all_at_once_however_long_a_first_job_takes() {
    simulate(async |w| {
        let app = w
            .control([
                w.service("slow", &[Finish(60_000)]),
                w.service("a", &[Serve]),
                w.service("b", &[Serve]),
            ])
            .await;
        for name in ["slow", "a", "b"] {
            assert_eq!(w.times(&format!("{name} start")), [0]);
            assert_eq!(app.service(name).unwrap().state, ChildState::Running);
        }
    });
}

#[test]
fn a_controller_outlives_a_failed_service() {
    simulate(async |w| {
        let app = w
            .control([w.service("a", &[Fail(0)]), w.service("b", &[Serve])])
            .await;
        w.pass(60_000).await;
        assert_eq!((app.state(), w.count("b cancel")), (State::Running, 0));
        assert_eq!(app.service("a").unwrap().state, ChildState::Failed);
    });
}

#[test]
fn an_empty_controller_runs_until_it_is_stopped() {
    simulate(async |w| {
        let app = w.control([]).await;
        assert_eq!(app.state(), State::Running);
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
    });
}
