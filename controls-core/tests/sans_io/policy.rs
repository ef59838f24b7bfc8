use std::time::Duration;

use controls_core::policy::{Budget, RestartTracker};
use controls_core::{Instant, RestartPolicy};

use crate::at;

const SECOND: Duration = Duration::from_secs(1);

fn delays(policy: &RestartPolicy, draw: f64) -> impl Iterator<Item = Duration> {
    let mut tracker = RestartTracker::default();
    std::iter::from_fn(move || tracker.next_delay(policy, at(0), || draw))
}

#[test]
fn the_default_delay_doubles_from_one_second_to_thirty() {
    let seconds: Vec<_> = delays(&RestartPolicy::on_failure(), 0.0)
        .take(7)
        .map(|d| d.as_secs())
        .collect();
    assert_eq!(seconds, [1, 2, 4, 8, 16, 30, 30]);
}

#[test]
fn jitter_only_shortens_and_does_not_compound() {
    let millis: Vec<_> = delays(&RestartPolicy::on_failure(), 1.0)
        .take(3)
        .map(|d| d.as_millis())
        .collect();
    assert_eq!(millis, [800, 1600, 3200]);
}

#[test]
fn a_delay_that_would_overflow_becomes_endless() {
    for multiplier in [2.0, 1e300, f64::INFINITY] {
        let policy = RestartPolicy::on_failure()
            .backoff(SECOND, Duration::MAX)
            .multiplier(multiplier);
        assert_eq!(delays(&policy, 0.5).nth(200), Some(Duration::MAX));
    }
}

#[test]
fn a_zero_maximum_keeps_the_delay_at_zero_under_any_multiplier() {
    let policy = RestartPolicy::on_failure()
        .backoff(Duration::ZERO, Duration::ZERO)
        .multiplier(f64::INFINITY);
    assert_eq!(delays(&policy, 0.5).nth(5), Some(Duration::ZERO));
}

#[test]
fn the_window_slides_and_a_reset_does_not_clear_it() {
    let policy = RestartPolicy::on_failure().at_most(2, SECOND);
    let mut tracker = RestartTracker::default();
    let granted = [0, 600, 999, 1000, 1599, 1600].map(|millis| {
        tracker.reset();
        tracker.next_delay(&policy, at(millis), || 0.0).is_some()
    });
    assert_eq!(granted, [true, true, false, true, false, true]);
}

#[test]
fn a_share_of_an_endless_budget_is_endless() {
    assert_eq!(
        Budget::share(at(5), Instant::NEVER).deadline(at(5), None),
        Instant::NEVER
    );
}

#[test]
fn a_stop_timeout_replaces_the_default_but_not_a_callers_limit() {
    let own = Some(SECOND * 20);
    assert_eq!(
        Budget::own_timeout_or(SECOND).deadline(at(0), own),
        at(20_000)
    );
    assert_eq!(
        Budget::own_timeout_or(SECOND).deadline(at(0), None),
        at(1000)
    );
    assert_eq!(Budget::until(at(300)).deadline(at(0), own), at(300));
}
