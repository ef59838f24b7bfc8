//! The rules that scheduled jobs share with `every`.

use crate::support::*;

fn hourly(w: &World, length: Duration, failures: usize) -> Child {
    Child::scheduled("a", cron("@hourly"), w.job(length, failures))
}

#[test]
fn failed_jobs_wait_for_their_next_turn_and_two_are_trouble() {
    let w = World::at("2027-01-01 00:30");
    w.attach(hourly(&w, SECOND, 2));
    for in_trouble in [false, true, false] {
        w.sim.advance(HOUR);
        assert_eq!(
            (w.status().in_trouble, w.status().restarts),
            (in_trouble, 0)
        );
    }
    w.assert_starts(&["2027-01-01 01:00", "2027-01-01 02:00", "2027-01-01 03:00"]);
}

#[test]
fn a_policy_retries_after_the_backoff() {
    let w = World::at("2027-01-01 00:30");
    let policy = RestartPolicy::on_failure()
        .backoff(MINUTE, MINUTE)
        .jitter(0.0);
    w.attach(hourly(&w, Duration::ZERO, 1).restart(policy));
    w.sim.advance(2 * HOUR);
    w.assert_starts(&["2027-01-01 01:00", "2027-01-01 01:01", "2027-01-01 02:00"]);
}

#[test]
fn a_long_job_skips_turns_and_is_in_trouble_at_the_second() {
    for is_scheduled in [true, false] {
        let (w, length) = (World::at("2027-01-01 00:00"), 150 * MINUTE);
        w.attach(match is_scheduled {
            true => hourly(&w, length, 0),
            false => Child::every("a", HOUR, w.job(length, 0)).delay_first_job(),
        });
        w.sim.advance(3 * HOUR - SECOND);
        assert!(!w.status().in_trouble);
        w.sim.advance(SECOND);
        assert!(w.status().in_trouble);
        w.sim.advance(HOUR);
        w.assert_starts(&["2027-01-01 01:00", "2027-01-01 04:00"]);
        assert_eq!((w.status().in_trouble, w.status().missed_turns), (false, 2));
    }
}

#[test]
fn a_job_that_times_out_is_followed_by_the_next_turn() {
    for is_scheduled in [true, false] {
        let w = World::at("2027-01-01 00:00");
        let child = match is_scheduled {
            true => hourly(&w, DAY, 0),
            false => Child::every("a", HOUR, w.job(DAY, 0)).delay_first_job(),
        };
        w.attach(child.run_timeout(MINUTE));
        w.sim.advance(150 * MINUTE);
        w.assert_starts(&["2027-01-01 01:00", "2027-01-01 02:00"]);
        assert!(w.status().in_trouble);
    }
}

#[test]
fn probes_go_on_between_turns() {
    let w = World::at("2027-01-01 00:00");
    let policy = RestartPolicy::on_failure().health_threshold(1, MINUTE);
    w.attach(
        hourly(&w, SECOND, 0)
            .status(|| Err("unwell".into()))
            .restart(policy),
    );
    w.sim.advance(90 * SECOND);
    assert_eq!(w.status().restarts, 1);
    w.assert_starts(&[]);
}

#[test]
fn a_stop_ends_the_wait_and_lets_a_job_finish() {
    controls_testkit::search(|sim| {
        let app = Controller::new(sim.runtime());
        let runtime = sim.runtime();
        let job = move |_| {
            let work = runtime.sleep(SECOND);
            async {
                work.await;
                Ok(())
            }
        };
        app.register(Service::scheduled("a", cron("* * * * *"), job))
            .unwrap();
        app.start().unwrap();
        sim.anywhere(MINUTE, "suspend", || {
            sim.set_wall_clock(sim.wall_time() + HOUR)
        });
        assert!(sim.stop_anywhere(2 * MINUTE, &app).is_clean());
        assert!(sim.elapsed() <= 3 * MINUTE + SECOND);
    });
}
