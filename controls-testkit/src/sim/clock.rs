//! Virtual time. No waker is woken or dropped under the lock, since it may own a timer.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{self, Poll};
use std::time::SystemTime;

use controls_core::support::lock;
use controls_core::{Clock, Instant, Timer};

use super::timers::{TimerId, Timers};
use super::wall_clock::WallClock;

#[derive(Clone, Default)]
pub(super) struct VirtualClock(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// It is read without the lock. It changes only under the lock, so that a timer cannot be
    /// registered for a time that has passed.
    now: AtomicU64,
    timers: Mutex<Timers>,
    /// It is made when first needed, since most simulations never read it.
    wall: Mutex<Option<WallClock>>,
}

impl VirtualClock {
    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers().next()
    }

    /// Moves to the earliest timer, unless it lies past `end`, and returns its time.
    pub(super) fn fire_next(&self, end: Instant) -> Option<Instant> {
        let timers = self.timers();
        let at = timers.next().filter(|at| *at <= end)?;
        self.move_locked(timers, at);
        Some(at)
    }

    /// Sets the time, never back, and wakes every timer that is then due.
    pub(super) fn move_to(&self, time: Instant) {
        self.move_locked(self.timers(), time);
    }

    /// Takes back a move that no task has seen.
    #[cfg(feature = "tokio")]
    pub(super) fn rewind_to(&self, time: Instant) {
        let _timers = self.timers();
        self.0.now.store(time.as_nanos(), Ordering::Release);
    }

    pub(super) fn wall_time(&self) -> SystemTime {
        lock(&self.0.wall).get_or_insert_default().at(self.now())
    }

    pub(super) fn set_wall_time(&self, time: SystemTime) {
        let replaced = lock(&self.0.wall).replace(WallClock::new(time, self.now()));
        drop(replaced);
    }

    fn move_locked<'a>(&'a self, mut timers: MutexGuard<'a, Timers>, time: Instant) {
        let now = time.max(self.now());
        self.0.now.store(now.as_nanos(), Ordering::Release);
        while let Some(waker) = timers.take_due(time) {
            let is_last = timers.next().is_none_or(|at| at > time);
            drop(timers);
            waker.wake();
            if is_last {
                return;
            }
            timers = self.timers();
        }
    }

    fn timers(&self) -> MutexGuard<'_, Timers> {
        lock(&self.0.timers)
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.now.load(Ordering::Acquire))
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        Box::pin(VirtualTimer {
            clock: self.clone(),
            at,
            id: None,
        })
    }

    fn wall_clock(&self) -> Option<SystemTime> {
        Some(self.wall_time())
    }

    fn wall_clock_jump(&self) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        Some(Box::pin(
            lock(&self.0.wall).get_or_insert_default().replaced(),
        ))
    }
}

struct VirtualTimer {
    clock: VirtualClock,
    at: Instant,
    /// Set by the first poll that has to wait.
    id: Option<TimerId>,
}

impl VirtualTimer {
    fn deregister(&mut self) {
        // A timer that is due needs no removal, since `move_locked` takes it from the queue.
        if let Some(id) = self.id.take().filter(|_| self.at > self.clock.now()) {
            let waker = self.clock.timers().remove(id);
            drop(waker);
        }
    }
}

impl Future for VirtualTimer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if this.at == Instant::NEVER {
            return Poll::Pending;
        }
        let waker = cx.waker().clone();
        let mut timers = this.clock.timers();
        if this.clock.now() >= this.at {
            return Poll::Ready(());
        }
        let displaced = match this.id {
            Some(id) => timers.replace(id, waker),
            None => {
                this.id = Some(timers.add(this.at, waker));
                None
            }
        };
        drop(timers);
        drop(displaced);
        Poll::Pending
    }
}

impl Timer for VirtualTimer {
    fn reset(mut self: Pin<&mut Self>, at: Instant) {
        self.deregister();
        self.at = at;
    }
}

impl Drop for VirtualTimer {
    fn drop(&mut self) {
        self.deregister();
    }
}
