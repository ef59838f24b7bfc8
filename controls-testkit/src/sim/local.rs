//! Work that is not `Send`. A simulation runs its tasks on one thread anyway.

use controls_core::support::{LocalRun, local_channel};
use controls_core::{Context, RunResult, Runtime, Task};
use send_wrapper::SendWrapper;

use super::simulation::Sim;

impl Sim {
    /// Turns a closure that is not `Send`, or whose future is not, into one for a service or a child.
    /// It stands in for the adapters' `local` and `pinned`. From then on the simulation must stay on
    /// this thread, or it panics.
    ///
    /// ```
    /// use controls_testkit::{Child, Sim, Supervisor};
    /// use std::{cell::Cell, rc::Rc};
    ///
    /// let (sim, runs) = (Sim::new(1), Rc::new(Cell::new(0)));
    /// let (workers, counted) = (Supervisor::new(sim.runtime()), runs.clone());
    /// let count = sim.local(move |_| {
    ///     counted.set(counted.get() + 1);
    ///     async { Ok(()) }
    /// });
    /// workers.attach(Child::new("count", count))?;
    /// workers.start()?;
    /// sim.run_until_idle();
    /// assert_eq!(runs.get(), 1);
    /// # Ok::<(), controls_testkit::Error>(())
    /// ```
    #[track_caller]
    pub fn local<F, Fut>(&self, run: F) -> impl FnMut(Context) -> LocalRun + Send + use<F, Fut>
    where
        F: FnMut(Context) -> Fut + 'static,
        Fut: Future<Output = RunResult> + 'static,
    {
        let (closure, requests) = local_channel();
        spawn_local(&self.runtime(), requests.serve(run));
        closure
    }
}

pub(super) fn spawn_local(runtime: &Runtime, task: impl Future<Output = ()> + 'static) {
    runtime.spawn_task(Task::new(
        "the task of a local closure",
        SendWrapper::new(task),
    ));
}
