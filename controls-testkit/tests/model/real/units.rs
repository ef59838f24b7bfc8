//! Turns a unit's description into a real one that writes to the journal.

use super::tags::Tags;
use crate::case::{Ending, Kind, Policy, Settings, Tag, Trait, Unit, find};
use crate::journal::{Fact, Journal};
use controls_core::*;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, stream};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone)]
pub(super) enum Owner {
    Supervisor(Supervisor),
    Controller(Controller),
}

/// Evaluates the same expression for either kind of owner.
macro_rules! either {
    ($owner:expr, $inner:ident => $body:expr) => {
        match $owner {
            Owner::Supervisor($inner) => $body,
            Owner::Controller($inner) => $body,
        }
    };
}
pub(super) use either;

#[derive(Clone)]
pub(super) struct Workshop {
    pub(super) runtime: Runtime,
    pub(super) journal: Journal,
    pub(super) tags: Tags,
    /// The context of each unit's latest run.
    pub(super) contexts: Arc<Mutex<BTreeMap<Tag, Context>>>,
}

/// Builds a `Child` or a `Service`, which share these methods but no trait.
macro_rules! build {
    ($type:ident, $shop:expr, $unit:expr, $plain:expr) => {{
        let (shop, unit) = ($shop, $unit);
        let mut built = match find!(unit, Nests(settings, _) => settings) {
            Some(settings) => either!(shop.nested(settings, unit), owner => $type::of(unit.name, owner)),
            None if find!(unit, Once) => $type::once(unit.name, shop.body(unit)),
            None => match find!(unit, Every(period) => *period) {
                Some(period) => $type::every(unit.name, period, shop.body(unit)),
                None => $plain(unit.name, shop.body(unit)),
            },
        };
        for found in &unit.traits {
            built = match *found {
                Trait::Policy(policy) => built.restart(restart_policy(policy)),
                Trait::Hook(takes) => built.on_stop(shop.hook(unit.tag, takes)),
                Trait::StopTimeout(limit) => built.stop_timeout(limit),
                Trait::RunTimeout(limit) => built.run_timeout(limit),
                Trait::RunWhile(period) => built.run_while(flips(shop.runtime.clone(), period)),
                Trait::ReadyAfter(_) => built.notifies_ready(),
                _ => built,
            };
        }
        built.valid_error(|error| error.to_string() == "valid")
    }};
}

impl Workshop {
    pub(super) fn owner(
        &self,
        settings: &Settings,
        deliver: impl Fn(Failure) + Send + Sync + 'static,
    ) -> Owner {
        let runtime = self.runtime.clone();
        let deliver = move |failure| {
            deliver(failure);
            futures_lite::future::yield_now()
        };
        if settings.kind == Kind::Supervisor {
            let mut builder =
                Supervisor::builder(runtime).shutdown_timeout(settings.shutdown_timeout);
            if let Some((starts, period)) = settings.start_limit {
                builder = builder.start_limit(starts, period);
            }
            if let Some((restarts, window)) = settings.restart_limit {
                builder = builder.restart_limit(restarts, window);
            }
            if let Some(children) = settings.max_running {
                builder = builder.max_running(children);
            }
            return Owner::Supervisor(builder.on_failure(deliver).build());
        }
        let mut builder = Controller::builder(runtime)
            .shutdown_timeout(settings.shutdown_timeout)
            .drain_delay(settings.drain_delay)
            .start_timeout(settings.start_timeout);
        if settings.stop_on_failure {
            builder = builder.stop_on_failure();
        }
        if settings.by_dependencies {
            builder = builder.stop_order(StopOrder::Dependencies);
        }
        Owner::Controller(builder.on_failure(deliver).build())
    }

    pub(super) fn child(&self, unit: &Unit) -> Child {
        let child = build!(Child, self, unit, Child::new).revision(unit.revision());
        if find!(unit, DetachWhenDone) {
            child.detach_when_done()
        } else {
            child
        }
    }

    pub(super) fn add(&self, owner: &Owner, unit: &Unit) -> Result<(), Error> {
        match owner {
            Owner::Supervisor(supervisor) => supervisor.attach(self.child(unit)),
            Owner::Controller(controller) => {
                let plain = |name, body| {
                    if find!(unit, Setup) {
                        Service::setup(name, body)
                    } else {
                        Service::new(name, body)
                    }
                };
                let service = build!(Service, self, unit, plain);
                controller.register(unit.traits.iter().fold(
                    service,
                    |service, found| match *found {
                        Trait::RecoverPanics => service.recover_panics(),
                        Trait::DependsOn(other) => service.depends_on(other),
                        Trait::BoundTo(other) => service.bound_to(other),
                        _ => service,
                    },
                ))
            }
        }
    }

    fn nested(&self, settings: &Settings, unit: &Unit) -> Owner {
        let owner = self.owner(settings, drop);
        for member in unit.members() {
            // A member that is refused never runs, which breaks no invariant.
            let _ = self.add(&owner, member);
        }
        owner
    }

    fn body(
        &self,
        unit: &Unit,
    ) -> impl FnMut(Context) -> BoxFuture<'static, RunResult> + Send + use<> {
        let (shop, unit, tag) = (self.clone(), unit.clone(), unit.tag);
        let captured = self.journal.note_on_drop(Fact::Released(tag));
        let mut runs = 0;
        move |cx| {
            let _ = &captured;
            let run = unit.run(runs);
            runs += 1;
            shop.tags.learn();
            let journal = shop.journal.clone();
            journal.note(Fact::RunBegan(tag));
            let alive = journal.note_on_drop(Fact::RunDropped(tag));
            shop.contexts.lock().unwrap().insert(tag, cx.clone());
            if let Some(lasts) = find!(unit, Spawns(lasts) => *lasts) {
                drop(cx.spawn(shop.subtask(tag, &cx, lasts)));
            }
            if let Some(lasts) = find!(unit, SpawnsInBackground(lasts) => *lasts) {
                drop(cx.spawn_background(shop.subtask(tag, &cx, lasts)));
            }
            if let Some(lasts) = find!(unit, Holds(lasts) => *lasts) {
                journal.note(Fact::ThreadBegan(tag));
                let held = (journal.note_on_drop(Fact::ThreadEnded(tag)), cx.hold());
                shop.runtime.spawn(cx.sleep(lasts).map(|()| drop(held)));
            }
            let ready_after = find!(unit, ReadyAfter(delay) => *delay);
            async move {
                let _alive = alive;
                let announce = async {
                    if let Some(delay) = ready_after {
                        pause(&cx, delay).await;
                        cx.ready();
                    }
                    std::future::pending().await
                };
                cx.until_cancelled(futures_lite::future::or(announce, pause(&cx, run.lasts)))
                    .await;
                if cx.is_cancelled() {
                    journal.note(Fact::RunCancelled(tag));
                    pause(&cx, run.winds_down).await;
                    return Ok(());
                }
                journal.note(Fact::RunReturned(tag, run.ending));
                match run.ending {
                    Ending::Ok => Ok(()),
                    Ending::Error => Err("error".into()),
                    Ending::ValidError => Err("valid".into()),
                    Ending::Permanent => Err(permanent("permanent")),
                    // Unlike `panic!`, this prints nothing.
                    Ending::Panic => std::panic::resume_unwind(Box::new("scripted")),
                }
            }
            .boxed()
        }
    }

    fn subtask(&self, tag: Tag, cx: &Context, lasts: Duration) -> impl Future<Output = ()> + use<> {
        let (journal, cx) = (self.journal.clone(), cx.clone());
        journal.note(Fact::SubtaskSpawned(tag));
        let alive = journal.note_on_drop(Fact::SubtaskDropped(tag));
        async move {
            let _alive = alive;
            pause(&cx, lasts).await;
            journal.note(Fact::SubtaskFinished(tag));
        }
    }

    fn hook(
        &self,
        tag: Tag,
        takes: Duration,
    ) -> impl FnMut(Context) -> BoxFuture<'static, RunResult> + Send + use<> {
        let journal = self.journal.clone();
        move |cx| {
            journal.note(Fact::HookBegan(tag));
            let alive = journal.note_on_drop(Fact::HookDropped(tag));
            async move {
                let _alive = alive;
                pause(&cx, takes).await;
                Ok(())
            }
            .boxed()
        }
    }
}

fn flips(runtime: Runtime, period: Duration) -> impl Stream<Item = bool> {
    let later = stream::iter([false, true, false, true])
        .then(move |holds| runtime.sleep(period).map(move |()| holds));
    stream::iter([true]).chain(later).chain(stream::pending())
}

/// No time at all means done within the same poll.
async fn pause(cx: &Context, length: Duration) {
    if !length.is_zero() {
        cx.sleep(length).await;
    }
}

fn restart_policy(policy: Policy) -> RestartPolicy {
    let base = if policy.always {
        RestartPolicy::always()
    } else {
        RestartPolicy::on_failure()
    };
    let built = base
        .max_restarts(policy.max_restarts)
        .backoff(policy.backoff.0, policy.backoff.1)
        .jitter(policy.jitter)
        .reset_after(policy.reset_after);
    match policy.at_most {
        Some((restarts, window)) => built.at_most(restarts, window),
        None => built,
    }
}
