//! Decides whether the runs of a search get tokio's I/O driver, which would be most of their cost.
//!
//! The first runs have it. If they open no socket, later ones go without. Should one of those need
//! it after all, tokio panics, and that run is made again.

use crate::Sim;
use crate::sim::{Io, wait_for_ports};

const TRIAL_RUNS: usize = 2;
const RUNS_PER_PORT_CHECK: usize = 128;

#[derive(Default)]
pub(super) struct IoDriver {
    is_needed: bool,
    runs_with: usize,
}

impl IoDriver {
    pub(super) fn is_off(&self) -> bool {
        !self.is_needed && self.runs_with >= TRIAL_RUNS
    }

    pub(super) fn turn_on(&mut self) {
        self.is_needed = true;
    }

    pub(super) fn learn_from(&mut self, sim: &Sim) {
        self.is_needed |= sim.has_had_sockets();
    }

    /// This waits if the machine is short of ports.
    pub(super) fn for_next_run(&mut self) -> Io {
        if self.is_off() {
            return Io::Off;
        }
        self.runs_with += 1;
        if self.runs_with.is_multiple_of(RUNS_PER_PORT_CHECK) {
            wait_for_ports();
        }
        Io::Watched
    }
}
