//! Trees of supervisors, and controllers with many services.

use std::time::Duration;

use controls_tokio::{Child, Controller, Service, Supervisor};

use super::timing::elapsed;
use crate::harness::runtime;
use crate::units::{self, boot, idler, name, shut_down, start, stop, supervisor, ticks};

/// The part of an owner's life that is timed.
#[derive(PartialEq)]
pub enum Part {
    Start,
    /// Of a controller's first service, and so of all that are bound to it.
    Restart,
    Stop,
}

/// Supervisors that each run the next, with one child at the bottom.
pub async fn deep_tree(size: usize, part: Part) -> Duration {
    let wrap = |inner: Supervisor, level| {
        supervisor(runtime(), 1, |_| Child::of(name(level), inner.clone()))
    };
    let root = (1..size).fold(supervisor(runtime(), 1, idler), wrap);
    tree(root, 1, part).await
}

pub async fn wide_tree(size: usize, part: Part) -> Duration {
    tree(units::wide_tree(runtime(), size), size, part).await
}

async fn tree(root: Supervisor, width: usize, part: Part) -> Duration {
    let starting = elapsed(start(root.clone(), width)).await;
    let stopping = elapsed(stop(&root, width)).await;
    if part == Part::Stop {
        stopping
    } else {
        starting
    }
}

pub async fn services(size: usize, part: Part) -> Duration {
    controller(size, units::service, part).await
}

pub async fn chain(size: usize, part: Part) -> Duration {
    controller(size, units::link_in_chain, part).await
}

/// The start includes registering.
async fn controller(size: usize, service: fn(usize) -> Service, part: Part) -> Duration {
    let began = std::time::Instant::now();
    let app = units::controller(Controller::builder(runtime()), size, service);
    boot(&app, size).await;
    let mut took = began.elapsed();
    if part == Part::Restart {
        took = elapsed(async {
            app.restart(name(0)).unwrap();
            ticks(size).await;
        })
        .await;
    }
    let stopping = elapsed(shut_down(&app, size)).await;
    if part == Part::Stop { stopping } else { took }
}
