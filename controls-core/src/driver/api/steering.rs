//! Steering units while they run: the settings that say when one runs, and the calls on one by name.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use futures_channel::oneshot;
use futures_core::Stream;

use super::{Child, Controller, Service, Supervisor};
use crate::driver::owner::{Locked, Owner, Watcher};
use crate::driver::task::{Context, Resource};
use crate::machines::Milestone;
use crate::machines::reports::UnitError;
use crate::policy::OUTAGE_NOTICE;
use crate::values::{Error, Instant, UnitId};

macro_rules! steering_settings {
    ($($unit:ident)*) => {$(
        impl $unit {
            /// Runs the unit only while the latest item of `condition` is true, as for work that only a
            /// leader does. Before the first item and after the stream's end, it is false.
            ///
            /// Each false stops the run, at no cost to the restart policy, and two runs never overlap.
            /// A service that waits for its condition does not make the process unready. Of several
            /// conditions, all must hold.
            pub fn run_while(mut self, condition: impl Stream<Item = bool> + Send + 'static) -> Self {
                self.spec.rules.has_condition = true;
                self.spec.task.as_mut().extras().requirements.get_or_insert_default().add_condition(condition);
                self
            }

            /// Runs the unit only while `resource` is live. It is stopped before each release, and runs
            /// again as soon as the next generation is live. That needs no restart policy, and spends none.
            ///
            /// A run that fails up to 2 s before the resource goes down has only followed it. So a failure
            /// with no restart left is delivered 2 s late. If the resource's unit fails permanently, this
            /// one does too.
            ///
            /// ```
            #[doc = concat!("use controls_core::{", stringify!($unit), ", Context, Generational, RunResult};")]
            /// # struct Connection;
            /// # async fn consume(_: Context, _: Generational<Connection>) -> RunResult { Ok(()) }
            ///
            #[doc = concat!("fn consumer(broker: &Generational<Connection>) -> ", stringify!($unit), " {")]
            #[doc = concat!("    ", stringify!($unit), "::with(\"consumer\", broker.clone(), consume).needs(broker)")]
            /// }
            /// ```
            pub fn needs(mut self, resource: &impl Resource) -> Self {
                (self.spec.rules.needs_resources, self.spec.rules.outage_notice) = (true, OUTAGE_NOTICE);
                self.spec.task.as_mut().extras().requirements.get_or_insert_default().add_resource(resource.requirement());
                self
            }

            /// Limits each run, or each job of a periodic unit, or each setup. At the limit it is cancelled,
            /// and aborted after its stop budget. That counts as a failure, whatever it then returns.
            pub fn run_timeout(mut self, limit: Duration) -> Self {
                self.spec.rules.run_timeout = Some(limit).filter(|limit| *limit != Duration::MAX);
                self
            }

            /// Keeps the closure when the unit finishes or fails permanently, so that its owner's
            /// `restart` can run it again. Its stop hooks then wait until it is detached or its owner stops.
            pub fn keep_closure(mut self) -> Self {
                self.spec.rules.keeps_closure = true;
                self
            }
        }
    )*};
}

steering_settings!(Service Child);

macro_rules! steering_calls {
    ($($owner:ident)*) => {$(
        impl $owner {
            /// Stops the unit's run within `budget`, and keeps the unit until [`resume`](Self::resume). A
            /// paused unit is not in trouble. On a controller it is unready but live, and the services
            /// that are bound to it stop first.
            ///
            /// This takes effect when it is called. Dropping the future undoes nothing.
            ///
            /// # Errors
            ///
            /// As for [`restart`](Self::restart), or [`Error::PauseTimeout`] if the run had to be aborted.
            pub fn pause(&self, name: impl AsRef<str>, budget: Duration) -> Pause {
                Pause(watch(&self.owner, Milestone::RunStopped, |locked, now| locked.machine.pause(name.as_ref(), budget, now)))
            }

            /// Lets a paused unit run again, with no backoff. It has no effect on one that is not paused.
            ///
            /// # Errors
            ///
            /// As for [`restart`](Self::restart).
            pub fn resume(&self, name: impl AsRef<str>) -> Result<(), Error> {
                let name = name.as_ref();
                self.owner.update(|locked, now| locked.machine.resume(name, now))
            }

            /// Runs the job of a periodic or scheduled unit now, and leaves its turns as they are.
            ///
            /// If a job is under way, or the unit is paused or waiting, this one runs afterwards. Several
            /// calls meanwhile give one job. A backoff is ended.
            ///
            /// # Errors
            ///
            /// [`Error::NotPeriodic`], or as for [`restart`](Self::restart).
            pub fn run_now(&self, name: impl AsRef<str>) -> Result<(), Error> {
                let name = name.as_ref();
                self.owner.update(|locked, now| locked.machine.run_now(name, now))
            }

            /// Waits until the unit is ready. The name is looked up in this call.
            ///
            /// # Errors
            ///
            /// There is no such unit, or it has ended first.
            pub fn unit_ready(&self, name: impl AsRef<str>) -> UnitWait {
                watch(&self.owner, Milestone::Ready, |locked, now| locked.machine.id_of(name.as_ref(), now))
            }

            /// Waits until the unit has finished, failed permanently or been stopped. The name is looked
            /// up in this call. A failure is delivered as usual too.
            ///
            /// # Errors
            ///
            /// There is no such unit, it has failed, or its stop was not clean.
            pub fn unit_ended(&self, name: impl AsRef<str>) -> UnitWait {
                watch(&self.owner, Milestone::Ended, |locked, now| locked.machine.id_of(name.as_ref(), now))
            }
        }
    )*};
}

steering_calls!(Supervisor Controller);

/// Calls `find`, and waits for the unit that it returns.
fn watch<F>(owner: &Arc<Owner>, milestone: Milestone, find: F) -> UnitWait
where
    F: FnOnce(&mut Locked, Instant) -> Result<UnitId, Error>,
{
    UnitWait(owner.update(|locked, now| {
        let result =
            find(locked, now).map(|id| (id, locked.machine.units_mut().watch(id, milestone)));
        match result {
            Err(error) => Watch::Known(Some(Err(error.into()))),
            Ok((_, Some(result))) => Watch::Known(Some(result)),
            Ok((id, None)) => Watch::Waiting(locked.watchers.add_caller(id, milestone)),
        }
    }))
}

/// The future of `unit_ready` and `unit_ended`. It is cancel safe.
#[derive(Debug)]
#[must_use = "this does nothing unless it is awaited"]
pub struct UnitWait(Watch);

/// The future of `pause`. The call goes on without it.
#[derive(Debug)]
#[must_use = "the stop has begun; await this to learn how it ends"]
pub struct Pause(UnitWait);

impl Future for Pause {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll(cx)) {
            Err(UnitError::Refused(error)) => Err(error),
            _ => Ok(()),
        })
    }
}

#[derive(Debug)]
enum Watch {
    Known(Option<Result<(), UnitError>>),
    Waiting(oneshot::Receiver<Result<(), UnitError>>),
}

impl Future for UnitWait {
    type Output = Result<(), UnitError>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let result = match &mut self.get_mut().0 {
            Watch::Known(result) => result.take(),
            Watch::Waiting(result) => ready!(Pin::new(result).poll(cx)).ok(),
        };
        Poll::Ready(result.unwrap_or(Err(Error::Stopped.into())))
    }
}

/// Calls `callback` when the unit that `cx` belongs to has finished, failed permanently or been
/// stopped. It runs outside any lock, on whichever thread caused that, so it must be quick.
pub fn on_unit_end(cx: &Context, callback: impl FnOnce(Result<(), UnitError>) + Send + 'static) {
    let (unit, mut callback) = (cx.unit(), Some(callback));
    let ended = unit.owner.update(|locked, _| {
        let ended = locked
            .machine
            .units_mut()
            .watch(unit.cell.id, Milestone::Ended);
        if let Some(callback) = callback.take_if(|_| ended.is_none()) {
            locked.watchers.add(
                unit.cell.id,
                Milestone::Ended,
                Watcher::Callback(Box::new(callback)),
            );
        }
        ended
    });
    if let Some((callback, ended)) = callback.zip(ended) {
        callback(ended);
    }
}

/// Whether the unit that `cx` belongs to has ended, and has not been asked to run again since.
pub fn has_unit_ended(cx: &Context) -> bool {
    let unit = cx.unit();
    unit.owner.lock().machine.units().has_ended(unit.cell.id)
}
