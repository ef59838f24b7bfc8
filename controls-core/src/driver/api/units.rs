//! Describing a unit before it is handed to its owner.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::Component;
use crate::driver::unit::{Context, Work, work};
use crate::policy::{RestartPolicy, Role, Rules};
use crate::values::{BoxError, Name, RunResult};

pub(super) struct Spec {
    pub(super) name: Name,
    pub(super) rules: Rules,
    pub(super) work: Pin<Box<dyn Work>>,
}

/// A required part of a process, for a [`Controller`](crate::Controller) to run.
///
/// It runs until it is cancelled: returning `Ok` unasked is a failure. Its panic is the process's.
///
/// ```
/// use controls_core::{RestartPolicy, Service};
///
/// let service = Service::new("consumer", |cx| async move {
///     cx.cancelled().await;
///     Ok(())
/// })
/// .restart(RestartPolicy::on_failure());
/// ```
#[must_use = "a service does nothing until it is registered"]
pub struct Service {
    pub(super) spec: Spec,
}

/// Work that comes and goes, for a [`Supervisor`](crate::Supervisor) to run.
///
/// Returning `Ok` means that it has finished. Its panic is caught, and is a failure like any other.
///
/// ```
/// use controls_core::{Child, RestartPolicy};
///
/// let child = Child::new("tenant-7", |cx| async move {
///     cx.cancelled().await;
///     Ok(())
/// })
/// .restart(RestartPolicy::on_failure().max_restarts(5));
/// ```
#[must_use = "a child does nothing until it is attached"]
pub struct Child {
    pub(super) spec: Spec,
}

macro_rules! unit_builder {
    ($unit:ident) => {
        impl $unit {
            /// `run` is called once for each run.
            pub fn new<F, Fut>(name: impl Into<Name>, run: F) -> Self
            where
                F: FnMut(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                Self::from_work(name.into(), work(Role::$unit, run))
            }

            /// For work that owns something it cannot make again, such as a listener or a receiver.
            /// It cannot have a restart policy.
            pub fn once<F, Fut>(name: impl Into<Name>, run: F) -> Self
            where
                F: FnOnce(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                let mut run = Some(run);
                let mut unit = Self::new(name, move |cx| {
                    run.take().expect("owners refuse to restart it")(cx)
                });
                unit.spec.rules.once = true;
                unit
            }

            /// Runs a [`Component`], with its `stop` as the stop hook.
            pub fn of(name: impl Into<Name>, component: impl Component) -> Self {
                Self::of_shared(name.into(), Arc::new(component))
            }

            fn of_shared(name: Name, component: Arc<dyn Component>) -> Self {
                let to_run = component.clone();
                Self::new(name, move |cx| {
                    let component = to_run.clone();
                    async move { component.run(cx).await }
                })
                .on_stop(move |cx| {
                    let component = component.clone();
                    async move { component.stop(cx).await }
                })
            }

            /// Restarts the unit by `policy`. With no policy, its first failure is terminal.
            #[inline]
            pub fn restart(mut self, policy: RestartPolicy) -> Self {
                self.spec.rules.restart = Some(policy);
                self
            }

            /// An error that `is_valid` accepts is a clean stop, and is not restarted.
            pub fn valid_error(
                mut self,
                is_valid: impl FnMut(&BoxError) -> bool + Send + 'static,
            ) -> Self {
                self.spec.work.as_mut().life().extras().valid_error = Some(Box::new(is_valid));
                self
            }

            /// Cleanup that runs when the unit is stopped or has ended for good, within the same
            /// deadline. It runs beside the run's winding down, so it may be what ends the run.
            ///
            /// It does not run between restarts after errors, nor for a unit that never ran.
            pub fn on_stop<F, Fut>(mut self, mut hook: F) -> Self
            where
                F: FnMut(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                self.spec.work.as_mut().life().extras().on_stop =
                    Some(Box::new(move |cx| Box::pin(hook(cx))));
                self
            }

            /// The longest that the unit may take to stop before it is aborted. A caller's budget
            /// or a parent's deadline can make it shorter.
            pub fn stop_timeout(mut self, timeout: Duration) -> Self {
                self.spec.rules.stop_timeout = Some(timeout);
                self
            }

            /// The unit's name.
            pub fn name(&self) -> &Name {
                &self.spec.name
            }
        }

        impl fmt::Debug for $unit {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($unit))
                    .field("name", &self.spec.name)
                    .field("rules", &self.spec.rules)
                    .finish_non_exhaustive()
            }
        }
    };
}

unit_builder!(Service);
unit_builder!(Child);

impl Service {
    fn from_work(name: Name, work: Pin<Box<dyn Work>>) -> Self {
        Self {
            spec: Spec {
                name,
                rules: Rules::new(Role::Service),
                work,
            },
        }
    }

    /// Makes a panic an ordinary failure, for the restart policy to judge. Otherwise it begins the
    /// shutdown, and the exit code is 101.
    pub fn recover_panics(mut self) -> Self {
        self.spec.rules.recover_panics = true;
        self
    }
}

impl Child {
    #[inline]
    fn from_work(name: Name, work: Pin<Box<dyn Work>>) -> Self {
        Self {
            spec: Spec {
                name,
                rules: Rules::new(Role::Child),
                work,
            },
        }
    }

    /// Removes the child's record when it finishes or fails for good, which frees its name. A
    /// failure is still delivered.
    pub fn detach_when_done(mut self) -> Self {
        self.spec.rules.detach_when_done = true;
        self
    }
}
