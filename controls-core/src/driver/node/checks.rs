//! Runs a controller's health checks, each on a task of its own.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::health::Selection;
use super::{Locked, Node};
use crate::driver::BoxFuture;
use crate::driver::catch::catch_future;
use crate::driver::runtime::Task;
use crate::machines::health::{CheckMachine, Question, Ticket};
use crate::machines::reports::CheckResult;
use crate::values::Instant;

pub(in crate::driver) type CheckFn = Box<dyn FnMut() -> BoxFuture<CheckResult> + Send>;

/// Has a check's closure on loan, so that a check which is stuck is never started again.
struct Runner {
    node: Arc<Node>,
    index: usize,
    check: Option<CheckFn>,
    /// What the run under way will be recorded as.
    result: Option<CheckResult>,
}

impl Locked {
    fn check(&mut self, index: usize) -> &mut CheckMachine {
        &mut self.machine.controller().checks()[index]
    }
}

impl Node {
    fn borrow_check(self: &Arc<Self>, locked: &mut Locked, index: usize) -> Option<Runner> {
        let check = Some(locked.probes.as_mut()?.checks[index].take()?);
        let result = Some(CheckResult::unhealthy(
            "the check was dropped before it finished",
        ));
        Some(Runner {
            node: self.clone(),
            index,
            check,
            result,
        })
    }

    pub(super) fn spawn_periodic_checks(self: &Arc<Self>) {
        let mut locked = self.lock();
        let periodic: Vec<_> = (0..locked.machine.checks().len())
            .filter_map(|index| {
                let interval = locked.check(index).settings().every?;
                Some((self.borrow_check(&mut locked, index)?, interval))
            })
            .collect();
        drop(locked);
        for (runner, interval) in periodic {
            self.runtime.spawn_task(Task::new(
                "a periodic health check",
                runner.repeat(interval),
            ));
        }
    }

    /// Runs the on-demand checks that `question` needs, side by side, or joins the runs under way.
    /// Returns a ticket for each, once all have ended or timed out.
    pub(super) async fn run_checks(
        self: &Arc<Self>,
        question: Question,
        selection: &Selection,
    ) -> Vec<Option<Ticket>> {
        let tickets = self.begin_checks(question, selection);
        for (index, ticket) in tickets
            .iter()
            .enumerate()
            .filter_map(|(index, ticket)| Some((index, (*ticket)?)))
        {
            // A check that blocks its thread cannot time itself out.
            let finished =
                self.wait_for(|locked| locked.check(index).has_finished(ticket).then_some(()));
            or(finished, self.runtime.deadline(ticket.deadline)).await;
        }
        tickets
    }

    fn begin_checks(
        self: &Arc<Self>,
        question: Question,
        selection: &Selection,
    ) -> Vec<Option<Ticket>> {
        let now = self.runtime.now();
        let mut runners = Vec::new();
        let mut locked = self.lock();
        let checks = if self.is_draining() || locked.machine.has_passed(question) {
            0
        } else {
            locked.machine.checks().len()
        };
        let tickets = (0..checks)
            .map(|index| {
                let settings = locked.check(index).settings();
                (settings.every.is_none()
                    && question.includes(settings.kind)
                    && selection.has_check(index))
                .then(|| {
                    let ticket = locked.check(index).join(now);
                    runners.extend(
                        self.borrow_check(&mut locked, index)
                            .map(|runner| (runner, ticket.deadline)),
                    );
                    ticket
                })
            })
            .collect();
        drop(locked);
        for (mut runner, deadline) in runners {
            self.runtime
                .spawn_task(Task::new("a health check", async move {
                    runner.run(deadline).await
                }));
        }
        tickets
    }
}

impl Runner {
    async fn run(&mut self, deadline: Instant) {
        let Self {
            node,
            check: Some(check),
            result,
            ..
        } = self
        else {
            return;
        };
        let cut_short = async {
            node.drained().await;
            Some(CheckResult::unhealthy("the shutdown has begun"))
        };
        let answer = async { Some(check().await) };
        let time_out = async {
            node.runtime.sleep_until(deadline).await;
            None
        };
        let caught = catch_future(or(cut_short, or(answer, time_out))).await;
        *result = caught.unwrap_or_else(|panic| Some(CheckResult::unhealthy(panic)));
    }

    async fn repeat(mut self, interval: Duration) {
        let node = self.node.clone();
        let mut due = node.runtime.now();
        while !node.is_draining() {
            let ticket = node.update(|locked, now| locked.check(self.index).join(now));
            self.run(ticket.deadline).await;
            let result = self.result.take();
            due = node.update(|locked, now| {
                locked.check(self.index).finish(result, now);
                crate::policy::next_turn(due, interval, now)
            });
            or(node.drained(), node.runtime.sleep_until(due)).await;
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // One step, so that no report finds the run over and the closure still away.
        self.node.update(|locked, now| {
            locked.check(self.index).finish(self.result.take(), now);
            if let Some(probes) = &mut locked.probes {
                probes.checks[self.index] = self.check.take();
            }
        });
        self.node.runtime.discard(self.check.take());
        self.node.changed.notify(usize::MAX);
    }
}
