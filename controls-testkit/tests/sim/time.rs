use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use controls_testkit::{Instant, Sim};
use futures::channel::oneshot;
use futures::poll;

use crate::{SECOND, panic_message};

fn spawn_sleeper(sim: &Sim, duration: Duration) {
    sim.runtime().spawn(sim.runtime().sleep(duration));
}

#[test]
fn advance_runs_each_timer_at_its_own_time_up_to_and_including_the_end() {
    let sim = Sim::new(0);
    let (runtime, (sender, times)) = (sim.runtime(), std::sync::mpsc::channel());
    sim.runtime().spawn(async move {
        loop {
            runtime.sleep(2 * SECOND).await;
            sender.send(runtime.now() - Instant::ORIGIN).unwrap();
        }
    });
    sim.advance(4 * SECOND);
    assert_eq!(Vec::from_iter(times.try_iter()), [2 * SECOND, 4 * SECOND]);
    sim.advance(SECOND);
    assert_eq!((sim.elapsed(), times.try_iter().count()), (5 * SECOND, 0));
}

#[test]
fn advancing_for_ever_stops_at_the_last_timer() {
    let sim = Sim::new(0);
    spawn_sleeper(&sim, SECOND);
    spawn_sleeper(&sim, Duration::MAX);
    sim.advance(Duration::MAX);
    assert_eq!((sim.elapsed(), sim.live_tasks()), (SECOND, 1));
}

#[test]
fn advance_works_inside_block_on() {
    let sim = Sim::new(0);
    spawn_sleeper(&sim, SECOND);
    sim.block_on(async {
        let mut own = sim.runtime().sleep(SECOND);
        assert!(poll!(&mut own).is_pending());
        sim.advance(3 * SECOND);
        assert_eq!(sim.live_tasks(), 0);
        own.await;
    });
    assert_eq!(sim.elapsed(), 3 * SECOND);
}

#[test]
fn the_main_future_keeps_its_wake_while_a_task_advances() {
    for seed in 0..8 {
        let sim = Arc::new(Sim::new(seed));
        let (inner, (sender, receiver)) = (sim.clone(), oneshot::channel());
        sim.runtime().spawn(async move {
            sender.send(()).unwrap();
            inner.advance(SECOND);
        });
        sim.block_on(receiver).unwrap();
        assert_eq!(sim.elapsed(), SECOND);
    }
}

#[test]
fn time_stands_still_while_anything_can_run() {
    let sim = Sim::new(0);
    spawn_sleeper(&sim, Duration::from_nanos(1));
    sim.block_on(async {
        for _ in 0..100 {
            sim.runtime().sleep(Duration::ZERO).await;
        }
    });
    assert_eq!((sim.elapsed(), sim.live_tasks()), (Duration::ZERO, 1));
}

#[test]
fn dropped_and_reset_timers_do_not_move_time() {
    let sim = Sim::new(0);
    let runtime = sim.runtime();
    let message = panic_message(|| {
        sim.block_on(async {
            assert!(poll!(runtime.sleep(SECOND)).is_pending());
            let mut timer = runtime.clock().timer(runtime.now() + SECOND);
            assert!(poll!(&mut timer).is_pending());
            timer.as_mut().reset(Instant::NEVER);
            pending().await
        })
    });
    assert!(message.starts_with("deadlock"), "{message}");
    assert_eq!(sim.elapsed(), Duration::ZERO);
}
