use std::future::pending;
use std::time::Duration;

use controls_testkit::Sim;
use tokio::time::{Instant, sleep, timeout};

use crate::{HOUR, MILLISECOND, SECOND};

#[test]
fn both_clocks_move_together_whichever_has_the_timer() {
    let sim = Sim::on_tokio(1);
    let start = Instant::now();
    sim.block_on(sleep(HOUR));
    sim.block_on(sim.runtime().sleep(SECOND));
    sim.advance(MILLISECOND);
    sim.block_on(tokio::time::advance(HOUR));
    let expected = 2 * HOUR + SECOND + MILLISECOND;
    assert_eq!((sim.elapsed(), start.elapsed()), (expected, expected));
}

#[test]
fn timers_of_both_kinds_fire_in_order_and_on_time() {
    let sim = Sim::on_tokio(1);
    let (fired, mut times) = tokio::sync::mpsc::unbounded_channel();
    let delays = [1, 63, 64, 65, 4_096, 5_000, 300_001, 86_400_000].map(Duration::from_millis);
    for (nth, delay) in delays.into_iter().enumerate() {
        let (fired, runtime) = (fired.clone(), sim.runtime());
        let start = runtime.now();
        tokio::spawn(async move {
            match nth % 2 {
                0 => sleep(delay).await,
                _ => runtime.sleep(delay).await,
            }
            fired.send(runtime.now() - start).unwrap();
        });
    }
    sim.advance(24 * HOUR);
    assert_eq!(delays.map(|_| times.try_recv().unwrap()), delays);
}

#[test]
fn advance_stops_short_of_a_later_timer() {
    let sim = Sim::on_tokio(1);
    let task = tokio::spawn(sleep(SECOND));
    sim.advance(SECOND - MILLISECOND);
    assert!(!task.is_finished());
    sim.run_until_idle();
    assert_eq!(sim.elapsed(), SECOND - MILLISECOND);
    sim.advance(MILLISECOND);
    assert!(task.is_finished());
}

#[test]
fn a_part_of_a_millisecond_is_rounded_up() {
    let sim = Sim::on_tokio(1);
    sim.block_on(sim.runtime().sleep(Duration::from_micros(1_200)));
    assert_eq!(sim.elapsed(), 2 * MILLISECOND);
}

#[test]
fn advancing_without_limit_ends_at_the_last_timer() {
    let sim = Sim::on_tokio(1).time_limit(2 * HOUR);
    tokio::spawn(sleep(HOUR));
    tokio::spawn(pending::<()>());
    sim.advance(Duration::MAX);
    assert_eq!(sim.elapsed(), HOUR);
    sim.block_on(sleep(SECOND));
    assert_eq!(sim.elapsed(), HOUR + SECOND);
}

#[test]
fn a_timer_beyond_tokios_wheel_fires() {
    let sim = Sim::on_tokio(1);
    let century = 100 * 365 * 24 * HOUR;
    sim.block_on(sim.runtime().sleep(century));
    assert_eq!(sim.elapsed(), century);
}

#[test]
fn a_future_in_block_on_may_advance() {
    let sim = Sim::on_tokio(1);
    sim.block_on(async {
        let task = tokio::spawn(sleep(SECOND));
        sim.advance(HOUR);
        assert!(task.is_finished());
        sleep(SECOND).await;
    });
    assert_eq!(sim.elapsed(), HOUR + SECOND);
}

#[test]
fn manual_time_waits_for_a_thread() {
    let sim = Sim::on_tokio(1).manual_time(60 * SECOND);
    let (sender, answer) = tokio::sync::oneshot::channel();
    let waiting = tokio::spawn(timeout(MILLISECOND, answer));
    sim.run_until_idle();
    std::thread::spawn(move || {
        std::thread::sleep(20 * MILLISECOND);
        sender.send(7)
    });
    assert_eq!(sim.block_on(waiting).unwrap(), Ok(Ok(7)));
    assert_eq!(sim.elapsed(), Duration::ZERO);
}
