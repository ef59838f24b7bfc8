//! The gRPC health protocol, answered from readiness.

use std::time::Duration;

use controls_core::{HealthStatus, Monitor, State, async_trait};
use futures_lite::future::or;
use futures_lite::{StreamExt, stream};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

/// How often a `Watch` reads readiness, whose probes and checks announce no change.
const WATCH_PERIOD: Duration = Duration::from_millis(500);

/// The `grpc.health.v1.Health` service of a `&Controller`, a `&Supervisor` or a [`Monitor`].
///
/// The name `""` is the whole process, and any other is one entry of the readiness report. When
/// the shutdown begins, each `Watch` is told `NOT_SERVING` and ends, so none holds the server open.
///
/// ```
/// use controls_tokio::{Controller, Service, grpc_health};
/// use tonic::transport::{Server, server::TcpIncoming};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> controls_tokio::RunResult {
/// let app = Controller::new(controls_tokio::runtime());
/// let server = Server::builder().add_service(grpc_health(&app));
/// let port = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
/// app.register(Service::once("grpc", |cx| async move {
///     Ok(server.serve_with_incoming_shutdown(port, cx.cancelled()).await?)
/// }))?;
/// # Ok(())
/// # }
/// ```
pub fn grpc_health<M: Into<Monitor>>(owner: M) -> HealthServer<GrpcHealth> {
    HealthServer::new(GrpcHealth(owner.into()))
}

/// What answers the calls to [`grpc_health`]'s service.
#[derive(Clone, Debug)]
pub struct GrpcHealth(Monitor);

impl GrpcHealth {
    async fn status_of(&self, name: &str) -> ServingStatus {
        let report = self.0.readiness().await;
        let serving = match report.services.iter().find(|entry| entry.name == name) {
            Some(entry) => report.state == State::Running && entry.status != HealthStatus::Error,
            None if name.is_empty() => report.overall_healthy,
            None => return ServingStatus::ServiceUnknown,
        };
        if serving {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        }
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
                "no service or readiness check has that name",
            )),
            status => Ok(Response::new(message(status))),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let watch = Watch {
            health: self.clone(),
            name: request.into_inner().service,
            began_late: self.0.state() >= State::Stopping,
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
    began_late: bool,
    sent: Option<ServingStatus>,
}

impl Watch {
    async fn next_change(&self) -> Option<ServingStatus> {
        let monitor = &self.health.0;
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
        if self.began_late {
            monitor.runtime().sleep(WATCH_PERIOD).await;
        }
        None
    }

    async fn poll_for_change(&self) -> ServingStatus {
        loop {
            if self.sent.is_some() {
                self.health.0.runtime().sleep(WATCH_PERIOD).await;
            }
            let status = self.health.status_of(&self.name).await;
            if self.sent != Some(status) {
                return status;
            }
        }
    }
}
