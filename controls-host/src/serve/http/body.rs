//! Bodies that a stop can end, where they might otherwise go on until its deadline.

use std::fmt;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{self, Poll, ready};

use bytes::{Buf, Bytes};
use controls_core::future::{Cancelled, Sleep};
use controls_core::{BoxError, Instant};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use pin_project_lite::pin_project;

use super::activity::{Activity, Busy};
use super::timeouts::{Run, StopTimes, Until};

/// Enough for the message and the status of a unary gRPC call.
const LATE_POLLS: u8 = 2;

/// Tells when some moment of a stop has come. It costs nothing until it is polled.
#[derive(Default)]
enum Alarm {
    #[default]
    Unset,
    Cancel(Cancelled),
    // The lock is never taken. It makes the body `Sync`, which some services ask for.
    Timer(Box<Mutex<Sleep>>),
    Rung,
}

impl Alarm {
    fn poll(
        &mut self,
        run: &Run,
        cx: &mut task::Context<'_>,
        at: impl Fn(StopTimes) -> Instant,
    ) -> Poll<()> {
        loop {
            *self = match self {
                Self::Unset => match run.stop_times() {
                    Some(times) => {
                        Self::Timer(Box::new(run.cx.runtime().sleep_until(at(times)).into()))
                    }
                    None => Self::Cancel(run.cx.cancelled()),
                },
                Self::Cancel(cancelled) => {
                    ready!(Pin::new(cancelled).poll(cx));
                    Self::Unset
                }
                Self::Timer(timer) => {
                    let timer = timer.get_mut().unwrap_or_else(PoisonError::into_inner);
                    ready!(Pin::new(timer).poll(cx));
                    Self::Rung
                }
                Self::Rung => return Poll::Ready(()),
            };
        }
    }
}

/// The body of a request to an [`HttpServer`](crate::HttpServer).
///
/// In the second half of a stop it fails if the client sends nothing for the server's grace.
pub struct RequestBody {
    body: Incoming,
    /// `None` once it has ended. A handler may go on reading after it has answered.
    busy: Option<Busy>,
    /// A gRPC stream may be silent for as long as it likes.
    may_be_silent: bool,
    stalled: Alarm,
}

impl RequestBody {
    pub(super) fn new(body: Incoming, headers: &HeaderMap, activity: &Arc<Activity>) -> Self {
        let has_no_length = body.size_hint().exact().is_none();
        let is_grpc = has_no_length && matches!(Stream::of(headers), Some(Stream::Grpc));
        let until = if is_grpc { Until::Halfway } else { Until::Done };
        Self {
            busy: (!body.is_end_stream()).then(|| activity.busy(until)),
            may_be_silent: is_grpc,
            body,
            stalled: Alarm::Unset,
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let polled = Pin::new(&mut this.body).poll_frame(cx);
        let polled = polled.map_err(io::Error::other);
        let Some(busy) = &mut this.busy else {
            return polled;
        };
        busy.set_awaits_client(polled.is_pending() && !this.may_be_silent);
        if let Poll::Ready(frame) = &polled {
            if !matches!(this.stalled, Alarm::Cancel(_)) {
                this.stalled = Alarm::Unset;
            }
            if !matches!(frame, Some(Ok(_))) || this.body.is_end_stream() {
                this.busy = None;
            }
            return polled;
        }
        let run = &busy.activity.run;
        ready!(this.stalled.poll(run, cx, |stop| {
            stop.halfway.max(run.cx.runtime().now() + stop.grace)
        }));
        let why = "the server is stopping, and the client has stopped sending its request";
        Poll::Ready(Some(Err(io::Error::new(ErrorKind::TimedOut, why))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl fmt::Debug for RequestBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.body.fmt(f)
    }
}

/// A kind of response that may never end, and whose protocol has a proper way to end it early.
#[derive(Clone, Copy)]
enum Stream {
    Events,
    Grpc,
}

impl Stream {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let content_type = headers.get(CONTENT_TYPE)?.as_bytes();
        let essence = content_type
            .split(|byte| matches!(byte, b';' | b'+'))
            .next()?
            .trim_ascii();
        if essence.eq_ignore_ascii_case(b"text/event-stream") {
            Some(Self::Events)
        } else {
            essence
                .eq_ignore_ascii_case(b"application/grpc")
                .then_some(Self::Grpc)
        }
    }

    fn until(self, is_get: bool) -> Until {
        match self {
            Self::Events => Until::of_event_stream(is_get),
            Self::Grpc => Until::Halfway,
        }
    }

    fn trailers(self) -> Option<HeaderMap> {
        const UNAVAILABLE: &str = "14";
        matches!(self, Self::Grpc).then(|| {
            let mut trailers = HeaderMap::new();
            trailers.insert("grpc-status", HeaderValue::from_static(UNAVAILABLE));
            trailers.insert(
                "grpc-message",
                HeaderValue::from_static("the server is stopping"),
            );
            trailers
        })
    }
}

struct Ending {
    stream: Stream,
    until: Until,
    alarm: Alarm,
    /// How often the body has been polled since the alarm.
    late_polls: u8,
}

pin_project! {
    pub(super) struct ResponseBody<B> {
        // `None` if it is empty or has been ended.
        #[pin]
        body: Option<B>,
        ending: Option<Box<Ending>>,
        busy: Busy,
    }
}

impl<B: Body> ResponseBody<B> {
    pub(super) fn new(body: Option<B>, headers: &HeaderMap, is_get: bool, busy: Busy) -> Self {
        let has_no_length = body
            .as_ref()
            .is_some_and(|body| body.size_hint().exact().is_none());
        let stream = has_no_length.then(|| Stream::of(headers)).flatten();
        let ending = stream.map(|stream| {
            Box::new(Ending {
                stream,
                until: stream.until(is_get),
                alarm: Alarm::Unset,
                late_polls: 0,
            })
        });
        let busy = busy.into_response(ending.as_ref().map_or(Until::Done, |ending| ending.until));
        Self { body, ending, busy }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Chunk<B::Data>;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, BoxError>>> {
        let mut this = self.project();
        let activity = &this.busy.activity;
        let mut is_late = false;
        let mut polled = Poll::Pending;
        if let Some(Ending { until, alarm, .. }) = this.ending.as_deref_mut() {
            is_late = alarm
                .poll(&activity.run, cx, |stop| stop.end_of(*until))
                .is_ready();
        }
        let Some(body) = this.body.as_mut().as_pin_mut() else {
            return Poll::Ready(None);
        };
        // A late body is polled only for what it has ready, which may be its own end.
        if this
            .ending
            .as_ref()
            .is_none_or(|ending| ending.late_polls < LATE_POLLS)
        {
            polled = body.poll_frame(cx);
        }
        if let Some(ending) = this.ending.as_deref_mut().filter(|_| is_late) {
            ending.late_polls += 1;
            if polled.is_pending() {
                this.body.set(None);
                return Poll::Ready(
                    ending
                        .stream
                        .trailers()
                        .map(|trailers| Ok(Frame::trailers(trailers))),
                );
            }
        }
        // HTTP/2 keeps data until the client has room for it, long after the body is dropped.
        let chunk = |data| Chunk {
            data,
            busy: activity
                .is_http2
                .load(Relaxed)
                .then(|| this.busy.for_chunk()),
        };
        polled.map(|frame| {
            Some(
                frame?
                    .map(|frame| frame.map_data(chunk))
                    .map_err(Into::into),
            )
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body
            .as_ref()
            .map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

/// A piece of a response, which keeps its connection busy until it has been written.
pub(super) struct Chunk<D> {
    data: D,
    busy: Option<Busy>,
}

impl<D: Buf> Buf for Chunk<D> {
    fn remaining(&self) -> usize {
        self.data.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.data.chunk()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        self.data.chunks_vectored(slices)
    }

    fn advance(&mut self, count: usize) {
        self.data.advance(count);
        if let Some(busy) = &self.busy {
            busy.activity.has_sent();
        }
    }
}
