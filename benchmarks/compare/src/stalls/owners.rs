//! Very many nested supervisors, and very many services.

use controls_tokio::{Controller, Service, StopOrder};
use smol::future::yield_now;

use super::meter::{longest, runtime};
use crate::units::{boot, controller, link_in_chain, service, shut_down, start, stop, wide_tree};

pub async fn tree_life(size: usize) -> f64 {
    let root = wide_tree(runtime(), size);
    longest(Some(root.monitor()), async {
        stop(&start(root.clone(), size).await, size).await;
    })
    .await
}

pub async fn tree_snapshot(size: usize) -> f64 {
    let root = start(wide_tree(runtime(), size), size).await;
    longest(Some(root.monitor()), async {
        let tree = root.tree();
        assert_eq!(tree.branches().len(), size + 1);
        yield_now().await;
    })
    .await
}

/// The services have no dependencies, so they all stop at once.
pub async fn services(size: usize) -> f64 {
    life(size, service).await
}

pub async fn chain(size: usize) -> f64 {
    life(size, link_in_chain).await
}

async fn life(size: usize, service: fn(usize) -> Service) -> f64 {
    let builder = Controller::builder(runtime()).stop_order(StopOrder::Dependencies);
    let app = controller(builder, size, service);
    longest(Some(app.monitor()), async {
        boot(&app, size).await;
        shut_down(&app, size).await;
    })
    .await
}
