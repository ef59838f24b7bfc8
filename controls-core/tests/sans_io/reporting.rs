//! Short forms of the inputs that these tests give most.

use controls_core::machines::{Action, Input, OwnerMachine, RunEnd};
use controls_core::{Instant, UnitId};

pub(crate) trait Report: OwnerMachine<()> {
    /// Gives one input, and returns what the unit's task is to do next.
    fn give(&mut self, id: UnitId, input: Input, now: Instant) -> Action {
        self.handle_input(id, input, now);
        self.units()
            .command(id)
            .map_or(Action::Exit, |command| command.action)
    }

    fn polled(&mut self, id: UnitId, now: Instant) -> Action {
        self.give(id, Input::Polled, now)
    }

    fn run_ended(&mut self, id: UnitId, end: RunEnd, now: Instant) -> Action {
        self.give(id, Input::RunEnded(end), now)
    }

    fn exited(&mut self, id: UnitId, last_run: Option<RunEnd>, aborted: bool, now: Instant) {
        self.give(id, Input::Exited { last_run, aborted }, now);
    }

    /// A cancelled run returns `Ok`.
    fn wound_down(&mut self, id: UnitId, now: Instant) -> Action {
        self.run_ended(id, RunEnd::returned(Ok(()), |_| false), now)
    }
}

impl<M: OwnerMachine<()>> Report for M {}
