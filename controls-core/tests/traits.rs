//! The traits that programs rely on. Most of this is checked by compiling.

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use controls_core::builder::*;
use controls_core::future::*;
use controls_core::handle::*;
use controls_core::machines::{ChildSpec, ControllerMachine, SupervisorMachine};
use controls_core::policy::{Role, Rules};
use controls_core::report::*;
use controls_core::*;

macro_rules! implement {
    ([$($bounds:tt)*]: $($item:ty),* $(,)?) => {
        const _: fn() = || {
            fn check<T: $($bounds)*>() {}
            $(check::<$item>();)*
        };
    };
}

// Handles and reports are shared between threads.
implement!([Clone + Debug + Send + Sync + Unpin + 'static]:
    Runtime, Controller, Supervisor, WeakController, WeakSupervisor, Monitor, Context, Failures,
    Generational<String>, RestartPolicy, ControllerSettings, SupervisorSettings, CheckResult,
    ChildStatus, Event, Health, Reconciled, Tree, UnitStop,
    fsm::Admission, fsm::CircuitBreaker, fsm::RateLimiter, fsm::Notifier, fsm::Publisher<String>,
    fsm::Receipt, fsm::Settlement, fsm::Watcher<String>, fsm::Exit<String>,
);

// Guards and receivers are held across an await.
implement!([Debug + Send + Sync + 'static]:
    Events, RunGuard, Lease<String>, fsm::Attempt,
);

// Units, builders and machines are made on one thread and used on another.
implement!([Debug + Send + 'static]:
    Service, Child, HealthCheck, ControllerBuilder, SupervisorBuilder, GenerationalBuilder<String>,
    SupervisorMachine<()>, ControllerMachine<()>,
);

// Named futures can be polled through `&mut` in a `select!` loop.
implement!([Future + Debug + Send + Unpin + 'static]:
    Cancelled, Draining, Detach, Reconcile, Sleep, Subtask<String>, Task,
);

// `?` turns each of these into a `BoxError`.
implement!([std::error::Error + Send + Sync + 'static]:
    Error, SharedError, Panic, Failure, Outcome, StopReport, HealthReport, GenerationalError,
    fsm::MachineError, fsm::PublishError, fsm::CircuitOpen, fsm::SendError<String>,
    fsm::Refused<String>, machines::Rejected<()>,
);

// Identities and states serve as keys.
implement!([Clone + Debug + Eq + Hash + Send + Sync]:
    Name, Path, UnitId, Target, Instant, State, ChildState, StopReason, StopKind, HealthStatus,
    CheckKind, Cause,
);

#[expect(dead_code, reason = "it only has to compile")]
fn futures_can_be_spawned<M: fsm::Machine>(
    app: Controller,
    workers: Supervisor,
    resource: Generational<String>,
    machine: fsm::Spawned<M>,
    command: M::Command,
    cx: Context,
) {
    app.runtime().clone().spawn(async move {
        let monitor = app.monitor();
        _ = (app.ready().await, app.status().await, app.wait().await);
        _ = (app.liveness().await, app.readiness().await);
        _ = (monitor.stopping().await, monitor.stopped().await);
        _ = (monitor.tree_yielding().await, app.events().recv().await);
        _ = workers.failures().recv().await;
        _ = workers.stop(Duration::ZERO).await;
        _ = resource.start(Duration::ZERO).await;
        _ = resource.stop(Duration::ZERO).await;
        _ = machine.send(command).await;
        _ = machine.watch().changed().await;
        _ = machine.completion().await;
        _ = cx.until_cancelled(cx.draining()).await;
    });
}

fn path(names: &[&str]) -> Path {
    names
        .iter()
        .fold(Path::default(), |path, &name| path.join(name))
}

#[test]
fn paths_are_equal_when_their_names_are() {
    let all: [&[&str]; 5] = [&[], &["a"], &["a", "b"], &["b", "a"], &["a/b"]];
    for (left, right) in all.iter().flat_map(|left| all.map(|right| (*left, right))) {
        assert_eq!(path(left) == path(right), left == right);
    }
    let twice: HashSet<_> = all.iter().chain(&all).map(|names| path(names)).collect();
    assert_eq!(twice.len(), all.len());
}

#[test]
fn paths_with_the_same_names_are_equal_and_hash_alike() {
    let names = vec!["level"; Path::MAX_DEPTH];
    assert!(HashSet::from([path(&names)]).contains(&path(&names)));
}

#[test]
fn a_refused_unit_reads_as_the_rule_that_it_broke() {
    let mut machine = SupervisorMachine::new(0, &SupervisorSettings::default());
    let rules = Rules::new(Role::Child);
    let refused = machine.attach(ChildSpec::new("", &rules, ()), Instant::ORIGIN);
    assert_eq!(
        refused.unwrap_err().to_string(),
        Error::EmptyName.to_string()
    );
}
