use controls_core::{Outcome, Runtime};
use controls_host::{Reloads, reloads, run};
use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use rustix::process::{getpid, kill_process};

use crate::support::*;

/// Returns once the signal has reached every subscriber.
async fn hang_up() {
    let mut witness = reloads().unwrap();
    kill_process(getpid(), Signal::HUP).unwrap();
    drop(witness.recv().await);
}

async fn has_reload(reloads: &mut Reloads) -> bool {
    poll_once(reloads.recv()).await.is_some()
}

/// Runs `test` in a process of its own, since a signal reaches all of one.
fn alone(test: impl AsyncFnOnce()) {
    let main = async |runtime: Runtime| -> Outcome {
        test().await;
        let app = controller(&runtime, PATIENCE, []);
        app.stop();
        app.wait().await
    };
    scenario(main, |launch| launch.start().end().assert(0, &[]));
}

#[test]
fn sighup_ends_a_process_that_has_not_subscribed() {
    scenario(
        async |runtime| run(controller(&runtime, PATIENCE, [polite("api")])).await,
        |launch| {
            // Tests that run under `nohup` would pass on its choice to ignore the signal.
            #[cfg(target_os = "linux")]
            let launch = launch.under(&["env", "--default-signal=HUP"]);
            let mut program = launch.start();
            program.signal_after("api up", Signal::HUP);
            assert_eq!(program.end().code, None);
        },
    );
}

#[test]
fn each_sighup_is_a_reload_and_sigterm_still_stops() {
    scenario(
        async |runtime| run(controller(&runtime, PATIENCE, [reloader("config")])).await,
        |launch| {
            let mut program = launch.start();
            program.expect("config up");
            for number in 1..=3 {
                program.signal(Signal::HUP);
                program.give_cue();
                program.expect(&format!("config ends {number}"));
            }
            program.signal(Signal::TERM);
            let ended = program.end();
            ended.assert(0, &[]);
            assert_eq!(ended.position("config begins 4"), None);
        },
    );
}

#[test]
fn signals_before_a_reload_give_one_and_signals_during_it_one_more() {
    alone(async || {
        let mut subscriber = reloads().unwrap();
        for _ in 0..20 {
            hang_up().await;
        }
        drop(subscriber.next().await.unwrap());
        assert!(!has_reload(&mut subscriber).await);

        hang_up().await;
        let reload = subscriber.recv().await;
        for _ in 0..20 {
            hang_up().await;
        }
        assert!(!has_reload(&mut subscriber).await, "reloads overlap");
        // The subscriber is waiting by the time that the guard is dropped.
        drop(futures_lite::future::zip(subscriber.recv(), async { drop(reload) }).await);
        assert!(!has_reload(&mut subscriber).await);
    });
}

#[test]
fn subscribers_keep_their_own_pace_and_get_no_earlier_signal() {
    alone(async || {
        let (mut quick, mut slow) = (reloads().unwrap(), reloads().unwrap());
        hang_up().await;
        let mut late = reloads().unwrap();
        assert!(!has_reload(&mut late).await);
        let _held = slow.recv().await;
        assert!(has_reload(&mut quick).await);
        hang_up().await;
        assert!(has_reload(&mut quick).await);
        assert!(has_reload(&mut late).await);
    });
}
