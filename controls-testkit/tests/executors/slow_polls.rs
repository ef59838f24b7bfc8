//! Runs that hold their thread for a while, which virtual time cannot show.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::support::*;

#[test]
fn the_subtask_of_a_run_that_fails_after_a_long_poll_is_dropped_unpolled() {
    on_foreign_thread(|| {
        let (pool, (ran, runs)) = (Pool::tokio(1), mpsc::channel());
        let app = Controller::new(pool.runtime.clone());
        let run = |cx: Context| async move {
            cx.spawn(async move { ran.send(()) });
            thread::sleep(BRIEF);
            Err("down".into())
        };
        app.register(Service::once("a", run)).unwrap();
        app.start().unwrap();
        assert_eq!(runs.iter().count(), 0);
    });
}

#[test]
fn the_first_probe_comes_an_interval_after_the_first_poll() {
    on_foreign_thread(|| {
        let (pool, (probed, probes)) = (Pool::tokio(1), mpsc::channel());
        let sup = started(&pool.runtime);
        let is_connected = Arc::new(AtomicBool::new(false));
        let connected = is_connected.clone();
        let run = move |cx: Context| {
            let connected = connected.clone();
            async move {
                thread::sleep(6 * BRIEF);
                cx.runtime().yield_now().await;
                connected.store(true, SeqCst);
                serve(cx).await
            }
        };
        let child = Child::new("a", run).status(move || {
            _ = probed.send(is_connected.load(SeqCst));
            Ok(())
        });
        let policy = RestartPolicy::on_failure().health_threshold(1, 5 * BRIEF);
        sup.attach(child.restart(policy)).unwrap();
        assert_eq!(probes.recv(), Ok(true));
    });
}
