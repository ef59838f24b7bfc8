//! Work that is too long for one poll.

use std::future::poll_fn;
use std::task::Poll;

use super::{Runtime, Task, yield_now};

impl Runtime {
    /// Takes the first step here, which is usually the only one, and leaves any others to a chore.
    pub(crate) fn begin_chore(
        &self,
        label: &'static str,
        mut step: impl FnMut() -> Poll<()> + Send + 'static,
    ) {
        if step().is_pending() {
            self.spawn_chore(label, step);
        }
    }

    /// Calls `step` once in each poll of a new task, until it is ready. If the executor drops the
    /// task, the steps that are left are taken there and then.
    pub(crate) fn spawn_chore(
        &self,
        label: &'static str,
        step: impl FnMut() -> Poll<()> + Send + 'static,
    ) {
        let mut chore = Chore(Some(step));
        let steps = poll_fn(move |cx| match chore.advance() {
            Poll::Pending => yield_now(cx),
            over => over,
        });
        self.spawn_task(Task::new(label, steps));
    }
}

/// `None` once it is over.
struct Chore<F: FnMut() -> Poll<()>>(Option<F>);

impl<F: FnMut() -> Poll<()>> Chore<F> {
    fn advance(&mut self) -> Poll<()> {
        self.0.take_if(|step| step().is_ready());
        self.0.as_ref().map_or(Poll::Ready(()), |_| Poll::Pending)
    }
}

impl<F: FnMut() -> Poll<()>> Drop for Chore<F> {
    fn drop(&mut self) {
        while self.advance().is_pending() {}
    }
}
