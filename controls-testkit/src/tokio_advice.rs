//! What to tell a user whose test mixes tokio and a simulation in a way that cannot work.

pub(crate) const USE_ON_TOKIO: &str = "This code needs tokio, which a plain `Sim` does not run. \
    Turn on the feature `tokio` of controls-testkit, and write `Search::new().on_tokio()` or \
    `Sim::on_tokio(seed)`.";

pub(crate) const USE_PLAIN_TEST: &str = "A `Sim` cannot run inside a tokio runtime, such as that \
    of `#[tokio::test]`, since it would block that runtime's tasks and timers. Write a `#[test]` \
    that is not async. For tokio code, turn on the feature `tokio` of controls-testkit, and write \
    `Search::new().on_tokio()` or `Sim::on_tokio(seed)`.";

/// Whether `message` is one of tokio's panics for a call outside a runtime.
pub(crate) fn is_missing_runtime(message: &str) -> bool {
    message.contains("from the context of a Tokio 1.x runtime") && !message.contains(USE_ON_TOKIO)
}

/// Whether `message` is one of tokio's panics for a socket or a signal with no I/O driver.
pub(crate) fn is_missing_io(message: &str) -> bool {
    message.contains("but IO is disabled")
}

/// Whether tokio has called the code that is running. Only the stack can tell when this crate is
/// built without tokio. That is slow, so it is read only to explain a failure.
pub(crate) fn is_called_by_tokio() -> bool {
    let stack = std::backtrace::Backtrace::force_capture().to_string();
    stack.contains("tokio::runtime::context::runtime::enter_runtime")
}
