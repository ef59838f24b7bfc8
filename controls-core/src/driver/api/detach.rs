use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use crate::driver::node::Node;
use crate::driver::unit::{Cell, Waiter};
use crate::machines::{Owner, Target};
use crate::values::{Error, StopKind};

/// The future of [`Supervisor::detach`](crate::Supervisor::detach). The detach goes on without it.
#[must_use = "the detach has begun; await this to learn how it ends"]
pub struct Detach(Result<Option<Waiter>, Error>);

impl Detach {
    pub(super) fn begin(node: &Arc<Node>, target: &Target, budget: Duration) -> Self {
        Self(node.update(|locked, now| {
            let machine = locked.machine.supervisor();
            let id = machine.detach(target, now + budget, now)?;
            let cell = machine
                .roster_mut()
                .payload_mut(id)
                .and_then(|(_, payload)| payload.cell());
            Ok(cell.cloned().map(Waiter::new))
        }))
    }
}

impl Future for Detach {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let Some(waiter) = self.get_mut().0.as_mut().map_err(|error| error.clone())? else {
            return Poll::Ready(Ok(()));
        };
        Poll::Ready(match ready!(waiter.poll_until(cx, Cell::settled)) {
            StopKind::Clean => Ok(()),
            kind => Err(Error::DetachTimeout {
                name: waiter.cell.name.clone(),
                name_free: kind == StopKind::Aborted,
            }),
        })
    }
}

impl fmt::Debug for Detach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detach").finish_non_exhaustive()
    }
}
