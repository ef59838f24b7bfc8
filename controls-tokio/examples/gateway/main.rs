//! A gateway that keeps one worker for each tenant in a configuration file. The workers call an
//! upstream on loopback through a pool of connections, and SIGHUP makes it read the file again.
//!
//! [`config`], [`tenants`] and [`pool`] are the application. [`upstream`] stands in for what it calls,
//! and [`drill`] for its operator, who changes the file, breaks it, takes the upstream down, and
//! checks each result. The one optional argument is the number of tenants.

mod config;
mod drill;
mod pool;
mod starts;
mod tenants;
mod upstream;

use std::time::Duration;

use controls_tokio::{BoxError, Controller, Outcome, Service, Supervisor};
use tokio::sync::mpsc;

use config::TenantsFile;
use drill::Drill;
use starts::{Limit, Starts};
use tenants::Tenants;
use upstream::Upstream;

#[tokio::main]
async fn main() -> Result<Outcome, BoxError> {
    let count = tenant_count()?;
    let runtime = controls_tokio::runtime();
    let reloads = controls_tokio::reloads()?;
    let folder = tempfile::tempdir()?;
    let file = TenantsFile(folder.path().join("tenants.toml"));
    let config = drill::first_config(count);
    file.write(&config)?;
    let (upstream, upstream_service) = Upstream::bind()?;

    // A fleet of any size takes two seconds to start.
    let limit = Limit {
        starts: count.div_ceil(20),
        per: Duration::from_millis(100),
    };
    let workers = Supervisor::builder(runtime.clone())
        .start_limit(limit.starts, limit.per)
        .build();
    let tenants = Tenants {
        file: file.clone(),
        workers: workers.clone(),
        pool: pool::Pool::new(upstream.address)?,
    };
    println!("gateway: process {}, {file}", std::process::id());
    tenants.load().await?;

    let (report, reports) = mpsc::unbounded_channel();
    let drill = Drill {
        file,
        config,
        starts: Starts::record(&workers, limit),
        workers: workers.clone(),
        upstream,
        reports,
    };

    let app = Controller::builder(runtime).stop_on_failure().build();
    app.register(upstream_service)?;
    app.register(Service::of("tenants", workers))?;
    app.register(tenants.clone().outage_watch())?;
    app.register(tenants.reloader(reloads, report))?;
    app.register(drill.service())?;
    let outcome = controls_tokio::run(app).await;
    println!("gateway: {outcome}");
    Ok(outcome)
}

fn tenant_count() -> Result<u32, BoxError> {
    let Some(text) = std::env::args().nth(1) else {
        return Ok(50_000);
    };
    let count = text.parse().ok().filter(|count| *count >= 100);
    Ok(count.ok_or(format!("{text} is not a number of tenants from 100 up"))?)
}
