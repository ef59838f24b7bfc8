//! A server with a socket unit, reloads and the watchdog, as `.ci/systemd` runs it under a real systemd.
//!
//! `/` tells how often it has reloaded, and `/wedge` stops its heartbeat.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use controls_tokio::{BoxError, Controller, HttpServer, Listener, Outcome, Service};

static RELOADS: AtomicU32 = AtomicU32::new(0);
static IS_WEDGED: AtomicBool = AtomicBool::new(false);

#[tokio::main]
async fn main() -> Result<Outcome, BoxError> {
    let (listener, mut reloads) = (
        Listener::named("api", "127.0.0.1:8080")?,
        controls_tokio::reloads()?,
    );
    let app = Controller::new(controls_tokio::runtime());

    app.register(Service::once("configuration", |cx| async move {
        while let Some(_reload) = cx.until_cancelled(reloads.recv()).await {
            cx.sleep(Duration::from_millis(300)).await;
            RELOADS.fetch_add(1, Relaxed);
        }
        Ok(())
    }))?;

    let worker = Service::every("worker", Duration::from_millis(100), |cx| async move {
        if !IS_WEDGED.load(Relaxed) {
            cx.heartbeat();
        }
        Ok(())
    });
    app.register(worker.heartbeat_timeout(Duration::from_secs(1)))?;

    let status = async || {
        tokio::time::sleep(Duration::from_millis(5)).await;
        format!("{} reloads", RELOADS.load(Relaxed))
    };
    let routes = Router::new()
        .route("/", get(status))
        .route("/wedge", get(async || IS_WEDGED.store(true, Relaxed)));
    app.register(Service::of("api", HttpServer::new(listener, routes)))?;
    Ok(controls_tokio::run(app).await)
}
