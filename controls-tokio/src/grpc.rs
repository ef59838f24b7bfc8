//! The gRPC health protocol, answered from the health reports.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use controls_core::machines::health::ReportKind;
use controls_core::support::lock;
use controls_core::{Instant, Monitor, State, async_trait};
use futures_lite::future::or;
use futures_lite::{StreamExt, stream};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

/// How often a `Watch` reads its report. It must poll, since probes and checks do not announce
/// changes.
const WATCH_PERIOD: Duration = Duration::from_millis(500);

/// The `grpc.health.v1.Health` service of a `&Controller`, a `&Supervisor` or a [`Monitor`].
///
/// A name is one entry of the readiness report, or else a whole report: `""` or `readiness`,
/// `liveness`, or `startup`. When the shutdown begins, each `Watch` gets its last status and ends,
/// so none holds the server open.
///
/// ```
/// use controls_tokio::{Controller, grpc_health};
/// use tonic::service::Routes;
///
/// // Add your own services, and give the routes to an `HttpServer`.
/// fn routes(app: &Controller) -> Routes {
///     Routes::new(grpc_health(app))
/// }
/// ```
pub fn grpc_health<M: Into<Monitor>>(owner: M) -> HealthServer<GrpcHealth> {
    HealthServer::new(GrpcHealth {
        monitor: owner.into(),
        cache: Arc::default(),
    })
}

/// What answers the calls to [`grpc_health`]'s service.
#[derive(Clone, Debug)]
pub struct GrpcHealth {
    monitor: Monitor,
    /// The status of each name that is being watched, shared by all its watchers.
    cache: Arc<Mutex<HashMap<String, Weak<CachedStatus>>>>,
}

/// The latest status of a name, and when it expires. The watcher that holds the lock refreshes it
/// for all.
type CachedStatus = tokio::sync::Mutex<Option<(ServingStatus, Instant)>>;

impl GrpcHealth {
    async fn status_of(&self, name: &str) -> ServingStatus {
        let mut report = self
            .monitor
            .report_on(ReportKind::Readiness, |entry| entry == name)
            .await;
        if report.services.is_empty() {
            let report_kind = match name {
                "" | "readiness" => ReportKind::Readiness,
                "liveness" => ReportKind::Liveness,
                "startup" => ReportKind::Startup,
                _ => return ServingStatus::ServiceUnknown,
            };
            report = self.monitor.report(report_kind).await;
        }
        if report.overall_healthy {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        }
    }

    fn cached_status(&self, name: &str) -> Arc<CachedStatus> {
        let mut cache = lock(&self.cache);
        if let Some(cached) = cache.get(name).and_then(Weak::upgrade) {
            return cached;
        }
        if cache.len() == cache.capacity() {
            cache.retain(|_, cached| cached.strong_count() > 0);
        }
        let cached = Arc::default();
        cache.insert(name.to_owned(), Arc::downgrade(&cached));
        cached
    }
}

#[async_trait]
impl Health for GrpcHealth {
    type WatchStream = stream::Boxed<Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status_of(&request.get_ref().service).await {
            ServingStatus::ServiceUnknown => Err(Status::not_found(
                "the name is not liveness, readiness or startup, nor that of a service or a readiness check",
            )),
            status => Ok(Response::new(message(status))),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let name = request.into_inner().service;
        let watch = Watch {
            health: self.clone(),
            cached: self.cached_status(&name),
            name,
            began_during_shutdown: self.monitor.state() >= State::Stopping,
            sent: None,
        };
        let changes = stream::unfold(watch, |mut watch| async move {
            let status = watch.next_change().await?;
            watch.sent = Some(status);
            Some((Ok(message(status)), watch))
        });
        Ok(Response::new(changes.boxed()))
    }
}

fn message(status: ServingStatus) -> HealthCheckResponse {
    HealthCheckResponse {
        status: status.into(),
    }
}

struct Watch {
    health: GrpcHealth,
    name: String,
    cached: Arc<CachedStatus>,
    began_during_shutdown: bool,
    sent: Option<ServingStatus>,
}

impl Watch {
    async fn next_change(&self) -> Option<ServingStatus> {
        let monitor = &self.health.monitor;
        let stopping = async {
            monitor.stopping().await;
            None
        };
        if let Some(status) = or(stopping, async { Some(self.poll_for_change().await) }).await {
            return Some(status);
        }
        let last = self.health.status_of(&self.name).await;
        if self.sent != Some(last) {
            return Some(last);
        }
        // A client whose stream ends calls again at once, and would spin through the drain delay.
        if self.began_during_shutdown {
            monitor.runtime().sleep(WATCH_PERIOD).await;
        }
        None
    }

    async fn poll_for_change(&self) -> ServingStatus {
        let runtime = self.health.monitor.runtime();
        loop {
            let mut cached = self.cached.lock().await;
            let (status, next) = match cached.filter(|(_, next)| runtime.now() < *next) {
                Some(fresh) => fresh,
                None => {
                    let status = self.health.status_of(&self.name).await;
                    *cached.insert((status, runtime.now() + WATCH_PERIOD))
                }
            };
            drop(cached);
            if self.sent != Some(status) {
                return status;
            }
            runtime.sleep_until(next).await;
        }
    }
}
