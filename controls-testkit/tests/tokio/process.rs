//! An application that gets its runtime from the adapter and calls `run`.

use controls_testkit::{Cause, Sim};
use controls_tokio::{Controller, Outcome, Service};

use crate::{SECOND, on_tokio};

async fn application() -> Outcome {
    controls_tokio::catch_signals();
    let app = Controller::new(controls_tokio::runtime());
    let worker = Service::new("worker", |cx| async move {
        cx.cancelled().await;
        tokio::time::sleep(SECOND).await;
        Ok(())
    });
    app.register(worker).unwrap();
    controls_tokio::run(app).await
}

#[test]
fn sigterm_stops_it_whether_or_not_run_has_been_called() {
    on_tokio().run(|sim| {
        let process = tokio::spawn(application());
        sim.anywhere(SECOND, "SIGTERM", || sim.sigterm());
        let outcome = sim.block_on(process).unwrap();
        assert!(outcome.is_clean(), "{outcome}");
        assert!(matches!(outcome.cause(), Cause::Signal(15)), "{outcome}");
    });
    // `run` starts these threads when it takes over the real process.
    #[cfg(target_os = "linux")]
    for thread in std::fs::read_dir("/proc/self/task").unwrap() {
        let name = std::fs::read_to_string(thread.unwrap().path().join("comm"));
        assert!(!name.is_ok_and(|name| name.starts_with("controls-exit")));
    }
}

#[test]
fn its_units_are_in_the_history() {
    let sim = Sim::on_tokio(1);
    tokio::spawn(application());
    sim.advance(SECOND);
    assert_eq!(sim.history().live_units(), ["worker"]);
}

#[test]
fn another_tokio_runtime_is_not_simulated() {
    let sim = Sim::on_tokio(1);
    let other = tokio::runtime::Runtime::new().unwrap();
    let (ran, has_run) = std::sync::mpsc::channel();
    controls_tokio::runtime_on(other.handle().clone()).spawn(async move { ran.send(()).unwrap() });
    has_run.recv_timeout(60 * SECOND).unwrap();
    assert_eq!(sim.live_tasks(), 0);
}
