//! Health and status over HTTP.

mod health;
mod page;
#[cfg(feature = "probe-server")]
mod port;
mod query;
mod text;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use bytes::Bytes;
use controls_core::Monitor;
use controls_core::machines::health::Question;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use percent_encoding::percent_decode_str;

#[cfg(feature = "probe-server")]
pub use port::{ProbeListener, ProbePort};
use query::Query;

type Reply = Response<Full<Bytes>>;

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
    /// Pages are made one at a time, so that many viewers cannot crowd out the service's own work.
    page_turn: async_lock::Mutex<()>,
    page_queue: async_lock::Semaphore,
}

enum Route<'a> {
    Health(Question, Option<&'a str>),
    Page,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let path = path.strip_prefix('/')?;
        let (endpoint, entry) = path.split_once('/').unwrap_or((path, ""));
        let entry = (!entry.is_empty()).then_some(entry);
        match endpoint {
            "livez" => Some(Self::Health(Question::Liveness, entry)),
            "readyz" => Some(Self::Health(Question::Readiness, entry)),
            "startupz" => Some(Self::Health(Question::Startup, entry)),
            "healthz" => Some(Self::Health(Question::Status, entry)),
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
                page_turn: async_lock::Mutex::new(()),
                page_queue: async_lock::Semaphore::new(page::QUEUE_LIMIT),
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

    fn monitor(&self) -> &Monitor {
        &self.shared.monitor
    }

    async fn answer(&self, request: Parts) -> Reply {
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
        match route {
            Route::Health(question, entry) => {
                let entry = entry.map(|name| percent_decode_str(name).decode_utf8_lossy());
                health::answer(self, question, entry.as_deref(), &query).await
            }
            // Boxed, so that a probe's future stays small.
            Route::Page => Box::pin(page::answer(self, query.search.trim())).await,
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

fn plain(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let kind = const { HeaderValue::from_static("text/plain; charset=utf-8") };
    reply(status, kind, body)
}

fn reply(status: StatusCode, content_type: HeaderValue, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, content_type);
    headers.insert(
        CACHE_CONTROL,
        const { HeaderValue::from_static("no-store") },
    );
    headers.insert(
        X_CONTENT_TYPE_OPTIONS,
        const { HeaderValue::from_static("nosniff") },
    );
    reply
}
