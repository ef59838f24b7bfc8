//! The task that keeps an owner's deadlines, since the unit may be stuck and the caller gone.
//!
//! It is spawned when first needed. It is not woken when a deadline goes away, so a stream of quick
//! detaches costs it nothing, and it leaves when it wakes to find nothing due.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use super::Node;
use super::actions::{Action, Actions};
use crate::driver::runtime::{Alarm, Task, yield_now};
use crate::values::Instant;

/// How often the task goes through the executor's queue before it abandons anything. A unit that is
/// merely waiting for a busy executor gets its turn in that time, however long that is.
const ROUNDS_BEFORE_ABANDONING: u8 = 4;

#[derive(Default)]
pub(super) struct Keeper {
    /// When the task looks at the machine next, or `None` if there is no task.
    due: Option<Instant>,
    waker: Option<Waker>,
}

impl Keeper {
    #[inline]
    pub(super) fn ensure_due_by(&mut self, deadline: Instant, actions: &mut Actions) {
        if deadline < self.due.unwrap_or(Instant::NEVER) {
            match self.due.replace(deadline) {
                None => actions.push(Action::StartKeeper),
                Some(_) => actions.push_some(self.waker.take().map(Action::Wake)),
            }
        }
    }

    pub(super) fn dismiss(&mut self, actions: &mut Actions) {
        self.due = self.due.map(|_| Instant::NEVER);
        actions.push_some(self.waker.take().map(Action::Wake));
    }
}

pub(super) fn spawn(node: &Arc<Node>) {
    let keeping = Keeping {
        node: node.clone(),
        alarm: Alarm::default(),
        guard: None,
        rounds: 0,
        has_left: false,
    };
    node.runtime
        .spawn_task(Task::new("an owner's deadlines", keeping));
}

struct Keeping {
    node: Arc<Node>,
    alarm: Alarm,
    /// Keeps the timers firing, with the time from which it does.
    guard: Option<(Instant, Option<Box<dyn Send>>)>,
    rounds: u8,
    has_left: bool,
}

impl Keeping {
    /// When to look next, or `None` if this task has resigned.
    fn check_in(&mut self, waker: Option<Waker>) -> Option<Instant> {
        let mut locked = self.node.lock();
        let keeper = &mut locked.keeper;
        keeper.due = keeper.due.and_then(Instant::finite);
        let due = keeper.due;
        let spare = if due.is_some() {
            std::mem::replace(&mut keeper.waker, waker)
        } else {
            waker
        };
        let stale = keeper.waker.take_if(|_| due.is_none());
        drop(locked);
        drop((spare, stale));
        self.has_left = due.is_none();
        due
    }

    fn tick(&self, no_earlier_than: Instant) {
        self.node.update(|locked, now| {
            locked.machine.tick(now.max(no_earlier_than));
            // The update's end lowers this to the machine's next deadline.
            locked.keeper.due = Some(Instant::NEVER);
        });
    }
}

impl Future for Keeping {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let Some(due) = this.check_in(Some(cx.waker().clone())) else {
            return Poll::Ready(());
        };
        let clock = this.node.runtime.clock();
        let locked = this.node.lock();
        let roster = locked.machine.roster();
        // During a stop the units' own timers matter too, or one stuck unit would cost all their budgets.
        let guard_from = if roster.is_stopping() {
            Instant::ORIGIN
        } else {
            due
        };
        let next_abandonment = roster.next_abandonment();
        drop(locked);

        if this.alarm.poll_until(clock, due, cx).is_pending() {
            if this
                .guard
                .as_ref()
                .is_none_or(|(from, _)| *from != guard_from)
            {
                this.guard = Some((guard_from, clock.guard_timers(guard_from)));
            }
            this.rounds = 0;
            return Poll::Pending;
        }
        if next_abandonment > clock.now() {
            this.rounds = 0;
        } else if this.rounds < ROUNDS_BEFORE_ABANDONING {
            this.rounds += 1;
            return yield_now(cx);
        }
        this.tick(due);
        yield_now(cx)
    }
}

impl Drop for Keeping {
    /// With nobody left to wait for them, all deadlines have expired, and so every stop ends.
    fn drop(&mut self) {
        while !self.has_left {
            let mut locked = self.node.lock();
            locked.has_lost_executor = true;
            locked.machine.roster_mut().forget_alarms();
            drop(locked);
            if let Some(due) = self.check_in(None) {
                self.tick(due);
            }
        }
    }
}
