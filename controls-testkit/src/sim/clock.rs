//! Virtual time. No waker is woken or dropped under the lock, since it may own a timer.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Waker};

use controls_core::{Clock, Instant, Timer};

#[derive(Clone, Default)]
pub(super) struct VirtualClock(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Read without the lock, but moved only under it, so that no timer is filed in the past.
    now: AtomicU64,
    timers: Mutex<Timers>,
}

#[derive(Default)]
struct Timers {
    /// Ordered by due time and then by first poll.
    waiting: BTreeMap<(Instant, u64), Waker>,
    filed: u64,
}

impl VirtualClock {
    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers().waiting.keys().next().map(|(at, _)| *at)
    }

    /// Sets the time, never back, and wakes every timer that is then due.
    pub(super) fn move_to(&self, time: Instant) {
        let mut timers = self.timers();
        self.0.now.fetch_max(time.as_nanos(), Ordering::Release);
        while let Some(due) = timers.waiting.first_entry() {
            if due.key().0 > time {
                break;
            }
            let waker = due.remove();
            drop(timers);
            waker.wake();
            timers = self.timers();
        }
    }

    fn timers(&self) -> MutexGuard<'_, Timers> {
        self.0.timers.lock().unwrap_or_else(PoisonError::into_inner)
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
            serial: None,
        })
    }
}

struct VirtualTimer {
    clock: VirtualClock,
    at: Instant,
    /// Set by the first poll that has to wait.
    serial: Option<u64>,
}

impl VirtualTimer {
    fn withdraw(&mut self) {
        // A timer that is due has left the queue, or is about to.
        if let Some(serial) = self.serial.take().filter(|_| self.at > self.clock.now()) {
            let waker = self.clock.timers().waiting.remove(&(self.at, serial));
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
        let serial = *this.serial.get_or_insert_with(|| {
            timers.filed += 1;
            timers.filed
        });
        let displaced = timers.waiting.insert((this.at, serial), waker);
        drop(timers);
        drop(displaced);
        Poll::Pending
    }
}

impl Timer for VirtualTimer {
    fn reset(mut self: Pin<&mut Self>, at: Instant) {
        self.withdraw();
        self.at = at;
    }
}

impl Drop for VirtualTimer {
    fn drop(&mut self) {
        self.withdraw();
    }
}
