//! Runs a machine as a service or a child.
//!
//! A spawned machine is the only child of a private supervisor, so it is cancelled, aborted and
//! stopped by the same code as any other unit.

mod event_loop;
mod handle;
mod handler;
mod run;
mod shared;
mod turn;
mod watch;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use handle::{Handle, Spawned};
pub use handler::Handler;
use shared::{DynJournal, Shared};
pub use turn::{Interrupt, Turn};
pub use watch::Watcher;

use super::{Completion, Journal, Machine, SignalGate};
use crate::policy::DEFAULT_SHUTDOWN_TIMEOUT;
use crate::{Child, Context, Error, Name, RunResult, Runtime, Service, Supervisor};

type CompletionGate<S> = Box<dyn Fn(&S) -> Completion + Send + Sync>;
type BoxedRun = Pin<Box<dyn Future<Output = RunResult> + Send>>;

struct Settings<M: Machine> {
    initial: Arc<M::State>,
    capacity: usize,
    signal_gate: Option<Box<dyn SignalGate<M::Command>>>,
    completion_gate: Option<CompletionGate<M::State>>,
    settle_timeout: Duration,
    is_supervised: bool,
}

/// Sets a machine up, and runs it on its own or as a unit. The [module](super) has an example.
#[must_use = "a machine does nothing until it is spawned or made a unit"]
pub struct Runner<M: Machine> {
    settings: Settings<M>,
    journal: Option<Box<dyn DynJournal<M::Command>>>,
}

impl<M: Machine> Runner<M> {
    /// Each run starts in the state `initial`.
    pub fn new(initial: M::State) -> Self {
        let settings = Settings {
            initial: Arc::new(initial),
            capacity: 64,
            signal_gate: None,
            completion_gate: None,
            settle_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            is_supervised: true,
        };
        Self {
            settings,
            journal: None,
        }
    }

    /// How many commands may be queued. The default is 64, and the least is 1.
    pub fn capacity(mut self, commands: usize) -> Self {
        self.settings.capacity = commands.max(1);
        self
    }

    /// Keeps the commands that are accepted and not executed. With a journal, a cancel reaches the
    /// machine at once. Without one, it comes after the queued commands.
    pub fn journal(mut self, journal: impl Journal<M::Command>) -> Self {
        self.journal = Some(Box::new(journal));
        self
    }

    /// Lets each command continue, pauses it or suppresses it, before it is dispatched.
    pub fn signal_gate(mut self, gate: impl SignalGate<M::Command>) -> Self {
        self.settings.signal_gate = Some(Box::new(gate));
        self
    }

    /// Picks a normal or a poisoned end from the state in which the machine terminates.
    pub fn completion_gate(
        mut self,
        gate: impl Fn(&M::State) -> Completion + Send + Sync + 'static,
    ) -> Self {
        self.settings.completion_gate = Some(Box::new(gate));
        self
    }

    /// How long a run that ends with no stop under way waits for its writes, and then for its
    /// journal. The default is 8 s.
    pub fn settle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.settle_timeout = timeout;
        self
    }

    /// Runs the machine once, on its own.
    ///
    /// # Errors
    ///
    /// The name is empty or too long.
    #[expect(clippy::missing_panics_doc, reason = "it runs only once")]
    pub fn spawn(
        mut self,
        runtime: &Runtime,
        name: impl Into<Name>,
        handler: impl Handler<M>,
    ) -> Result<Spawned<M>, Error> {
        self.settings.is_supervised = false;
        let mut handler = Some(handler);
        let (child, handle) = self.child(name, move || {
            handler.take().expect("it has no restart policy")
        });
        // The supervisor starts below and always runs its child, so commands can be accepted already.
        handle.0.queue.open();
        let owner = Supervisor::new(runtime.clone());
        owner.attach(child)?;
        owner.start()?;
        Ok(Spawned { handle, owner })
    }

    /// The machine as a service, which is ready while its state [is](Machine::is_ready). Each run
    /// gets a fresh handler, and a failed exit goes to the restart policy.
    ///
    /// ```
    /// use controls_core::fsm::{Handle, Handler, Machine, Runner};
    /// use controls_core::{Controller, Error, RestartPolicy};
    ///
    /// fn register<M>(app: &Controller, initial: M::State) -> Result<Handle<M>, Error>
    /// where
    ///     M: Machine + Handler<M> + Default,
    /// {
    ///     let (service, handle) = Runner::<M>::new(initial).service("link", M::default);
    ///     app.register(service.restart(RestartPolicy::on_failure()))?;
    ///     Ok(handle)
    /// }
    /// ```
    pub fn service<H: Handler<M>>(
        self,
        name: impl Into<Name>,
        handler: impl FnMut() -> H + Send + 'static,
    ) -> (Service, Handle<M>) {
        let shared = self.into_shared(name.into());
        let mut service = Service::new(
            &shared.name,
            run_fn(&shared, handler, StopHookTime::AtShutdown),
        )
        .notifies_ready();
        service = service.status(probe(
            &shared,
            |state| !M::is_failed(state),
            "in a failed state",
        ));
        service = service.readiness(probe(&shared, M::is_ready, "not in a ready state"));
        (service.on_stop(stop_hook_fn(&shared)), Handle(shared))
    }

    /// The machine as a child. Each run gets a fresh handler, and a failed exit goes to the restart
    /// policy.
    pub fn child<H: Handler<M>>(
        self,
        name: impl Into<Name>,
        handler: impl FnMut() -> H + Send + 'static,
    ) -> (Child, Handle<M>) {
        let shared = self.into_shared(name.into());
        let mut child = Child::new(
            &shared.name,
            run_fn(&shared, handler, StopHookTime::Immediately),
        )
        .notifies_ready();
        child = child.status(probe(
            &shared,
            |state| !M::is_failed(state),
            "in a failed state",
        ));
        (child.on_stop(stop_hook_fn(&shared)), Handle(shared))
    }

    fn into_shared(self, name: Name) -> Arc<Shared<M>> {
        Arc::new(Shared::new(name, self.settings, self.journal))
    }
}

impl<M: Machine> fmt::Debug for Runner<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("initial", &self.settings.initial)
            .finish_non_exhaustive()
    }
}

/// Closes the queue permanently when dropped.
///
/// The unit's run closure and its stop hook each hold one. The unit's owner drops those when it will
/// not call them again, which is how the machine learns that no run will follow.
struct CloseGuard<M: Machine> {
    shared: Arc<Shared<M>>,
    stop_hook: StopHookTime,
}

/// When the stop hook runs, once a [`CloseGuard`] has been dropped.
#[derive(Clone, Copy, PartialEq)]
enum StopHookTime {
    /// The guard belonged to the hook itself.
    Never,
    /// A child's hook follows its last run.
    Immediately,
    /// A service's hook waits for the controller's shutdown.
    AtShutdown,
}

impl<M: Machine> CloseGuard<M> {
    /// A method call makes a closure capture the whole guard, and not only this field.
    fn shared(&self) -> Arc<Shared<M>> {
        self.shared.clone()
    }
}

impl<M: Machine> Drop for CloseGuard<M> {
    fn drop(&mut self) {
        self.shared.queue.close_permanently();
        if self.stop_hook == StopHookTime::Never || !self.shared.has_journal {
            self.shared.finish();
        } else {
            self.shared
                .finish_after_recording(self.stop_hook == StopHookTime::AtShutdown);
        }
    }
}

fn run_fn<M: Machine, H: Handler<M>, F: FnMut() -> H + Send + 'static>(
    shared: &Arc<Shared<M>>,
    mut handler: F,
    stop_hook: StopHookTime,
) -> impl FnMut(Context) -> BoxedRun + Send + use<M, H, F> {
    let guard = CloseGuard {
        shared: shared.clone(),
        stop_hook,
    };
    move |cx| run::run(guard.shared(), &mut handler, cx)
}

fn stop_hook_fn<M: Machine>(
    shared: &Arc<Shared<M>>,
) -> impl FnMut(Context) -> BoxedRun + Send + use<M> {
    let guard = CloseGuard {
        shared: shared.clone(),
        stop_hook: StopHookTime::Never,
    };
    move |cx| {
        let shared = guard.shared();
        Box::pin(async move { shared.stop_hook(&cx).await })
    }
}

fn probe<M: Machine>(
    shared: &Shared<M>,
    is_ok: fn(&M::State) -> bool,
    error: &'static str,
) -> impl Fn() -> RunResult + Send + Sync + use<M> {
    let latest = shared.latest.clone();
    move || {
        if is_ok(&latest.get()) {
            Ok(())
        } else {
            Err(error.into())
        }
    }
}
