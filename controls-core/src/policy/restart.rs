use core::time::Duration;

use crate::values::{BoxError, Instant};

/// A setting that makes no sense.
pub(crate) struct BrokenRule {
    /// The setting's key in a file.
    #[cfg_attr(not(feature = "serde"), expect(dead_code))]
    pub(crate) key: &'static str,
    pub(crate) rule: &'static str,
}

/// When a unit is restarted, how soon and how often. A unit with no policy is never restarted.
///
/// By default restarts are unlimited, and the delay doubles from 1 s to 30 s.
///
/// ```
/// use controls_core::RestartPolicy;
/// use std::time::Duration;
///
/// let policy = RestartPolicy::on_failure()
///     .backoff(Duration::from_millis(100), Duration::from_secs(5))
///     .at_most(10, Duration::from_secs(60));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct RestartPolicy {
    pub(super) when: When,
    pub(super) max_restarts: Option<u32>,
    pub(super) initial_delay: Duration,
    pub(super) max_delay: Duration,
    pub(super) multiplier: f64,
    pub(super) jitter: f64,
    pub(super) reset_after: Duration,
    pub(super) at_most: Option<(u32, Duration)>,
    pub(crate) health_threshold: Option<(u32, Duration)>,
    pub(crate) is_permanent: Option<ErrorPredicate>,
}

/// A plain function, so that a policy stays a value. Only the driver calls it, outside its locks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ErrorPredicate(pub(crate) fn(&BoxError) -> bool);

impl PartialEq for ErrorPredicate {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::fn_addr_eq(self.0, other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    Never,
    OnFailure,
    Always,
}

impl RestartPolicy {
    /// Restarts after a failure.
    pub const fn on_failure() -> Self {
        Self {
            when: When::OnFailure,
            max_restarts: None,
            initial_delay: Duration::from_secs(1),
            max_delay: Duration::from_secs(30),
            multiplier: 2.0,
            jitter: 0.2,
            reset_after: Duration::from_secs(30),
            at_most: None,
            health_threshold: None,
            is_permanent: None,
        }
    }

    /// Also restarts a child that returns `Ok`, with the same delays and limits. A child that
    /// passes a limit has failed permanently, since it was meant to go on.
    pub const fn always() -> Self {
        Self {
            when: When::Always,
            ..Self::on_failure()
        }
    }

    /// Never restarts, as if the unit had no policy. It lets a setting turn restarts off.
    pub const fn never() -> Self {
        Self {
            when: When::Never,
            ..Self::on_failure()
        }
    }

    /// Allows `n` restarts in a row, so `n + 1` runs.
    pub const fn max_restarts(mut self, n: u32) -> Self {
        self.max_restarts = Some(n);
        self
    }

    /// Waits `initial` before the first restart, and longer before each further one, up to `max`.
    /// If `initial` is zero, the first restart is at once and the delays then grow from 100 ms.
    pub const fn backoff(mut self, initial: Duration, max: Duration) -> Self {
        self.initial_delay = initial;
        self.max_delay = max;
        self
    }

    /// How much each delay grows: at least 1, and 2 by default.
    pub const fn multiplier(mut self, factor: f64) -> Self {
        self.multiplier = factor;
        self
    }

    /// Shortens each delay by a random part of up to `fraction`, so that units which fail together
    /// do not retry together. From 0 to 1, and 0.2 by default.
    pub const fn jitter(mut self, fraction: f64) -> Self {
        self.jitter = fraction;
        self
    }

    /// A run at least this long resets the delay and the count in a row. It must be above zero,
    /// and the default is 30 s.
    pub const fn reset_after(mut self, good_run: Duration) -> Self {
        self.reset_after = good_run;
        self
    }

    /// Allows `n` restarts in any sliding `window`. The next failure is terminal.
    pub const fn at_most(mut self, n: u32, window: Duration) -> Self {
        self.at_most = Some((n, window));
        self
    }

    /// Checks the unit every `interval`. After `failures` errors in a row the unit is stopped, and
    /// that counts as one failure.
    ///
    /// It checks the `status` and `liveness` probes and the heartbeat, or with none of those the
    /// `readiness` probe. An owner refuses a unit that has nothing to check. The first run is checked
    /// once it is ready, and each later run from its start. After a run that was stopped before it
    /// was ready, the next is allowed twice as many, so that a slow start succeeds in the end.
    pub const fn health_threshold(mut self, failures: u32, interval: Duration) -> Self {
        self.health_threshold = Some((failures, interval));
        self
    }

    /// Never restarts after an error that `is_permanent` accepts, as if it were marked
    /// [`permanent`](crate::permanent). The unit keeps this if a later policy, such as one from a file,
    /// has none.
    ///
    /// Once boxed, an error of anyhow's or eyre's hides the type of its outermost error. Add a context
    /// to it, and look at its [`source`](core::error::Error::source).
    ///
    /// ```
    /// use controls_core::RestartPolicy;
    ///
    /// let policy = RestartPolicy::on_failure().permanent_if(|error| error.is::<std::num::ParseIntError>());
    /// ```
    pub const fn permanent_if(mut self, is_permanent: fn(&BoxError) -> bool) -> Self {
        self.is_permanent = Some(ErrorPredicate(is_permanent));
        self
    }

    /// When a run that began at `began` has lasted long enough to reset the delay and the count in a row.
    pub fn good_run_at(&self, began: Instant) -> Instant {
        began + self.reset_after
    }

    /// When a run that began at `began` counts as a recovery. A policy with no delay has none,
    /// since it restarts too often to set a timer for each run.
    pub(crate) fn recovered_at(&self, began: Instant) -> Option<Instant> {
        (!self.max_delay.is_zero()).then(|| self.good_run_at(began).finite())?
    }

    /// Whether this says no more than having no policy does.
    #[cfg(feature = "driver")]
    pub(crate) fn has_no_effect(&self) -> bool {
        self.when == When::Never && self.health_threshold.is_none()
    }

    /// The one set of rules, for a policy from code or from a file.
    pub(crate) fn validate(&self) -> Result<(), BrokenRule> {
        let require = |holds: bool, key, rule| holds.then_some(()).ok_or(BrokenRule { key, rule });
        require(
            self.multiplier >= 1.0,
            "multiplier",
            "the multiplier must be a number of at least 1",
        )?;
        require(
            (0.0..=1.0).contains(&self.jitter),
            "jitter",
            "the jitter must be a number from 0 to 1",
        )?;
        require(
            self.initial_delay <= self.max_delay,
            "backoff",
            "the backoff's `initial` must not be above `max`",
        )?;
        require(
            !self.reset_after.is_zero(),
            "reset_after",
            "reset_after must be above zero, or every run would reset the limits",
        )?;
        if let Some((_, window)) = self.at_most {
            require(
                !window.is_zero(),
                "at_most",
                "the window of at_most must be above zero",
            )?;
        }
        if let Some((failures, interval)) = self.health_threshold {
            require(
                failures > 0,
                "health_threshold",
                "the health threshold must be at least 1 failure",
            )?;
            require(
                !interval.is_zero(),
                "health_threshold",
                "the interval of the health threshold must be above zero",
            )?;
        }
        Ok(())
    }
}
