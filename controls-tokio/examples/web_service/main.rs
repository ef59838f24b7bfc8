//! A notes service that loses no request in a rolling deploy: a migration, SQLite, an axum API and
//! a pool of workers, with probes and the status page on a port of their own.
//!
//! ```sh
//! cargo run -p controls-tokio --example web_service
//! curl -d 'three short words' http://127.0.0.1:8080/notes
//! curl http://127.0.0.1:8080/notes/1
//! curl http://127.0.0.1:8081/readyz?verbose
//! ```
//!
//! `docs/deploying.md` lists its settings, and runs it under Kubernetes and systemd.

mod api;
mod database;
mod settings;
mod workers;

use std::process::{ExitCode, Termination};

use controls_tokio::{
    BoxError, CheckResult, Controller, HealthCheck, HttpServer, Listener, Outcome, ProbeServer,
    Probes, Service,
};

use database::Database;
use settings::Settings;

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    match serve().await {
        Ok(outcome) => outcome.report(),
        Err(error) => {
            eprintln!("cannot start: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() -> Result<Outcome, BoxError> {
    let settings = Settings::from_environment()?;
    let database = Database::open(&settings.database)?;
    let listener = Listener::named("api", settings.api_address)?;
    let api_address = listener.local_addr()?;

    let app = Controller::builder(controls_tokio::runtime())
        .settings(settings.controller)
        .build();
    register(&app, database, listener)?;

    let probes = ProbeServer::bind(settings.probe_address, Probes::new(&app))?;
    println!("API: http://{api_address}/notes");
    println!("Status: http://{}/statusz", probes.local_addr());
    probes.spawn();
    Ok(controls_tokio::run(app).await)
}

/// Services stop from the last to the first, so the database outlives all that use it.
fn register(app: &Controller, database: Database, listener: Listener) -> Result<(), BoxError> {
    let db = database.clone();
    app.register(Service::cleanup("database", |_| async move {
        db.checkpoint().await
    }))?;

    let db = database.clone();
    app.register(Service::setup("migrate", move |_| db.clone().migrate()))?;

    let pool = workers::pool(&database)?;
    app.register(Service::of("workers", pool).depends_on("migrate"))?;

    let api = HttpServer::new(listener, api::routes(database.clone()));
    app.register(Service::of("api", api).depends_on("migrate"))?;

    app.register_check(HealthCheck::new("sqlite", move || {
        let db = database.clone();
        async move {
            match db.ping().await {
                Ok(()) => CheckResult::healthy(),
                Err(error) => CheckResult::unhealthy(error.to_string()),
            }
        }
    }))?;
    Ok(())
}
