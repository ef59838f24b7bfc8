//! One unit's life. A service and a child are this same machine under different [`Rules`].
//!
//! The [`Phase`] says where the unit is in its life:
//!
//! ```text
//! Pending ─► Waiting ─► Running ─► Ended ─► AwaitingShutdown ─┐
//!               ▲        │   ▲                                │ any phase, when told to stop
//!               │        ▼   │                                ▼
//!               │        Backoff ◄─────────────────────── Stopping ─► Aborted ─► Abandoned
//!               └──────── a forced restart ──────────────────┘│          │           │
//!                                                             └──────────┴───────────┴─► Exited
//! ```
//!
//! A child that needs no permit goes straight from `Pending` to `Running`. A forced restart also
//! goes on from `Aborted` and `Abandoned`, once the run has really ended. It leads to `Ended` if the
//! unit has failed permanently meanwhile.
//!
//! The [`Command`] says what its task is doing. The task only follows that, and reports what
//! happened.

#[cfg(feature = "calendar")]
mod calendar;
mod env;
mod failure;
mod health;
mod hooks;
mod jobs;
mod links;
mod milestones;
mod outages;
mod run;
mod status;
mod stop;
mod time_limit;
mod timers;
mod waits;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

pub(super) use env::{Env, Notification, RestartLimit, Shared};
use jobs::Jobs;
use links::Held;
pub(super) use status::Activity;
pub(super) use stop::AfterStop;
use waits::Waits;

use super::command::Command;
use super::input::{Input, RunEnd};
use super::reports::{Failure, UnitStop};
use crate::policy::{Asked, Ending, ReadyOn, RestartTracker, Rules};
use crate::values::{Instant, Name, SharedError, StopReason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has no task yet.
    Pending,
    /// It has a task, and its next run is due.
    Waiting,
    Running,
    Backoff,
    /// It will not run again, and its closure is yet to be dropped.
    Ended,
    /// A service that has ended, or a child that has ended and keeps its closure. Its stop hooks wait
    /// until it is stopped.
    AwaitingShutdown,
    Stopping,
    /// Its deadline has passed, and its task has not yet confirmed the abort.
    Aborted,
    /// Its task did not confirm the abort in time.
    Abandoned,
    /// It has no task any more.
    Exited,
}

/// Why a unit will not run again, unless that is only because it was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FinalState {
    Finished,
    Failed,
}

/// The owner's permission for the next run. Dependencies and a limit on starts work through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Permit {
    None,
    Requested,
    Granted,
}

/// Every unit has one of these, so each byte counts. What most units lack is in [`ColdState`].
#[derive(Debug)]
pub(super) struct Unit {
    pub(super) name: Name,
    pub(super) rules: Arc<Rules>,
    pub(super) phase: Phase,
    pub(super) command: Command,
    pub(super) remove_on_exit: bool,
    /// When it entered its phase, or became ready.
    since: Instant,
    /// The end of the backoff or of the stop, whichever is under way.
    deadline: Instant,
    /// Set from the cancel until the unit has wound down.
    after_stop: Option<AfterStop>,
    final_state: Option<FinalState>,
    permit: Permit,
    /// The current run has given the sign of readiness that its rules ask for.
    ready: bool,
    has_run: bool,
    /// The stop hooks are to run at the next cancel.
    hooks_due: bool,
    cold: Option<Box<ColdState>>,
}

/// What a unit that simply runs does not need.
#[derive(Debug, Default)]
struct ColdState {
    restarts: u32,
    panics: u32,
    tracker: RestartTracker,
    failures_in_a_row: u32,
    last_error: Option<SharedError>,
    /// A terminal failure that the owner has not been told of.
    unreported_failure: Option<Box<Failure>>,
    /// It has failed, and has not been well since.
    awaits_recovery: bool,
    /// When the current run has lasted long enough to count as a recovery.
    recovers_at: Option<Instant>,

    stop_errors: Vec<SharedError>,
    /// One of the stop errors is a panic that must end the process.
    has_fatal_stop_error: bool,
    /// The stop under way has dropped something unfinished.
    was_aborted: bool,

    next_probe: Option<Instant>,
    failed_probes: u32,
    /// An earlier run was ready.
    has_been_ready: bool,
    /// The runs in a row that were stopped as unhealthy before they were ready.
    unready_stops: u32,
    /// A controller that runs beneath it has not finished its startup.
    awaits_nested: bool,
    trouble_beneath: bool,
    /// What the run says that it is doing.
    detail: Option<Name>,

    /// A clean end of the run, which counts only once the run's links are gone.
    clean_end: Option<(Ending, Asked)>,
    held: Option<Held>,
    jobs: Jobs,
    /// When the unit next needs [`Unit::handle_timeout`].
    timer: Option<Instant>,
    /// Its terminal failure was a panic.
    failed_by_panic: bool,
    steering: Option<Box<Steering>>,
}

/// What a unit that simply runs, fails and restarts does not need.
#[derive(Debug, Default)]
struct Steering {
    waits: Waits,
    /// Its backoff ends in a terminal failure, unless an outage is reported first.
    awaits_outage: bool,
    /// It was refused a restart by its supervisor's limit, and not by its own policy.
    is_over_limit: bool,
    run_deadline: Option<Instant>,
    /// For each [`Milestone`](super::Milestone), whether anybody waits for it.
    is_watched: [bool; 3],
    unclean_stop: Option<Box<UnitStop>>,
}

impl Unit {
    pub(super) fn new(name: Name, rules: Arc<Rules>, now: Instant) -> Self {
        let cold = Waits::at_first(&rules).map(|waits| {
            let steering = Some(Box::new(Steering {
                waits,
                ..Steering::default()
            }));
            Box::new(ColdState {
                steering,
                ..ColdState::default()
            })
        });
        Self {
            name,
            remove_on_exit: rules.detach_when_done,
            hooks_due: rules.stops_if_never_run && rules.stop_hooks > 0,
            rules,
            phase: Phase::Pending,
            command: Command::default(),
            since: now,
            deadline: Instant::NEVER,
            after_stop: None,
            final_state: None,
            permit: Permit::None,
            ready: false,
            has_run: false,
            cold,
        }
    }

    #[inline(always)]
    pub(super) fn handle_input<D: Default>(&mut self, input: Input, env: &mut Env<'_, D>) {
        match input {
            Input::CleanupFailed(error) => self.add_stop_error(error, false, env),
            Input::NestedTrouble(has_trouble) => self.cold().trouble_beneath = has_trouble,
            _ if self.phase == Phase::Exited => {}
            Input::Polled => self.on_polled(env),
            Input::Heartbeat(at) => self.on_heartbeat(at, env),
            Input::Probed(result) => self.on_probed(result, env),
            Input::SubtaskPanicked(panic) => self.wait_for_links(RunEnd::panicked(panic), env),
            Input::RunEnded(end) => self.on_run_ended(end, env),
            Input::HookEnded(result) => self.on_hook_ended(result, env),
            Input::Aborted => self.on_aborted(),
            Input::ContextClosed(links) => self.on_context_closed(links, env),
            Input::ClosureDropped => self.on_closure_dropped(env),
            Input::Exited { last_run, aborted } => self.on_exited(last_run, aborted, env),
            Input::Ready => self.on_became_ready(ReadyOn::Notice, env),
            Input::Detail(text) => self.set_detail(text, env),
            Input::Condition(holds) => self.on_condition(holds, env),
            Input::Resources(availability) => self.on_resources(*availability, env),
            Input::Fail(error) => self.force_failure(error, StopReason::Ended, env),
            Input::NestedStarting => self.cold().awaits_nested = true,
            // These concern all the units that were aborted together, so `Units` takes them.
            Input::SubtaskDropped | Input::NestedProgress => {}
        }
    }

    /// Follows every change, before [`schedule`](Self::schedule).
    #[inline(always)]
    pub(super) fn settle<D: Default>(&mut self, env: &mut Env<'_, D>) {
        if self.steering().is_some() {
            self.give_up_on_outage_if_due(env);
            self.update_waits(env);
            self.report_milestones(env);
        }
    }

    #[inline(always)]
    fn steering(&self) -> Option<&Steering> {
        self.cold.as_ref()?.steering.as_deref()
    }

    fn steering_mut(&mut self) -> &mut Steering {
        self.cold().steering.get_or_insert_default()
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        self.phase = phase;
        self.since = now;
    }

    fn cold(&mut self) -> &mut ColdState {
        self.cold.get_or_insert_default()
    }

    /// Reads the cold state without allocating it.
    fn read<T: Default>(&self, read: impl FnOnce(&ColdState) -> T) -> T {
        self.cold.as_deref().map(read).unwrap_or_default()
    }
}
