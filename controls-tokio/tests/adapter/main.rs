//! The adapter on real tokio runtimes.

use std::cell::RefCell;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use controls_testkit::conformance::{self, Violation};
use controls_tokio::{Instant, Runtime, runtime, runtime_on};
use tokio::runtime::Builder;

const HOUR: Duration = Duration::from_secs(3600);

fn current_thread() -> tokio::runtime::Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn multi_thread_conforms() -> Result<(), Violation> {
    conformance::run(&runtime()).await
}

#[tokio::test]
async fn current_thread_conforms() -> Result<(), Violation> {
    conformance::run(&runtime()).await
}

#[tokio::test(start_paused = true)]
async fn a_paused_runtime_conforms() -> Result<(), Violation> {
    conformance::run(&runtime()).await
}

#[tokio::test(start_paused = true)]
async fn two_runtimes_tell_the_same_paused_time_on_any_thread() {
    let first = runtime();
    let start = first.now();
    first.sleep(HOUR).await;
    let second = runtime();
    let read_in_another_runtime = move || current_thread().block_on(async { second.now() });
    let end = std::thread::spawn(read_in_another_runtime).join().unwrap();
    assert_eq!(end - start, HOUR);
}

#[tokio::test(start_paused = true)]
async fn a_timer_centuries_away_does_not_fire_early() {
    let timer = runtime().clock().timer(Instant::from_nanos(u64::MAX - 1));
    assert!(tokio::time::timeout(24 * HOUR, timer).await.is_err());
}

#[test]
#[should_panic(expected = "enable_time")]
fn a_runtime_without_timers_is_refused_at_once() {
    let tokio = Builder::new_current_thread().build().unwrap();
    runtime_on(tokio.handle().clone());
}

#[test]
fn a_closed_runtime_drops_tasks_and_still_makes_timers() {
    for tokio in [current_thread(), tokio::runtime::Runtime::new().unwrap()] {
        let handle = tokio.handle().clone();
        drop(tokio);
        let runtime = runtime_on(handle);
        let mut timer = runtime.clock().timer(runtime.now() + HOUR);
        timer.as_mut().reset(runtime.now());

        let token = Arc::new(());
        let held = token.clone();
        runtime.spawn(async move {
            let _held = held;
            pending().await
        });
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

#[test]
fn the_clock_can_be_read_while_a_thread_ends() {
    struct ReadsWhenDropped(Runtime, std::sync::mpsc::Sender<Instant>);
    impl Drop for ReadsWhenDropped {
        fn drop(&mut self) {
            self.1.send(self.0.now()).unwrap();
        }
    }
    thread_local!(static READER: RefCell<Option<ReadsWhenDropped>> = const { RefCell::new(None) });

    let tokio = current_thread();
    let runtime = runtime_on(tokio.handle().clone());
    let (sender, last_read) = std::sync::mpsc::channel();
    let first_read = std::thread::spawn(move || {
        // Set before tokio's own thread-local, so that it is dropped after it.
        READER.set(Some(ReadsWhenDropped(runtime.clone(), sender)));
        runtime.now()
    });
    assert!(first_read.join().unwrap() <= last_read.recv().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_token_is_cancelled_with_its_run_however_that_ends() {
    use controls_tokio::{Child, ContextExt, Supervisor};

    let (pool, (send, mut tokens)) = (
        Supervisor::new(runtime()),
        tokio::sync::mpsc::unbounded_channel(),
    );
    for name in ["stopped", "fails"] {
        let child = Child::with(
            name,
            send.clone(),
            async |cx: controls_tokio::Context, send| {
                let token = cx.cancellation_token();
                send.send(token.clone()).unwrap();
                if cx.name() == "fails" {
                    return Err("no");
                }
                token.cancelled().await;
                Ok(())
            },
        );
        pool.attach(child).unwrap();
    }
    pool.start().unwrap();
    tokio::time::sleep(HOUR).await;
    let tokens = [tokens.recv().await.unwrap(), tokens.recv().await.unwrap()];
    assert_eq!(
        tokens.iter().filter(|token| token.is_cancelled()).count(),
        1
    );
    assert!(pool.stop(HOUR).await.is_clean());
    assert!(tokens.iter().all(|token| token.is_cancelled()));
}
