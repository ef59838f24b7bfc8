//! The state of one generation, and the ways to wait on it.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use tracing::Level;

use super::{GenerationalError, Recipe};
use crate::support::{Problem, lock, wait_until};
use crate::{BoxError, Instant, Path, Runtime, SharedError};

pub(super) struct Generation<R> {
    pub(super) number: u64,
    /// The unit whose run began it, if one did.
    pub(super) unit: Option<Path>,
    runtime: Runtime,
    lease_timeout: Duration,
    state: Mutex<State<R>>,
    changed: Event,
}

pub(super) enum Phase<R> {
    Building,
    /// The keeper has a reference too, so this one is never the last.
    Live(Arc<R>),
    Releasing,
    Gone,
    Abandoned,
}

pub(super) struct State<R> {
    pub(super) phase: Phase<R>,
    pub(super) was_live: bool,
    pub(super) leases: usize,
    /// How many leases were out when the release began.
    pub(super) overdue: usize,
    /// When the keeper stops waiting for the build or for leases.
    deadline: Instant,
    pub(super) build_error: Option<GenerationalError>,
    pub(super) release_error: Option<SharedError>,
    /// What a borrower gave as the reason to retire it.
    failure: Option<BoxError>,
}

impl<R> State<R> {
    pub(super) fn is_retired(&self) -> bool {
        !matches!(self.phase, Phase::Building | Phase::Live(_))
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Gone | Phase::Abandoned)
    }

    fn refusal(&self) -> GenerationalError {
        match self.phase {
            Phase::Building => GenerationalError::Building,
            Phase::Live(_) => GenerationalError::AlreadyLive,
            Phase::Releasing => GenerationalError::Releasing {
                last_error: self.release_error.clone(),
            },
            Phase::Gone => GenerationalError::NotLive,
            Phase::Abandoned => GenerationalError::Abandoned,
        }
    }
}

impl<R> Generation<R> {
    pub(super) fn new(number: u64, unit: Option<Path>, recipe: &Recipe<R>) -> Self {
        Self {
            number,
            unit,
            runtime: recipe.runtime.clone(),
            lease_timeout: recipe.lease_timeout,
            state: Mutex::new(State {
                phase: Phase::Building,
                was_live: false,
                leases: 0,
                overdue: 0,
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

    /// `fails_run` says that the unit, if there is one, reports the same error.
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
            .heard_elsewhere(fails_run && self.unit.is_some())
            .log(&self.runtime);
    }

    /// `change` must return whatever it displaces, to be dropped outside the lock.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State<R>) -> T) -> T {
        let output = change(&mut lock(&self.state));
        self.changed.notify(usize::MAX);
        output
    }

    pub(super) async fn until(&self, is_met: impl Fn(&State<R>) -> bool) {
        wait_until(&self.changed, || is_met(&lock(&self.state)).then_some(())).await;
    }

    async fn until_or(&self, deadline: Instant, is_met: impl Fn(&State<R>) -> bool) {
        or(self.until(is_met), self.runtime.deadline(deadline)).await;
    }

    /// Resolves at the stop's deadline, which a later stop may bring forward.
    pub(super) async fn out_of_time(&self) {
        self.until(State::is_retired).await;
        loop {
            let deadline = lock(&self.state).deadline;
            self.until_or(deadline, |state| state.deadline < deadline)
                .await;
            if self.runtime.now() >= deadline {
                return;
            }
        }
    }

    /// Counts one more lease, which [`take_back`](Self::take_back) must match.
    pub(super) fn lend(&self) -> Result<Arc<R>, GenerationalError> {
        let state = &mut *lock(&self.state);
        let Phase::Live(resource) = &state.phase else {
            return Err(state.refusal());
        };
        state.leases += 1;
        Ok(resource.clone())
    }

    pub(super) fn take_back(&self) {
        let mut state = lock(&self.state);
        state.leases -= 1;
        let keeper_waits = state.leases == 0 && state.is_retired();
        drop(state);
        if keeper_waits {
            self.changed.notify(usize::MAX);
        }
    }

    /// Orders the release, or brings its deadline forward. False if it is already done.
    pub(super) fn retire(&self, deadline: Instant, mut failure: Option<BoxError>) -> bool {
        let (is_pending, _displaced) = self.update(|state| {
            state.deadline = state.deadline.min(deadline);
            let displaced = (!state.is_retired()).then(|| {
                state.failure = failure.take();
                mem::replace(&mut state.phase, Phase::Releasing)
            });
            (!matches!(state.phase, Phase::Gone), displaced)
        });
        is_pending
    }

    /// Orders the release with no budget to go by, and leaves a stop that has one alone.
    pub(super) fn retire_unasked(&self, failure: Option<BoxError>) {
        if !self.is_retired() {
            self.retire(self.runtime.now() + self.lease_timeout, failure);
        }
    }

    fn is_retired(&self) -> bool {
        lock(&self.state).is_retired()
    }

    /// Why it is of no more use. For the one run that owns it.
    pub(super) fn failure(&self) -> BoxError {
        let failure = lock(&self.state).failure.take();
        failure.unwrap_or_else(|| GenerationalError::Stopped.into())
    }

    /// How the build went. For the one start that began it.
    pub(super) async fn built(&self) -> Result<(), GenerationalError> {
        self.until(|state| !matches!(state.phase, Phase::Building))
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

    /// The next generation's number, once this one is out of the way.
    pub(super) async fn successor(&self, deadline: Instant) -> Result<u64, GenerationalError> {
        self.until_or(deadline, |state| !matches!(state.phase, Phase::Releasing))
            .await;
        let state = lock(&self.state);
        match state.phase {
            Phase::Gone => Ok(self.number + u64::from(state.was_live)),
            _ => Err(state.refusal()),
        }
    }

    /// How the release of a retired generation stands, at its end or at `deadline`.
    pub(super) async fn stopped(&self, deadline: Instant) -> Result<(), GenerationalError> {
        self.until_or(deadline, State::has_ended).await;
        let state = lock(&self.state);
        match (&state.phase, state.overdue.max(state.leases)) {
            (Phase::Gone, 0) => Ok(()),
            (Phase::Releasing, _) if state.release_error.is_some() => Err(state.refusal()),
            (Phase::Gone | Phase::Releasing, count @ 1..) => {
                Err(GenerationalError::LeasesOut { count })
            }
            _ => Err(state.refusal()),
        }
    }
}
