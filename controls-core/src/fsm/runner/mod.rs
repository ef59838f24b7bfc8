//! Builds a machine into a unit. One that runs on its own is the only child of a supervisor, so
//! there is one way to cancel, abort and stop.

mod handle;
mod run;
mod shared;
mod steps;
mod turn;
mod watch;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use handle::{Handle, Spawned};
use shared::{BoxedJournal, Shared};
pub use turn::{Interrupt, Turn};
pub use watch::Watcher;

use super::{Completion, Handler, Journal, Machine, SignalGate};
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
    journal: Option<Box<dyn BoxedJournal<M::Command>>>,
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

    /// Keeps the commands that are accepted and not executed. A cancel then reaches the machine at
    /// once, where otherwise it would come after the commands that are queued.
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
        // A launched child always gets its first run, so commands can be accepted at once.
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
        let shared = self.share(name.into());
        let mut service =
            Service::new(&shared.name, runs(&shared, handler, Hook::AtShutdown)).notifies_ready();
        service = service.status(probe(
            &shared,
            |state| !M::is_failed(state),
            "in a failed state",
        ));
        service = service.readiness(probe(&shared, M::is_ready, "not in a ready state"));
        (service.on_stop(leftovers(&shared)), Handle(shared))
    }

    /// The machine as a child. Each run gets a fresh handler, and a failed exit goes to the restart
    /// policy.
    pub fn child<H: Handler<M>>(
        self,
        name: impl Into<Name>,
        handler: impl FnMut() -> H + Send + 'static,
    ) -> (Child, Handle<M>) {
        let shared = self.share(name.into());
        let mut child =
            Child::new(&shared.name, runs(&shared, handler, Hook::AtOnce)).notifies_ready();
        child = child.status(probe(
            &shared,
            |state| !M::is_failed(state),
            "in a failed state",
        ));
        (child.on_stop(leftovers(&shared)), Handle(shared))
    }

    fn share(self, name: Name) -> Arc<Shared<M>> {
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

/// Owned by a unit's closure or by its hook, which the owner drops when it has no more use for them.
struct Lease<M: Machine> {
    shared: Arc<Shared<M>>,
    hook: Hook,
}

/// When the stop hook may yet record commands, after a lease has been dropped.
#[derive(Clone, Copy, PartialEq)]
enum Hook {
    Never,
    AtOnce,
    AtShutdown,
}

impl<M: Machine> Lease<M> {
    fn shared(&self) -> Arc<Shared<M>> {
        self.shared.clone()
    }
}

impl<M: Machine> Drop for Lease<M> {
    fn drop(&mut self) {
        self.shared.queue.close_permanently();
        if self.hook == Hook::Never || !self.shared.has_journal {
            self.shared.finish();
        } else {
            self.shared.retire(self.hook == Hook::AtShutdown);
        }
    }
}

fn runs<M: Machine, H: Handler<M>, F: FnMut() -> H + Send + 'static>(
    shared: &Arc<Shared<M>>,
    mut handler: F,
    hook: Hook,
) -> impl FnMut(Context) -> BoxedRun + Send + use<M, H, F> {
    let lease = Lease {
        shared: shared.clone(),
        hook,
    };
    move |cx| run::run(lease.shared(), &mut handler, cx)
}

fn leftovers<M: Machine>(
    shared: &Arc<Shared<M>>,
) -> impl FnMut(Context) -> BoxedRun + Send + use<M> {
    let lease = Lease {
        shared: shared.clone(),
        hook: Hook::Never,
    };
    move |cx| {
        let shared = lease.shared();
        Box::pin(async move { shared.stop_hook(&cx).await })
    }
}

fn probe<M: Machine>(
    shared: &Shared<M>,
    is_well: fn(&M::State) -> bool,
    otherwise: &'static str,
) -> impl Fn() -> RunResult + Send + Sync + use<M> {
    let latest = shared.latest.clone();
    move || {
        if is_well(&latest.get()) {
            Ok(())
        } else {
            Err(otherwise.into())
        }
    }
}
