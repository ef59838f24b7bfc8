//! Units that say when they run, and owners full of them, for the suites that have no peers.

use std::sync::atomic::{AtomicIsize, Ordering::AcqRel};
use std::time::Duration;

use controls_tokio::builder::ControllerBuilder;
use controls_tokio::{Child, Context, Controller, Probes, RunResult, Runtime, Service, Supervisor};
use tokio::sync::Notify;
use tower_service::Service as _;

/// A budget that no measurement uses up.
pub const AMPLE: Duration = Duration::from_secs(600);

/// The ticks so far, less those that have been waited for.
static BALANCE: AtomicIsize = AtomicIsize::new(0);
static SETTLED: Notify = Notify::const_new();

/// Says that one piece of work is done.
pub fn tick() {
    if BALANCE.fetch_add(1, AcqRel) == -1 {
        SETTLED.notify_one();
    }
}

/// Waits for `count` more ticks than have been waited for already.
pub async fn ticks(count: usize) {
    if BALANCE.fetch_sub(count as isize, AcqRel) < count as isize {
        SETTLED.notified().await;
    }
}

pub fn name(n: usize) -> String {
    format!("unit-{n}")
}

/// Ticks, and then waits for its cancel.
pub async fn idle(cx: Context) -> RunResult {
    tick();
    cx.cancelled().await;
    Ok(())
}

/// Fails on its first attempt, and is [`idle`] on the next.
pub async fn fail_once(cx: Context) -> RunResult {
    match cx.attempt() {
        1 => Err("refused".into()),
        _ => idle(cx).await,
    }
}

pub fn idler(n: usize) -> Child {
    Child::new(name(n), idle)
}

pub fn service(n: usize) -> Service {
    Service::new(name(n), idle)
}

/// A service that is bound to the one before it.
pub fn link_in_chain(n: usize) -> Service {
    match n {
        0 => service(n),
        _ => service(n).bound_to(name(n - 1)),
    }
}

pub fn attach_all(supervisor: &Supervisor, size: usize, child: impl Fn(usize) -> Child) {
    (0..size).for_each(|n| supervisor.attach(child(n)).unwrap());
}

/// A supervisor that has not started.
pub fn supervisor(runtime: Runtime, size: usize, child: impl Fn(usize) -> Child) -> Supervisor {
    let supervisor = Supervisor::new(runtime);
    attach_all(&supervisor, size, child);
    supervisor
}

/// A supervisor of `size` supervisors with one idler each. It has not started.
pub fn wide_tree(runtime: Runtime, size: usize) -> Supervisor {
    supervisor(runtime.clone(), size, |n| {
        Child::of(name(n), supervisor(runtime.clone(), 1, idler))
    })
}

/// Starts a supervisor and waits for `count` ticks.
pub async fn start(supervisor: Supervisor, count: usize) -> Supervisor {
    supervisor.start().unwrap();
    ticks(count).await;
    supervisor
}

/// Stops a supervisor that has `size` children running.
pub async fn stop(supervisor: &Supervisor, size: usize) {
    let report = supervisor.stop(AMPLE).await;
    assert!(report.is_clean() && report.stopped() == size, "{report}");
}

/// A controller that has not started.
pub fn controller(
    builder: ControllerBuilder,
    size: usize,
    service: impl Fn(usize) -> Service,
) -> Controller {
    let app = builder.shutdown_timeout(AMPLE).build();
    (0..size).for_each(|n| app.register(service(n)).unwrap());
    app
}

/// Starts a controller of `size` services that each tick once.
pub async fn boot(app: &Controller, size: usize) {
    app.start().unwrap();
    app.ready().await.unwrap();
    ticks(size).await;
}

pub async fn shut_down(app: &Controller, size: usize) {
    app.stop();
    let outcome = app.wait().await;
    assert!(outcome.is_clean() && outcome.stops().len() == size);
}

/// Asks for a status page, which must name the unit that is sought, or else the first.
pub async fn status_page(probes: &mut Probes, sought: Option<usize>) {
    // In capitals, so that the page's echo of the search does not pass for a match.
    let search = sought.map(name).unwrap_or_default().to_uppercase();
    let request = http::Request::get(format!("/statusz?q={search}")).body(());
    let page = probes.call(request.unwrap()).await.unwrap();
    let html = page.into_body().into_inner().unwrap();
    let shown = name(sought.unwrap_or(0));
    assert!(str::from_utf8(&html).unwrap().contains(&shown));
}
