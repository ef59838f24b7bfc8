//! Draws a case from a seed.

use crate::case::*;
use fastrand::Rng;
use std::time::Duration;

pub(crate) const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

pub(crate) fn case(kind: Kind, mode: Mode, seed: u64) -> Case {
    let rng = Rng::with_seed(seed);
    let mut draw = Draw { rng, mode, tags: 0 };
    let settings = draw.settings(kind);
    let members = draw.members(kind, 0).into_iter();
    let mut calls: Vec<_> = members.map(|unit| Call::Add(unit.into())).collect();
    if !draw.one_in(6) {
        calls.push(Call::Start);
    }
    for _ in 0..draw.rng.usize(1..30) {
        // The model does not predict a paused child's place in the queue of a limit.
        let may_pause = draw.racing() || settings.start_limit.is_none();
        calls.push(match draw.rng.u8(..12) {
            0 if may_pause => Call::Pause(draw.name(), draw.any()),
            1 if may_pause => Call::Resume(draw.name()),
            _ => draw.call(kind),
        });
    }
    Case {
        seed,
        mode,
        settings,
        calls,
    }
}

struct Draw {
    rng: Rng,
    mode: Mode,
    tags: Tag,
}

impl Draw {
    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn racing(&self) -> bool {
        self.mode == Mode::Racing
    }

    fn span(&mut self) -> Duration {
        match self.mode {
            Mode::Predicted => Duration::from_nanos(self.rng.u64(5_000_000_000..40_000_000_000)),
            Mode::Racing => Duration::from_secs(self.rng.u64(1..4)),
        }
    }

    fn finite(&mut self) -> Duration {
        if self.one_in(3) {
            Duration::ZERO
        } else {
            self.span()
        }
    }

    fn any(&mut self) -> Duration {
        if self.one_in(4) { NEVER } else { self.finite() }
    }

    fn period(&mut self) -> Duration {
        if self.one_in(20) { NEVER } else { self.span() }
    }

    fn name(&mut self) -> &'static str {
        if self.one_in(30) {
            ""
        } else {
            NAMES[self.rng.usize(..NAMES.len())]
        }
    }

    fn settings(&mut self, kind: Kind) -> Settings {
        Settings {
            kind,
            shutdown_timeout: self.finite() * 2,
            drain_delay: self.finite(),
            start_timeout: if self.one_in(5) { self.span() } else { NEVER },
            stop_on_failure: self.one_in(5),
            by_dependencies: self.racing() && self.one_in(2),
            start_limit: (kind == Kind::Supervisor && self.one_in(3))
                .then(|| (self.rng.u32(1..4), self.period())),
            restart_limit: (self.racing() && self.one_in(5))
                .then(|| (self.rng.u32(..4), self.period())),
            max_running: (self.racing() && self.one_in(4)).then(|| self.rng.u32(1..3)),
        }
    }

    fn wait(&mut self) -> Wait {
        Wait {
            budget: self.any(),
            awaited: !self.one_in(3),
        }
    }

    fn call(&mut self, kind: Kind) -> Call {
        let supervisor = kind == Kind::Supervisor;
        match self.rng.u8(..if supervisor { 56 } else { 40 }) {
            0 => Call::Start,
            1 | 2 => Call::Stop(self.wait()),
            3 if self.one_in(2) => Call::DropHandle,
            4 if self.one_in(2) => Call::RequestShutdown,
            5..=9 => Call::Restart(self.name()),
            10 => Call::Reports,
            11..=18 if supervisor || self.one_in(8) => {
                let name = self.name();
                Call::Add(self.unit(kind, name, &NAMES, 0).into())
            }
            19..=22 if supervisor => Call::Detach(Target::Name(self.name()), self.wait()),
            23 | 24 if supervisor => {
                Call::Detach(Target::Id(self.rng.usize(..=self.tags)), self.wait())
            }
            25 if supervisor => Call::ReadFailures,
            25 => Call::StopWhen(self.finite()),
            26..=32 if self.racing() => Call::Yield(self.rng.u8(1..4)),
            40..=44 => {
                let name = self.name();
                Call::Replace(self.wish(name).into(), self.wait())
            }
            45..=49 => Call::Reconcile(self.wanted_set(), self.wait()),
            50 => Call::RetryNow(Target::Name(self.name())),
            51 => Call::RetryNow(Target::Id(self.rng.usize(..=self.tags))),
            52 => Call::RetryAllNow,
            _ => Call::Pass(self.span()),
        }
    }

    fn wish(&mut self, name: &'static str) -> Unit {
        let mut unit = self.unit(Kind::Supervisor, name, &[], 0);
        // It could come and go between two calls, with no run to tell the test its id.
        if find!(unit, Nests(..)) {
            unit.traits
                .retain(|found| !matches!(found, Trait::DetachWhenDone));
        }
        unit
    }

    fn wanted_set(&mut self) -> Vec<Unit> {
        let mut names = NAMES.to_vec();
        self.rng.shuffle(&mut names);
        names.truncate(self.rng.usize(..=NAMES.len()));
        if self.one_in(6) {
            names.push(self.name());
        }
        names.into_iter().map(|name| self.wish(name)).collect()
    }

    fn members(&mut self, kind: Kind, depth: u8) -> Vec<Unit> {
        let count = self.rng.usize(1..=if depth == 0 { NAMES.len() } else { 3 });
        (0..count)
            .map(|i| self.unit(kind, NAMES[i], &NAMES[..i], depth))
            .collect()
    }

    fn run(&mut self, service: bool) -> Run {
        use Ending::*;
        let endings = [
            Ok, Ok, Ok, Error, Error, Error, Error, Error, ValidError, Permanent, Panic,
        ];
        let lasts = if self.one_in(5) { NEVER } else { self.any() };
        // A service that ends at once races its siblings' first runs.
        let races = service && lasts.is_zero() && !self.racing();
        Run {
            lasts: if races { self.span() } else { lasts },
            ending: endings[self.rng.usize(..endings.len())],
            winds_down: self.any(),
        }
    }

    fn policy(&mut self) -> Policy {
        let initial = self.span() / 2;
        Policy {
            always: self.one_in(3),
            max_restarts: self.rng.u32(..6),
            backoff: (initial, initial + self.span()),
            jitter: if self.racing() && self.one_in(3) {
                0.5
            } else {
                0.0
            },
            reset_after: self.span(),
            at_most: self
                .one_in(4)
                .then(|| (self.rng.u32(1..4), self.span() * 3)),
        }
    }

    fn unit(
        &mut self,
        kind: Kind,
        name: &'static str,
        earlier: &[&'static str],
        depth: u8,
    ) -> Unit {
        let tag = self.tags;
        self.tags += 1;
        let service = kind == Kind::Controller;
        let mut traits = Vec::new();
        if self.racing() && depth < 2 && self.one_in(5) {
            let inner = if self.one_in(2) {
                Kind::Supervisor
            } else {
                Kind::Controller
            };
            traits.push(Trait::Nests(
                self.settings(inner),
                self.members(inner, depth + 1),
            ));
        } else {
            let once = self.one_in(10);
            if once {
                traits.push(Trait::Once);
            } else if service && self.one_in(5) {
                traits.push(Trait::Setup);
            } else if self.racing() && self.one_in(6) {
                traits.push(Trait::Every(self.span()));
            } else if self.one_in(4) {
                traits.push(Trait::ReadyAfter(self.any()));
            }
            if self.one_in(4) {
                // One that takes no time would race the end of its run.
                let lasts = if self.racing() {
                    self.any()
                } else {
                    self.period()
                };
                traits.push(Trait::Spawns(lasts));
            } else if self.one_in(6) {
                traits.push(Trait::SpawnsInBackground(self.any()));
            }
            if self.racing() && self.one_in(5) {
                traits.push(Trait::Holds(self.span() * self.rng.u32(1..6)));
            }
            if self.racing() && self.one_in(6) {
                traits.push(Trait::RunTimeout(self.span()));
            }
            if self.racing() && !once && self.one_in(6) {
                traits.push(Trait::RunWhile(self.span()));
            }
            if once == self.one_in(4) {
                traits.push(Trait::Policy(self.policy()));
            }
        }
        if !self.one_in(3) {
            traits.push(Trait::Hook(self.any()));
        }
        if self.one_in(3) {
            traits.push(Trait::StopTimeout(self.finite()));
        }
        if service && !self.one_in(3) {
            traits.push(Trait::RecoverPanics);
        }
        if !service && self.one_in(4) {
            traits.push(Trait::DetachWhenDone);
        }
        if !service && self.one_in(2) {
            traits.push(Trait::Revision(self.rng.u64(1..3)));
        }
        for &other in earlier {
            if service && self.one_in(3) {
                let bound = self.racing() && !self.one_in(3);
                traits.push(if bound {
                    Trait::BoundTo(other)
                } else {
                    Trait::DependsOn(other)
                });
            }
        }
        let mut runs: Vec<_> = (0..self.rng.usize(1..4))
            .map(|_| self.run(service))
            .collect();
        // Dropping a subtask takes another poll, which races the end of a zero budget.
        if !self.racing()
            && traits
                .iter()
                .any(|found| matches!(found, Trait::Spawns(_) | Trait::SpawnsInBackground(_)))
        {
            for run in runs.iter_mut().filter(|run| run.winds_down.is_zero()) {
                run.winds_down = self.span();
            }
        }
        Unit {
            tag,
            name,
            runs,
            traits,
        }
    }
}
