use std::sync::Arc;

use std::time::Duration;

use async_trait::async_trait;

use super::owner::owner_api;
use super::unit_builder::UnitSpec;
use super::{Component, HealthCheck, Monitor, Service};
use crate::driver::catch::catch_future;
use crate::driver::health::{self, Selection, health_report};
use crate::driver::lifecycle;
use crate::driver::owner::{Callback, Handle, Machine, UnitData};
use crate::driver::runtime::{Runtime, Task};
use crate::driver::task::Context;
use crate::machines::health::ReportKind;
use crate::machines::reports::{Cause, ChildStatus, Failure, HealthReport, Outcome};
use crate::machines::{ControllerMachine, ControllerSettings, Rejected, StopOrder};
use crate::values::{Error, RunResult, State};

/// Runs a fixed set of required services: starts them together, and stops them in reverse order.
///
/// Clones share one controller. Dropping the last one begins an ordinary stop.
///
/// ```
/// use controls_core::{BoxError, Controller, Outcome, Runtime, Service};
///
/// async fn example(runtime: Runtime) -> Result<Outcome, BoxError> {
///     let app = Controller::new(runtime);
///     for name in ["database", "server"] {
///         app.register(Service::new(name, |cx| async move {
///             cx.cancelled().await;
///             Ok(())
///         }))?;
///     }
///     app.start()?;
///     app.stop(); // The server stops first, and then the database.
///     Ok(app.wait().await)
/// }
/// ```
#[derive(Clone)]
pub struct Controller {
    pub(super) owner: Arc<Handle>,
}

/// The settings of a [`Controller`] that is being built.
///
/// ```
/// use controls_core::{Controller, Runtime};
/// use std::time::Duration;
///
/// fn app(runtime: Runtime) -> Controller {
///     Controller::builder(runtime)
///         .drain_delay(Duration::from_secs(5))
///         .shutdown_timeout(Duration::from_secs(20))
///         .stop_on_failure()
///         .build()
/// }
/// ```
#[must_use = "call `build` to get the controller"]
pub struct ControllerBuilder {
    runtime: Runtime,
    settings: ControllerSettings,
    on_failure: Option<Callback>,
}

owner_api!(
    Controller,
    ControllerBuilder,
    WeakController,
    ControllerSettings
);

impl ControllerBuilder {
    /// The time that all services together get to stop. The default is 8 s.
    ///
    /// A service with no `stop_timeout` may use four fifths of what remains, and the last one all
    /// of it, so one that hangs never costs the next its turn.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// How long all services keep running after readiness has dropped, since a balancer takes a while
    /// to notice. It is skipped if the services were never all ready. The default is zero.
    pub fn drain_delay(mut self, delay: Duration) -> Self {
        self.settings.drain_delay = delay;
        self
    }

    /// Begins the shutdown if the services are not all ready this long after the start. By default
    /// there is no limit.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.settings.start_timeout = timeout;
        self
    }

    /// The order in which the services stop. The default is the reverse of their registration.
    pub fn stop_order(mut self, order: StopOrder) -> Self {
        self.settings.stop_order = order;
        self
    }

    /// Begins the shutdown when any service fails permanently.
    pub fn stop_on_failure(mut self) -> Self {
        self.settings.stop_on_failure = true;
        self
    }

    /// The controller, in the state `New`.
    pub fn build(self) -> Controller {
        let machine = ControllerMachine::new(self.runtime.fresh_seed(), self.settings);
        Controller {
            owner: Handle::new(
                self.runtime,
                Machine::Controller(Box::new(machine)),
                self.on_failure,
            ),
        }
    }
}

impl Controller {
    /// Starts to build a controller with other settings.
    pub fn builder(runtime: Runtime) -> ControllerBuilder {
        ControllerBuilder {
            runtime,
            settings: ControllerSettings::default(),
            on_failure: None,
        }
    }

    /// Adds a service. Those registered later stop earlier.
    ///
    /// # Errors
    ///
    /// The service's name or policy is invalid, its name is in use, it needs a service that has not
    /// been registered, or the controller is not `New`.
    pub fn register(&self, service: Service) -> Result<(), Error> {
        let Service { mut spec, needs } = service;
        spec.set_threshold_probes();
        #[cfg(feature = "calendar")]
        self.owner.follow_wall_clock_for(&spec.rules);
        let UnitSpec {
            name,
            rules,
            task,
            mut probes,
        } = spec;
        let registered = self.owner.update(|locked, now| {
            locked.machine.controller().register(
                name,
                &rules,
                &needs,
                UnitData::Unspawned(task.finish()),
                now,
            )?;
            Arc::make_mut(&mut locked.probes.get_or_insert_default().services).push(probes.take());
            Ok(())
        });
        registered.map_err(|rejected: Rejected<UnitData>| rejected.error)
    }

    /// Adds a health check.
    ///
    /// # Errors
    ///
    /// Its name is invalid or is that of a service or another check, its interval is zero, or the
    /// controller is not `New`.
    pub fn register_check(&self, check: HealthCheck) -> Result<(), Error> {
        let HealthCheck {
            name,
            settings,
            check,
        } = check;
        let mut check = Some(check);
        self.owner.update(|locked, _| {
            locked.machine.controller().register_check(name, settings)?;
            locked
                .probes
                .get_or_insert_default()
                .checks
                .push(check.take());
            Ok(())
        })
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> ControllerSettings {
        self.owner.lock().machine.controller().settings().clone()
    }

    /// Waits until every service has been ready at one time. It is cancel safe.
    ///
    /// # Errors
    ///
    /// [`Error::StartFailed`] if a service ended permanently first, and [`Error::Stopped`] if the
    /// shutdown began first.
    pub async fn ready(&self) -> Result<(), Error> {
        self.owner.ready().await
    }

    /// Whether anything is wrong. Like the other two reports, it runs the on-demand checks that it
    /// needs.
    ///
    /// It is cancel safe.
    pub async fn status(&self) -> HealthReport {
        health_report(&self.owner, ReportKind::Status, Selection::default()).await
    }

    /// Whether the process should be left running. It passes throughout a shutdown.
    ///
    /// It is cancel safe.
    pub async fn liveness(&self) -> HealthReport {
        health_report(&self.owner, ReportKind::Liveness, Selection::default()).await
    }

    /// Whether the process should get traffic. It fails from the first moment of a shutdown.
    ///
    /// It is cancel safe.
    pub async fn readiness(&self) -> HealthReport {
        health_report(&self.owner, ReportKind::Readiness, Selection::default()).await
    }

    /// Like [`stop`](Self::stop), with the signal as the cause. Any thread can call it, even while
    /// the executor is stuck.
    pub fn stop_on_signal(&self, number: i32) {
        self.owner.shut_down(Cause::Signal(number));
    }

    /// From now on, begins the shutdown when a service has ended permanently before all were ready, or
    /// when every service but the cleanups has ended.
    pub fn stop_when_pointless(&self) {
        self.owner
            .update(|locked, now| locked.machine.controller().stop_when_pointless(now));
    }

    /// Begins the shutdown and returns at once. It has no effect if the shutdown has begun.
    pub fn stop(&self) {
        self.owner.shut_down(Cause::Requested);
    }

    /// Begins the shutdown when `trigger` resolves, and returns at once. If something else begins it
    /// first, `trigger` is dropped.
    pub fn stop_when(&self, trigger: impl Future + Send + 'static) {
        let (monitor, runtime) = (self.monitor(), self.runtime().clone());
        let watch = async move {
            let fire = async {
                trigger.await;
                monitor.0.shut_down(Cause::Requested);
            };
            futures_lite::future::or(monitor.stopping(), fire).await;
        };
        self.runtime()
            .spawn_task(Task::new("a stop_when trigger", async move {
                if let Err(panic) = catch_future(watch).await {
                    runtime.log_panic("a stop_when trigger panicked", panic);
                }
            }));
    }

    /// Waits until the controller has stopped. Every caller gets the same outcome.
    ///
    /// It is cancel safe. The future does not keep the controller running.
    pub fn wait(&self) -> impl Future<Output = Outcome> + Send + use<> {
        let owner = Arc::clone(&**self.owner);
        async move {
            owner
                .wait_for(|locked| {
                    locked
                        .machine
                        .controller()
                        .outcome()
                        .filter(|_| locked.is_torn_down)
                        .cloned()
                })
                .await
        }
    }

    /// The status of the service with this name.
    pub fn service(&self, name: impl AsRef<str>) -> Option<ChildStatus> {
        let name = name.as_ref();
        self.owner.lock().machine.units().status(name)
    }
}

/// The run starts the controller, is ready when its services are, and stops it at its cancel or when
/// waiting is [pointless](Controller::stop_when_pointless). An unclean [`Outcome`] is the run's
/// error, and a service's panic is the run's panic. Its probes leave out on-demand checks.
#[async_trait]
impl Component for Controller {
    async fn run(&self, cx: Context) -> RunResult {
        let Err(error) = lifecycle::run_nested(&self.owner, &cx).await else {
            return Ok(());
        };
        match error
            .downcast_ref::<Outcome>()
            .filter(|outcome| outcome.panicked)
        {
            Some(outcome) => std::panic::resume_unwind(Box::new(outcome.to_string())),
            None => Err(error),
        }
    }

    async fn stop(&self, cx: Context) -> RunResult {
        lifecycle::stop_if_never_run(&self.owner, &cx).await
    }

    fn status(&self) -> RunResult {
        health::probe(&self.owner, ReportKind::Status)
    }

    fn liveness(&self) -> RunResult {
        health::probe(&self.owner, ReportKind::Liveness)
    }

    fn readiness(&self) -> RunResult {
        health::probe(&self.owner, ReportKind::Readiness)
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
