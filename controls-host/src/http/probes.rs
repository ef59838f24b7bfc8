//! The tower service that routes a request to its endpoint.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use bytes::Bytes;
use controls_core::Monitor;
use controls_core::machines::health::ReportKind;
use http::header::{ALLOW, CONTENT_LENGTH};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use percent_encoding::percent_decode_str;

use super::query::Query;
use super::response::{Reply, plain};
use super::{health, page};

/// A tower service that answers `/livez`, `/readyz`, `/startupz`, `/healthz` and `/statusz`.
///
/// A probe answers 200 or 503. `?verbose` lists its entries, `?exclude=NAME` leaves one out,
/// `/readyz/NAME` asks for one alone, and `?format=json` gives the report, as `/healthz` does
/// unasked. `/statusz` is a page for people. It does not keep its controller running.
///
/// ```
/// use controls_core::Controller;
/// use controls_host::Probes;
/// use tower_service::Service;
///
/// let sim = controls_testkit::Sim::new(1);
/// let app = Controller::new(sim.runtime());
/// let mut probes = Probes::new(&app);
///
/// let answer = sim.block_on(probes.call(http::Request::get("/readyz").body(())?))?;
/// assert_eq!(answer.status(), 503); // not started yet
/// # Ok::<(), controls_core::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Probes {
    shared: Arc<Shared>,
    show_errors: bool,
    has_page: bool,
}

#[derive(Debug)]
struct Shared {
    monitor: Monitor,
    page_queue: page::Queue,
}

enum Route<'a> {
    Health(ReportKind, Option<&'a str>),
    Page,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let path = path.strip_prefix('/')?;
        let (endpoint, entry) = path.split_once('/').unwrap_or((path, ""));
        let entry = (!entry.is_empty()).then_some(entry);
        match endpoint {
            "livez" => Some(Self::Health(ReportKind::Liveness, entry)),
            "readyz" => Some(Self::Health(ReportKind::Readiness, entry)),
            "startupz" => Some(Self::Health(ReportKind::Startup, entry)),
            "healthz" => Some(Self::Health(ReportKind::Status, entry)),
            "statusz" if entry.is_none() => Some(Self::Page),
            _ => None,
        }
    }
}

impl Probes {
    /// The probes of a `&Controller`, a `&Supervisor` or a [`Monitor`].
    pub fn new(owner: impl Into<Monitor>) -> Self {
        Self {
            shared: Arc::new(Shared {
                monitor: owner.into(),
                page_queue: page::Queue::new(),
            }),
            show_errors: false,
            has_page: true,
        }
    }

    /// Puts error text in the answers and on the page. It can hold secrets, such as a database's
    /// URL, so it is withheld otherwise.
    #[must_use]
    pub fn show_errors(mut self) -> Self {
        self.show_errors = true;
        self
    }

    /// Switches off `/statusz`, which shows the name of every unit to whoever can reach it.
    #[must_use]
    pub fn without_page(mut self) -> Self {
        self.has_page = false;
        self
    }

    pub(super) fn monitor(&self) -> &Monitor {
        &self.shared.monitor
    }

    pub(super) async fn answer(&self, request: Parts) -> Reply {
        let mut reply = self.route(&request).await;
        if request.method == Method::HEAD {
            let body = std::mem::take(reply.body_mut()).into_inner();
            let length = body.map_or(0, |bytes| bytes.len());
            reply.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        reply
    }

    async fn route(&self, request: &Parts) -> Reply {
        let route = Route::of(request.uri.path());
        let Some(route) = route.filter(|route| self.has_page || !matches!(route, Route::Page))
        else {
            let page = if self.has_page { ", /statusz" } else { "" };
            let hint = format!("not found: try /livez, /readyz, /startupz{page} or /healthz\n");
            return plain(StatusCode::NOT_FOUND, hint);
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let mut reply = plain(StatusCode::METHOD_NOT_ALLOWED, "use GET or HEAD\n");
            let allowed = HeaderValue::from_static("GET, HEAD");
            reply.headers_mut().insert(ALLOW, allowed);
            return reply;
        }
        let query = match Query::of(request) {
            Ok(query) => query,
            Err(reason) => return plain(StatusCode::BAD_REQUEST, reason),
        };
        let (monitor, show_errors) = (self.monitor(), self.show_errors);
        match route {
            Route::Health(report_kind, entry) => {
                let entry = entry.map(|name| percent_decode_str(name).decode_utf8_lossy());
                health::answer(monitor, show_errors, report_kind, entry.as_deref(), &query).await
            }
            // Boxed, so that a probe's future stays small.
            Route::Page => {
                let (queue, search) = (&self.shared.page_queue, query.search.trim());
                Box::pin(page::answer(monitor, show_errors, queue, search)).await
            }
        }
    }
}

impl<B> tower_service::Service<Request<B>> for Probes {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (probes, (request, _)) = (self.clone(), request.into_parts());
        Box::pin(async move { Ok(probes.answer(request).await) })
    }
}
