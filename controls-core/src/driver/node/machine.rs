//! Either machine, as the driver holds it.

use std::pin::Pin;
use std::sync::Arc;

use crate::driver::unit::{Cell, Work};
use crate::machines::health::{CheckMachine, Question};
use crate::machines::reports::Cause;
use crate::machines::{ControllerMachine, Effect, Owner, Roster, SupervisorMachine};
use crate::policy::Budget;
use crate::values::{Error, Instant, OwnerKind, RunResult, State, StopReason};

/// What the driver keeps in a unit's record.
pub(in crate::driver) enum Payload {
    Unlaunched(Pin<Box<dyn Work>>),
    /// The cell is let go when the task ends, since it points back at the owner.
    Launched(Option<Arc<Cell>>),
}

impl Default for Payload {
    fn default() -> Self {
        Self::Launched(None)
    }
}

impl Payload {
    #[inline]
    pub(in crate::driver) fn cell(&self) -> Option<&Arc<Cell>> {
        match self {
            Self::Launched(cell) => cell.as_ref(),
            Self::Unlaunched(_) => None,
        }
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "the busy one sits right beside its lock"
)]
pub(in crate::driver) enum Machine {
    Supervisor(SupervisorMachine<Payload>),
    Controller(Box<ControllerMachine<Payload>>),
}

macro_rules! either {
    ($this:expr, $machine:ident => $body:expr) => {
        match $this {
            Machine::Supervisor($machine) => $body,
            Machine::Controller($machine) => $body,
        }
    };
}

impl Machine {
    #[inline]
    pub(in crate::driver) fn supervisor(&mut self) -> &mut SupervisorMachine<Payload> {
        match self {
            Self::Supervisor(machine) => machine,
            Self::Controller(_) => unreachable!("only a Supervisor asks, and it made this node"),
        }
    }

    pub(in crate::driver) fn controller(&mut self) -> &mut ControllerMachine<Payload> {
        match self {
            Self::Controller(machine) => machine,
            Self::Supervisor(_) => unreachable!("only a Controller asks, and it made this node"),
        }
    }

    #[inline]
    pub(in crate::driver) fn state(&self) -> State {
        either!(self, machine => machine.state())
    }

    #[inline]
    pub(in crate::driver) fn roster(&self) -> &Roster<Payload> {
        either!(self, machine => machine.roster())
    }

    #[inline]
    pub(in crate::driver) fn roster_mut(&mut self) -> &mut Roster<Payload> {
        either!(self, machine => machine.roster_mut())
    }

    #[inline]
    pub(super) fn poll_effect(&mut self, now: Instant) -> Option<Effect<Payload>> {
        either!(self, machine => machine.poll_effect(now))
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Instant {
        either!(self, machine => machine.next_deadline())
    }

    pub(in crate::driver) fn tick(&mut self, now: Instant) {
        either!(self, machine => machine.tick(now));
    }

    #[inline]
    pub(super) fn has_trouble(&self) -> bool {
        match self {
            Self::Supervisor(machine) => {
                machine.roster().troubled() + machine.roster().troubled_beneath() > 0
            }
            Self::Controller(machine) => machine.has_trouble(),
        }
    }

    pub(super) fn kind(&self) -> OwnerKind {
        match self {
            Self::Supervisor(_) => OwnerKind::Supervisor,
            Self::Controller(_) => OwnerKind::Controller,
        }
    }

    pub(super) fn checks(&mut self) -> &[CheckMachine] {
        match self {
            Self::Supervisor(_) => &[],
            Self::Controller(machine) => machine.checks(),
        }
    }

    /// Whether all units became ready, once that is known. A supervisor waits for none.
    pub(super) fn startup(&self) -> Option<Result<(), Error>> {
        match (self, self.state()) {
            (Self::Controller(machine), _) => machine.startup().cloned(),
            (_, State::New) => None,
            (_, State::Running) => Some(Ok(())),
            (_, State::Stopping | State::Stopped) => Some(Err(Error::Stopped)),
        }
    }

    /// Whether `question` is settled for good, so that no probe or check need run for it.
    pub(super) fn has_passed(&self, question: Question) -> bool {
        question == Question::Startup
            && match self {
                Self::Controller(machine) => machine.has_passed_startup(),
                Self::Supervisor(machine) => machine.state() != State::New,
            }
    }

    pub(super) fn pass_startup(&mut self) {
        if let Self::Controller(machine) = self {
            machine.pass_startup();
        }
    }

    /// What waiters must be told of when it changes.
    #[inline]
    pub(super) fn milestones(&self) -> (State, bool) {
        (
            self.state(),
            matches!(self, Self::Controller(machine) if machine.startup().is_some()),
        )
    }

    pub(in crate::driver) fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        either!(self, machine => machine.restart(name, now))
    }

    /// Starts the owner and launches the first batch of its units.
    pub(super) fn start(&mut self, now: Instant) -> Result<(), Error> {
        match self {
            Self::Supervisor(machine) => machine.start()?,
            Self::Controller(machine) => machine.start(now)?,
        }
        self.tick(now);
        Ok(())
    }

    /// Begins the stop or joins it. With no `limit` the stop has no caller, and the owner's own
    /// time-outs apply.
    pub(super) fn stop(
        &mut self,
        cause: Cause,
        reason: StopReason,
        limit: Option<Instant>,
        now: Instant,
    ) {
        match (self, limit) {
            (Self::Controller(machine), _) => {
                machine.stop(cause, reason, limit.unwrap_or(Instant::NEVER), now)
            }
            (Self::Supervisor(machine), Some(limit)) => {
                machine.stop(reason, Budget::until(limit), now)
            }
            (Self::Supervisor(machine), None) => {
                machine.stop(reason, machine.roster().budget_without_caller(), now)
            }
        }
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        match self {
            Self::Supervisor(machine) => machine.report().is_some(),
            Self::Controller(machine) => machine.outcome().is_some(),
        }
    }

    /// What a parent hears of an owner that has ended.
    pub(super) fn result(&self) -> RunResult {
        match self {
            Self::Supervisor(machine) => machine
                .report()
                .filter(|report| !report.is_clean())
                .cloned()
                .map(Into::into),
            Self::Controller(machine) => machine
                .outcome()
                .filter(|outcome| !outcome.is_clean())
                .cloned()
                .map(Into::into),
        }
        .map_or(Ok(()), Err)
    }
}
