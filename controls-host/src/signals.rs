//! Reads signals on a plain thread, for as long as the process lives.
//!
//! The handlers are never removed, since that would ignore the signal and not restore its default.

use std::{io, thread};

use nix::sys::signal::{SigSet, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// Calls `on_signal` with the number of each of `signals` that arrives.
pub(crate) fn listen(thread_name: &str, signals: &[Signal], on_signal: fn(i32)) -> io::Result<()> {
    // This is read first, since installing a handler replaces the inherited setting.
    let is_in_background = ignores_interrupts();
    let mut arrivals =
        SignalsInfo::<WithRawSiginfo>::new(signals.iter().map(|&signal| signal as i32))?;
    let set: SigSet = signals.iter().copied().collect();
    thread::Builder::new()
        .name(thread_name.into())
        .spawn(move || {
            // The parent may have left these signals blocked. Unblocking them in one thread is
            // enough to receive them.
            _ = set.thread_unblock();
            for arrival in arrivals.forever() {
                let is_ctrl_c =
                    arrival.si_signo == Signal::SIGINT as i32 && arrival.si_code == FROM_KERNEL;
                if !(is_ctrl_c && is_in_background) {
                    on_signal(arrival.si_signo);
                }
            }
        })?;
    Ok(())
}

/// Linux's `SI_KERNEL`: the terminal sent it, and not `kill`.
const FROM_KERNEL: i32 = 0x80;

/// A script's shell starts a background job with SIGINT ignored, so that a Ctrl-C meant for the
/// foreground spares it. Only Linux can be asked about that without `unsafe`.
fn ignores_interrupts() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (Signal::SIGINT as i32 - 1)) != 0)
}
