//! One connection, from its handshake to its close.

use std::error::Error;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use controls_core::{BoxError, RunResult};
use futures_lite::future::or;
use http::{Request, Response};
use hyper::body::Body;
use hyper::service::service_fn;
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tower_service::Service;

use super::activity::Activity;
use super::body::RequestBody;
use super::io::{Io, OwnedIo, lend};
use super::request::Requests;
use super::timeouts::{Limit, LimitKind, Run, Until};
use crate::serve::connections::Connections;
use crate::serve::tcp::BoxFuture;

pub(super) struct Accepted {
    pub(super) handshake: Handshake,
    pub(super) peer: Option<SocketAddr>,
    pub(super) run: Arc<Run>,
    pub(super) connections: Arc<Connections>,
}

pub(super) enum Handshake {
    Done(Box<dyn Io>),
    Pending(BoxFuture<Result<Box<dyn Io>, BoxError>>),
}

pub(super) async fn serve<S, B>(accepted: Accepted, new_service: impl FnOnce() -> S) -> RunResult
where
    S: Service<Request<RequestBody>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body + Send + 'static,
    B::Data: Send,
    B::Error: Into<BoxError>,
{
    let Accepted {
        handshake,
        peer,
        run,
        connections,
    } = accepted;
    let io = match handshake {
        Handshake::Done(io) => io,
        Handshake::Pending(handshake) => match Box::pin(shake_hands(handshake, &run)).await {
            Ok(Some(io)) => io,
            ended => return ended.map(drop).or_else(unless_client_left),
        },
    };
    let activity = Activity::new(run);
    let (io, lent) = lend(io, activity.clone());
    let requests = Arc::new(Requests {
        activity: activity.clone(),
        connections,
        peer,
    });
    let ended = {
        let mut builder = auto::Builder::new(Streams(requests.clone()));
        // hyper's own sets a timer for each request, and also closes connections that are only idle.
        builder.http1().header_read_timeout(None);
        let service = TowerToHyperService::new(new_service());
        let service = service_fn(move |request| requests.answer(&service, request));
        let connection = pin!(builder.serve_connection_with_upgrades(lent, service));
        drive(
            connection,
            |connection| connection.graceful_shutdown(),
            &activity,
        )
        .await
    };
    ended.or_else(unless_client_left)?;
    close(&io, &activity).await;
    Ok(())
}

/// `None` if a stop or the time limit has ended the wait.
async fn shake_hands(
    handshake: BoxFuture<Result<Box<dyn Io>, BoxError>>,
    run: &Run,
) -> Result<Option<Box<dyn Io>>, BoxError> {
    let stopped = async {
        run.cx.sleep(run.stopping().await.grace).await;
        Ok(None)
    };
    let timed_out = async {
        run.cx.sleep(run.timeouts.header).await;
        Ok(None)
    };
    or(async { handshake.await.map(Some) }, or(stopped, timed_out)).await
}

/// Polls hyper's connection until it ends, or until it has exceeded a time limit.
async fn drive<C: Future<Output = RunResult>>(
    mut connection: Pin<&mut C>,
    shut_down: impl Fn(Pin<&mut C>),
    activity: &Activity,
) -> RunResult {
    let run = &*activity.run;
    let mut limit = Limit::fitting(activity.snapshot(), &run.timeouts, None);
    let mut timer = run.cx.sleep(limit.length);
    let (mut cancelled, mut draining) = (run.cx.cancelled(), run.cx.draining());
    let (mut watches_cancel, mut watches_drain, mut is_shut_down) = (false, false, false);
    let mut first_request = None;
    poll_fn(|cx| {
        loop {
            if let Poll::Ready(ended) = connection.as_mut().poll(cx) {
                return Poll::Ready(ended);
            }
            // A poll of these takes a lock that all connections share. One is enough, since this
            // task's waker stays the same.
            let is_http2 = activity.is_http2.load(Relaxed);
            if !std::mem::replace(&mut watches_cancel, true) {
                _ = Pin::new(&mut cancelled).poll(cx);
            }
            if is_http2 && !std::mem::replace(&mut watches_drain, true) {
                _ = Pin::new(&mut draining).poll(cx);
            }
            let now = activity.snapshot();
            // HTTP/2 can ask a client to go away with no risk to a request that is on its way.
            if is_http2 && !is_shut_down && run.cx.is_draining() {
                // A client that has just connected would fail its first request, so it gets a moment.
                is_shut_down = !now.owes_headers || {
                    let wait = first_request.get_or_insert_with(|| Box::pin(run.grace()));
                    wait.as_mut().poll(cx).is_ready()
                };
                if is_shut_down {
                    shut_down(connection.as_mut());
                    continue;
                }
            }

            let fitting =
                Limit::fitting(now, &run.timeouts, run.stop_times().map(|stop| stop.grace));
            if !limit.yields_to(fitting) {
                if Pin::new(&mut timer).poll(cx).is_pending() {
                    return Poll::Pending;
                }
                let is_exceeded = limit.is_exceeded(now, run);
                if is_exceeded || limit.kind == LimitKind::Grace {
                    shut_down(connection.as_mut());
                }
                if is_exceeded {
                    // This poll lets hyper say goodbye, and may yet find a request.
                    let has_ended = connection.as_mut().poll(cx).is_ready();
                    if has_ended || limit.is_exceeded(activity.snapshot(), run) {
                        return Poll::Ready(Ok(()));
                    }
                }
            }
            (limit, timer) = (fitting, run.cx.sleep(fitting.length));
        }
    })
    .await
}

/// Waits until the socket can be closed with no loss.
async fn close(io: &OwnedIo, activity: &Activity) {
    let run = &activity.run;
    // After an upgrade, the handler has the socket.
    let end_input = async {
        let stop = run.stopping().await;
        run.cx.sleep(stop.grace).await;
        io.end_input_when_empty();
        run.cx.runtime().sleep_until(stop.halfway).await;
        io.end_input();
        std::future::pending().await
    };
    or(io.returned(), end_input).await;

    // An HTTP/2 client sends window updates while it reads. On a closed socket those would cause a
    // reset, which discards the end of the response.
    if activity.is_http2.load(Relaxed) && !activity.owes_headers.load(Relaxed) {
        Box::pin(linger(io, run)).await;
    }
}

/// Waits until the client has closed its side, or has been silent for the grace.
async fn linger(io: &OwnedIo, run: &Run) {
    let end_output = async {
        io.end_output().await;
        std::future::pending().await
    };
    let silence = async || {
        run.grace().await;
        false
    };
    let discard = async {
        while or(io.discard_input(), silence()).await {
            run.cx.runtime().yield_now().await;
        }
    };
    or(run.cx.sleep(run.longest_linger()), or(end_output, discard)).await;
}

/// Clients come and go as they please, so that is no failure.
fn unless_client_left(error: BoxError) -> RunResult {
    let has_left = |cause: &(dyn Error + 'static)| {
        let kind = cause
            .downcast_ref::<std::io::Error>()
            .map(std::io::Error::kind);
        let of_hyper = cause.downcast_ref::<hyper::Error>();
        of_hyper.is_some_and(hyper::Error::is_incomplete_message)
            || matches!(
                kind,
                Some(
                    ErrorKind::ConnectionReset
                        | ErrorKind::ConnectionAborted
                        | ErrorKind::BrokenPipe
                        | ErrorKind::NotConnected
                        | ErrorKind::UnexpectedEof
                )
            )
    };
    // A body's own error may be one of those too, from a connection to another server.
    let is_ours = error
        .downcast_ref::<hyper::Error>()
        .is_some_and(hyper::Error::is_user);
    let mut causes = std::iter::successors(Some(&*error as &dyn Error), |&cause| cause.source());
    if !is_ours && causes.any(has_left) {
        Ok(())
    } else {
        Err(error)
    }
}

/// Runs each stream of HTTP/2 as a subtask, so that the deadline drops it too.
#[derive(Clone)]
struct Streams(Arc<Requests>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        // A tunnel has a task of its own, which outlives its request.
        let activity = &self.0.activity;
        let busy = (activity.has_tunnel.load(Relaxed)).then(|| activity.busy(Until::Done));
        self.0.connections.spawn_stream(stream, busy);
    }
}
