//! The ways in which very many things end at once.

use std::future::pending;
use std::time::Duration;

use controls_tokio::{Child, Context, RunResult, Supervisor};

use super::fleets::{doomed, idlers};
use super::meter::{longest, runtime};
use crate::units::{idle, name, start, stop, supervisor, tick};

async fn hang() -> RunResult {
    tick();
    pending().await
}

async fn time_stop(fleet: Supervisor, size: usize) -> f64 {
    longest(Some(fleet.monitor()), stop(&fleet, size)).await
}

pub async fn clean(size: usize) -> f64 {
    time_stop(idlers(size).await, size).await
}

pub async fn abort(size: usize) -> f64 {
    let child = |n| Child::new(name(n), |_| hang());
    let fleet = start(supervisor(runtime(), size, child), size).await;
    longest(Some(fleet.monitor()), async {
        let report = fleet.stop(Duration::from_millis(10)).await;
        assert_eq!(report.unclean().len(), size);
        // A parent logs this.
        assert!(report.to_string().contains("aborted"));
    })
    .await
}

pub async fn drain(size: usize) -> f64 {
    let run = async |cx: Context| {
        tick();
        cx.draining().await;
        Ok(())
    };
    let fleet = supervisor(runtime(), size, |n| Child::new(name(n), run));
    time_stop(start(fleet, size).await, size).await
}

pub async fn subtasks(size: usize) -> f64 {
    let run = move |cx: Context| async move {
        (0..size).for_each(|_| drop(cx.spawn_background(hang())));
        idle(cx).await
    };
    let fleet = supervisor(runtime(), 1, |n| Child::new(name(n), run));
    time_stop(start(fleet, size + 1).await, 1).await
}

pub async fn drop_stopped(size: usize) -> f64 {
    time_drop(idlers(size).await, size).await
}

/// Each record holds an error.
pub async fn drop_failed(size: usize) -> f64 {
    time_drop(start(doomed(size), size).await, 0).await
}

/// There is no probe, since its monitor would keep the records.
async fn time_drop(fleet: Supervisor, running: usize) -> f64 {
    stop(&fleet, running).await;
    longest(None, async { drop(fleet) }).await
}
