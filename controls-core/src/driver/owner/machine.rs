//! Either machine, as the driver holds it.

use std::time::Duration;

use super::UnitData;
use crate::machines::health::{CheckMachine, ReportKind};
use crate::machines::reports::Cause;
use crate::machines::{ControllerMachine, Input, Output, OwnerMachine, SupervisorMachine, Units};
use crate::policy::Budget;
use crate::values::{Error, Instant, OwnerKind, RunResult, State, StopReason, UnitId};

#[expect(
    clippy::large_enum_variant,
    reason = "a supervisor is the busier, and so is stored beside its lock"
)]
pub(in crate::driver) enum Machine {
    Supervisor(SupervisorMachine<UnitData>),
    Controller(Box<ControllerMachine<UnitData>>),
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
    pub(in crate::driver) fn supervisor(&mut self) -> &mut SupervisorMachine<UnitData> {
        match self {
            Self::Supervisor(machine) => machine,
            Self::Controller(_) => unreachable!("only a Supervisor asks, and it made this owner"),
        }
    }

    pub(in crate::driver) fn controller(&mut self) -> &mut ControllerMachine<UnitData> {
        match self {
            Self::Controller(machine) => machine,
            Self::Supervisor(_) => unreachable!("only a Controller asks, and it made this owner"),
        }
    }

    pub(in crate::driver) fn state(&self) -> State {
        either!(self, machine => machine.state())
    }

    pub(in crate::driver) fn units(&self) -> &Units<UnitData> {
        either!(self, machine => machine.units())
    }

    pub(in crate::driver) fn units_mut(&mut self) -> &mut Units<UnitData> {
        either!(self, machine => machine.units_mut())
    }

    #[inline(always)]
    pub(in crate::driver) fn handle_input(&mut self, id: UnitId, input: Input, now: Instant) {
        either!(self, machine => machine.handle_input(id, input, now));
    }

    pub(in crate::driver) fn poll_output(&mut self) -> Option<Output<UnitData>> {
        either!(self, machine => machine.poll_output())
    }

    #[inline(always)]
    pub(in crate::driver) fn next_deadline(&self) -> Instant {
        either!(self, machine => machine.next_deadline())
    }

    pub(in crate::driver) fn handle_timeout(&mut self, now: Instant) {
        either!(self, machine => machine.handle_timeout(now));
    }

    pub(in crate::driver) fn has_trouble(&self) -> bool {
        match self {
            Self::Supervisor(machine) => machine.units().has_trouble(),
            Self::Controller(machine) => machine.has_trouble(),
        }
    }

    pub(in crate::driver) fn kind(&self) -> OwnerKind {
        match self {
            Self::Supervisor(_) => OwnerKind::Supervisor,
            Self::Controller(_) => OwnerKind::Controller,
        }
    }

    pub(in crate::driver) fn checks(&mut self) -> &[CheckMachine] {
        match self {
            Self::Supervisor(_) => &[],
            Self::Controller(machine) => machine.checks(),
        }
    }

    /// Whether all units became ready, once that is known. A supervisor waits for none.
    pub(in crate::driver) fn startup(&self) -> Option<Result<(), Error>> {
        match (self, self.state()) {
            (Self::Controller(machine), _) => machine.startup().cloned(),
            (_, State::New) => None,
            (_, State::Running) => Some(Ok(())),
            (_, State::Stopping | State::Stopped) => Some(Err(Error::Stopped)),
        }
    }

    /// Whether `report_kind` has passed permanently, so that no probe or check need run for it.
    pub(in crate::driver) fn has_passed(&self, report_kind: ReportKind) -> bool {
        report_kind == ReportKind::Startup
            && match self {
                Self::Controller(machine) => machine.has_passed_startup(),
                Self::Supervisor(machine) => machine.state() != State::New,
            }
    }

    pub(in crate::driver) fn pass_startup(&mut self) {
        if let Self::Controller(machine) = self {
            machine.pass_startup();
        }
    }

    /// What waiters must be told of when it changes.
    pub(in crate::driver) fn milestones(&self) -> (State, bool) {
        (
            self.state(),
            matches!(self, Self::Controller(machine) if machine.startup().is_some()),
        )
    }

    pub(in crate::driver) fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        either!(self, machine => machine.restart(name, now))
    }

    pub(in crate::driver) fn pause(
        &mut self,
        name: &str,
        budget: Duration,
        now: Instant,
    ) -> Result<UnitId, Error> {
        either!(self, machine => machine.pause(name, budget, now))
    }

    pub(in crate::driver) fn resume(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        either!(self, machine => machine.resume(name, now))
    }

    pub(in crate::driver) fn run_now(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        either!(self, machine => machine.run_now(name, now))
    }

    pub(in crate::driver) fn id_of(&mut self, name: &str, now: Instant) -> Result<UnitId, Error> {
        match self {
            Self::Supervisor(machine) => machine.resolve(&name.into(), now),
            Self::Controller(machine) => machine.units().id_of(name),
        }
    }

    /// Starts the owner and spawns the first batch of its units.
    pub(in crate::driver) fn start(&mut self, now: Instant) -> Result<(), Error> {
        match self {
            Self::Supervisor(machine) => machine.start()?,
            Self::Controller(machine) => machine.start(now)?,
        }
        self.handle_timeout(now);
        Ok(())
    }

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
                machine.stop(reason, machine.units().default_budget(), now)
            }
        }
    }

    pub(in crate::driver) fn has_stopped(&self) -> bool {
        match self {
            Self::Supervisor(machine) => machine.report().is_some(),
            Self::Controller(machine) => machine.outcome().is_some(),
        }
    }

    /// What a parent hears of an owner that has ended.
    pub(in crate::driver) fn result(&self) -> RunResult {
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
