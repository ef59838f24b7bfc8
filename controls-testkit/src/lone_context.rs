//! A real `Context` with no supervisor of the user's.
//!
//! The context belongs to the only child of a hidden supervisor, which runs beneath two hidden
//! controllers with an endless drain delay. Stopping the inner controller drains the context
//! without cancelling it. The outer one stops only if the context requests a shutdown, which is how
//! that request is detected. The controllers run on a private `Sim`, so their tasks are dropped
//! with it.

use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::task::{self, Waker};
use std::time::Duration;

use controls_core::support::lock;
use controls_core::{
    Child, Clock, Component, Context, Controller, EventKind, Instant, Name, Runtime, Service,
    Spawner, State, Supervisor, Task, Timer,
};

use crate::{History, Sim};

/// A [`Context`] on its own, for testing one worker function.
///
/// No method waits or runs the test's tasks, so all work the same in a plain `#[test]` and in async
/// code. Dropping it cancels the context.
///
/// ```
/// use controls_testkit::{Context, LoneContext, RunResult, Sim};
/// use std::time::Duration;
///
/// async fn worker(cx: Context) -> RunResult {
///     cx.ready();
///     cx.cancelled().await;
///     Ok(())
/// }
///
/// let sim = Sim::new(1);
/// let lone = LoneContext::new(sim.runtime());
/// let run = lone.spawn(worker);
/// sim.advance(Duration::ZERO);
/// assert!(lone.is_ready());
///
/// lone.cancel(Duration::from_secs(5));
/// assert!(sim.block_on(run).is_ok());
/// ```
pub struct LoneContext {
    context: Context,
    history: History,
    supervisor: Supervisor,
    inner: Controller,
    outer: Controller,
    _sim: Sim,
}

impl LoneContext {
    /// The context of a first run of a unit named `worker`, which sleeps and spawns on `runtime`.
    #[expect(clippy::missing_panics_doc, reason = "new owners refuse nothing here")]
    pub fn new(runtime: Runtime) -> Self {
        let history = History::new();
        let deferring = DeferringRuntime {
            runtime,
            deferred: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let runtime = Runtime::new(deferring.clone(), deferring.clone()).with_seed(0);
        let supervisor = Supervisor::new(runtime);
        let recorder = history.clone();
        supervisor
            .monitor()
            .observe(move |event| recorder.record(event));
        let (sender, contexts) = mpsc::channel();
        let child = Child::once("worker", move |cx| {
            let _ = sender.send(cx);
            pending()
        });
        supervisor
            .attach(child.notifies_ready())
            .expect("a new supervisor takes a child");

        // With manual time, a `Sim` may be used inside another runtime.
        let sim = Sim::new(0).manual_time(Duration::ZERO);
        let inner = controller_above(&sim, supervisor.clone());
        let outer = controller_above(&sim, inner.clone());
        outer.start().expect("a new controller starts");
        sim.advance(Duration::ZERO);
        let context = deferring.run_deferred_until(|| contexts.try_recv().ok());
        Self {
            context,
            history,
            supervisor,
            inner,
            outer,
            _sim: sim,
        }
    }

    /// The context, to pass to the code under test.
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// Runs `worker` with the context as a task, and gives a future of its result. The task goes on
    /// if that future is dropped.
    ///
    /// # Panics
    ///
    /// The future panics if the task panicked or was dropped by its executor.
    #[track_caller]
    pub fn spawn<F, Fut>(&self, worker: F) -> impl Future<Output = Fut::Output> + use<F, Fut>
    where
        F: FnOnce(Context) -> Fut,
        Fut: Future<Output: Send> + Send + 'static,
    {
        let (sender, result) = futures_channel::oneshot::channel();
        let run = worker(self.context());
        self.context
            .runtime()
            .spawn(async move { drop(sender.send(run.await)) });
        async {
            result
                .await
                .expect("the worker's task ended without a result")
        }
    }

    /// Resolves [`Context::draining`], and does not cancel.
    pub fn drain(&self) {
        self.inner.stop();
    }

    /// Drains and cancels, as a shutdown does, with a [deadline](Context::deadline) `budget` from
    /// now. [`Duration::MAX`] gives none. The worker is the test's own future, so nothing aborts it.
    pub fn cancel(&self, budget: Duration) {
        drop(self.supervisor.stop(budget));
    }

    /// Whether [`Context::ready`] was called before the cancel.
    pub fn is_ready(&self) -> bool {
        self.own_events()
            .any(|kind| matches!(kind, EventKind::Ready))
    }

    /// The last text given to [`Context::set_detail`].
    pub fn detail(&self) -> Option<Name> {
        self.own_events().rev().find_map(|kind| match kind {
            EventKind::Detail { text } => Some(text),
            _ => None,
        })
    }

    /// Whether [`Context::request_shutdown`] was called. That drains the context, and leaves the
    /// cancel to the test.
    pub fn asked_for_shutdown(&self) -> bool {
        self.outer.state() != State::Running
    }

    /// Leaves out the events of any owner that the worker runs beneath itself.
    fn own_events(&self) -> impl DoubleEndedIterator<Item = EventKind> {
        let events = self.history.events().into_iter();
        events
            .filter(|event| event.owner.depth() == CONTROLLER_DEPTH)
            .map(|event| event.kind)
    }
}

/// How many controllers are above the hidden supervisor.
const CONTROLLER_DEPTH: usize = 2;

/// A controller that runs `owner` beneath it. Its service is ready at once, whatever `owner` is,
/// since a controller that was never ready skips its drain.
fn controller_above(sim: &Sim, owner: impl Component) -> Controller {
    let controller = Controller::builder(sim.runtime())
        .drain_delay(Duration::MAX)
        .build();
    let service = Service::once("lone", |cx| async move { owner.run(cx).await });
    controller
        .register(service)
        .expect("a new controller takes a service");
    controller
}

impl Drop for LoneContext {
    fn drop(&mut self) {
        self.cancel(Duration::ZERO);
    }
}

impl fmt::Debug for LoneContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoneContext").field(&self.context).finish()
    }
}

/// Wraps the test's runtime and defers the first tasks. `LoneContext::new` polls those itself, to
/// get the context without running the test's executor.
#[derive(Clone)]
struct DeferringRuntime {
    runtime: Runtime,
    deferred: Arc<Mutex<Option<Vec<Task>>>>,
}

impl DeferringRuntime {
    fn deferred(&self) -> MutexGuard<'_, Option<Vec<Task>>> {
        lock(&self.deferred)
    }

    /// Polls the deferred tasks until there is a result. Then spawns them, and all later tasks, on
    /// the test's runtime.
    fn run_deferred_until<T>(&self, result: impl Fn() -> Option<T>) -> T {
        let mut cx = task::Context::from_waker(Waker::noop());
        let mut tasks = Vec::new();
        loop {
            tasks.extend(self.deferred().iter_mut().flat_map(std::mem::take));
            assert!(!tasks.is_empty(), "the hidden supervisor has no task");
            tasks.retain_mut(|task| Pin::new(task).poll(&mut cx).is_pending());
            if let Some(result) = result() {
                tasks.extend(self.deferred().take().into_iter().flatten());
                tasks
                    .into_iter()
                    .for_each(|task| self.runtime.spawn_task(task));
                return result;
            }
        }
    }
}

impl Spawner for DeferringRuntime {
    fn spawn(&self, task: Task) {
        if let Some(deferred) = &mut *self.deferred() {
            return deferred.push(task);
        }
        self.runtime.spawn_task(task);
    }
}

impl Clock for DeferringRuntime {
    fn now(&self) -> Instant {
        self.runtime.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.runtime.clock().timer(at)
    }

    fn wall_clock(&self) -> Option<std::time::SystemTime> {
        self.runtime.clock().wall_clock()
    }

    fn wall_clock_jump(&self) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        self.runtime.clock().wall_clock_jump()
    }
}
