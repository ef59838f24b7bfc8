//! Runs a controller's health checks, each on a task of its own.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::selection::Selection;
use crate::driver::catch::catch_future;
use crate::driver::owner::{CheckFn, Locked, Owner};
use crate::driver::runtime::Task;
use crate::driver::sync::wait_until;
use crate::machines::health::{CheckMachine, CheckRun, ReportKind};
use crate::machines::reports::CheckResult;
use crate::policy::next_turn;
use crate::values::Instant;

/// Takes a check's closure for the length of a run, so that a check which is stuck is never started again.
struct CheckTask {
    owner: Arc<Owner>,
    index: usize,
    check: Option<CheckFn>,
    /// What the run under way will be recorded as.
    result: Option<CheckResult>,
}

fn check_machine(locked: &mut Locked, index: usize) -> &mut CheckMachine {
    &mut locked.machine.controller().checks()[index]
}

async fn draining(owner: &Owner) {
    wait_until(&owner.drain_began, || owner.is_draining().then_some(())).await;
}

fn take_check(owner: &Arc<Owner>, locked: &mut Locked, index: usize) -> Option<CheckTask> {
    let check = Some(locked.probes.as_mut()?.checks[index].take()?);
    let result = Some(CheckResult::unhealthy(
        "the check was dropped before it finished",
    ));
    Some(CheckTask {
        owner: owner.clone(),
        index,
        check,
        result,
    })
}

pub(in crate::driver) fn spawn_periodic_checks(owner: &Arc<Owner>) {
    let mut locked = owner.lock();
    let periodic: Vec<_> = (0..locked.machine.checks().len())
        .filter_map(|index| {
            let interval = check_machine(&mut locked, index).settings().every?;
            Some((take_check(owner, &mut locked, index)?, interval))
        })
        .collect();
    drop(locked);
    for (task, interval) in periodic {
        owner
            .runtime
            .spawn_task(Task::new("a periodic health check", task.repeat(interval)));
    }
}

/// Runs the on-demand checks that `report_kind` needs, side by side, or joins the runs under way.
/// Returns each run, once all have ended or timed out.
pub(super) async fn run_checks(
    owner: &Arc<Owner>,
    report_kind: ReportKind,
    selection: &Selection,
) -> Vec<Option<CheckRun>> {
    let runs = begin_checks(owner, report_kind, selection);
    for (index, run) in runs
        .iter()
        .enumerate()
        .filter_map(|(index, run)| Some((index, (*run)?)))
    {
        // A check that blocks its thread cannot time itself out.
        let finished =
            owner.wait_for(|locked| check_machine(locked, index).has_finished(run).then_some(()));
        or(finished, owner.runtime.deadline(run.deadline)).await;
    }
    runs
}

fn begin_checks(
    owner: &Arc<Owner>,
    report_kind: ReportKind,
    selection: &Selection,
) -> Vec<Option<CheckRun>> {
    let now = owner.runtime.now();
    let mut tasks = Vec::new();
    let mut locked = owner.lock();
    let checks = if owner.is_draining() || locked.machine.has_passed(report_kind) {
        0
    } else {
        locked.machine.checks().len()
    };
    let runs = (0..checks)
        .map(|index| {
            let settings = check_machine(&mut locked, index).settings();
            (settings.every.is_none()
                && report_kind.includes(settings.kind)
                && selection.has_check(index))
            .then(|| {
                let run = check_machine(&mut locked, index).join(now);
                tasks
                    .extend(take_check(owner, &mut locked, index).map(|task| (task, run.deadline)));
                run
            })
        })
        .collect();
    drop(locked);
    for (mut task, deadline) in tasks {
        owner
            .runtime
            .spawn_task(Task::new("a health check", async move {
                task.run(deadline).await
            }));
    }
    runs
}

impl CheckTask {
    async fn run(&mut self, deadline: Instant) {
        let Self {
            owner,
            check: Some(check),
            result,
            ..
        } = self
        else {
            return;
        };
        let cut_short = async {
            draining(owner).await;
            Some(CheckResult::unhealthy("the shutdown has begun"))
        };
        let answer = async { Some(check().await) };
        let time_out = async {
            owner.runtime.sleep_until(deadline).await;
            None
        };
        let caught = catch_future(or(cut_short, or(answer, time_out))).await;
        *result = caught.unwrap_or_else(|panic| Some(CheckResult::unhealthy(panic)));
    }

    async fn repeat(mut self, interval: Duration) {
        let owner = self.owner.clone();
        let mut due = owner.runtime.now();
        while !owner.is_draining() {
            let run = owner.update(|locked, now| check_machine(locked, self.index).join(now));
            self.run(run.deadline).await;
            let result = self.result.take();
            due = owner.update(|locked, now| {
                locked
                    .machine
                    .controller()
                    .finish_check(self.index, result, now);
                next_turn(due, interval, now)
            });
            or(draining(&owner), owner.runtime.sleep_until(due)).await;
        }
    }
}

impl Drop for CheckTask {
    fn drop(&mut self) {
        // One step, so that no report finds the run over and the closure still away.
        self.owner.update(|locked, now| {
            locked
                .machine
                .controller()
                .finish_check(self.index, self.result.take(), now);
            if let Some(probes) = &mut locked.probes {
                probes.checks[self.index] = self.check.take();
            }
        });
        self.owner.runtime.discard(self.check.take());
        self.owner.changed.notify(usize::MAX);
    }
}
