//! The accept loop of every server, and of the probe port.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use controls_core::Runtime;
use controls_core::support::YieldBudget;

use super::{Listener, ListenerKind, Network};

/// The pause after a failed accept. Its usual cause, a lack of file descriptors, lasts a while.
const PAUSE: Duration = Duration::from_millis(50);

/// A listener, while it is registered with an executor.
pub(crate) struct Acceptor<N: Network<K>, K: ListenerKind> {
    listener: N::Listener,
    budget: YieldBudget,
    failures: Failures,
}

impl<N: Network<K>, K: ListenerKind> Acceptor<N, K> {
    pub(crate) fn new(listener: &Listener<K>) -> io::Result<Self> {
        let socket = listener.socket().try_clone()?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            listener: N::register(socket.into())?,
            budget: YieldBudget::default(),
            failures: Failures::default(),
        })
    }

    /// Waits for a connection, and waits errors out. It is cancel safe.
    ///
    /// `on_error` is also told whether the error is the first of a row, which is the one to log.
    pub(crate) async fn accept(
        &mut self,
        runtime: &Runtime,
        mut on_error: impl FnMut(io::Error, bool),
    ) -> (N::Stream, Option<SocketAddr>) {
        loop {
            // An accept that is ready at once does not yield on every executor.
            self.budget.consume(runtime).await;
            match N::accept(&self.listener).await {
                Ok(accepted) => {
                    self.failures = Failures::default();
                    return accepted;
                }
                Err(error) => self.failures.wait_out(runtime, error, &mut on_error).await,
            }
        }
    }
}

/// Follows a row of failed accepts.
#[derive(Default)]
pub(crate) struct Failures {
    has_failed: bool,
}

impl Failures {
    pub(crate) async fn wait_out(
        &mut self,
        runtime: &Runtime,
        error: io::Error,
        on_error: impl FnOnce(io::Error, bool),
    ) {
        // These mean that one client left while it was in the backlog.
        if !matches!(
            error.kind(),
            ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
        ) {
            on_error(error, !std::mem::replace(&mut self.has_failed, true));
            runtime.sleep(PAUSE).await;
        }
    }
}
