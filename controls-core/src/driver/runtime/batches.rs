//! Work that is too long for one poll.

use std::future::poll_fn;
use std::task::Poll;

use super::{Runtime, Task, yield_now};
use crate::values::run_batch;

impl Runtime {
    /// Calls `step` until it returns false. The first batch runs here and is usually the only one.
    /// A new task runs the others, one in each poll.
    pub(crate) fn run_in_batches(
        &self,
        label: &'static str,
        mut step: impl FnMut() -> bool + Send + 'static,
    ) {
        if run_batch(&mut step) {
            let mut rest = FinishOnDrop(step);
            let batches = poll_fn(move |cx| {
                if rest.run_batch() {
                    yield_now(cx)
                } else {
                    Poll::Ready(())
                }
            });
            self.spawn_task(Task::new(label, batches));
        }
    }
}

/// The work must be done even if the executor drops its task.
struct FinishOnDrop<F: FnMut() -> bool>(F);

impl<F: FnMut() -> bool> FinishOnDrop<F> {
    fn run_batch(&mut self) -> bool {
        run_batch(&mut self.0)
    }
}

impl<F: FnMut() -> bool> Drop for FinishOnDrop<F> {
    fn drop(&mut self) {
        while self.run_batch() {}
    }
}
