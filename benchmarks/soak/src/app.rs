//! The application under load: a controller with two supervisors, health checks and a subscriber.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use controls_core::{
    BoxError, CheckResult, Child, Context, Controller, Event, EventKind, Events, HealthCheck,
    RunResult, Runtime, Service, Supervisor,
};

use crate::children::{self, MOMENT};
use crate::deliveries::{Deliveries, Key};

pub(crate) const STOP_BUDGET: Duration = Duration::from_secs(2);

pub(crate) static DELIVERIES: LazyLock<Deliveries> = LazyLock::new(Deliveries::default);
/// False at a checkpoint, when the long-lived units rest too.
pub(crate) static BUSY: AtomicBool = AtomicBool::new(false);

/// How often each part of the load has happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Counter {
    Calls,
    Runs,
    Panics,
    Aborts,
    Probes,
    MissedEvents,
}

static COUNTERS: [AtomicU64; Counter::ALL.len()] =
    [const { AtomicU64::new(0) }; Counter::ALL.len()];

impl Counter {
    pub(crate) const ALL: [(Self, &str); 6] = [
        (Self::Calls, "calls"),
        (Self::Runs, "runs"),
        (Self::Panics, "panics"),
        (Self::Aborts, "aborts"),
        (Self::Probes, "probes"),
        (Self::MissedEvents, "missed events"),
    ];

    pub(crate) fn add(self, count: u64) {
        COUNTERS[self as usize].fetch_add(count, Relaxed);
    }

    pub(crate) fn get(self) -> u64 {
        COUNTERS[self as usize].load(Relaxed)
    }
}

pub(crate) struct App {
    pub(crate) controller: Controller,
    /// Every thread attaches, detaches, replaces and reconciles the same names here.
    pub(crate) contested: Supervisor,
    /// Nothing stops these children: the residents last the whole run, and the doomed fail.
    pub(crate) undisturbed: Supervisor,
}

impl App {
    pub(crate) fn start(runtime: &Runtime) -> Result<Self, BoxError> {
        let (contested, undisturbed) = (contested(runtime), undisturbed(runtime)?);
        let controller = Controller::builder(runtime.clone())
            .shutdown_timeout(STOP_BUDGET)
            .build();
        controller.monitor().observe(count_event);

        let events = controller.events();
        controller.register(Service::once("subscriber", |cx| read_slowly(cx, events)))?;
        controller
            .register(Service::of("contested", contested.clone()).stop_timeout(MOMENT * 10))?;
        controller.register(Service::of("undisturbed", undisturbed.clone()))?;

        let ping = || async { CheckResult::from(RunResult::Ok(())) };
        controller.register_check(HealthCheck::new("on-demand", ping))?;
        controller.register_check(HealthCheck::new("timed", ping).every(MOMENT * 50))?;
        controller.register_check(contested.health_check("fleet"))?;
        controller.start()?;
        Ok(Self {
            controller,
            contested,
            undisturbed,
        })
    }
}

fn contested(runtime: &Runtime) -> Supervisor {
    let supervisor = Supervisor::builder(runtime.clone())
        .on_failure(|failure| async move { DELIVERIES.delivered(Key::Contested(failure.id)) })
        .build();
    supervisor.monitor().observe(|event| {
        if let EventKind::Failed { .. } = event.kind {
            DELIVERIES.due(Key::Contested(event.id));
        }
    });
    supervisor
}

fn undisturbed(runtime: &Runtime) -> Result<Supervisor, BoxError> {
    let supervisor = Supervisor::builder(runtime.clone())
        .on_failure_with(|supervisor, failure| async move {
            let _ = supervisor.detach(&failure, Duration::ZERO).await;
            DELIVERIES.delivered(Key::Doomed(failure.name.to_string()));
        })
        .build();

    // These children last the whole run, so they expose a leak in one unit's record or in one run.
    let flapping = Child::new("flapping", |cx| async move {
        while !BUSY.load(Relaxed) && !cx.is_cancelled() {
            cx.sleep(MOMENT).await;
        }
        Err("dropped".into())
    });
    supervisor.attach(flapping.restart(children::quick_restarts()))?;
    supervisor.attach(Child::every("spawning", MOMENT * 2, |cx| async move {
        if BUSY.load(Relaxed) {
            cx.spawn(cx.sleep(MOMENT));
            cx.spawn(async {}).await;
        }
        Ok(())
    }))?;
    supervisor.attach(children::hung("hung".into()))?;
    Ok(supervisor)
}

fn count_event(event: &Event) {
    match event.kind {
        EventKind::Started { .. } => Counter::Runs.add(1),
        EventKind::RunFailed { panicked: true, .. } => Counter::Panics.add(1),
        EventKind::Aborted => Counter::Aborts.add(1),
        _ => {}
    }
}

/// Falls far behind under load, and catches up at a checkpoint.
async fn read_slowly(cx: Context, mut events: Events) -> RunResult {
    while let Some(Some(_)) = cx.until_cancelled(events.recv()).await {
        if BUSY.load(Relaxed) {
            cx.sleep(MOMENT).await;
        }
    }
    Counter::MissedEvents.add(events.missed());
    Ok(())
}
