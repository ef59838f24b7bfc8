//! Suspends, clocks that are set, and clocks that offer less than the simulation's.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// An adapter that was written before there were schedules.
#[derive(Clone)]
struct Minimal(Runtime);

impl Spawner for Minimal {
    fn spawn(&self, task: Task) {
        self.0.spawn_task(task);
    }
}

impl Clock for Minimal {
    fn now(&self) -> Instant {
        self.0.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }
}

/// Like a real clock, it does not tell of its jumps. It counts its readings.
struct Silent(Runtime, Arc<AtomicUsize>);

impl Clock for Silent {
    fn now(&self) -> Instant {
        self.0.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }

    fn wall_clock(&self) -> Option<SystemTime> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.clock().wall_clock()
    }
}

fn silent(time: &str, readings: Arc<AtomicUsize>) -> World {
    World::on(Sim::new(1).wall_clock(utc(time)), |sim| {
        Runtime::new(Minimal(sim.runtime()), Silent(sim.runtime(), readings))
    })
}

fn on_both_clocks(time: &str) -> [World; 2] {
    [World::at(time), silent(time, Arc::default())]
}

#[test]
fn turns_during_a_suspend_are_skipped_and_counted() {
    for w in on_both_clocks("2027-01-01 00:00") {
        w.schedule(nightly());
        w.jump_to("2027-01-03 12:00");
        w.sim.advance(DAY);
        w.assert_starts(&["2027-01-04 02:30"]);
        assert_eq!(w.status().missed_turns, 3);
    }
}

#[test]
fn a_turn_beside_a_jump_is_at_most_a_minute_late() {
    for time in ["2027-01-01 02:29:59", "2027-01-01 02:30:20"] {
        for w in on_both_clocks("2027-01-01 00:00") {
            // This puts the owner's timer to sleep before the owner knows of any schedule.
            w.attach(Child::every("b", HOUR, |_| async { Ok(()) }));
            w.schedule(nightly());
            w.jump_to(time);
            w.sim.advance(HOUR);
            let starts = w.take_starts();
            assert_eq!(starts.len(), 1);
            assert!(starts[0].duration_since(utc("2027-01-01 02:30")).unwrap() <= MINUTE);
        }
    }
}

#[test]
fn a_suspend_is_made_up_by_choice() {
    let w = World::at("2027-01-01 00:00");
    w.schedule(nightly().catch_up(w.sim.wall_time()));
    w.jump_to("2027-01-03 12:00");
    w.sim.advance(DAY);
    w.assert_starts(&["2027-01-03 12:00", "2027-01-04 02:30"]);
    assert_eq!(w.status().missed_turns, 2);
}

#[test]
fn a_clock_that_is_set_back_repeats_no_turn() {
    for w in on_both_clocks("2027-01-01 00:00") {
        w.schedule(nightly());
        w.sim.advance(10 * DAY);
        assert_eq!(w.take_starts().len(), 10);
        w.jump_to("2027-01-01 00:00");
        w.sim.advance(11 * DAY);
        w.assert_starts(&["2027-01-11 02:30"]);
    }
}

#[test]
fn a_clock_that_is_set_back_just_before_a_turn_starts_no_job_early() {
    for w in on_both_clocks("2027-01-01 02:29:50") {
        w.schedule(nightly());
        w.jump_to("2027-01-01 01:00");
        w.sim.advance(2 * HOUR);
        w.assert_starts(&["2027-01-01 02:30"]);
    }
}

#[test]
fn jobs_go_on_after_a_clock_that_was_years_ahead_is_corrected() {
    for w in on_both_clocks("2027-01-01 00:00") {
        w.schedule(nightly());
        w.sim.advance(5 * DAY);
        w.jump_to("2099-01-01 00:00");
        w.sim.advance(5 * DAY);
        assert_eq!(
            (w.take_starts().len(), w.status().missed_turns),
            (10, 1_000)
        );
        w.jump_to("2027-01-05 00:00");
        w.sim.advance(2 * DAY);
        w.assert_starts(&["2027-01-06 02:30"]);
    }
}

#[test]
fn a_time_outside_the_calendar_does_no_harm() {
    let w = World::at("2027-01-01 00:00");
    w.schedule(nightly());
    for time in ["1960-01-01 00:00", "9000-01-01 00:00", "2040-01-01 00:00"] {
        w.jump_to(time);
    }
    w.sim.advance(DAY);
    w.assert_starts(&["2040-01-01 02:30"]);
}

#[test]
fn a_jump_reaches_every_child_and_idle_ones_share_one_check() {
    let readings = Arc::new(AtomicUsize::new(0));
    let (w, schedule) = (silent("2027-01-01 00:00", readings.clone()), nightly());
    w.attach(Child::every("b", DAY, |_| async { Ok(()) }));
    w.sim.advance(MINUTE);
    assert_eq!(readings.load(Ordering::Relaxed), 0);
    for n in 0..2_000 {
        w.attach(Child::scheduled(
            n.to_string(),
            schedule.clone(),
            w.job(SECOND, 0),
        ));
    }
    readings.store(0, Ordering::Relaxed);
    w.sim.advance(HOUR);
    assert_eq!(readings.load(Ordering::Relaxed), 120);
    w.jump_to("2027-01-01 02:29");
    w.sim.advance(MINUTE);
    w.assert_starts(&["2027-01-01 02:30"; 2_000]);
}

#[test]
fn a_clock_with_no_time_of_day_fails_the_unit_with_the_cause() {
    let w = World::on(Sim::new(1), |sim| {
        Runtime::new(Minimal(sim.runtime()), Minimal(sim.runtime()))
    });
    w.schedule(nightly());
    assert_eq!(w.status().state, ChildState::Failed);
    assert!(
        w.status()
            .last_error
            .unwrap()
            .to_string()
            .contains("Clock::wall_clock")
    );
}

#[tokio::test(start_paused = true)]
async fn the_wall_clock_follows_tokios_paused_one() {
    let (jobs, count) = (
        Supervisor::new(controls_tokio::runtime()),
        Arc::new(AtomicUsize::new(0)),
    );
    let counted = count.clone();
    let job = move |_| {
        counted.fetch_add(1, Ordering::Relaxed);
        async { Ok(()) }
    };
    jobs.attach(Child::scheduled("a", cron("@hourly"), job))
        .unwrap();
    jobs.start().unwrap();
    tokio::time::sleep(DAY).await;
    // A turn may fall on the very end of the day.
    assert!((23..=24).contains(&count.load(Ordering::Relaxed)));
    assert!(jobs.stop(SECOND).await.is_clean());
}

#[test]
fn smol_gives_the_wall_clock() {
    let before = SystemTime::now();
    let time = controls_smol::runtime().clock().wall_clock().unwrap();
    assert!((before..before + MINUTE).contains(&time));
}
