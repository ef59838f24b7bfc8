//! Makes a case's calls on the library.

mod fleet;
mod tags;
mod units;
mod view;

use crate::case::{self, Call, Case, Kind, Settings, Tag, Unit, Wait};
use crate::generate::NAMES;
use crate::journal::{Fact, Journal};
use crate::search::ensure;
use controls_core::*;
use controls_testkit::Sim;
use futures::FutureExt;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tags::Tags;
use units::{Owner, Workshop, either};
pub(crate) use view::{Reply, UnitView, View};

pub(crate) struct Real {
    pub(crate) journal: Journal,
    settings: Settings,
    shop: Workshop,
    owner: Option<Owner>,
    monitor: Arc<Monitor>,
    failures: Option<Failures>,
    tags: Tags,
    accepted: Vec<Unit>,
    /// The children that a call has told to leave.
    leaving: BTreeSet<Tag>,
    unbounded_stop: bool,
    sim: Sim,
}

impl Real {
    pub(crate) fn new(case: &Case) -> Self {
        let sim = Sim::new(case.seed);
        let (journal, tags) = (Journal::new(sim.runtime()), Tags::default());
        let shop = Workshop {
            runtime: sim.runtime(),
            journal: journal.clone(),
            tags: tags.clone(),
            contexts: Arc::default(),
        };
        let (inbox, known) = (journal.clone(), tags.clone());
        let owner = shop.owner(&case.settings, move |failure| {
            inbox.note(Fact::Delivered(known.of(failure.id)))
        });
        let monitor = Arc::new(either!(&owner, owner => owner.monitor()));
        tags.watch(&monitor);
        let real = Self {
            journal,
            settings: case.settings,
            shop,
            owner: Some(owner.clone()),
            monitor,
            failures: None,
            tags,
            accepted: Vec::new(),
            leaving: BTreeSet::new(),
            unbounded_stop: false,
            sim,
        };
        if let Owner::Controller(controller) = owner {
            let tags = real.tags.clone();
            real.note_when(
                controller
                    .wait()
                    .map(move |outcome| Fact::StopReturned(tags.late(outcome.stops()))),
            );
        }
        real
    }

    pub(crate) fn ending() -> [Call; 2] {
        let wait = Wait {
            budget: Duration::from_secs(60),
            awaited: true,
        };
        [Call::Stop(wait), Call::Pass(Duration::from_secs(1000))]
    }

    /// `None` if the call cannot be made, as when the handle is gone.
    pub(crate) fn call(&mut self, call: &Call) -> Result<Option<Reply>, String> {
        let before = self.monitor.state();
        // These calls drop what is left of a set, where the invariants take all of it as applied.
        if matches!(
            call,
            Call::Reconcile(..) | Call::Stop(_) | Call::DropHandle | Call::RequestShutdown
        ) {
            NAMES.iter().for_each(|name| _ = self.tag_named(name));
        }
        let reply = self.make(call);
        self.tags.learn();
        if before == State::Running
            && reply.is_some()
            && matches!(
                call,
                Call::Stop(_) | Call::DropHandle | Call::RequestShutdown
            )
        {
            ensure!(
                self.monitor.state() != State::Running,
                "still running after {call:?}"
            );
            self.overrule(|_| true);
            if self.settings.kind == Kind::Controller {
                self.all_due(self.settings.drain_delay + self.settings.shutdown_timeout);
            }
        }
        if let Some(Reply::Failures(tags)) = &reply {
            tags.iter()
                .for_each(|tag| self.journal.note(Fact::Received(*tag)));
        }
        self.audit()?;
        Ok(reply)
    }

    fn make(&mut self, call: &Call) -> Option<Reply> {
        let result = match call {
            Call::Add(unit) => {
                self.tag_named(unit.name);
                self.shop.add(self.owner.as_ref()?, unit).map(|()| {
                    self.tags.expect(unit);
                    self.accepted.push((**unit).clone());
                })
            }
            Call::Start => either!(self.owner.as_ref()?, owner => owner.start()),
            Call::Detach(target, wait) => self.detach(*target, *wait)?,
            Call::Replace(unit, wait) => self.replace(unit, *wait)?,
            Call::Reconcile(units, wait) => self.reconcile(units, *wait)?,
            Call::RetryNow(target) => {
                let retried = self.supervisor()?.retry_now(self.target(*target)?);
                return Some(retried.map_or_else(Reply::Refused, Reply::Retried));
            }
            Call::RetryAllNow => {
                self.supervisor()?.retry_all_now();
                Ok(())
            }
            Call::Restart(name) => {
                either!(self.owner.as_ref()?, owner => owner.restart(name)).map(|()| {
                    let tag = self.tag_named(name).expect("a restarted unit has a status");
                    self.journal.note(Fact::RestartAsked(tag));
                })
            }
            Call::Pause(name, budget) => {
                let tag = self.tag_named(name);
                match either!(self.owner.as_ref()?, owner => owner.pause(name, *budget))
                    .now_or_never()
                {
                    None | Some(Ok(()) | Err(Error::PauseTimeout { .. })) => {
                        self.unbounded_stop |= *budget == case::NEVER;
                        let tag = tag.expect("a paused unit has a status");
                        self.journal.note(Fact::RestartAsked(tag));
                        Ok(())
                    }
                    Some(refusal) => refusal,
                }
            }
            Call::Resume(name) => either!(self.owner.as_ref()?, owner => owner.resume(name)),
            Call::Stop(wait) => return self.stop(*wait),
            Call::StopWhen(delay) => {
                let Owner::Controller(controller) = self.owner.as_ref()? else {
                    return None;
                };
                let (runtime, delay) = (self.sim.runtime(), *delay);
                controller.stop_when(async move { runtime.sleep(delay).await });
                Ok(())
            }
            Call::RequestShutdown => {
                let contexts = self.shop.contexts.lock().unwrap().clone();
                let (tag, cx) = contexts.into_iter().rfind(|(_, cx)| !cx.is_cancelled())?;
                cx.request_shutdown();
                return Some(Reply::AskedBy(tag));
            }
            // A stop that has no budget could then never be brought to an end.
            Call::DropHandle if self.unbounded_stop => return None,
            Call::DropHandle => return self.owner.take().map(|_| Reply::Done),
            Call::ReadFailures => {
                if self.failures.is_none() {
                    self.failures = Some(self.supervisor()?.failures());
                }
                let failures = self.failures.as_mut()?;
                let queued = std::iter::from_fn(|| failures.try_recv());
                return Some(Reply::Failures(
                    queued.map(|failure| self.tags.of(failure.id)).collect(),
                ));
            }
            Call::Reports => {
                return Some(Reply::Ready(
                    self.sim.block_on(self.monitor.readiness()).overall_healthy,
                ));
            }
            Call::Pass(time) => {
                self.sim.advance(*time);
                Ok(())
            }
            Call::Yield(turns) => {
                (0..*turns).for_each(|_| self.sim.block_on(futures_lite::future::yield_now()));
                Ok(())
            }
        };
        Some(result.map_or_else(Reply::Refused, |()| Reply::Done))
    }

    fn supervisor(&self) -> Option<&Supervisor> {
        match self.owner.as_ref()? {
            Owner::Supervisor(supervisor) => Some(supervisor),
            Owner::Controller(_) => None,
        }
    }

    fn status(&self, name: &str) -> Option<ChildStatus> {
        match self.owner.as_ref()? {
            Owner::Supervisor(supervisor) => supervisor.child(name),
            Owner::Controller(controller) => controller.service(name),
        }
    }

    fn target(&self, target: case::Target) -> Option<Target> {
        match target {
            case::Target::Name(name) => Some(name.into()),
            case::Target::Id(tag) => self.tags.id(tag).map(Target::from),
        }
    }

    fn tag_named(&self, name: &str) -> Option<Tag> {
        // Asking for a name applies the part of a set that concerns it.
        let status = self.status(name)?;
        self.tags.learn();
        Some(self.tags.of(status.id))
    }

    fn detach(&mut self, target: case::Target, wait: Wait) -> Option<Result<(), Error>> {
        let supervisor = self.supervisor()?;
        let tag = match target {
            case::Target::Name(name) => {
                let tag = self.tag_named(name);
                self.overrule(|other| other == name);
                tag
            }
            case::Target::Id(tag) => {
                let unit = self.accepted.iter().find(|unit| unit.tag == tag);
                unit.into_iter()
                    .for_each(|unit| _ = self.tag_named(unit.name));
                Some(tag)
            }
        };
        let present = self.view().units;
        let detach = supervisor.detach(self.target(target)?, wait.budget);
        let Some(tag) = tag.filter(|tag| present.iter().any(|unit| unit.tag == *tag)) else {
            return Some(
                detach
                    .now_or_never()
                    .expect("an unknown child is refused at once"),
            );
        };
        self.leaving.insert(tag);
        self.due(tag, wait.budget);
        if wait.awaited {
            self.note_when(detach.map(move |result| Fact::DetachReturned(tag, result.is_ok())));
        }
        Some(Ok(()))
    }

    fn stop(&mut self, wait: Wait) -> Option<Reply> {
        self.unbounded_stop |= wait.budget == case::NEVER;
        match self.owner.as_ref()? {
            Owner::Controller(controller) => controller.stop(),
            Owner::Supervisor(supervisor) => {
                let (stop, tags) = (supervisor.stop(wait.budget), self.tags.clone());
                self.all_due(wait.budget);
                if wait.awaited {
                    self.note_when(
                        stop.map(move |report| Fact::StopReturned(tags.late(report.unclean()))),
                    );
                }
            }
        }
        Some(Reply::Done)
    }

    fn due(&self, tag: Tag, budget: Duration) {
        self.journal
            .note(Fact::Due(tag, self.sim.elapsed().saturating_add(budget)));
    }

    fn all_due(&self, budget: Duration) {
        self.accepted
            .iter()
            .for_each(|unit| self.due(unit.tag, budget));
    }

    fn note_when(&self, fact: impl Future<Output = Fact> + Send + 'static) {
        let journal = self.journal.clone();
        self.sim
            .runtime()
            .spawn(async move { journal.note(fact.await) });
    }
}
