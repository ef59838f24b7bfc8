//! Units that misbehave to order.

use std::fmt;
use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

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
    plan: Plan,
    trigger: Trigger,
    orders: Mutex<UnboundedReceiver<Fault>>,
}

#[derive(Debug, Default)]
struct Plan {
    failures: u32,
    panics: u32,
    lasts: Duration,
    ready_after: Option<Duration>,
    stop_takes: Duration,
}

/// rustc cannot prove a race of futures `Send` when their output names a boxed trait object.
#[derive(Debug)]
struct Fault(BoxError);

impl Script {
    /// A well-behaved unit.
    pub fn new(name: impl Into<Name>) -> Self {
        let (sender, orders) = unbounded();
        Self {
            name: name.into(),
            plan: Plan::default(),
            trigger: Trigger(sender),
            orders: Mutex::new(orders),
        }
    }

    /// The first `times` runs return the error `scripted failure N`, where N is the attempt.
    pub fn fails(mut self, times: u32) -> Self {
        self.plan.failures = times;
        self
    }

    /// The first `times` runs after any [failures](Self::fails) panic. They print nothing.
    pub fn panics(mut self, times: u32) -> Self {
        self.plan.panics = times;
        self
    }

    /// A run that is to fail or panic does so after this long, unless it is cancelled first.
    pub fn after(mut self, duration: Duration) -> Self {
        self.plan.lasts = duration;
        self
    }

    /// Each run says that it is ready this long after its start. [`Duration::MAX`] is never.
    pub fn ready_after(mut self, duration: Duration) -> Self {
        self.plan.ready_after = Some(duration);
        self
    }

    /// A run ends this long after its cancel.
    pub fn slow_to_stop(mut self, duration: Duration) -> Self {
        self.plan.stop_takes = duration;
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
        let is_late = self.plan.ready_after.is_some();
        let child = Child::new(self.name.clone(), self.into_runs());
        if is_late {
            child.notifies_ready()
        } else {
            child
        }
    }

    /// The unit, for a controller.
    pub fn service(self) -> Service {
        let is_late = self.plan.ready_after.is_some();
        let service = Service::new(self.name.clone(), self.into_runs());
        if is_late {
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
                let end = or(script.obey(), script.plan.run(&cx)).await;
                end.map_err(|Fault(error)| error)
            }
            .boxed()
        }
    }

    async fn obey(&self) -> Result<(), Fault> {
        let orders = || self.orders.lock().unwrap_or_else(PoisonError::into_inner);
        let order = poll_fn(|cx| orders().poll_next(cx)).await;
        Err(order.expect("the script keeps a sender"))
    }
}

impl Plan {
    async fn run(&self, cx: &Context) -> Result<(), Fault> {
        if let Some(error) = cx
            .until_cancelled(or(self.get_ready(cx), self.go_wrong(cx)))
            .await
        {
            return Err(error);
        }
        wait(cx, self.stop_takes).await;
        Ok(())
    }

    async fn get_ready(&self, cx: &Context) -> Fault {
        if let Some(delay) = self.ready_after {
            wait(cx, delay).await;
            cx.ready();
        }
        pending().await
    }

    async fn go_wrong(&self, cx: &Context) -> Fault {
        let attempt = cx.attempt();
        if attempt > self.failures.saturating_add(self.panics) {
            return pending().await;
        }
        wait(cx, self.lasts).await;
        if attempt > self.failures {
            // Unlike `panic!`, this skips the hook, so a search of many runs stays quiet.
            std::panic::resume_unwind(Box::new(format!("scripted panic {attempt}")));
        }
        Fault(format!("scripted failure {attempt}").into())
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
pub struct Trigger(UnboundedSender<Fault>);

impl Trigger {
    /// Fails one run with `error`: the current one, even while it is stopping, or else the next. It
    /// has no effect once the unit has ended for good.
    pub fn fail(&self, error: impl Into<BoxError>) {
        let _ = self.0.unbounded_send(Fault(error.into()));
    }
}

impl fmt::Debug for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trigger").finish_non_exhaustive()
    }
}
