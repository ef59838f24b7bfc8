use std::convert::Infallible;
use std::time::Duration;

use axum::http::{Request, Response};
use controls_testkit::Sim;
use controls_tokio::{Child, Context, Controller, Probes, RunResult, Service, Supervisor};
use http_body_util::BodyExt;
use hyper::body::Body;
use tower::ServiceExt;

pub(crate) const SECRET: &str = "postgres://admin:hunter2@db";
/// How long a test waits for what must happen, on however busy a machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn idle(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}

pub(crate) fn unready(name: &str) -> Service {
    Service::new(name, idle).readiness(|| Err(SECRET.into()))
}

pub(crate) fn failing(name: &str, error: &'static str) -> Child {
    Child::new(name, move |_| async move { Err(error.into()) })
}

/// A started controller in virtual time.
pub(crate) struct World {
    pub(crate) sim: Sim,
    pub(crate) app: Controller,
    pub(crate) pool: Supervisor,
    pub(crate) probes: Probes,
}

impl World {
    /// It runs `services`, and then the supervisor `pool`.
    pub(crate) fn new(services: impl IntoIterator<Item = Service>) -> Self {
        let sim = Sim::new(1);
        let app = Controller::builder(sim.runtime())
            .drain_delay(Duration::from_secs(5))
            .build();
        let pool = Supervisor::new(sim.runtime());
        for service in services {
            app.register(service).unwrap();
        }
        app.register(Service::of("pool", pool.clone())).unwrap();
        app.start().unwrap();
        sim.advance(Duration::from_millis(1));
        let probes = Probes::new(&app);
        Self {
            sim,
            app,
            pool,
            probes,
        }
    }

    pub(crate) fn attach(&self, children: impl IntoIterator<Item = Child>) {
        for child in children {
            self.pool.attach(child).unwrap();
        }
        self.sim.advance(Duration::from_millis(1));
    }

    pub(crate) fn send(&self, method: &str, uri: &str) -> Response<String> {
        let request = Request::builder().method(method).uri(uri).body(()).unwrap();
        self.sim
            .block_on(read(self.probes.clone().oneshot(request)))
    }

    pub(crate) fn get(&self, uri: &str) -> (u16, String) {
        let response = self.send("GET", uri);
        (response.status().as_u16(), response.into_body())
    }
}

pub(crate) async fn read<B: Body<Error: std::fmt::Debug>>(
    call: impl Future<Output = Result<Response<B>, Infallible>>,
) -> Response<String> {
    let (head, body) = call.await.unwrap().into_parts();
    let bytes = body.collect().await.unwrap().to_bytes();
    Response::from_parts(head, String::from_utf8(bytes.to_vec()).unwrap())
}
