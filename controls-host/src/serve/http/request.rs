//! One request: what the service is told of its connection, and what is added to its response.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll, ready};

use axum::extract::ConnectInfo;
use controls_core::BoxError;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::service::Service;
use pin_project_lite::pin_project;
use tracing::Level;

use super::activity::{Activity, Busy};
use super::body::{RequestBody, ResponseBody};
use super::timeouts::Until;
use crate::serve::connections::Connections;

/// What the requests of one connection share.
pub(super) struct Requests {
    pub(super) activity: Arc<Activity>,
    pub(super) connections: Arc<Connections>,
    pub(super) peer: Option<SocketAddr>,
}

impl Requests {
    pub(super) fn answer<S>(
        self: &Arc<Self>,
        service: &S,
        request: Request<Incoming>,
    ) -> Answer<S::Future>
    where
        S: Service<Request<RequestBody>>,
    {
        let activity = &self.activity;
        let busy = Some(activity.busy(Until::Done));
        activity.owes_headers.store(false, Relaxed);

        let (head, body) = request.into_parts();
        let (is_get, is_connect) = (head.method == Method::GET, head.method == Method::CONNECT);
        let body = RequestBody::new(body, &head.headers, activity);
        let mut request = Request::from_parts(head, body);
        request.extensions_mut().insert(activity.run.cx.clone());
        if let Some(peer) = self.peer {
            request.extensions_mut().insert(ConnectInfo(peer));
        }
        Answer {
            response: service.call(request),
            requests: self.clone(),
            busy,
            is_get,
            is_connect,
        }
    }
}

pin_project! {
    // An async block would be twice the size, and hyper moves this several times.
    pub(super) struct Answer<F> {
        #[pin]
        response: F,
        requests: Arc<Requests>,
        busy: Option<Busy>,
        is_get: bool,
        is_connect: bool,
    }
}

impl<F, B, E> Future for Answer<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResponseBody<B>>, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Requests {
            activity,
            connections,
            ..
        } = &**this.requests;
        let (mut head, body) = match ready!(this.response.poll(cx)) {
            Ok(response) => response.map(Some).into_parts(),
            Err(error) => {
                connections.failed(Level::WARN, "a request failed", error.into());
                let (mut head, none) = Response::new(None).into_parts();
                head.status = StatusCode::INTERNAL_SERVER_ERROR;
                (head, none)
            }
        };
        let is_upgrade = head.status == StatusCode::SWITCHING_PROTOCOLS
            || *this.is_connect && head.status.is_success();
        if is_upgrade {
            activity.has_tunnel.store(true, Relaxed);
        }
        if connections.cx.is_draining() && !is_upgrade && !activity.is_http2.load(Relaxed) {
            head.headers
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let busy = this.busy.take().expect("it is not polled once it is ready");
        let body = ResponseBody::new(body, &head.headers, *this.is_get, busy);
        Poll::Ready(Ok(Response::from_parts(head, body)))
    }
}
