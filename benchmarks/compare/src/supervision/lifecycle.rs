//! The rows that launch and stop children. Each gives nanoseconds a child.

use std::mem::ManuallyDrop;

use super::child::{self, EXITS, Idle, Name, STARTS};
use super::fleet::{Dynamic, Fleet};
use super::timing::{self, time};
use crate::harness::median;

/// A smaller fleet is too brief to time once, so fresh ones follow it up to this many children.
const CHILDREN: usize = 10_000;
const CHURN_BATCHES: usize = 25;
const CHURN_BATCH: usize = 400;

pub async fn attach<F: Dynamic>(size: usize) -> f64 {
    over_fresh_fleets(size, |names| async move {
        let mut fleet = ManuallyDrop::new(F::start::<Idle>(&[]).await);
        let (cost, ()) = time(size, STARTS.of(size, fleet.attach_all(names))).await;
        (cost, Some(fleet))
    })
    .await
}

pub async fn start<F: Fleet>(size: usize) -> f64 {
    over_fresh_fleets(size, |names| async move {
        let children = child::idle(names);
        let (cost, fleet) = time(size, timing::start::<F>(&children)).await;
        (cost, Some(fleet))
    })
    .await
}

pub async fn stop<F: Fleet>(size: usize) -> f64 {
    over_fresh_fleets::<F, _>(size, |names| async move {
        let mut fleet = timing::start::<F>(&child::idle(names)).await;
        let (cost, ()) = time(size, timing::stop(&mut *fleet, size)).await;
        if size < CHILDREN {
            drop(ManuallyDrop::into_inner(fleet));
        }
        (cost, None)
    })
    .await
}

pub async fn churn<F: Dynamic>(size: usize) -> f64 {
    let names = child::names(size + CHURN_BATCHES * CHURN_BATCH);
    let (residents, visitors) = names.split_at(size);
    let mut fleet = timing::start::<F>(&child::idle(residents)).await;
    let mut costs = Vec::new();
    for batch in visitors.chunks(CHURN_BATCH) {
        let visits = async {
            for name in batch {
                STARTS.of(1, fleet.attach(name)).await;
                EXITS.of(1, fleet.detach(name)).await;
            }
        };
        costs.push(time(batch.len(), visits).await.0);
    }
    median(costs)
}

/// The median cost of `round`, which also hands back its fleet if that still runs.
async fn over_fresh_fleets<F: Fleet, R>(size: usize, round: impl Fn(&'static [Name]) -> R) -> f64
where
    R: Future<Output = (f64, Option<ManuallyDrop<F>>)>,
{
    let names: &[Name] = child::names(size * CHILDREN.div_ceil(size)).leak();
    let mut costs = Vec::new();
    let mut previous: Option<ManuallyDrop<F>> = None;
    for names in names.chunks(size) {
        if let Some(fleet) = previous {
            timing::stop(&mut ManuallyDrop::into_inner(fleet), size).await;
        }
        let cost;
        (cost, previous) = round(names).await;
        costs.push(cost);
    }
    median(costs)
}
