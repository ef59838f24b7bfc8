//! The other kinds of work: subtasks, periodic jobs and state machines.

use std::time::Duration;

use controls_tokio::{Child, Context};

use super::timing::{elapsed, processor_time};
use crate::harness::runtime;
use crate::machines::{Adder, Mailbox};
use crate::units::{idle, name, start, stop, supervisor, tick};

const JOBS: u32 = 4;

/// One run spawns them all, and then awaits each.
pub async fn subtasks(size: usize) -> Duration {
    let run = move |cx: Context| async move {
        let subtasks = Vec::from_iter((0..size).map(|n| cx.spawn(async move { n })));
        for (n, subtask) in subtasks.into_iter().enumerate() {
            assert_eq!(subtask.await, Some(n));
        }
        idle(cx).await
    };
    let fleet = supervisor(runtime(), 1, |n| Child::new(name(n), run));
    let took = elapsed(start(fleet.clone(), 1)).await;
    stop(&fleet, 1).await;
    took
}

/// One job of a child that has one every 2 ms, with its share of the child's start.
pub async fn every(size: usize) -> Duration {
    let fleet = supervisor(runtime(), size, |n| {
        let mut jobs = 0;
        Child::every(name(n), Duration::from_millis(2), move |cx| {
            jobs += 1;
            async move {
                // The last job lasts, so that no child does more than its share.
                if jobs == JOBS {
                    tick();
                    cx.cancelled().await;
                }
                Ok(())
            }
        })
    });
    let took = processor_time(start(fleet.clone(), size)).await;
    stop(&fleet, size).await;
    took / JOBS
}

/// A machine's start, one transition with a reply, and its stop.
pub async fn machines(size: usize) -> Duration {
    elapsed(async {
        let mut machines = Vec::with_capacity(size);
        for _ in 0..size {
            machines.push(Adder::start().await);
        }
        for machine in &machines {
            assert_eq!(machine.ask(7).await, 7);
        }
        for stopped in Vec::from_iter(machines.iter().map(Adder::stop)) {
            stopped.await;
        }
    })
    .await
}
