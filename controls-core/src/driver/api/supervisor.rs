use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::owner::owner_api;

use super::{Child, Component, Detach, Failures, HealthCheck, Monitor};
use crate::driver::lifecycle;
use crate::driver::owner::{Callback, Handle, Machine, PendingStopReport};
use crate::driver::runtime::Runtime;
use crate::driver::task::Context;
use crate::machines::health::judge_tree;
use crate::machines::reports::{Cause, ChildStatus, Failure, Health, StopReport};
use crate::machines::{SupervisorMachine, SupervisorSettings, Target};
use crate::values::{Error, Name, RunResult, State, StopReason};

/// Runs children that come and go: restarts them, and tells the application when one fails
/// permanently.
///
/// Clones share one supervisor. Dropping the last one begins an ordinary stop.
///
/// ```
/// use controls_core::{BoxError, Child, RestartPolicy, Runtime, Supervisor};
/// use std::time::Duration;
///
/// async fn example(runtime: Runtime) -> Result<(), BoxError> {
///     let tenants = Supervisor::builder(runtime)
///         .on_failure(|failure| async move { eprintln!("{failure}") })
///         .build();
///     tenants.start()?;
///
///     let worker = Child::new("acme", |cx| async move {
///         cx.cancelled().await;
///         Ok(())
///     });
///     tenants.attach(worker.restart(RestartPolicy::on_failure()))?;
///     tenants.detach("acme", Duration::from_secs(2)).await?;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Supervisor {
    pub(super) owner: Arc<Handle>,
}

/// The settings of a [`Supervisor`] that is being built.
///
/// ```
/// use controls_core::{Runtime, Supervisor};
/// use std::time::Duration;
///
/// fn workers(runtime: Runtime) -> Supervisor {
///     Supervisor::builder(runtime)
///         .start_limit(100, Duration::from_secs(1))
///         .on_failure(|failure| async move { eprintln!("{failure}") })
///         .build()
/// }
/// ```
#[must_use = "call `build` to get the supervisor"]
pub struct SupervisorBuilder {
    runtime: Runtime,
    settings: SupervisorSettings,
    on_failure: Option<Callback>,
}

owner_api!(
    Supervisor,
    SupervisorBuilder,
    WeakSupervisor,
    SupervisorSettings
);

impl SupervisorBuilder {
    /// The time for a stop that has no caller, such as the one that dropping the last handle
    /// begins. A child's own `stop_timeout` replaces it. The default is 8 s.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// Lets at most `starts` runs begin in any `period`, restarts included, first come first served.
    /// The default is no limit.
    ///
    /// A child that waits for its first turn is `Pending`, and one that waits to restart stays in
    /// `Backoff`. A limit of zero makes [`start`](Supervisor::start) fail.
    pub fn start_limit(mut self, starts: u32, period: Duration) -> Self {
        self.settings.start_limit = Some((starts, period));
        self
    }

    /// Allows `restarts` of all children together in any sliding `window`. The child that would need
    /// one more fails permanently, and the supervisor stops with a report that is not clean. As a unit
    /// it has then failed, so its parent decides what follows. The default is no limit.
    pub fn restart_limit(mut self, restarts: u32, window: Duration) -> Self {
        self.settings.restart_limit = Some((restarts, window));
        self
    }

    /// Lets at most `children` run at once. The others wait in order, and so does a restart. The
    /// default is no limit, and zero makes [`start`](Supervisor::start) fail.
    pub fn max_running(mut self, children: u32) -> Self {
        self.settings.max_running = Some(children);
        self
    }

    /// The supervisor, in the state `New`.
    pub fn build(self) -> Supervisor {
        let machine = SupervisorMachine::new(self.runtime.fresh_seed(), &self.settings);
        Supervisor {
            owner: Handle::new(self.runtime, Machine::Supervisor(machine), self.on_failure),
        }
    }
}

impl Supervisor {
    /// Starts to build a supervisor with other settings.
    pub fn builder(runtime: Runtime) -> SupervisorBuilder {
        SupervisorBuilder {
            runtime,
            settings: SupervisorSettings::default(),
            on_failure: None,
        }
    }

    /// Adds a child. It starts now if the supervisor is running, and otherwise at the start.
    ///
    /// # Errors
    ///
    /// The child's name or policy is invalid, its name is in use, or a stop has begun. A child that
    /// has finished or failed keeps its name until it is detached.
    pub fn attach(&self, mut child: Child) -> Result<(), Error> {
        child.finalize(&self.owner);
        self.owner
            .update(|locked, now| {
                child.with_spec(|child| locked.machine.supervisor().attach(child, now))
            })
            .map(drop)
            .map_err(|rejected| rejected.error)
    }

    /// Stops a child within `budget`, and removes it. `child` is a name, an id or a [`&Failure`](Failure).
    ///
    /// This takes effect when it is called. Dropping the future undoes nothing.
    ///
    /// ```
    /// use controls_core::{Error, Supervisor};
    /// use std::time::Duration;
    ///
    /// async fn evict(tenants: &Supervisor, name: &str) -> Result<(), Error> {
    ///     match tenants.detach(name, Duration::from_secs(5)).await {
    ///         Err(Error::UnknownName { .. }) => Ok(()), // gone already
    ///         other => other,
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// There is no such child, or [`Error::DetachTimeout`] if it had to be aborted. A stop error is
    /// only logged.
    pub fn detach(&self, child: impl Into<Target>, budget: Duration) -> Detach {
        let target = child.into();
        self.owner.update_and_read(
            |locked, now| {
                locked
                    .machine
                    .supervisor()
                    .detach(&target, now + budget, now)
            },
            |stopping, locked| Detach::of(stopping.map(Some), locked),
        )
    }

    /// Stops all children side by side, and aborts those that take longer than `budget`. The
    /// supervisor cannot start again.
    ///
    /// This takes effect when it is called. Dropping the future undoes nothing. A later call joins
    /// the first, brings its deadline forward if its own is earlier, and gets the same report.
    pub fn stop(&self, budget: Duration) -> impl Future<Output = StopReport> + Send + use<> {
        let report = PendingStopReport::new(&self.owner);
        self.owner.update(|locked, now| {
            locked.stop(
                Cause::Requested,
                StopReason::Shutdown,
                Some(now + budget),
                now,
            );
            locked.machine.handle_timeout(now);
        });
        report.wait()
    }

    /// The status of the child with this name.
    pub fn child(&self, name: impl AsRef<str>) -> Option<ChildStatus> {
        let name = name.as_ref();
        let locked = self.owner.lock();
        if !locked.reconciles.any_unfinished() {
            return locked.machine.units().status(name);
        }
        drop(locked);
        self.owner
            .update(|locked, now| locked.machine.supervisor().child(name, now))
    }

    /// A snapshot of all children, in attach order. It takes time for each child.
    pub fn health(&self) -> Health {
        self.owner.lock().machine.units().health()
    }

    /// `Ok` while the supervisor is running, whatever its children do.
    ///
    /// # Errors
    ///
    /// [`Error::NotStarted`] before the start, and [`Error::Stopped`] once a stop has begun.
    pub fn readiness(&self) -> Result<(), Error> {
        match self.state() {
            State::New => Err(Error::NotStarted),
            State::Running => Ok(()),
            State::Stopping | State::Stopped => Err(Error::Stopped),
        }
    }

    /// A readiness check for a controller. It is degraded, which passes every gate, while any child
    /// at any depth is [in trouble](ChildStatus::in_trouble). A supervisor that runs as a service
    /// needs none, since that service's entry says the same.
    ///
    /// It costs the same for any number of children, and does not keep the supervisor running.
    ///
    /// ```
    /// use controls_core::{Controller, Error, Supervisor};
    ///
    /// fn watch(app: &Controller, workers: &Supervisor) -> Result<(), Error> {
    ///     app.register_check(workers.health_check("workers"))
    /// }
    /// ```
    pub fn health_check(&self, name: impl Into<Name>) -> HealthCheck {
        let owner = Arc::clone(&**self.owner);
        HealthCheck::new(name, move || {
            std::future::ready(judge_tree(owner.lock().machine.units()))
        })
    }

    /// A receiver of terminal failures, from the first call on. All receivers share one queue.
    ///
    /// The queue holds 16. When it is full, newer failures are counted in
    /// [`dropped_reports`](Self::dropped_reports). To lose none, use
    /// [`on_failure`](SupervisorBuilder::on_failure).
    pub fn failures(&self) -> Failures {
        Failures::new(&self.owner)
    }

    /// How many failures found the queue of [`failures`](Self::failures) full.
    pub fn dropped_reports(&self) -> u64 {
        self.owner.lock().failures.dropped()
    }
}

/// The run starts the supervisor and stops it at its cancel. An unclean [`StopReport`] is the
/// run's error.
#[async_trait]
impl Component for Supervisor {
    async fn run(&self, cx: Context) -> RunResult {
        lifecycle::run_nested(&self.owner, &cx).await
    }

    async fn stop(&self, cx: Context) -> RunResult {
        lifecycle::stop_if_never_run(&self.owner, &cx).await
    }

    fn status(&self) -> RunResult {
        Ok(Supervisor::readiness(self)?)
    }

    fn is_single_use(&self) -> bool {
        true
    }

    fn stops_if_never_run(&self) -> bool {
        true
    }

    fn nested_owner(&self) -> Option<Monitor> {
        Some(self.monitor())
    }
}
