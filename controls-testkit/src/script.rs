//! Units that fail, panic or hang as a test tells them to.

use std::fmt;
use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_core::support::lock;
use controls_core::{BoxError, Child, Context, Name, RunResult, Service};
use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_lite::future::{Boxed, or};
use futures_lite::{FutureExt, StreamExt};

/// A stand-in unit, described in a line.
///
/// With no settings it runs until it is cancelled and then stops at once. It ends as an ordinary
/// [`Child`] or [`Service`], which takes a restart policy and any other setting.
///
/// ```
/// use controls_testkit::{RestartPolicy, Script, Sim, Supervisor};
///
/// let sim = Sim::new(1);
/// let workers = Supervisor::new(sim.runtime());
/// workers.attach(Script::new("flaky").fails(2).child().restart(RestartPolicy::on_failure()))?;
/// workers.start()?;
/// sim.advance(std::time::Duration::from_secs(60));
/// assert_eq!(workers.child("flaky").unwrap().restarts, 2);
/// # Ok::<(), controls_testkit::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a script does nothing until it is made into a child or a service"]
pub struct Script {
    name: Name,
    behaviour: Behaviour,
    trigger: Trigger,
    triggered: Mutex<UnboundedReceiver<ScriptError>>,
}

#[derive(Debug, Default)]
struct Behaviour {
    failures: u32,
    panics: u32,
    fails_after: Duration,
    ready_after: Option<Duration>,
    stop_delay: Duration,
}

/// Wraps the error, since rustc cannot prove a race of futures `Send` when their output names a
/// boxed trait object.
#[derive(Debug)]
struct ScriptError(BoxError);

impl Script {
    /// A well-behaved unit.
    pub fn new(name: impl Into<Name>) -> Self {
        let (sender, triggered) = unbounded();
        Self {
            name: name.into(),
            behaviour: Behaviour::default(),
            trigger: Trigger(sender),
            triggered: Mutex::new(triggered),
        }
    }

    /// The first `times` runs return the error `scripted failure N`, where N is the attempt.
    pub fn fails(mut self, times: u32) -> Self {
        self.behaviour.failures = times;
        self
    }

    /// The first `times` runs after any [failures](Self::fails) panic. They print nothing.
    pub fn panics(mut self, times: u32) -> Self {
        self.behaviour.panics = times;
        self
    }

    /// A run that is to fail or panic does so after this long, unless it is cancelled first.
    pub fn after(mut self, duration: Duration) -> Self {
        self.behaviour.fails_after = duration;
        self
    }

    /// Each run says that it is ready this long after its start. [`Duration::MAX`] is never.
    pub fn ready_after(mut self, duration: Duration) -> Self {
        self.behaviour.ready_after = Some(duration);
        self
    }

    /// A run ends this long after its cancel.
    pub fn slow_to_stop(mut self, duration: Duration) -> Self {
        self.behaviour.stop_delay = duration;
        self
    }

    /// A cancelled run never ends, so it is aborted at its deadline.
    pub fn hangs(self) -> Self {
        self.slow_to_stop(Duration::MAX)
    }

    /// A handle that makes the unit fail.
    pub fn trigger(&self) -> Trigger {
        self.trigger.clone()
    }

    /// The unit, for a supervisor.
    pub fn child(self) -> Child {
        let notifies_ready = self.behaviour.ready_after.is_some();
        let child = Child::new(self.name.clone(), self.into_runs());
        if notifies_ready {
            child.notifies_ready()
        } else {
            child
        }
    }

    /// The unit, for a controller.
    pub fn service(self) -> Service {
        let notifies_ready = self.behaviour.ready_after.is_some();
        let service = Service::new(self.name.clone(), self.into_runs());
        if notifies_ready {
            service.notifies_ready()
        } else {
            service
        }
    }

    fn into_runs(self) -> impl FnMut(Context) -> Boxed<RunResult> {
        let script = Arc::new(self);
        move |cx| {
            let script = script.clone();
            async move {
                let end = or(script.fail_when_triggered(), script.behaviour.run(&cx)).await;
                end.map_err(|ScriptError(error)| error)
            }
            .boxed()
        }
    }

    async fn fail_when_triggered(&self) -> Result<(), ScriptError> {
        let error = poll_fn(|cx| lock(&self.triggered).poll_next(cx)).await;
        Err(error.expect("the script keeps a sender"))
    }
}

impl Behaviour {
    async fn run(&self, cx: &Context) -> Result<(), ScriptError> {
        if let Some(error) = cx
            .until_cancelled(or(self.get_ready(cx), self.fail_as_scripted(cx)))
            .await
        {
            return Err(error);
        }
        wait(cx, self.stop_delay).await;
        Ok(())
    }

    async fn get_ready(&self, cx: &Context) -> ScriptError {
        if let Some(delay) = self.ready_after {
            wait(cx, delay).await;
            cx.ready();
        }
        pending().await
    }

    async fn fail_as_scripted(&self, cx: &Context) -> ScriptError {
        let attempt = cx.attempt();
        if attempt > self.failures.saturating_add(self.panics) {
            return pending().await;
        }
        wait(cx, self.fails_after).await;
        if attempt > self.failures {
            // Unlike `panic!`, this skips the hook, so a search of many runs stays quiet.
            std::panic::resume_unwind(Box::new(format!("scripted panic {attempt}")));
        }
        ScriptError(format!("scripted failure {attempt}").into())
    }
}

/// A sleep of zero would yield, and add a step to every schedule.
async fn wait(cx: &Context, duration: Duration) {
    if !duration.is_zero() {
        cx.sleep(duration).await;
    }
}

/// Makes a [`Script`]'s unit fail, from any task or thread.
///
/// ```
/// use controls_testkit::{ChildState, Script, Sim, Supervisor};
///
/// let sim = Sim::new(1);
/// let workers = Supervisor::new(sim.runtime());
/// let feed = Script::new("feed");
/// let trigger = feed.trigger();
/// workers.attach(feed.child())?;
/// workers.start()?;
///
/// trigger.fail("connection reset");
/// sim.run_until_idle();
/// assert_eq!(workers.child("feed").unwrap().state, ChildState::Failed);
/// # Ok::<(), controls_testkit::Error>(())
/// ```
#[derive(Clone)]
pub struct Trigger(UnboundedSender<ScriptError>);

impl Trigger {
    /// Fails one run with `error`: the current one, even while it is stopping, or else the next. It
    /// has no effect once the unit has ended permanently.
    pub fn fail(&self, error: impl Into<BoxError>) {
        let _ = self.0.unbounded_send(ScriptError(error.into()));
    }
}

impl fmt::Debug for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trigger").finish_non_exhaustive()
    }
}
