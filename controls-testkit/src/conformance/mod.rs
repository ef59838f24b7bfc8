//! Checks that a [`Spawner`](crate::Spawner) and a [`Clock`](crate::Clock) keep the rules that
//! supervision rests on.
//!
//! Await [`run`] on the executor under test. Virtual and paused clocks work too.
//!
//! ```
//! use controls_testkit::{Sim, conformance};
//!
//! let sim = Sim::new(0);
//! sim.block_on(conformance::run(&sim.runtime()))?;
//! # Ok::<(), conformance::Violation>(())
//! ```

mod check;
mod spawning;
mod supervising;
mod timing;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use controls_core::Runtime;
use futures_channel::oneshot;
use futures_lite::FutureExt;

use check::Checked;

/// Checks every [`Rule`] in turn, allowing each 30 s of real time.
///
/// Dropping the future gives up the check.
///
/// # Errors
///
/// The first rule that is broken.
pub async fn run(runtime: &Runtime) -> Result<(), Violation> {
    for rule in Rule::ALL {
        rule.check(runtime, Duration::from_secs(30)).await?;
    }
    Ok(())
}

/// One thing that a runtime must do. Its `Display` states the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// A spawned task runs to its end, and may spawn others.
    TasksRun,
    /// `spawn` does not poll the task inside the call.
    SpawnDoesNotPoll,
    /// A task that has ended is dropped.
    EndedTasksAreDropped,
    /// The time never goes back.
    TimeIsMonotonic,
    /// A timer fires once the clock has reached its time, and not before.
    TimersFireOnTime,
    /// A timer wakes the waker of its latest poll.
    TimersWakeTheLatestWaker,
    /// A timer can be set earlier or later, even after it has fired.
    TimersReset,
    /// A timer for a far-off time or for never stays pending.
    DistantTimersWait,
    /// The spawner and the clock work from a thread outside the executor.
    WorksFromAnyThread,
    /// A supervisor restarts a child that panics or fails, after its backoff.
    ChildrenRestart,
    /// A supervisor stops a cooperative child cleanly, and at the deadline drops one that ignores its
    /// cancel.
    ChildrenStop,
}

impl Rule {
    /// Every rule, the most basic first.
    pub const ALL: &[Self] = &[
        Self::TasksRun,
        Self::SpawnDoesNotPoll,
        Self::EndedTasksAreDropped,
        Self::TimeIsMonotonic,
        Self::TimersFireOnTime,
        Self::TimersWakeTheLatestWaker,
        Self::TimersReset,
        Self::DistantTimersWait,
        Self::WorksFromAnyThread,
        Self::ChildrenRestart,
        Self::ChildrenStop,
    ];

    /// Checks this rule alone. A thread counts `patience` in real time, since the runtime's own
    /// timers may be what is broken.
    ///
    /// Dropping the future gives up the check.
    ///
    /// # Errors
    ///
    /// If the runtime breaks the rule, panics, or keeps the check waiting past `patience`.
    pub async fn check(self, runtime: &Runtime, patience: Duration) -> Result<(), Violation> {
        let checked = async {
            let caught = AssertUnwindSafe(self.exercise(runtime)).catch_unwind();
            caught.await.unwrap_or(Err("the runtime panicked"))
        };
        // The watchdog is polled first, or its wake would hide one that the runtime lost.
        let result = watchdog(patience).or(checked).await;
        result.map_err(|seen| Violation { rule: self, seen })
    }

    async fn exercise(self, runtime: &Runtime) -> Checked {
        match self {
            Self::TasksRun => spawning::tasks_run(runtime).await,
            Self::SpawnDoesNotPoll => spawning::spawn_does_not_poll(runtime).await,
            Self::EndedTasksAreDropped => spawning::ended_tasks_are_dropped(runtime).await,
            Self::TimeIsMonotonic => timing::time_is_monotonic(runtime),
            Self::TimersFireOnTime => timing::timers_fire_on_time(runtime).await,
            Self::TimersWakeTheLatestWaker => timing::timers_wake_the_latest_waker(runtime).await,
            Self::TimersReset => timing::timers_reset(runtime).await,
            Self::DistantTimersWait => timing::distant_timers_wait(runtime).await,
            Self::WorksFromAnyThread => spawning::works_from_any_thread(runtime).await,
            Self::ChildrenRestart => supervising::children_restart(runtime).await,
            Self::ChildrenStop => supervising::children_stop(runtime).await,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TasksRun => "a spawned task must run to its end",
            Self::SpawnDoesNotPoll => "spawn must not poll the task",
            Self::EndedTasksAreDropped => "a task that has ended must be dropped",
            Self::TimeIsMonotonic => "the time must never go back",
            Self::TimersFireOnTime => "a timer must fire once the clock has reached its time",
            Self::TimersWakeTheLatestWaker => "a timer must wake the waker of its latest poll",
            Self::TimersReset => "a timer that is reset must fire at its new time",
            Self::DistantTimersWait => "a timer for a far-off time or for never must wait",
            Self::WorksFromAnyThread => "the spawner and the clock must work from any thread",
            Self::ChildrenRestart => "a supervisor must be able to restart a child",
            Self::ChildrenStop => "a supervisor must be able to stop a child",
        })
    }
}

/// A broken [`Rule`], and what was seen instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule}, but {seen}")]
pub struct Violation {
    rule: Rule,
    seen: &'static str,
}

impl Violation {
    /// The rule that was broken.
    pub fn rule(&self) -> Rule {
        self.rule
    }
}

async fn watchdog(patience: Duration) -> Checked {
    let (_ends_the_thread, check_ended) = mpsc::channel::<()>();
    let (expire, expired) = oneshot::channel::<()>();
    thread::spawn(move || {
        let _ = check_ended.recv_timeout(patience);
        drop(expire);
    });
    let _ = expired.await;
    Err("the check was left waiting")
}
