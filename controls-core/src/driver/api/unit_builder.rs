//! Describing a unit before it is handed to its owner.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::{Component, Monitor};
use crate::driver::owner::{Machine, Probe, ServiceProbes};
use crate::driver::task::{Context, NewTask, new_task};
use crate::machines::Dependency;
use crate::policy::{ReadyOn, RestartPolicy, Role, Rules};
use crate::values::{BoxError, Name, RunResult};

pub(super) struct UnitSpec {
    pub(super) name: Name,
    pub(super) rules: Rules,
    pub(super) task: Pin<Box<dyn NewTask>>,
    pub(super) probes: Option<Box<ServiceProbes>>,
}

impl UnitSpec {
    fn new(role: Role, name: Name, task: Pin<Box<dyn NewTask>>) -> Self {
        Self {
            name,
            rules: Rules::new(role),
            task,
            probes: None,
        }
    }

    pub(super) fn probes(&mut self) -> &mut ServiceProbes {
        self.probes.get_or_insert_default()
    }

    /// Gives the task the probes that its health threshold asks, now that the settings are final.
    pub(super) fn set_threshold_probes(&mut self) {
        if self.rules.health_threshold().is_none() {
            return;
        }
        let ServiceProbes {
            status,
            liveness,
            readiness,
            ..
        } = self.probes().clone();
        let mut probes: Vec<_> = status.into_iter().chain(liveness).collect();
        if probes.is_empty() && self.rules.heartbeat_timeout.is_none() {
            probes.extend(readiness);
        }
        self.rules.has_probe = !probes.is_empty();
        self.task.as_mut().extras().probes = probes;
    }
}

/// Tells the owner that a component runs that it is now a unit. Returns whether it has cleanups.
fn adopt_nested_owner(Monitor(owner): Monitor) -> bool {
    let mut locked = owner.lock();
    locked.is_component = true;
    matches!(&locked.machine, Machine::Controller(machine) if machine.has_cleanups())
}

pin_project! {
    // An async block would keep room for the run twice.
    struct IntoRunResult<F> {
        #[pin]
        run: F,
    }
}

impl<F: Future<Output = Result<(), E>>, E: Into<BoxError>> Future for IntoRunResult<F> {
    type Output = RunResult;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<RunResult> {
        self.project().run.poll(cx).map_err(Into::into)
    }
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
    pub(super) spec: UnitSpec,
    pub(super) needs: Vec<Dependency>,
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
    pub(super) spec: UnitSpec,
    pub(super) revision: u64,
}

impl Service {
    fn from_spec(spec: UnitSpec) -> Self {
        Self {
            spec,
            needs: Vec::new(),
        }
    }
}

impl Child {
    fn from_spec(spec: UnitSpec) -> Self {
        Self { spec, revision: 0 }
    }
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
                Self::from_spec(UnitSpec::new(Role::$unit, name.into(), new_task(run)))
            }

            /// Like [`new`](Self::new), for a plain `async fn` with any error type. Each run gets a clone of
            /// `state`.
            ///
            /// ```
            #[doc = concat!("use controls_core::{", stringify!($unit), ", Context};")]
            ///
            /// async fn consume(cx: Context, topic: String) -> anyhow::Result<()> {
            ///     println!("consuming {topic}");
            ///     cx.cancelled().await;
            ///     Ok(())
            /// }
            ///
            #[doc = concat!("let consumer = ", stringify!($unit), "::with(\"orders\", String::from(\"orders\"), consume);")]
            /// ```
            pub fn with<S, F, Fut, E>(name: impl Into<Name>, state: S, mut run: F) -> Self
            where
                S: Clone + Send + 'static,
                F: FnMut(Context, S) -> Fut + Send + 'static,
                Fut: Future<Output = Result<(), E>> + Send + 'static,
                E: Into<BoxError>,
            {
                Self::new(name, move |cx| IntoRunResult { run: run(cx, state.clone()) })
            }

            /// For work that owns something it cannot make again, such as a listener or a receiver.
            /// It cannot have a restart policy.
            ///
            /// ```
            #[doc = concat!("use controls_core::", stringify!($unit), ";")]
            /// # struct Listener;
            /// # impl Listener { async fn serve(self, _: impl Future) -> controls_core::RunResult { Ok(()) } }
            /// # let listener = Listener;
            ///
            #[doc = concat!("let api = ", stringify!($unit), "::once(\"api\", |cx| listener.serve(cx.cancelled()));")]
            /// ```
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

            /// Calls `job` at the start and then every `period`, until the unit is stopped.
            ///
            /// Jobs never overlap, and turns that were missed are skipped. A job's error goes to the
            /// restart policy if there is one. If not, it is logged and kept as the last error, and
            /// the next turn still comes. All jobs up to a restart are one run, with one context.
            /// Jobs that keep failing or never return put the unit
            /// [in trouble](crate::ChildStatus::in_trouble).
            ///
            /// An owner refuses a zero period. With [`Duration::MAX`] there is only the first job.
            ///
            /// ```
            #[doc = concat!("use controls_core::", stringify!($unit), ";")]
            /// use std::time::Duration;
            /// # async fn expire_sessions() -> controls_core::RunResult { Ok(()) }
            ///
            /// let minute = Duration::from_secs(60);
            #[doc = concat!("let sweep = ", stringify!($unit), "::every(\"sweep\", minute, |_| expire_sessions());")]
            /// ```
            pub fn every<F, Fut>(name: impl Into<Name>, period: Duration, job: F) -> Self
            where
                F: FnMut(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                let mut unit = Self::new(name, job);
                unit.spec.rules.period = Some(period);
                unit
            }

            /// Makes a unit of [`every`](Self::every) wait one period before the first job of a run. The
            /// retry of a failed job does not wait. An owner refuses this on any other unit.
            pub fn delay_first_job(mut self) -> Self {
                self.spec.rules.delays_first_job = true;
                self
            }

            /// Calls `job` at each turn of `schedule`, and not at the start. It needs the feature `calendar`.
            ///
            /// Errors, overlap, trouble and stopping are as for [`every`](Self::every). The turns follow
            /// the wall clock, and none is taken twice. One that is over a minute late, as after a
            /// suspend, is [missed](crate::ChildStatus::missed_turns). The unit fails if the runtime has
            /// no [wall clock](crate::Clock::wall_clock).
            ///
            /// ```
            #[doc = concat!("use controls_core::{", stringify!($unit), ", Schedule};")]
            /// # async fn back_up() -> controls_core::RunResult { Ok(()) }
            ///
            /// let nightly = Schedule::cron("30 2 * * *", "Europe/Berlin")?;
            #[doc = concat!("let backup = ", stringify!($unit), "::scheduled(\"backup\", nightly, |_| back_up());")]
            /// # Ok::<(), controls_core::ScheduleError>(())
            /// ```
            #[cfg(feature = "calendar")]
            pub fn scheduled<F, Fut>(name: impl Into<Name>, schedule: crate::Schedule, job: F) -> Self
            where
                F: FnMut(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                let mut unit = Self::new(name, job);
                unit.spec.rules.schedule = Some(schedule);
                unit
            }

            /// Runs a [`Component`], with its stop hook and its probes.
            pub fn of(name: impl Into<Name>, component: impl Component) -> Self {
                Self::of_shared(name.into(), Arc::new(component))
            }

            fn of_shared(name: Name, component: Arc<dyn Component>) -> Self {
                let (to_run, to_stop) = (component.clone(), component.clone());
                let mut unit = Self::new(name, move |cx| {
                    let component = to_run.clone();
                    async move { component.run(cx).await }
                })
                .on_stop(move |cx| {
                    let component = to_stop.clone();
                    async move { component.stop(cx).await }
                });
                if component.notifies_ready() {
                    unit = unit.notifies_ready();
                }
                unit.spec.rules.has_cleanups_beneath = component.nested_owner().is_some_and(adopt_nested_owner);
                unit.spec.rules.single_use = component.is_single_use();
                unit.spec.rules.stops_if_never_run = component.stops_if_never_run();
                let probe = |ask: fn(&dyn Component) -> RunResult| {
                    let component = component.clone();
                    Some(Arc::new(move || ask(&*component)) as Probe)
                };
                let probes = unit.spec.probes();
                probes.status = probe(|component| component.status());
                probes.liveness = probe(|component| component.liveness());
                probes.readiness = probe(|component| component.readiness());
                unit
            }

            /// Restarts the unit by `policy`. With no policy, its first failure is terminal.
            pub fn restart(mut self, policy: RestartPolicy) -> Self {
                if let Some(predicate) = policy.is_permanent {
                    self.spec.task.as_mut().extras().is_permanent = Some(predicate.0);
                }
                self.spec.rules.restart = (!policy.has_no_effect()).then_some(policy);
                self
            }

            /// An error that `is_valid` accepts is a clean stop, and is not restarted.
            pub fn valid_error(
                mut self,
                is_valid: impl FnMut(&BoxError) -> bool + Send + 'static,
            ) -> Self {
                self.spec.task.as_mut().extras().valid_error = Some(Box::new(is_valid));
                self
            }

            /// Cleanup that runs when the unit is stopped or has ended permanently, within the same
            /// deadline. It runs beside the run's winding down, so it may be what ends the run.
            ///
            /// It does not run between restarts after errors, nor for a unit that never ran. Further
            /// hooks run after this one, even if it fails.
            ///
            /// ```
            #[doc = concat!("use controls_core::", stringify!($unit), ";")]
            /// # async fn write(_: controls_core::Context) -> controls_core::RunResult { Ok(()) }
            /// # async fn deregister() -> controls_core::RunResult { Ok(()) }
            ///
            #[doc = concat!("let writer = ", stringify!($unit), "::new(\"writer\", write).on_stop(|_| deregister());")]
            /// ```
            pub fn on_stop<F, Fut>(mut self, mut hook: F) -> Self
            where
                F: FnMut(Context) -> Fut + Send + 'static,
                Fut: Future<Output = RunResult> + Send + 'static,
            {
                let hooks = &mut self.spec.task.as_mut().extras().hooks;
                hooks.push(Box::new(move |cx| Box::pin(hook(cx))));
                self.spec.rules.stop_hooks = hooks.len();
                self
            }

            /// The longest that the unit may take to stop before it is aborted. A caller's budget
            /// or a parent's deadline can make it shorter.
            pub fn stop_timeout(mut self, timeout: Duration) -> Self {
                self.spec.rules.stop_timeout = Some(timeout);
                self
            }

            /// Says whether the unit is well. It feeds the restart policy's `health_threshold` and a
            /// service's health reports. It must be quick and must not block.
            pub fn status(mut self, probe: impl Fn() -> RunResult + Send + Sync + 'static) -> Self {
                self.spec.probes().status = Some(Arc::new(probe));
                self
            }

            /// Each run is ready only once it calls [`Context::ready`].
            pub fn notifies_ready(mut self) -> Self {
                self.spec.rules.ready_on = ReadyOn::Notice;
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
