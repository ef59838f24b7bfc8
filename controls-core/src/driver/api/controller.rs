use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;

use super::owner::owner_api;
use super::units::Spec;
use super::{Component, Service};
use crate::driver::catch::catch_future;
use crate::driver::log;
use crate::driver::node::{Callback, Handle, Machine, Payload};
use crate::driver::runtime::{Runtime, Task};
use crate::driver::unit::Context;
use crate::machines::reports::{Cause, ChildStatus, Failure, Outcome};
use crate::machines::{ControllerMachine, ControllerSettings};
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
    pub(super) node: Arc<Handle>,
}

/// The settings of a [`Controller`] that is being built.
#[must_use = "call `build` to get the controller"]
pub struct ControllerBuilder {
    runtime: Runtime,
    settings: ControllerSettings,
    on_failure: Option<Callback>,
}

owner_api!(Controller, ControllerBuilder, WeakController);

impl ControllerBuilder {
    /// The time that all services together get to stop. The default is 8 s.
    ///
    /// A service with no `stop_timeout` may use four fifths of what remains, and the last one all
    /// of it, so one that hangs never costs the next its turn.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// Begins the shutdown when any service fails for good.
    pub fn stop_on_failure(mut self) -> Self {
        self.settings.stop_on_failure = true;
        self
    }

    /// The controller, in the state `New`.
    pub fn build(self) -> Controller {
        let machine = ControllerMachine::new(self.runtime.fresh_seed(), self.settings);
        Controller {
            node: Handle::new(self.runtime, Machine::Controller(machine), self.on_failure),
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
    /// The service's name or policy is invalid, its name is in use, or the controller is not `New`.
    pub fn register(&self, service: Service) -> Result<(), Error> {
        let Spec { name, rules, work } = service.spec;
        self.node
            .update(|locked, now| {
                locked
                    .machine
                    .controller()
                    .register(name, &rules, Payload::Unlaunched(work), now)
            })
            .map(drop)
            .map_err(|refused| refused.error)
    }

    /// Begins the shutdown and returns at once. It has no effect if the shutdown has begun.
    pub fn stop(&self) {
        self.node.shut_down(Cause::Requested);
    }

    /// Begins the shutdown when `trigger` resolves, and returns at once. If something else begins it
    /// first, `trigger` is dropped.
    pub fn stop_when(&self, trigger: impl Future + Send + 'static) {
        let node = Arc::clone(&**self.node);
        let watch = async move {
            let mut stopping = pin!(
                node.wait_for(|locked| (locked.machine.state() >= State::Stopping).then_some(()))
            );
            let mut trigger = pin!(trigger);
            let fired = poll_fn(|cx| match stopping.as_mut().poll(cx) {
                Poll::Ready(()) => Poll::Ready(false),
                Poll::Pending => trigger.as_mut().poll(cx).map(|_| true),
            });
            if fired.await {
                node.shut_down(Cause::Requested);
            }
        };
        self.runtime()
            .spawn_task(Task::new("a stop_when trigger", async move {
                if let Err(panic) = catch_future(watch).await {
                    log::stray_panic("a stop_when trigger", &panic);
                }
            }));
    }

    /// Waits until the controller has stopped. Every caller gets the same outcome.
    ///
    /// It is cancel safe. The future does not keep the controller running.
    pub fn wait(&self) -> impl Future<Output = Outcome> + Send + use<> {
        let node = Arc::clone(&**self.node);
        async move {
            node.wait_for(|locked| {
                locked
                    .machine
                    .controller()
                    .outcome()
                    .filter(|_| locked.done)
                    .cloned()
            })
            .await
        }
    }

    /// The status of the service with this name.
    pub fn service(&self, name: impl AsRef<str>) -> Option<ChildStatus> {
        let name = name.as_ref();
        self.node.lock().machine.roster().status(name)
    }
}

/// The run starts the controller and stops it at its cancel. An unclean [`Outcome`] is the run's
/// error, and a service's panic is the run's panic.
#[async_trait]
impl Component for Controller {
    async fn run(&self, cx: Context) -> RunResult {
        let Err(error) = self.node.run_beneath(&cx).await else {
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
}
