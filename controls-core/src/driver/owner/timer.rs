//! The task that calls the machine at its next deadline, since a unit may be stuck and a caller gone.
//!
//! It is spawned when first needed. It is not woken when a deadline goes away, so a stream of quick
//! detaches costs it nothing, and it exits when it wakes to find no deadline.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use super::Owner;
use super::effects::Effects;
use crate::driver::runtime::{LazyTimer, Task, yield_now};
use crate::values::Instant;

#[derive(Default)]
pub(super) struct TimerState {
    /// When the task calls the machine next, or `None` if there is no task.
    due: Option<Instant>,
    waker: Option<Waker>,
}

impl TimerState {
    pub(super) fn is_due_by(&self, deadline: Instant) -> bool {
        self.due.unwrap_or(Instant::NEVER) <= deadline
    }

    /// Makes sure that the machine is called at `deadline` or sooner.
    pub(super) fn wake_by(&mut self, deadline: Instant, effects: &mut Effects) {
        if !self.is_due_by(deadline) {
            match self.due.replace(deadline) {
                None => effects.call(TimerTask::spawn),
                Some(_) => effects.wake(self.waker.take()),
            }
            effects.call(|owner| owner.runtime.make_stealable());
        }
    }

    #[cfg(feature = "calendar")]
    pub(super) fn take_waker(&mut self) -> Option<Waker> {
        self.waker.take()
    }

    pub(super) fn close(&mut self, effects: &mut Effects) {
        self.due = self.due.map(|_| Instant::NEVER);
        effects.wake(self.waker.take());
    }
}

struct TimerTask {
    owner: Arc<Owner>,
    timer: LazyTimer,
    /// Keeps the executor's timers firing, from the given time on.
    guard: Option<(Instant, Option<Box<dyn Send>>)>,
    #[cfg(feature = "calendar")]
    jumps: super::wall_clock::JumpWatch,
    has_exited: bool,
}

impl TimerTask {
    fn spawn(owner: &Arc<Owner>) {
        let task = Self {
            owner: owner.clone(),
            timer: LazyTimer::default(),
            guard: None,
            #[cfg(feature = "calendar")]
            jumps: Default::default(),
            has_exited: false,
        };
        owner
            .runtime
            .spawn_task(Task::new("an owner's deadlines", task));
    }

    /// Returns the deadline, and whether a stop is under way. With no deadline, this task has exited.
    fn register(&mut self, waker: Option<Waker>) -> Option<(Instant, bool)> {
        let mut locked = self.owner.lock();
        let is_stopping = locked.machine.units().is_stopping();
        let state = &mut locked.timer;
        state.due = state.due.and_then(Instant::finite);
        let due = state.due;
        let old = std::mem::replace(&mut state.waker, waker);
        let unneeded = state.waker.take_if(|_| due.is_none());
        drop((locked, old, unneeded));
        self.has_exited = due.is_none();
        Some((due?, is_stopping))
    }

    fn handle_timeout(&self, no_earlier_than: Instant) {
        self.owner.update(|locked, now| {
            locked.machine.handle_timeout(now.max(no_earlier_than));
            locked.timer.due = Some(locked.machine.next_deadline());
        });
    }
}

impl Future for TimerTask {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let Some((due, is_stopping)) = this.register(Some(cx.waker().clone())) else {
            return Poll::Ready(());
        };
        let clock = this.owner.runtime.clock();
        if this.timer.poll_until(clock, due, cx).is_ready() {
            this.handle_timeout(due);
            return yield_now(cx);
        }
        #[cfg(feature = "calendar")]
        if this.jumps.poll(&this.owner, cx).is_ready() {
            this.handle_timeout(Instant::ORIGIN);
            return yield_now(cx);
        }
        // During a stop the units' own timers matter too, or one stuck unit would cost all their budgets.
        let guard_from = if is_stopping { Instant::ORIGIN } else { due };
        if this
            .guard
            .as_ref()
            .is_none_or(|(from, _)| *from != guard_from)
        {
            this.guard = Some((guard_from, clock.guard_timers(guard_from)));
        }
        Poll::Pending
    }
}

impl Drop for TimerTask {
    /// If the executor drops this task, it jumps to each deadline that is left, so that every stop
    /// ends.
    fn drop(&mut self) {
        while !self.has_exited {
            let mut locked = self.owner.lock();
            locked.log.has_lost_executor = true;
            locked.machine.units_mut().pause_timers(true);
            drop(locked);
            if let Some((due, _)) = self.register(None) {
                self.handle_timeout(due);
            } else {
                // If the executor still works, the next update spawns a new task for them.
                self.owner.lock().machine.units_mut().pause_timers(false);
            }
        }
    }
}
