//! The system's requests to stop, read on a plain thread for as long as the process lives.
//!
//! A handler cannot be taken back: the signal would be swallowed, not returned to its default.

use controls_core::BoxError;
use signal_hook::consts::SIGINT;

#[cfg(unix)]
pub(super) fn listen(on_stop: fn(i32)) -> Result<(), BoxError> {
    let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM, SIGINT])?;
    crate::threads::spawn("controls-signal", move || {
        signals.forever().for_each(on_stop);
    });
    Ok(())
}

#[cfg(windows)]
pub(super) fn listen(on_stop: fn(i32)) -> Result<(), BoxError> {
    Ok(ctrlc::set_handler(move || on_stop(SIGINT))?)
}
