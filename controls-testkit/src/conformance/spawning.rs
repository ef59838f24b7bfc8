use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::thread;

use controls_core::Runtime;
use futures_channel::{mpsc, oneshot};
use futures_lite::StreamExt;
use futures_lite::future::yield_now;

use super::check::{Checked, TICK, require};
use super::timing::{fires_at, wait_a_tick};

const DROPPED_EARLY: &str = "a task was dropped before its end";

pub(super) async fn tasks_run(runtime: &Runtime) -> Checked {
    const TASKS: usize = 100;
    let (sender, ended) = mpsc::unbounded();
    for _ in 0..TASKS {
        let (inner, sender) = (runtime.clone(), sender.clone());
        runtime.spawn(async move {
            yield_now().await;
            inner.spawn(async move {
                let _ = sender.unbounded_send(());
            });
        });
    }
    drop(sender);
    require(ended.take(TASKS).count().await == TASKS, DROPPED_EARLY)
}

pub(super) async fn spawn_does_not_poll(runtime: &Runtime) -> Checked {
    let has_returned = Arc::new(AtomicBool::new(false));
    let (seen, caller) = (has_returned.clone(), thread::current().id());
    let (sender, was_inside) = oneshot::channel();
    runtime.spawn(async move {
        let _ = sender.send(thread::current().id() == caller && !seen.load(Ordering::Relaxed));
    });
    has_returned.store(true, Ordering::Relaxed);
    let was_inside = was_inside.await.map_err(|_| DROPPED_EARLY)?;
    require(!was_inside, "the task ran inside the call")
}

pub(super) async fn ended_tasks_are_dropped(runtime: &Runtime) -> Checked {
    let (sender, dropped) = oneshot::channel::<()>();
    // Unlike an async block, this future keeps what it captured until it is dropped.
    runtime.spawn(poll_fn(move |_| {
        let _held = &sender;
        Poll::Ready(())
    }));
    let _ = dropped.await;
    Ok(())
}

pub(super) async fn works_from_any_thread(runtime: &Runtime) -> Checked {
    // After this a virtual clock differs from the real one, so a thread that reads the wrong one
    // shows.
    wait_a_tick(runtime).await;
    let (sender, ran) = oneshot::channel();
    let from_outside = || {
        runtime.spawn(async move {
            let _ = sender.send(());
        });
        let now = runtime.now();
        let mut timer = runtime.clock().timer(now);
        timer.as_mut().reset(now + TICK);
        (now, timer)
    };
    let before = runtime.now();
    let joined = thread::scope(|scope| scope.spawn(from_outside).join());
    let (now, mut timer) = joined.map_err(|_| "a call from a plain thread panicked")?;
    let is_same_clock = (before..=runtime.now()).contains(&now);
    require(is_same_clock, "a plain thread read another time")?;
    ran.await.map_err(|_| DROPPED_EARLY)?;
    fires_at(runtime, &mut timer, now + TICK).await
}
