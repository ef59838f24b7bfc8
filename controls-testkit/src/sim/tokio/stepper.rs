//! Makes a paused tokio runtime poll one task, or move its clock once, through its stable API.
//!
//! With an `event_interval` of 1, tokio's `block_on` goes round this loop: poll its future if that
//! was woken, poll one task, and look at I/O and timers. A future that wakes itself once thus lets
//! one task run. With no task ready and the future not woken, tokio parks, and a paused clock jumps.
//!
//! tokio does not tell whether a task is ready. So an empty task, the marker, joins the back of the
//! queue, and the queue was empty if the marker runs next.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker};

use controls_core::support::lock;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{Instant, Sleep, sleep_until};

pub(super) struct Stepper {
    /// `None` only while this is dropped.
    runtime: Option<Runtime>,
    shared: Arc<Shared>,
    /// Bounds a jump of the clock.
    alarm: Pin<Box<Sleep>>,
    marker: Waker,
}

#[derive(Default)]
struct Shared {
    is_marker_queued: AtomicBool,
    /// The waker of `block_on`, while that is to park.
    parked: Mutex<Option<Waker>>,
}

impl Stepper {
    pub(super) fn new(builder: &mut Builder) -> Self {
        let shared = Arc::<Shared>::default();
        let (for_unpark, for_marker) = (shared.clone(), shared.clone());
        let runtime = builder
            .enable_time()
            .start_paused(true)
            .event_interval(1)
            // What the simulation's tasks wake goes to the global queue, which so gets every other turn.
            .global_queue_interval(2)
            .on_thread_unpark(move || {
                if let Some(waker) = lock(&for_unpark.parked).take() {
                    waker.wake();
                }
            })
            .build()
            .unwrap_or_else(|error| panic!("cannot build a tokio runtime: {error}"));

        // On its first poll the marker hands its waker over, through `parked`.
        let mut is_first_poll = true;
        runtime.spawn(poll_fn(move |cx| {
            if std::mem::take(&mut is_first_poll) {
                *lock(&for_marker.parked) = Some(cx.waker().clone());
            }
            for_marker.is_marker_queued.store(false, Relaxed);
            Poll::<()>::Pending
        }));
        tick(&runtime, || ());
        let marker = lock(&shared.parked).take().expect("the marker has run");
        let alarm = {
            let _entered = runtime.enter();
            Box::pin(sleep_until(Instant::now()))
        };
        Self {
            runtime: Some(runtime),
            shared,
            alarm,
            marker,
        }
    }

    pub(super) fn handle(&self) -> &Handle {
        self.runtime().handle()
    }

    /// Polls the next ready task, and returns whether there was one. Either way, tokio then looks
    /// at its sockets.
    pub(super) fn poll_task(&mut self) -> bool {
        let (runtime, shared) = (self.runtime(), &*self.shared);
        loop {
            let was_queued = shared.is_marker_queued.load(Relaxed);
            if !was_queued && runtime.metrics().global_queue_depth() > 0 {
                tick(runtime, || ());
                return true;
            }
            shared.is_marker_queued.store(true, Relaxed);
            tick(runtime, || self.marker.wake_by_ref());
            if shared.is_marker_queued.load(Relaxed) {
                return true;
            }
            if !was_queued {
                return false;
            }
        }
    }

    /// Makes the clock stop at `at`, unless it is set otherwise first.
    pub(super) fn set_alarm(&mut self, at: Instant) {
        if self.alarm.deadline() != at {
            self.alarm.as_mut().reset(at);
            _ = self
                .alarm
                .as_mut()
                .poll(&mut task::Context::from_waker(Waker::noop()));
        }
    }

    /// Moves the clock to the next timer, or to an earlier time at which tokio sorts its timers.
    /// No task may be ready, and the alarm must be set.
    pub(super) fn jump(&mut self) {
        let mut has_parked = false;
        self.runtime().block_on(poll_fn(|cx| {
            if std::mem::replace(&mut has_parked, true) {
                return Poll::Ready(());
            }
            *lock(&self.shared.parked) = Some(cx.waker().clone());
            Poll::Pending
        }));
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is taken only by `drop`")
    }
}

/// Goes once round tokio's loop. `first` is called inside it, so what it wakes joins the local queue.
fn tick(runtime: &Runtime, first: impl FnOnce()) {
    let mut first = Some(first);
    runtime.block_on(poll_fn(|cx| match first.take() {
        Some(first) => {
            first();
            cx.waker().wake_by_ref();
            Poll::Pending
        }
        None => Poll::Ready(()),
    }));
}

impl Drop for Stepper {
    fn drop(&mut self) {
        // A plain drop would wait without limit for blocking work.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
