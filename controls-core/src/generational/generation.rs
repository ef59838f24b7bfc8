//! The state of one generation, and the ways to wait on it.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use tracing::Level;

use super::error::copy_for_log;
use super::follow::Outage;
use super::{GenerationalError, Inner};
use crate::support::{Problem, lock, wait_until};
use crate::{BoxError, Instant, Path, Runtime, SharedError};

pub(super) struct Generation<R> {
    pub(super) number: u64,
    /// The unit whose run started this generation. `None` if `Generational::start` did.
    pub(super) unit: Option<Path>,
    runtime: Runtime,
    lease_timeout: Duration,
    state: Mutex<State<R>>,
    changed: Event,
    /// These two belong to the `Generational`.
    outage: Arc<Mutex<Outage>>,
    availability_changed: Arc<Event>,
}

pub(super) enum Phase<R> {
    Building,
    /// The generation's task also holds the resource, so dropping this runs no user code.
    Live(Arc<R>),
    /// New leases are refused. The task is waiting for the build or for leases, or is releasing.
    Releasing,
    /// The resource was released, or its build failed.
    Finished,
    /// The executor dropped the task before it finished.
    Abandoned,
}

pub(super) struct State<R> {
    pub(super) phase: Phase<R>,
    pub(super) was_live: bool,
    pub(super) leases: usize,
    /// The units that need the resource, and have not wound down since it was closed.
    pub(super) followers: usize,
    /// The resource of a generation that is closed but not broken, for followers that are winding down.
    pub(super) for_followers: Option<Arc<R>>,
    /// How many leases were out when the release began.
    pub(super) overdue_leases: usize,
    /// When the task stops waiting for the build or for leases.
    deadline: Instant,
    pub(super) build_error: Option<GenerationalError>,
    pub(super) release_error: Option<SharedError>,
    /// The error given to `Lease::fail`.
    failure: Option<BoxError>,
}

impl<R> State<R> {
    /// A closed generation gives out no more leases.
    pub(super) fn is_closed(&self) -> bool {
        !matches!(self.phase, Phase::Building | Phase::Live(_))
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Finished | Phase::Abandoned)
    }

    /// The error for a call that the current phase does not allow.
    fn phase_error(&self) -> GenerationalError {
        match self.phase {
            Phase::Building => GenerationalError::Building,
            Phase::Live(_) => GenerationalError::AlreadyLive,
            Phase::Releasing => GenerationalError::Releasing {
                last_error: self.release_error.clone(),
            },
            Phase::Finished => GenerationalError::NotLive,
            Phase::Abandoned => GenerationalError::Abandoned,
        }
    }
}

impl<R> Generation<R> {
    pub(super) fn new(number: u64, unit: Option<Path>, inner: &Inner<R>) -> Self {
        let config = &inner.config;
        Self {
            outage: inner.outage.clone(),
            availability_changed: inner.changed.clone(),
            number,
            unit,
            runtime: config.runtime.clone(),
            lease_timeout: config.lease_timeout,
            state: Mutex::new(State {
                phase: Phase::Building,
                was_live: false,
                leases: 0,
                followers: 0,
                for_followers: None,
                overdue_leases: 0,
                deadline: Instant::NEVER,
                build_error: None,
                release_error: None,
                failure: None,
            }),
            changed: Event::new(),
        }
    }

    pub(super) fn label(&self) -> String {
        format!(
            "generation {} of {}",
            self.number,
            std::any::type_name::<R>()
        )
    }

    /// Logs a warning. With `fails_run`, the error also fails the unit's run, if there is a unit,
    /// so it needs no fallback report.
    pub(super) fn warn(
        &self,
        message: &'static str,
        error: impl Into<SharedError>,
        fails_run: bool,
    ) {
        Problem::new(Level::WARN, message)
            .unit(self.unit.clone())
            .resource(self.label())
            .error(error)
            .reported_elsewhere(fails_run && self.unit.is_some())
            .log(&self.runtime);
    }

    /// Changes the state and wakes all waiters. `change` must return any user value that it
    /// replaces, so that the value is dropped outside the lock.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State<R>) -> T) -> T {
        let output = change(&mut lock(&self.state));
        self.changed.notify(usize::MAX);
        output
    }

    pub(super) async fn wait_for(&self, is_met: impl Fn(&State<R>) -> bool) {
        wait_until(&self.changed, || is_met(&lock(&self.state)).then_some(())).await;
    }

    async fn wait_for_or_deadline(&self, deadline: Instant, is_met: impl Fn(&State<R>) -> bool) {
        or(self.wait_for(is_met), self.runtime.deadline(deadline)).await;
    }

    /// Resolves at the stop's deadline, which a later stop may bring forward.
    pub(super) async fn deadline_expired(&self) {
        self.wait_for(State::is_closed).await;
        loop {
            let deadline = lock(&self.state).deadline;
            self.wait_for_or_deadline(deadline, |state| state.deadline < deadline)
                .await;
            if self.runtime.now() >= deadline {
                return;
            }
        }
    }

    /// Counts one more lease, which the caller must end with [`remove_lease`](Self::remove_lease).
    pub(super) fn add_lease(&self) -> Result<Arc<R>, GenerationalError> {
        let state = &mut *lock(&self.state);
        let resource = match (&state.phase, &state.for_followers) {
            (Phase::Live(resource), _) => resource,
            (_, Some(resource)) if state.followers > 0 => resource,
            _ => return Err(state.phase_error()),
        };
        state.leases += 1;
        Ok(resource.clone())
    }

    pub(super) fn remove_lease(&self) {
        let mut state = lock(&self.state);
        state.leases -= 1;
        let task_is_waiting = state.leases == 0 && state.is_closed();
        drop(state);
        if task_is_waiting {
            self.changed.notify(usize::MAX);
        }
    }

    /// Returns whether it is live. If so, the caller must call [`remove_follower`](Self::remove_follower).
    pub(super) fn add_follower(&self) -> bool {
        let mut state = lock(&self.state);
        let is_live = matches!(state.phase, Phase::Live(_));
        state.followers += usize::from(is_live);
        is_live
    }

    pub(super) fn remove_follower(&self) {
        let mut state = lock(&self.state);
        state.followers -= 1;
        if state.followers == 0 && state.is_closed() {
            drop(state);
            self.changed.notify(usize::MAX);
        }
    }

    /// How long the release will wait for leases and followers. `None` until it is closed.
    pub(super) fn time_left(&self) -> Option<Duration> {
        let deadline = Some(lock(&self.state))
            .filter(|state| state.is_closed())?
            .deadline;
        Some(
            deadline
                .finite()
                .map_or(Duration::MAX, |deadline| deadline - self.runtime.now()),
        )
    }

    pub(super) fn is_building(&self) -> bool {
        matches!(lock(&self.state).phase, Phase::Building)
    }

    pub(super) fn announce(&self) {
        self.availability_changed.notify(usize::MAX);
    }

    /// Keeps the text of an error, for the refusals that follow from it.
    pub(super) fn note_error(&self, error: &dyn std::error::Error) {
        let copy = copy_for_log(error).into();
        let former = lock(&self.outage).last_error.replace(copy);
        drop(former);
    }

    /// Refuses new leases and asks the task to release the resource. A second call can only bring
    /// the deadline forward. Returns false if the generation has already finished.
    pub(super) fn close(&self, deadline: Instant, mut failure: Option<BoxError>) -> bool {
        let (is_pending, previous) = self.update(|state| {
            state.deadline = state.deadline.min(deadline);
            let previous = (!state.is_closed()).then(|| {
                state.failure = failure.take();
                if let (Phase::Live(resource), None) = (&state.phase, &state.failure) {
                    state.for_followers = Some(resource.clone());
                }
                mem::replace(&mut state.phase, Phase::Releasing)
            });
            (!matches!(state.phase, Phase::Finished), previous)
        });
        if previous.is_some() {
            self.announce();
        }
        is_pending
    }

    /// Closes with `lease_timeout` as the budget. A stop that is under way keeps its own deadline.
    pub(super) fn close_with_lease_timeout(&self, failure: Option<BoxError>) {
        if !self.is_closed() {
            self.close(self.runtime.now() + self.lease_timeout, failure);
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.state).is_closed()
    }

    /// Why the generation was closed. This takes the error, so only the run that owns it may ask.
    pub(super) fn take_failure(&self) -> BoxError {
        let failure = lock(&self.state).failure.take();
        failure.unwrap_or_else(|| GenerationalError::Stopped.into())
    }

    /// Waits for the build. This takes its error, so only the caller that started it may ask.
    pub(super) async fn built(&self) -> Result<(), GenerationalError> {
        self.wait_for(|state| !matches!(state.phase, Phase::Building))
            .await;
        let mut state = lock(&self.state);
        match state.phase {
            _ if state.was_live => Ok(()),
            Phase::Abandoned => Err(GenerationalError::Abandoned),
            _ => Err(state
                .build_error
                .take()
                .unwrap_or(GenerationalError::Stopped)),
        }
    }

    /// Waits for a release in progress, and returns the next generation's number. After a failed
    /// build the number is used again.
    pub(super) async fn next_number(&self, deadline: Instant) -> Result<u64, GenerationalError> {
        self.wait_for_or_deadline(deadline, |state| !matches!(state.phase, Phase::Releasing))
            .await;
        let state = lock(&self.state);
        match state.phase {
            Phase::Finished => Ok(self.number + u64::from(state.was_live)),
            _ => Err(state.phase_error()),
        }
    }

    /// Waits until a closed generation ends or `deadline` passes, and returns the result of the stop.
    pub(super) async fn stopped(&self, deadline: Instant) -> Result<(), GenerationalError> {
        self.wait_for_or_deadline(deadline, State::has_ended).await;
        let state = lock(&self.state);
        match (&state.phase, state.overdue_leases.max(state.leases)) {
            (Phase::Finished, 0) => Ok(()),
            (Phase::Releasing, _) if state.release_error.is_some() => Err(state.phase_error()),
            (Phase::Finished | Phase::Releasing, count @ 1..) => {
                Err(GenerationalError::LeasesOut { count })
            }
            _ => Err(state.phase_error()),
        }
    }
}
