//! Predicts each call's result and everything that follows it. It shares no logic with the library.

mod owner;
mod unit;

use crate::case::{Call, Kind, NEVER, Settings, Tag, Target, Trait, Unit, Wait, find};
use crate::journal::{Entry, Fact};
use crate::real::{Reply, View};
use crate::search::{Verdict, ensure};
use controls_core::{ChildState, State};
use std::time::Duration;
use unit::{Life, World};

/// The errors that a call may return, by name: any of them will do. None means that it succeeds.
type Refusals = Vec<&'static str>;

fn refusals<const N: usize>(rules: [(bool, &'static str); N]) -> Refusals {
    rules
        .into_iter()
        .filter(|rule| rule.0)
        .map(|rule| rule.1)
        .collect()
}

pub(crate) struct Model {
    settings: Settings,
    state: State,
    world: World,
    lives: Vec<Life>,
    /// How many callers await the stop.
    waiters: usize,
    /// The children that a supervisor's stop found alive, and the units that a stop aborted.
    reported: Vec<Tag>,
    late: Vec<Tag>,
    /// How many facts there were when `failures()` was last emptied.
    read_up_to: Option<usize>,
    all_were_ready: bool,
    trigger: Duration,
    start_by: Duration,
    turns_begin: Duration,
    /// How many services have yet to stop, and whether the last of them has been told to.
    turn: (usize, bool),
}

impl Model {
    pub(crate) fn new(settings: Settings) -> Self {
        let services = settings.kind == Kind::Controller;
        let world = World {
            now: Duration::ZERO,
            services,
            draining: false,
            panicked: false,
            default_budget: settings.shutdown_timeout,
            facts: Vec::new(),
        };
        Self {
            settings,
            state: State::New,
            world,
            lives: Vec::new(),
            waiters: services.into(),
            reported: Vec::new(),
            late: Vec::new(),
            read_up_to: None,
            all_were_ready: false,
            trigger: NEVER,
            start_by: NEVER,
            turns_begin: NEVER,
            turn: (0, false),
        }
    }

    pub(crate) fn call(&mut self, call: &Call, reply: &Reply) -> Verdict {
        let mut refusals = Refusals::new();
        match call {
            Call::Add(unit) => refusals = self.add(unit),
            Call::Start => refusals = self.start(),
            Call::Detach(target, wait) => refusals = self.detach(*target, *wait),
            Call::Restart(name) => refusals = self.restart(name),
            Call::Stop(wait) => {
                self.waiters += usize::from(wait.awaited && !self.world.services);
                self.shut_down(Some(wait.budget));
            }
            Call::StopWhen(delay) => self.trigger = self.trigger.min(self.world.after(*delay)),
            Call::RequestShutdown | Call::DropHandle => self.shut_down(None),
            Call::Pass(time) => self.pass(*time),
            Call::ReadFailures | Call::Reports | Call::Yield(_) => {}
        }
        match reply {
            Reply::Done => ensure!(
                refusals.is_empty(),
                "{call:?} succeeded, expected {refusals:?}"
            ),
            Reply::Refused(error) => {
                let expected = refusals
                    .iter()
                    .any(|name| format!("{error:?}").starts_with(name));
                ensure!(expected, "{call:?} gave {error:?}, expected {refusals:?}");
            }
            Reply::AskedBy(tag) => {
                let running = self
                    .lives
                    .iter()
                    .any(|life| life.unit.tag == *tag && !life.ended());
                ensure!(running, "the context of {tag} outlasted its run");
            }
            Reply::Failures(queued) => {
                let facts = &self.world.facts;
                let expected =
                    failures(&facts[self.read_up_to.replace(facts.len()).unwrap_or(facts.len())..]);
                ensure!(
                    expected.iter().take(16).eq(queued),
                    "failures() gave {queued:?}, expected {expected:?}"
                );
            }
            Reply::Ready(ready) => {
                let members = !self.world.services
                    || self.lives.iter().all(|life| life.ready(self.world.now));
                ensure!(
                    *ready == (self.state == State::Running && members),
                    "readiness was wrongly {ready}"
                );
            }
        }
        self.pass(Duration::ZERO);
        Ok(())
    }

    pub(crate) fn compare(&self, view: &View, journal: &[Entry]) -> Verdict {
        let (expected, actual) = (predictable(&self.world.facts), predictable(journal));
        // The two sides round a service's share of the time differently.
        let same =
            |(a, b): (&Entry, &Entry)| a.1 == b.1 && a.0.abs_diff(b.0) < Duration::from_nanos(100);
        let agreed = expected
            .iter()
            .zip(&actual)
            .take_while(|pair| same(*pair))
            .count();
        let (expected, actual) = (expected.get(agreed), actual.get(agreed));
        let now = self.world.now;
        ensure!(
            expected.or(actual).is_none(),
            "by {now:?}\n  expected {expected:?}\n  actual   {actual:?}\n{journal:?}"
        );
        ensure!(
            self.view() == *view,
            "at {now:?}\n  expected {:?}\n  actual   {view:?}",
            self.view()
        );
        Ok(())
    }

    fn view(&self) -> View {
        View {
            state: self.state,
            units: self.lives.iter().map(Life::view).collect(),
        }
    }

    fn named(&self, name: &str) -> Option<usize> {
        self.lives.iter().position(|life| life.unit.name == name)
    }

    fn add(&mut self, unit: &Unit) -> Refusals {
        let unknown =
            |found: &Trait| matches!(found, Trait::DependsOn(name) if self.named(name).is_none());
        let refusals = refusals([
            (self.world.draining, "Stopped"),
            (
                self.world.services && self.state == State::Running,
                "AlreadyStarted",
            ),
            (unit.name.is_empty(), "EmptyName"),
            (self.named(unit.name).is_some(), "NameInUse"),
            (find!(unit, Once) && find!(unit, Policy(_)), "RestartOnOnce"),
            (unit.traits.iter().any(unknown), "UnknownDependency"),
        ]);
        if refusals.is_empty() {
            let mut life = Life::new(unit.clone());
            if self.state == State::Running {
                life.launch(&mut self.world);
            }
            self.lives.push(life);
        }
        refusals
    }

    fn start(&mut self) -> Refusals {
        if self.state == State::New {
            self.state = State::Running;
            self.start_by = self.world.after(self.settings.start_timeout);
            if !self.world.services {
                self.lives
                    .iter_mut()
                    .for_each(|life| life.launch(&mut self.world));
            }
        }
        refusals([(self.world.draining, "Stopped")])
    }

    fn detach(&mut self, target: Target, wait: Wait) -> Refusals {
        let (index, unknown) = match target {
            Target::Name(name) => (self.named(name), "UnknownName"),
            Target::Id(tag) => (
                self.lives.iter().position(|life| life.unit.tag == tag),
                "UnknownId",
            ),
        };
        let Some(index) = index else {
            return vec![unknown];
        };
        let life = &mut self.lives[index];
        life.aborted &= !life.ended();
        life.stop(self.world.after(wait.budget), &mut self.world);
        life.detached = true;
        life.waiters += usize::from(wait.awaited);
        Refusals::new()
    }

    fn restart(&mut self, name: &str) -> Refusals {
        let life = self.named(name).map(|index| &mut self.lives[index]);
        let ending = |life: &Life| {
            life.ended() || life.state == ChildState::Stopping && life.then != ChildState::Running
        };
        let refusals = refusals([
            (self.world.draining, "Stopped"),
            (life.is_none(), "UnknownName"),
            (life.as_deref().is_some_and(ending), "AlreadyEnded"),
            (
                life.as_deref().is_some_and(|life| find!(life.unit, Once)),
                "RestartOnOnce",
            ),
        ]);
        if let Some(life) = life.filter(|_| refusals.is_empty()) {
            life.restart(&mut self.world);
        }
        refusals
    }
}

fn failures(facts: &[Entry]) -> Vec<Tag> {
    facts
        .iter()
        .filter_map(|entry| {
            if let Fact::Delivered(tag) = entry.1 {
                Some(tag)
            } else {
                None
            }
        })
        .collect()
}

/// The facts that the model predicts, grouped so that the order within one instant does not matter.
fn predictable(facts: &[Entry]) -> Vec<Entry> {
    use Fact::*;
    let kept = |entry: &&Entry| {
        !matches!(
            entry.1,
            RunReturned(..)
                | RunCancelled(_)
                | Released(_)
                | RestartAsked(_)
                | SeenFailed(_)
                | Received(_)
                | Due(..)
        )
    };
    let mut facts: Vec<_> = facts.iter().filter(kept).cloned().collect();
    facts.sort_by(|a, b| a.1.cmp(&b.1));
    facts
}
