//! Plain threads, which keep going when an executor does not.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

/// Starts a thread, and panics if the system refuses, since `run` cannot work without it.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    if let Err(error) = thread::Builder::new().name(name.into()).spawn(work) {
        panic!("cannot start the thread {name}: {error}");
    }
}

/// Blocks this thread on `future` for at most `timeout` of real time. It is polled at least once.
pub(crate) fn block_for<F: Future>(timeout: Duration, future: F) -> Option<F::Output> {
    let deadline = Instant::now().checked_add(timeout);
    let (parker, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        match deadline {
            None => parker.park(),
            Some(deadline) if Instant::now() >= deadline => return None,
            Some(deadline) => _ = parker.park_deadline(deadline),
        }
    }
}
