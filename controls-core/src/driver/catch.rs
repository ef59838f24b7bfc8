//! Turns the panics of users' code into values.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use crate::values::Panic;

/// Calls `code`, and catches its panic.
///
/// # Errors
///
/// It panicked.
#[inline(always)]
pub fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(code)).map_err(describe)
}

#[cold]
fn describe(payload: Box<dyn Any + Send>) -> Panic {
    let panic = Panic::from_payload(&*payload);
    // A payload can panic when dropped, and so can that panic's payload, without end.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
    panic
}

/// Awaits a future, catching a panic in its polls and in its destructor.
///
/// # Errors
///
/// It panicked.
pub async fn catch_future<F: Future>(future: F) -> Result<F::Output, Panic> {
    let mut slot = pin!(Some(future));
    let output =
        poll_fn(
            |cx| match catch(|| slot.as_mut().as_pin_mut().map(|future| future.poll(cx))) {
                Ok(polled) => polled.unwrap_or(Poll::Pending).map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            },
        )
        .await;
    let dropped = catch(|| slot.set(None));
    output.and_then(|output| dropped.map(|()| output))
}
