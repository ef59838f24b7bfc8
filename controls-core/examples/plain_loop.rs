//! Drives the supervisor's machine from a plain loop: no executor, no future and no real clock.
//!
//! Each job is a function that the loop calls once a tick, as a game or a firmware loop would.

use std::collections::BTreeMap;
use std::time::Duration;

use controls_core::machines::{
    Candidate, Effect, Next, Owner, RunEnd, SupervisorMachine, SupervisorSettings,
};
use controls_core::policy::{Budget, Role, Rules};
use controls_core::{BoxError, Instant, RestartPolicy, RunResult, StopReason, UnitId};

const TICK: Duration = Duration::from_millis(100);

/// Does one step of work, and returns a result once the run is over.
type Job = fn(now: Instant) -> Option<RunResult>;

fn sensor(now: Instant) -> Option<RunResult> {
    let is_plugged_in = now - Instant::ORIGIN >= Duration::from_secs(2);
    (!is_plugged_in).then(|| Err("no such device".into()))
}

fn uplink(_: Instant) -> Option<RunResult> {
    Some(Err("no route to the base station".into()))
}

/// What an executor would keep as a task.
struct Slot {
    job: Job,
    next: Next,
}

fn main() -> Result<(), BoxError> {
    let mut now = Instant::ORIGIN;
    let mut machine = SupervisorMachine::<Option<Job>>::new(7, &SupervisorSettings::default());
    let mut slots = BTreeMap::new();

    let mut rules = Rules::new(Role::Child);
    rules.restart = Some(RestartPolicy::on_failure().max_restarts(2));
    for (name, job) in [("sensor", sensor as Job), ("uplink", uplink)] {
        machine
            .attach(Candidate::new(name, &rules, Some(job)), now)
            .map_err(|refused| refused.error)?;
    }
    machine.start()?;

    loop {
        if now - Instant::ORIGIN == Duration::from_secs(5) {
            machine.stop(StopReason::Shutdown, Budget::until(now + TICK), now);
        }
        if machine.next_deadline() <= now {
            machine.tick(now);
        }
        obey_effects(&mut machine, &mut slots, now);
        if let Some(report) = machine.report() {
            println!("{report}");
            return Ok(());
        }
        slots.retain(|&id, slot| step(&mut machine, id, slot, now));
        now += TICK;
    }
}

fn obey_effects(
    machine: &mut impl Owner<Option<Job>>,
    slots: &mut BTreeMap<UnitId, Slot>,
    now: Instant,
) {
    while let Some(effect) = machine.poll_effect(now) {
        match effect {
            Effect::Launch { id, has_begun } => {
                let next = if has_begun { Next::Run } else { Next::Wait };
                let job = machine
                    .roster_mut()
                    .payload_mut(id)
                    .and_then(|(_, job)| *job);
                slots.extend(job.map(|job| (id, Slot { job, next })));
            }
            Effect::Signal(id, order) if order.for_good => {
                slots.entry(id).and_modify(|slot| slot.next = Next::Stop);
            }
            Effect::Failed(failure) => println!("the owner is told: {failure}"),
            Effect::Event(event) => {
                println!(
                    "{:>6.1?} {}: {:?}",
                    event.at - Instant::ORIGIN,
                    event.name,
                    event.kind
                );
            }
            _ => {}
        }
    }
}

/// Gives one job its turn. Returns false once it has exited.
fn step(machine: &mut impl Owner<Option<Job>>, id: UnitId, slot: &mut Slot, now: Instant) -> bool {
    let roster = machine.roster_mut();
    match slot.next {
        Next::Run => {
            if let Some(result) = (slot.job)(now) {
                (slot.next, _) = roster.run_ended(id, RunEnd::returned(result, |_| false), now);
            }
        }
        Next::Sleep(_) | Next::Wait => slot.next = roster.next(id, now),
        Next::Release | Next::Stop => {
            roster.exited(id, None, false, now);
            return false;
        }
    }
    true
}
