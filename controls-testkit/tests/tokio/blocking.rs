use std::time::Duration;

use controls_testkit::{FindingKind, Sim};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::{MILLISECOND, SECOND, on_tokio};

#[test]
fn time_stands_still_while_blocking_work_runs() {
    let sim = Sim::on_tokio(1);
    let work = spawn_blocking(|| std::thread::sleep(50 * MILLISECOND));
    sim.block_on(timeout(MILLISECOND, work)).unwrap().unwrap();
    assert_eq!(sim.elapsed(), Duration::ZERO);
}

#[test]
fn blocking_work_may_wait_for_a_task() {
    on_tokio().seeds(8).run(|sim| {
        let ((ask, asked), (answer, answered)) = (oneshot::channel(), oneshot::channel());
        let work = spawn_blocking(|| {
            ask.send(6).unwrap();
            answered.blocking_recv()
        });
        tokio::spawn(async { answer.send(asked.await.unwrap() + 1) });
        assert_eq!(sim.block_on(timeout(SECOND, work)).unwrap().unwrap(), Ok(7));
    });
}

#[test]
fn files_can_be_read() {
    on_tokio().run(|sim| {
        let manifest = sim.block_on(timeout(SECOND, tokio::fs::read_to_string("Cargo.toml")));
        assert!(manifest.unwrap().unwrap().contains("controls-testkit"));
    });
}

#[test]
fn a_panic_on_a_blocking_thread_fails_the_search() {
    let finding = on_tokio().find(|_| drop(spawn_blocking(|| panic!("on a thread"))));
    assert_eq!(finding.unwrap_err().message(), "on a thread");
}

#[test]
fn blocking_work_that_waits_for_a_timer_is_diagnosed_once() {
    let mut runs = 0;
    let found = on_tokio().find(|sim| {
        runs += 1;
        let (done, is_done) = oneshot::channel();
        spawn_blocking(|| is_done.blocking_recv());
        sim.block_on(sleep(SECOND));
        done.send(()).unwrap();
    });
    assert_eq!(runs, 1);
    let finding = found.unwrap_err();
    assert_eq!(finding.kind(), FindingKind::Deadlock);
    assert!(finding.message().contains("`spawn_blocking`"), "{finding}");
}

#[test]
fn a_blocking_unit_works_while_time_stands_still_and_waits_in_virtual_time() {
    use controls_tokio::{Controller, Service, blocking};

    on_tokio().seeds(32).run(|sim| {
        let (app, (sample, samples)) = (
            Controller::new(controls_tokio::runtime()),
            std::sync::mpsc::channel(),
        );
        let sampler = blocking(move |cx| {
            while !cx.wait_for_cancel_timeout(SECOND) {
                sample.send(())?;
            }
            std::thread::sleep(2 * MILLISECOND);
            Ok(())
        });
        app.register(Service::new("sampler", sampler)).unwrap();
        app.start().unwrap();
        sim.advance(5 * SECOND + MILLISECOND);
        assert_eq!(samples.try_iter().count(), 5);
        let outcome = sim.stop_anywhere(2 * SECOND, &app);
        assert!(outcome.is_clean(), "{outcome}");
    });
}
