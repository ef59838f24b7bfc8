//! gRPC health over a loopback socket.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use controls_tokio::{Controller, Service, grpc_health};
use tokio::time::timeout;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Streaming};
use tonic_health::pb::health_check_response::ServingStatus::{
    self, NotServing, ServiceUnknown, Serving,
};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{FILE_DESCRIPTOR_SET, HealthCheckRequest, HealthCheckResponse};

use crate::support::{PATIENCE, idle};

/// Runs a gRPC server and a service `db`, which is ready while the flag is set.
async fn start(drain_delay: Duration) -> (Controller, SocketAddr, Arc<AtomicBool>) {
    let app = Controller::builder(controls_tokio::runtime())
        .drain_delay(drain_delay)
        .build();
    let connected = Arc::new(AtomicBool::new(false));
    let flag = connected.clone();
    let probe = move || {
        flag.load(Ordering::Relaxed)
            .then_some(())
            .ok_or("not connected".into())
    };
    app.register(Service::new("db", idle).readiness(probe))
        .unwrap();
    let port = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = port.local_addr().unwrap();
    let server = Server::builder().add_service(grpc_health(&app));
    let grpc = Service::once("grpc", |cx| async move {
        Ok(server
            .serve_with_incoming_shutdown(port, cx.cancelled())
            .await?)
    });
    app.register(grpc).unwrap();
    app.start().unwrap();
    app.ready().await.unwrap();
    (app, address, connected)
}

struct Client(HealthClient<Channel>);

impl Client {
    fn new(address: SocketAddr) -> Self {
        let endpoint = Channel::from_shared(format!("http://{address}")).unwrap();
        Self(HealthClient::new(endpoint.connect_lazy()))
    }

    async fn check(&mut self, name: &str) -> Result<ServingStatus, Code> {
        let answer = self
            .0
            .check(HealthCheckRequest {
                service: name.into(),
            })
            .await;
        answer
            .map(|answer| answer.get_ref().status())
            .map_err(|error| error.code())
    }

    async fn watch(&mut self, name: &str) -> Streaming<HealthCheckResponse> {
        let answer = self
            .0
            .watch(HealthCheckRequest {
                service: name.into(),
            })
            .await;
        answer.unwrap().into_inner()
    }
}

async fn next(watch: &mut Streaming<HealthCheckResponse>) -> Option<ServingStatus> {
    let message = timeout(PATIENCE, watch.message()).await.unwrap().unwrap();
    message.map(|message| message.status())
}

#[tokio::test]
async fn check_follows_readiness_for_the_process_and_for_each_entry() {
    let (app, address, connected) = start(PATIENCE).await;
    let mut client = Client::new(address);
    assert_eq!(client.check("").await, Ok(NotServing));
    assert_eq!(client.check("db").await, Ok(NotServing));
    assert_eq!(client.check("grpc").await, Ok(Serving));
    assert_eq!(client.check("nobody").await, Err(Code::NotFound));
    connected.store(true, Ordering::Relaxed);
    assert_eq!(client.check("").await, Ok(Serving));

    app.stop();
    assert_eq!(client.check("").await, Ok(NotServing));
    assert_eq!(client.check("grpc").await, Ok(NotServing));
    let mut late = client.watch("").await;
    assert_eq!(
        [next(&mut late).await, next(&mut late).await],
        [Some(NotServing), None]
    );
}

#[tokio::test]
async fn a_watcher_gets_not_serving_at_the_stop_and_then_its_stream_ends() {
    let (app, address, connected) = start(Duration::ZERO).await;
    let mut client = Client::new(address);
    let (mut whole, mut unknown) = (client.watch("").await, client.watch("nobody").await);
    assert_eq!(next(&mut whole).await, Some(NotServing));
    assert_eq!(next(&mut unknown).await, Some(ServiceUnknown));
    connected.store(true, Ordering::Relaxed);
    assert_eq!(next(&mut whole).await, Some(Serving));

    app.stop();
    assert_eq!(
        [next(&mut whole).await, next(&mut whole).await],
        [Some(NotServing), None]
    );
    assert_eq!(next(&mut unknown).await, None);
    assert!(app.wait().await.is_clean());
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_checks_and_watches_through_a_stop() {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let (app, address, connected) = tokio.block_on(start(Duration::ZERO));
    let protoset = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&protoset, FILE_DESCRIPTOR_SET).unwrap();
    let grpcurl = |method: &str| {
        let mut command = Command::new("grpcurl");
        command
            .args(["-plaintext", "-max-time", "60", "-protoset"])
            .arg(protoset.path());
        command.args([
            address.to_string(),
            format!("grpc.health.v1.Health/{method}"),
        ]);
        command
    };
    let checked = grpcurl("Check").output().expect("grpcurl is on the PATH");
    assert!(
        String::from_utf8_lossy(&checked.stdout).contains("\"NOT_SERVING\""),
        "{checked:?}"
    );

    connected.store(true, Ordering::Relaxed);
    let mut watcher = grpcurl("Watch").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(watcher.stdout.take().unwrap());
    let mut lines = output.by_ref().lines();
    assert!(lines.any(|line| line.unwrap().contains("\"SERVING\"")));
    app.stop();
    assert!(
        std::io::read_to_string(output)
            .unwrap()
            .contains("\"NOT_SERVING\"")
    );
    assert!(watcher.wait().unwrap().success());
    assert!(tokio.block_on(app.wait()).is_clean());
}
