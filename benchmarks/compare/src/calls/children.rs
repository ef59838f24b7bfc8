//! The children of one supervisor.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use controls_tokio::{Child, EventKind, RestartPolicy, Supervisor};
use smol::future::{block_on, zip};

use super::timing::{elapsed, processor_time};
use crate::harness::runtime;
use crate::units::{
    AMPLE, attach_all, fail_once, idler, name, start, stop, supervisor, tick, ticks,
};

const THREADS: usize = 4;
const MILLISECOND: Duration = Duration::from_millis(1);

/// Each thread attaches its share, and detaches it once all children run.
pub async fn from_threads(size: usize) -> Duration {
    let fleet = start(Supervisor::new(runtime()), 0).await;
    let on_threads = |work: fn(&Supervisor, Vec<usize>)| {
        for thread in 0..THREADS {
            let (fleet, share) = (fleet.clone(), (thread..size).step_by(THREADS).collect());
            smol::unblock(move || (work(&fleet, share), tick())).detach();
        }
    };
    let took = elapsed(async {
        on_threads(|fleet, share| {
            for n in share {
                fleet.attach(idler(n)).unwrap();
            }
        });
        ticks(size + THREADS).await;
        on_threads(|fleet, share| {
            let detach = |n| fleet.detach(name(n), AMPLE);
            for detached in Vec::from_iter(share.into_iter().map(detach)) {
                block_on(detached).unwrap();
            }
        });
        ticks(THREADS).await;
    })
    .await;
    stop(&fleet, 0).await;
    took
}

pub async fn replace(size: usize) -> Duration {
    let fleet = start(supervisor(runtime(), size, idler), size).await;
    let took = elapsed(async {
        for replaced in Vec::from_iter((0..size).map(|n| fleet.replace(idler(n), AMPLE))) {
            replaced.await.unwrap();
        }
        ticks(size).await;
    })
    .await;
    stop(&fleet, size).await;
    took
}

/// A start, a failure, a backoff of up to 5 ms and a second start.
pub async fn backoff(size: usize) -> Duration {
    let policy = RestartPolicy::on_failure().backoff(5 * MILLISECOND, AMPLE);
    let child = |n| Child::new(name(n), fail_once).restart(policy.clone());
    time_start(supervisor(runtime(), size, child), size).await
}

/// The limit lets a tenth of the children start in each millisecond.
pub async fn start_limit(size: usize) -> Duration {
    let fleet = Supervisor::builder(runtime())
        .start_limit(size.div_ceil(10) as u32, MILLISECOND)
        .build();
    attach_all(&fleet, size, idler);
    time_start(fleet, size).await
}

async fn time_start(fleet: Supervisor, size: usize) -> Duration {
    let took = processor_time(start(fleet.clone(), size)).await;
    stop(&fleet, size).await;
    took
}

/// From the start until `on_failure` has heard of every child.
pub async fn failure_storm(size: usize) -> Duration {
    let fleet = Supervisor::builder(runtime())
        .on_failure(async |_| tick())
        .build();
    attach_all(&fleet, size, |n| Child::new(name(n), fail_once));
    let took = elapsed(start(fleet.clone(), size)).await;
    stop(&fleet, 0).await;
    took
}

/// An attach, a start and a stop.
pub async fn life(size: usize) -> Duration {
    elapsed(live(&Supervisor::new(runtime()), size)).await
}

async fn live(fleet: &Supervisor, size: usize) {
    fleet.start().unwrap();
    attach_all(fleet, size, idler);
    ticks(size).await;
    stop(fleet, size).await;
}

pub async fn life_with_events(size: usize) -> Duration {
    let fleet = Supervisor::new(runtime());
    let mut events = fleet.monitor().events_with_capacity(usize::MAX);
    let subscriber = async {
        let mut stops = 0;
        while let Some(event) = events.recv().await {
            stops += usize::from(matches!(event.kind, EventKind::Stopped { .. }));
        }
        assert_eq!((stops, events.missed()), (size, 0));
    };
    elapsed(zip(live(&fleet, size), subscriber)).await
}

/// Every span and event is formatted, and then thrown away.
pub async fn life_with_tracing(size: usize) -> Duration {
    static SUBSCRIBED: Once = Once::new();
    static LINES: AtomicUsize = AtomicUsize::new(0);
    SUBSCRIBED.call_once(|| {
        let writer = || {
            LINES.fetch_add(1, Relaxed);
            std::io::sink()
        };
        let format = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
        format.with_writer(writer).init();
    });
    let took = life(size).await;
    assert!(LINES.swap(0, Relaxed) >= 3 * size);
    took
}
