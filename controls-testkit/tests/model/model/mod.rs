//! Predicts each call's result and everything that follows it. It shares no logic with the library.

mod compare;
mod fleet;
mod owner;
mod turns;
mod unit;

use crate::case::{Call, Kind, NEVER, Settings, Tag, Target, Trait, Unit, Wait, find};
use crate::journal::{Entry, Fact};
use crate::real::{Reply, View};
use crate::search::{Verdict, ensure};
use controls_core::{ChildState, State};
use fleet::Reconciling;
use std::time::Duration;
use turns::Ties;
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

/// What makes a unit invalid in any owner.
fn flaws(unit: &Unit) -> Refusals {
    refusals([
        (unit.name.is_empty(), "EmptyName"),
        (find!(unit, Once) && find!(unit, Policy(_)), "RestartOnOnce"),
    ])
}

pub(crate) struct Model {
    settings: Settings,
    state: State,
    world: World,
    lives: Vec<Life>,
    reconciling: Vec<Reconciling>,
    /// When each run began, under a limit on starts.
    starts: Vec<Duration>,
    ties: Ties,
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
            limited: settings.start_limit.is_some(),
            panicked: false,
            default_budget: settings.shutdown_timeout,
            facts: Vec::new(),
        };
        Self {
            settings,
            state: State::New,
            world,
            lives: Vec::new(),
            reconciling: Vec::new(),
            starts: Vec::new(),
            ties: Ties::default(),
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
        let (mut refusals, mut retried) = (Refusals::new(), false);
        match call {
            Call::Add(unit) => refusals = self.add(unit),
            Call::Start => refusals = self.start(),
            Call::Detach(target, wait) => refusals = self.detach(*target, *wait),
            Call::Replace(unit, wait) => refusals = self.replace(unit, *wait),
            Call::Reconcile(units, wait) => refusals = self.reconcile(units, *wait),
            Call::RetryNow(_) if self.world.draining => refusals = vec!["Stopped"],
            Call::RetryNow(target) => match self.find(*target) {
                Ok(index) => retried = self.lives[index].retry_now(&mut self.world),
                Err(unknown) => refusals = unknown,
            },
            Call::RetryAllNow => {
                for life in &mut self.lives {
                    life.retry_now(&mut self.world);
                }
            }
            Call::Restart(name) => refusals = self.steer(name, Life::restart),
            Call::Pause(name, budget) => {
                refusals = self.steer(name, |life, world| life.pause(*budget, world))
            }
            Call::Resume(name) => refusals = self.steer(name, Life::resume),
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
            Reply::Retried(answer) => ensure!(
                refusals.is_empty() && *answer == retried,
                "{call:?} gave {answer}, expected {retried} or {refusals:?}"
            ),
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
                // Failures of one instant may come in any order.
                let time_of =
                    |tag: &Tag| expected.iter().find(|one| one.1 == *tag).map(|one| one.0);
                let times = expected.iter().take(16).map(|one| Some(one.0));
                ensure!(
                    times.eq(queued.iter().map(time_of)),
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

    fn view(&self) -> View {
        View {
            state: self.state,
            units: self
                .lives
                .iter()
                .map(|life| life.view(self.world.now))
                .collect(),
        }
    }

    fn named(&self, name: &str) -> Option<usize> {
        self.lives.iter().position(|life| life.unit.name == name)
    }

    fn add(&mut self, unit: &Unit) -> Refusals {
        let unknown =
            |found: &Trait| matches!(found, Trait::DependsOn(name) if self.named(name).is_none());
        let mut refusals = refusals([
            (self.world.draining, "Stopped"),
            (
                self.world.services && self.state == State::Running,
                "AlreadyStarted",
            ),
            (self.named(unit.name).is_some(), "NameInUse"),
            (unit.traits.iter().any(unknown), "UnknownDependency"),
        ]);
        refusals.extend(flaws(unit));
        if refusals.is_empty() {
            self.attach(unit.clone());
        }
        refusals
    }

    fn attach(&mut self, unit: Unit) {
        self.attach_as(unit, false)
    }

    fn attach_as(&mut self, unit: Unit, is_paused: bool) {
        let mut life = Life::new(unit, self.world.now);
        life.is_paused = is_paused && !find!(life.unit, Once);
        if self.state == State::Running {
            life.ask_to_run(&mut self.world);
        }
        self.lives.push(life);
        self.lives
            .sort_by_key(|life| (life.attached_at, self.ties.place_of(life.unit.tag)));
    }

    fn start(&mut self) -> Refusals {
        if self.state == State::New {
            self.state = State::Running;
            self.start_by = self.world.after(self.settings.start_timeout);
            if !self.world.services {
                for (place, life) in self.lives.iter_mut().enumerate() {
                    life.ask_to_run(&mut self.world);
                    life.in_line = life.in_line.map(|(since, _)| (since, place));
                }
            }
        }
        refusals([(self.world.draining, "Stopped")])
    }

    fn find(&self, target: Target) -> Result<usize, Refusals> {
        let (index, unknown) = match target {
            Target::Name(name) => (self.named(name), "UnknownName"),
            Target::Id(tag) => (
                self.lives.iter().position(|life| life.unit.tag == tag),
                "UnknownId",
            ),
        };
        index.ok_or(vec![unknown])
    }

    fn detach(&mut self, target: Target, wait: Wait) -> Refusals {
        let life = match self.find(target) {
            Ok(index) => &mut self.lives[index],
            Err(unknown) => return unknown,
        };
        if matches!(target, Target::Name(_)) {
            life.successor = None;
        }
        life.detach(wait.budget, &mut self.world);
        life.waiters += usize::from(wait.awaited);
        Refusals::new()
    }

    fn steer(&mut self, name: &str, call: impl FnOnce(&mut Life, &mut World)) -> Refusals {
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
            call(life, &mut self.world);
        }
        refusals
    }
}

fn failures(facts: &[Entry]) -> Vec<(Duration, Tag)> {
    facts
        .iter()
        .filter_map(|entry| {
            if let Fact::Delivered(tag) = entry.1 {
                Some((entry.0, tag))
            } else {
                None
            }
        })
        .collect()
}
