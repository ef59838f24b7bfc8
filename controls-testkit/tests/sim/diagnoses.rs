use std::future::pending;
use std::time::Duration;

use controls_testkit::{Child, Runtime, Sim, Supervisor, Task};
use futures::channel::{mpsc, oneshot};
use futures::{SinkExt, StreamExt};
use futures_lite::future::{or, yield_now};

use crate::{SECOND, panic_message};

async fn yield_times(times: usize) {
    for _ in 0..times {
        yield_now().await;
    }
}

#[test]
fn a_livelock_in_advance_names_the_tasks_that_wake_each_other_and_no_others() {
    let sim = Sim::new(0);
    let ((mut to_ping, pings), (to_pong, pongs)) = (mpsc::channel(1), mpsc::channel(1));
    to_ping.try_send(()).unwrap();
    for (name, mut inbox, mut outbox) in [("ping", pings, to_pong), ("pong", pongs, to_ping)] {
        sim.runtime().spawn_task(Task::new(name, async move {
            while inbox.next().await.is_some() {
                outbox.send(()).await.unwrap();
            }
        }));
    }
    sim.runtime().spawn_task(Task::new("bystander", pending()));
    let message = panic_message(|| sim.advance(SECOND));
    assert!(message.starts_with("livelock"), "{message}");
    assert!(message.ends_with("ready:\n  ping\n  pong"), "{message}");
}

#[test]
fn a_livelock_of_the_main_future_or_of_ever_new_tasks_is_found() {
    fn respawn(runtime: Runtime) {
        let task = Task::new("phoenix", {
            let runtime = runtime.clone();
            async { respawn(runtime) }
        });
        runtime.spawn_task(task);
    }
    let sim = Sim::new(0).livelock_polls(100);
    let message = panic_message(|| sim.block_on(yield_times(usize::MAX)));
    assert!(message.ends_with("the future in block_on"), "{message}");
    respawn(sim.runtime());
    assert!(panic_message(|| sim.run_until_idle()).ends_with("phoenix"));
}

#[test]
fn a_big_honest_run_at_one_instant_is_no_livelock() {
    let sim = Sim::new(0);
    (0..10_000).for_each(|_| sim.runtime().spawn(yield_times(150)));
    sim.run_until_idle();
    assert_eq!((sim.live_tasks(), sim.elapsed()), (0, Duration::ZERO));
}

#[test]
fn polls_at_different_times_do_not_add_up_to_a_livelock() {
    let sim = Sim::new(0).livelock_polls(100);
    sim.block_on(async {
        for _ in 0..5_000 {
            sim.runtime().sleep(SECOND).await;
        }
    });
    assert_eq!(sim.elapsed(), 5_000 * SECOND);
}

#[test]
fn the_time_limit_may_be_reached_but_not_passed() {
    let sim = Sim::new(0).time_limit(5 * SECOND);
    let sleeper = Task::new("the sleeper", sim.runtime().sleep(6 * SECOND));
    sim.runtime().spawn_task(sleeper);
    sim.advance(5 * SECOND);
    let message = panic_message(|| sim.block_on(pending()));
    assert!(
        message.contains("of 5s. Alive:\n  the sleeper"),
        "{message}"
    );
    assert!(panic_message(|| sim.advance(SECOND / 2)).starts_with("out of time"));
    assert_eq!(sim.elapsed(), 5 * SECOND);
}

#[test]
fn units_left_alive_are_named() {
    let sim = Sim::recording(0);
    let feeds = Supervisor::new(sim.runtime());
    feeds.attach(Child::new("feed", |_| pending())).unwrap();
    feeds.start().unwrap();
    let message = panic_message(|| sim.assert_nothing_left());
    assert!(message.ends_with("units among them: feed"), "{message}");
    sim.block_on(feeds.stop(SECOND));
    sim.assert_nothing_left();
}

#[test]
fn with_manual_time_no_timeout_fires_while_a_real_thread_works() {
    let sim = Sim::new(0).manual_time(60 * SECOND);
    let (sender, answer) = oneshot::channel();
    let worker = std::thread::spawn(|| {
        std::thread::sleep(Duration::from_millis(50));
        sender.send(42).unwrap();
    });
    let timeout = async {
        sim.runtime().sleep(100 * SECOND).await;
        None
    };
    assert_eq!(
        sim.block_on(or(timeout, async { answer.await.ok() })),
        Some(42)
    );
    assert_eq!(sim.elapsed(), Duration::ZERO);
    worker.join().unwrap();
}

#[test]
fn with_manual_time_a_wait_that_no_thread_ends_is_a_deadlock() {
    let sim = Sim::new(0).manual_time(Duration::from_millis(10));
    let message = panic_message(|| sim.block_on(sim.runtime().sleep(SECOND)));
    assert!(message.contains("time moves only by hand"), "{message}");
}
