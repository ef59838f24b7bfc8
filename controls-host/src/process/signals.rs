//! The system's requests to stop.

use controls_core::BoxError;

#[cfg(unix)]
pub(super) fn listen(on_stop: fn(i32)) -> Result<(), BoxError> {
    use nix::sys::signal::Signal::{SIGINT, SIGTERM};

    Ok(crate::signals::listen(
        "controls-signal",
        &[SIGTERM, SIGINT],
        on_stop,
    )?)
}

#[cfg(windows)]
pub(super) fn listen(on_stop: fn(i32)) -> Result<(), BoxError> {
    Ok(ctrlc::set_handler(move || {
        on_stop(signal_hook::consts::SIGINT)
    })?)
}
