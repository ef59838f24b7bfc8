//! When jobs run while the clock is left alone.

use std::collections::BTreeSet;

use crate::support::*;

fn berlin(expression: &str) -> Schedule {
    Schedule::cron(expression, "Europe/Berlin").unwrap()
}

#[test]
fn no_job_runs_at_the_start_a_restart_or_a_resume() {
    let w = World::at("2027-01-01 02:30");
    w.schedule(nightly());
    assert_eq!(w.status().next_turn, Some(Instant::ORIGIN + DAY));
    w.jobs.restart("a").unwrap();
    w.sim.advance(HOUR);
    w.sim.block_on(w.jobs.pause("a", SECOND)).unwrap();
    assert_eq!(w.status().next_turn, None);
    w.sim.advance(DAY);
    w.jobs.resume("a").unwrap();
    w.sim.advance(DAY);
    w.assert_starts(&["2027-01-03 02:30"]);
    assert_eq!(w.status().missed_turns, 1);
}

#[test]
fn a_fixed_time_runs_once_on_the_days_that_the_clocks_change() {
    for (start, turns) in [
        ("2027-03-27 14:00", ["2027-03-28 01:00", "2027-03-28 12:30"]),
        ("2027-10-30 14:00", ["2027-10-31 00:30", "2027-10-31 13:30"]),
    ] {
        let w = World::at(start);
        w.schedule(berlin("30 2,14 * * *"));
        w.sim.advance(DAY);
        w.assert_starts(&turns);
    }
}

#[test]
fn a_year_of_nightly_jobs_needs_few_steps() {
    for sim in [
        Sim::new(1),
        #[cfg(feature = "tokio")]
        Sim::on_tokio(1),
    ] {
        let w = World::on(sim.wall_clock(utc("2027-01-01 00:00")), Sim::runtime);
        w.schedule(berlin("30 2 * * *"));
        let began = std::time::Instant::now();
        w.sim.advance(365 * DAY);
        println!("a year took {:?}", began.elapsed());
        assert_eq!((w.take_starts().len(), w.status().missed_turns), (365, 0));
        assert_eq!(w.sim.wall_time(), utc("2028-01-01 00:00"));
        assert!(w.sim.block_on(w.jobs.stop(SECOND)).is_clean());
        w.sim.assert_nothing_left();
    }
}

#[test]
fn one_job_makes_up_for_the_turns_since_the_last_run() {
    for (last_run, starts, missed) in [
        (
            "2027-01-02 02:30:01",
            &["2027-01-05 12:00", "2027-01-06 02:30"][..],
            2,
        ),
        ("2027-01-05 02:30", &["2027-01-06 02:30"], 0),
        ("2027-01-06 02:30", &[], 0),
    ] {
        let w = World::at("2027-01-05 12:00");
        w.schedule(nightly().catch_up(utc(last_run)));
        w.sim.advance(DAY);
        w.assert_starts(starts);
        assert_eq!(w.status().missed_turns, missed);
    }
}

#[test]
fn a_random_delay_keeps_replicas_apart() {
    for (schedule, from) in [
        (nightly(), "2027-01-01 02:30"),
        (
            nightly().catch_up(utc("2026-12-30 12:00")),
            "2027-01-01 00:00",
        ),
    ] {
        let w = World::at("2027-01-01 00:00");
        for replica in 0..20 {
            let schedule = schedule.clone().random_delay(10 * MINUTE);
            w.attach(Child::scheduled(
                replica.to_string(),
                schedule,
                w.job(SECOND, 0),
            ));
        }
        w.sim
            .advance(utc(from).duration_since(w.sim.wall_time()).unwrap() + 10 * MINUTE);
        let starts = BTreeSet::from_iter(w.take_starts());
        assert!(starts.len() == 20 && starts.iter().all(|start| *start >= utc(from)));
    }
}

#[test]
fn a_delay_that_is_longer_than_the_interval_loses_no_turn() {
    let w = World::at("2027-01-01 00:00");
    w.schedule(cron("* * * * *").random_delay(HOUR));
    w.sim.advance(3 * HOUR);
    let starts = w.take_starts();
    assert!(starts.len() >= 120 && starts.windows(2).all(|pair| pair[0] + MINUTE == pair[1]));
}

#[test]
fn every_can_wait_a_period_and_still_retries_at_once() {
    let w = World::at("2027-01-01 00:00");
    let policy = RestartPolicy::on_failure()
        .backoff(MINUTE, MINUTE)
        .jitter(0.0);
    w.attach(
        Child::every("a", HOUR, w.job(Duration::ZERO, 1))
            .delay_first_job()
            .restart(policy),
    );
    assert_eq!(w.status().next_turn, Some(Instant::ORIGIN + HOUR));
    w.sim.advance(3 * HOUR);
    w.assert_starts(&["2027-01-01 01:00", "2027-01-01 01:01", "2027-01-01 02:01"]);
    let refused = w
        .jobs
        .attach(Child::new("b", w.job(SECOND, 0)).delay_first_job());
    assert!(refused.unwrap_err().to_string().contains("`every`"));
}

#[test]
fn a_job_can_be_run_now_and_the_turns_stay() {
    for is_scheduled in [true, false] {
        let w = World::at("2027-01-01 00:00");
        w.attach(match is_scheduled {
            true => Child::scheduled("a", cron("@hourly"), w.job(MINUTE, 0)),
            false => Child::every("a", HOUR, w.job(MINUTE, 0)).delay_first_job(),
        });
        w.sim.advance(10 * MINUTE);
        for _ in 0..3 {
            w.jobs.run_now("a").unwrap();
            w.sim.run_until_idle();
        }
        w.sim.advance(HOUR);
        w.assert_starts(&["2027-01-01 00:10", "2027-01-01 00:11", "2027-01-01 01:00"]);
        assert_eq!((w.status().missed_turns, w.status().restarts), (0, 0));
    }
}

#[test]
fn run_now_needs_a_unit_with_jobs() {
    let w = World::at("2027-01-01 00:00");
    w.attach(Child::new("a", w.job(HOUR, 0)));
    assert!(matches!(
        w.jobs.run_now("a"),
        Err(Error::NotPeriodic { .. })
    ));
    assert!(matches!(
        w.jobs.run_now("b"),
        Err(Error::UnknownName { .. })
    ));
}

#[test]
fn a_service_is_ready_before_its_first_turn() {
    let w = World::at("2027-01-01 00:00");
    let app = Controller::new(w.sim.runtime());
    app.register(Service::scheduled("a", nightly(), w.job(SECOND, 0)))
        .unwrap();
    app.register(Service::every("b", 2 * DAY, w.job(SECOND, 0)).delay_first_job())
        .unwrap();
    app.start().unwrap();
    w.sim.block_on(app.ready()).unwrap();
    app.run_now("a").unwrap();
    w.sim.advance(DAY);
    w.assert_starts(&["2027-01-01 00:00", "2027-01-01 02:30"]);
    app.stop();
    assert!(w.sim.block_on(app.wait()).is_clean());
}
