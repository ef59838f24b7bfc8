//! A supervisor that goes on running.

use std::time::Duration;

use controls_tokio::{Child, ChildState, Probes, RestartPolicy, Supervisor};
use smol::future::yield_now;

use super::meter::{longest, runtime};
use crate::units::{
    AMPLE, attach_all, fail_once, idler, name, start, status_page, supervisor, tick, ticks,
};

/// Makes a call for each child, and yields as a caller with so many to make would.
async fn for_each(size: usize, mut call: impl FnMut(usize)) {
    for n in 0..size {
        call(n);
        if n % 64 == 0 {
            yield_now().await;
        }
    }
}

async fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        runtime().sleep(Duration::from_millis(10)).await;
    }
}

pub async fn idlers(size: usize) -> Supervisor {
    start(supervisor(runtime(), size, idler), size).await
}

/// A supervisor that ticks for each failure, and whose children will all fail when it starts.
pub fn doomed(size: usize) -> Supervisor {
    let fleet = Supervisor::builder(runtime())
        .on_failure(async |_| tick())
        .build();
    attach_all(&fleet, size, |n| Child::new(name(n), fail_once));
    fleet
}

pub async fn attach(size: usize) -> f64 {
    let fleet = idlers(0).await;
    longest(Some(fleet.monitor()), async {
        for_each(size, |n| fleet.attach(idler(n)).unwrap()).await;
        ticks(size).await;
    })
    .await
}

pub async fn start_all(size: usize) -> f64 {
    time_start(supervisor(runtime(), size, idler), size).await
}

pub async fn failures(size: usize) -> f64 {
    time_start(doomed(size), size).await
}

async fn time_start(fleet: Supervisor, size: usize) -> f64 {
    let work = async { drop(start(fleet.clone(), size).await) };
    longest(Some(fleet.monitor()), work).await
}

/// Every child restarts while the snapshots are held, in case they share storage with the fleet.
pub async fn snapshots(size: usize) -> f64 {
    let fleet = idlers(size).await;
    longest(Some(fleet.monitor()), async {
        let (health, tree) = (fleet.health(), fleet.tree());
        for_each(size, |n| fleet.restart(name(n)).unwrap()).await;
        ticks(size).await;
        assert_eq!((health.len(), tree.counts().total()), (size, size));
    })
    .await
}

pub async fn page(size: usize) -> f64 {
    let fleet = idlers(size).await;
    let mut probes = Probes::new(&fleet);
    longest(Some(fleet.monitor()), async {
        status_page(&mut probes, None).await;
        status_page(&mut probes, Some(size - 1)).await;
    })
    .await
}

pub async fn retry(size: usize) -> f64 {
    let policy = RestartPolicy::on_failure().backoff(AMPLE, AMPLE);
    let child = |n| Child::new(name(n), fail_once).restart(policy.clone());
    let fleet = start(supervisor(runtime(), size, child), 0).await;
    until(|| fleet.counts().of(ChildState::Backoff) == size).await;
    longest(Some(fleet.monitor()), async {
        fleet.retry_all_now();
        ticks(size).await;
    })
    .await
}

/// Every child is replaced.
pub async fn reconcile(size: usize) -> f64 {
    let fleet = idlers(size).await;
    let wanted = Vec::from_iter((0..size).map(|n| idler(n).revision(1)));
    longest(Some(fleet.monitor()), async {
        let done = fleet.reconcile(wanted, AMPLE).await.unwrap();
        assert_eq!(done.replaced.len(), size);
        ticks(size).await;
    })
    .await
}

pub async fn detach(size: usize) -> f64 {
    let fleet = idlers(size).await;
    longest(Some(fleet.monitor()), async {
        for_each(size, |n| drop(fleet.detach(name(n), AMPLE))).await;
        until(|| fleet.counts().total() == 0).await;
    })
    .await
}
