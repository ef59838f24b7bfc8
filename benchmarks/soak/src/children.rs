//! The children that the load attaches: well behaved, failing, panicking and hung.

use std::future::pending;
use std::panic;
use std::time::Duration;

use controls_core::{Child, Context, RestartPolicy, RunResult, permanent};
use fastrand::Rng;

pub(crate) const MOMENT: Duration = Duration::from_millis(2);

/// The payload of a panic that is part of the load.
struct Planted;

/// Any other panic ends the process, since the library might catch it and carry on.
pub(crate) fn silence_planted_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.payload().is::<Planted>() {
            print(info);
            std::process::exit(101);
        }
    }));
}

pub(crate) fn planted_panic() -> RunResult {
    panic::panic_any(Planted)
}

pub(crate) fn quick_restarts() -> RestartPolicy {
    RestartPolicy::on_failure().backoff(MOMENT, MOMENT * 4)
}

pub(crate) fn any(name: String, rng: &mut Rng) -> Child {
    match rng.u8(..10) {
        0..3 => doomed(name, rng),
        3 => hung(name),
        4 => Child::new(name, idle).on_stop(|_| pending()),
        5 => Child::every(name, MOMENT * 25, |_| async {
            Err("the job failed".into())
        }),
        6 => Child::new(name, |cx| {
            for _ in 0..3 {
                cx.spawn_background(pending::<()>());
            }
            idle(cx)
        }),
        7 => Child::new(name, |_| async { Ok(()) }),
        _ => Child::new(name, idle),
    }
}

/// Fails permanently within a few moments, unless it is stopped first.
pub(crate) fn doomed(name: String, rng: &mut Rng) -> Child {
    let twice = quick_restarts().max_restarts(2);
    match rng.u8(..6) {
        0 => Child::new(name, |_| async { Err(permanent("revoked")) }).restart(twice),
        1 => Child::new(name, |_| async { Err("refused".into()) }).restart(twice),
        2 => Child::new(name, |_| async { planted_panic() }).restart(twice),
        3 => Child::new(name, |cx| {
            cx.spawn(async { planted_panic() });
            idle(cx)
        }),
        4 => Child::every(name, MOMENT, |_| async { Err("the job failed".into()) }).restart(twice),
        _ => Child::new(name, idle)
            .status(|| Err("stuck".into()))
            .restart(twice.health_threshold(2, MOMENT)),
    }
}

/// Ignores its cancel, so it must be aborted.
pub(crate) fn hung(name: String) -> Child {
    Child::new(name, |_| pending())
}

async fn idle(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}
