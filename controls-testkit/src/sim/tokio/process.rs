//! Stands in for the process, for an application that calls `controls_tokio::runtime` and `run`.

use std::any::Any;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use controls_core::handle::WeakController;
use controls_core::support::lock;
use controls_core::{Controller, Runtime};
use controls_host::simulation::Simulation;
use tokio::runtime::{self, Handle};

use super::blocking::BlockingPool;
use crate::sim::local::spawn_local;

const SIGTERM: i32 = 15;

pub(in crate::sim) struct Process {
    pub(super) tokio: runtime::Id,
    runtime: Runtime,
    blocking: Arc<BlockingPool>,
    /// The controllers that wait for the signal, or `None` once it has come.
    waiting: Mutex<Option<Vec<WeakController>>>,
}

impl Process {
    pub(super) fn new(tokio: runtime::Id, runtime: Runtime, blocking: Arc<BlockingPool>) -> Self {
        let waiting = Mutex::new(Some(Vec::new()));
        Self {
            tokio,
            runtime,
            blocking,
            waiting,
        }
    }

    pub(super) fn sigterm(&self) {
        let waiting = lock(&self.waiting).take();
        for controller in waiting.iter().flatten().filter_map(WeakController::upgrade) {
            controller.stop_on_signal(SIGTERM);
        }
    }
}

impl Simulation for Process {
    fn runtime_for(&self, handle: &dyn Any) -> Option<Runtime> {
        (handle.downcast_ref::<Handle>()?.id() == self.tokio).then(|| self.runtime.clone())
    }

    fn spawn_local(&self, task: Pin<Box<dyn Future<Output = ()>>>) {
        spawn_local(&self.runtime, task);
    }

    fn pause_time(self: Arc<Self>) -> Box<dyn Send> {
        Box::new(self.blocking.unit_at_work())
    }

    fn manage(&self, controller: &Controller) {
        if let Some(waiting) = &mut *lock(&self.waiting) {
            return waiting.push(controller.downgrade());
        }
        controller.stop_on_signal(SIGTERM);
    }
}
