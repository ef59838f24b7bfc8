//! A restart policy from a file.

use core::time::Duration;

use super::table::{Read, Setting, optional};
use crate::RestartPolicy;

/// For a `backoff` that gives only one of its ends.
const DEFAULT_BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));

pub(super) fn policy(mut setting: Setting) -> Read<RestartPolicy> {
    if !setting.is_table() {
        return base(&setting).map_err(|_| {
            setting.expected("on_failure, always, never or a table of restart settings")
        });
    }
    let [
        when,
        max_restarts,
        backoff,
        multiplier,
        jitter,
        reset_after,
        at_most,
        health_threshold,
    ] = setting.table([
        "when",
        "max_restarts",
        "backoff",
        "multiplier",
        "jitter",
        "reset_after",
        "at_most",
        "health_threshold",
    ])?;

    let mut policy = optional(&when, base)?.unwrap_or(RestartPolicy::on_failure());
    if let Some(limit) = max_restarts.filter(|limit| !limit.is("unlimited")) {
        policy = policy.max_restarts(limit.count()?);
    }
    if let Some(backoff) = backoff {
        let (initial, max) = delays(backoff)?;
        policy = policy.backoff(initial, max);
    }
    if let Some(factor) = multiplier {
        policy = policy.multiplier(factor.number()?);
    }
    if let Some(fraction) = jitter {
        policy = policy.jitter(fraction.number()?);
    }
    if let Some(good_run) = reset_after {
        policy = policy.reset_after(good_run.duration()?);
    }
    if let Some(mut rate) = at_most {
        let [restarts, window] = rate.pair(["restarts", "window"])?;
        policy = policy.at_most(restarts.count()?, window.duration()?);
    }
    if let Some(mut threshold) = health_threshold {
        let [failures, interval] = threshold.pair(["failures", "interval"])?;
        policy = policy.health_threshold(failures.count()?, interval.duration()?);
    }
    policy
        .validate()
        .map_err(|broken| setting.refuse_at(broken.key, broken.rule))?;
    Ok(policy)
}

fn base(when: &Setting) -> Read<RestartPolicy> {
    if when.flag() == Ok(false) || when.is("none") {
        return Ok(RestartPolicy::never());
    }
    when.one_of(&[
        ("on_failure", RestartPolicy::on_failure()),
        ("always", RestartPolicy::always()),
        ("never", RestartPolicy::never()),
    ])
}

fn delays(mut backoff: Setting) -> Read<(Duration, Duration)> {
    let [initial, given_max] = backoff.table(["initial", "max"])?;
    let max = optional(&given_max, Setting::duration)?.unwrap_or(DEFAULT_BACKOFF.1);
    let Some(initial) = initial else {
        return Ok((DEFAULT_BACKOFF.0.min(max), max));
    };
    match initial.duration()? {
        delay if delay > max && given_max.is_none() => Err(initial.refuse(format_args!(
            "it is above the default `max` of {max:?}, so give `max` too"
        ))),
        delay => Ok((delay, max)),
    }
}
