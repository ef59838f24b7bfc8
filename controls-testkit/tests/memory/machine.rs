//! The heap that a supervisor's machine holds.

use std::alloc::System;
use std::ops::Range;
use std::time::Duration;

use controls_core::machines::{
    ChildSpec, Input, OwnerMachine, SupervisorMachine, SupervisorSettings, Verbosity,
};
use controls_core::policy::{Budget, Role, Rules};
use controls_core::{Instant, StopReason};
use stats_alloc::Region;

use crate::{ALLOCATOR, held};

const NOW: Instant = Instant::ORIGIN;
const CHILDREN: usize = 10_000;
const KIB: usize = 1024;

struct Fixture {
    machine: SupervisorMachine<u64>,
    /// Made ahead, so that they are not counted.
    names: Vec<String>,
}

impl Fixture {
    fn new() -> (Self, Region<'static, System>) {
        Self::with(&SupervisorSettings::default())
    }

    fn with(settings: &SupervisorSettings) -> (Self, Region<'static, System>) {
        let mut machine = SupervisorMachine::new(0, settings);
        machine.start().unwrap();
        machine.units_mut().set_verbosity(Verbosity::Essential);
        let names = (0..CHILDREN).map(|n| n.to_string()).collect();
        (Self { machine, names }, Region::new(ALLOCATOR))
    }

    fn attach(&mut self, children: Range<usize>) {
        let rules = Rules::new(Role::Child);
        for n in children {
            let child = ChildSpec::new(&self.names[n], &rules, 0).revision(1);
            self.machine.attach(child, NOW).unwrap();
            self.drain();
        }
    }

    fn detach(&mut self, children: Range<usize>) {
        for n in children {
            let target = self.names[n].as_str().into();
            let id = self.machine.detach(&target, Instant::NEVER, NOW).unwrap();
            let exited = Input::Exited {
                last_run: None,
                aborted: false,
            };
            self.machine.handle_input(id, exited, NOW);
            self.drain();
        }
    }

    fn drain(&mut self) {
        while self.machine.poll_output().is_some() {}
    }
}

#[track_caller]
fn assert_holds_under(limit: usize, heap: &Region<'_, System>) {
    let held = held(heap);
    assert!(held < limit, "{held} bytes are held");
}

fn detaching_gives_the_memory_back() {
    let (mut fixture, heap) = Fixture::new();
    fixture.attach(0..CHILDREN);
    fixture.detach(100..CHILDREN);
    assert_holds_under(80 * KIB, &heap);
    fixture.detach(0..100);
    assert_holds_under(8 * KIB, &heap);
}

fn churn_reuses_its_memory(residents: usize) {
    let (mut fixture, _) = Fixture::new();
    fixture.attach(0..residents);
    let heap = Region::new(ALLOCATOR);
    for n in residents..2000 {
        fixture.attach(n..n + 1);
        fixture.detach(n..n + 1);
    }
    let allocations = heap.change().allocations;
    assert!(allocations < 100, "{allocations} allocations");
    assert_holds_under(32 * KIB, &heap);
}

fn a_stop_of_all_keeps_nothing_for_each_child() {
    let (mut fixture, _) = Fixture::new();
    fixture.attach(0..CHILDREN);

    let heap = Region::new(ALLOCATOR);
    let budget = Budget::until(NOW + Duration::from_secs(1));
    fixture.machine.stop(StopReason::Shutdown, budget, NOW);
    while fixture.machine.next_deadline() <= NOW {
        fixture.machine.handle_timeout(NOW);
        fixture.drain();
    }
    assert_holds_under(100 * KIB, &heap);
}

fn children_that_leave_the_line_are_forgotten() {
    let mut settings = SupervisorSettings::default();
    settings.start_limit = Some((1, Duration::MAX));
    let (mut fixture, heap) = Fixture::with(&settings);
    fixture.attach(0..2);
    for n in 2..CHILDREN {
        fixture.attach(n..n + 1);
        fixture.detach(n..n + 1);
    }
    assert_holds_under(8 * KIB, &heap);
}

pub(crate) fn check() {
    detaching_gives_the_memory_back();
    churn_reuses_its_memory(0);
    churn_reuses_its_memory(64);
    children_that_leave_the_line_are_forgotten();
    a_stop_of_all_keeps_nothing_for_each_child();
}
