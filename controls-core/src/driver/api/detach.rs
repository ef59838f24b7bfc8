use std::fmt;
use std::pin::Pin;

use std::task::{self, Poll, ready};

use crate::driver::owner::Locked;
use crate::driver::task::Waiter;
use crate::values::{Error, StopKind, UnitId};

/// The future of [`detach`](crate::Supervisor::detach) and [`replace`](crate::Supervisor::replace).
/// The call goes on without it.
#[must_use = "the stop has begun; await this to learn how it ends"]
pub struct Detach(Result<Option<Waiter>, Error>);

impl Detach {
    /// Waits for the child that the machine has just told to stop, if there is one.
    pub(super) fn of(stopping: Result<Option<UnitId>, Error>, locked: &Locked) -> Self {
        Self(stopping.map(|id| locked.unit(id?).cloned().map(Waiter::new)))
    }

    pub(super) fn rejected(error: Error) -> Self {
        Self(Err(error))
    }
}

impl Future for Detach {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let Some(waiter) = self.get_mut().0.as_mut().map_err(|error| error.clone())? else {
            return Poll::Ready(Ok(()));
        };
        Poll::Ready(
            match ready!(waiter.poll_until(cx, |unit| unit.cell.stop_kind())) {
                StopKind::Clean => Ok(()),
                kind => Err(Error::DetachTimeout {
                    name: waiter.unit.cell.name.clone(),
                    name_free: kind == StopKind::Aborted,
                }),
            },
        )
    }
}

impl fmt::Debug for Detach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detach").finish_non_exhaustive()
    }
}
