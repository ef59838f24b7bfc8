//! Tells a simulation when a blocking unit's thread works, so that time moves only while it waits.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use controls_core::support::lock;

use crate::simulation::{self, Simulation};

thread_local! {
    static CURRENT: RefCell<Option<SimulatedThread>> = const { RefCell::new(None) };
}

pub(crate) struct SimulatedThread {
    simulation: Arc<dyn Simulation>,
    /// `None` while the thread waits.
    working: Option<Box<dyn Send>>,
}

impl SimulatedThread {
    /// For a thread that is about to be started. `None` outside a simulation.
    pub(crate) fn new() -> Option<Self> {
        let simulation = simulation::current()?;
        Some(Self {
            working: Some(simulation.clone().pause_time()),
            simulation,
        })
    }

    /// Sets what the calling thread is known as.
    pub(crate) fn set_current(thread: Option<Self>) {
        CURRENT.set(thread);
    }

    pub(crate) fn is_current() -> bool {
        CURRENT.with_borrow(Option::is_some)
    }
}

/// Blocks on `future`. In a simulation, time may move meanwhile.
pub(crate) fn block_on(future: impl Future<Output = ()>) {
    let Some(mut this) = CURRENT.take() else {
        return futures_lite::future::block_on(future);
    };
    let wakeup = Arc::new(Wakeup {
        simulation: this.simulation.clone(),
        thread: thread::current(),
        working: Mutex::new(Some(None)),
    });
    let (waker, mut future) = (Waker::from(wakeup.clone()), pin!(future));
    while future.as_mut().poll(&mut Context::from_waker(&waker)) == Poll::Pending {
        this.working = None;
        while this.working.is_none() {
            thread::park();
            this.working = lock(&wakeup.working).as_mut().and_then(Option::take);
        }
    }
    *lock(&wakeup.working) = None;
    CURRENT.set(Some(this));
}

/// The waker stops time itself, since time could jump before the thread has been scheduled.
struct Wakeup {
    simulation: Arc<dyn Simulation>,
    thread: Thread,
    /// A slot for the guard, until the wait is over.
    working: Mutex<Option<Option<Box<dyn Send>>>>,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        if let Some(slot) = &mut *lock(&self.working) {
            slot.get_or_insert_with(|| self.simulation.clone().pause_time());
        }
        self.thread.unpark();
    }
}
