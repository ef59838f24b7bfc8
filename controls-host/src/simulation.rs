//! Lets a simulator stand in for the executor and the process, so that it can run an application
//! unchanged. `controls-testkit` does this on tokio. An application needs none of it.

use std::any::Any;
use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;

use controls_core::{Controller, Runtime};

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Simulation>>> = const { RefCell::new(None) };
}

/// What the adapters and [`run`](crate::run) ask of a simulator.
pub trait Simulation: Send + Sync {
    /// The runtime to use in place of an adapter's, if `handle` belongs to the simulated executor.
    fn runtime_for(&self, handle: &dyn Any) -> Option<Runtime>;

    /// Takes the controller of a call of `run`, which then leaves the process's signals, its exit
    /// and systemd alone.
    fn manage(&self, controller: &Controller);

    /// Runs a task that is not `Send`, in place of a local executor or a pool of threads.
    fn spawn_local(&self, task: Pin<Box<dyn Future<Output = ()>>>);

    /// Keeps time still until the guard is dropped, for a thread that has work to do.
    fn pause_time(self: Arc<Self>) -> Box<dyn Send>;
}

/// Sets this thread's simulation, and returns the one that it had.
pub fn replace(simulation: Option<Arc<dyn Simulation>>) -> Option<Arc<dyn Simulation>> {
    let replaced = CURRENT.try_with(|current| current.replace(simulation));
    replaced.ok().flatten()
}

/// This thread's simulation.
pub fn current() -> Option<Arc<dyn Simulation>> {
    let current = CURRENT.try_with(|current| current.borrow().clone());
    current.ok().flatten()
}
