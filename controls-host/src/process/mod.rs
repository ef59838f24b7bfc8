//! Running a controller as the whole process.
//!
//! Users' code, a log subscriber included, can block any thread that calls it. So the thread that
//! reads signals and the one that enforces the exit deadline call no such code, and share only the
//! state in [`runs`].

mod exit;
mod runs;
mod signals;

use std::sync::Once;
use std::time::Duration;

use controls_core::{Controller, Outcome};
use futures_channel::oneshot;
use futures_lite::future::{or, pending};

use crate::{simulation, threads};
use runs::{RUNS, Registration};

/// Runs `controller` as the whole process, and gives the outcome for `main` to return.
///
/// - It installs handlers for SIGTERM and SIGINT (Ctrl-C on Windows), and then starts the
///   controller unless that has been done. The first signal begins the shutdown. A second one, or
///   one after `run` has returned, exits at once with 128 plus its number.
///   A repeat within 1 s counts as the same signal.
/// - It begins the shutdown when a service ends permanently before all were ready, and when every
///   service but the cleanups has ended.
/// - It gives `on_failure` callbacks what is left of the shutdown timeout to finish.
/// - It reports to systemd if the environment asks for that.
/// - Once the shutdown has begun, for whatever cause, **the process is gone within 1 s of the drain
///   delay plus the shutdown timeout, even if `run` has returned**. If it has to be ended, standard
///   error says what held it, and the exit code is 1, or 101 after a service's panic. A later `run`
///   lifts that deadline, and so does a clean stop that the program itself asked for.
///
/// ```
/// use controls_core::{BoxError, Controller, Outcome, Runtime, Service};
///
/// async fn serve(runtime: Runtime) -> Result<Outcome, BoxError> {
///     let app = Controller::new(runtime);
///     app.register(Service::new("worker", |cx| async move {
///         cx.cancelled().await;
///         Ok(())
///     }))?;
///     Ok(controls_host::run(app).await)
/// }
/// ```
///
/// # Cancel safety
///
/// Dropping the future drops `controller`, which begins the shutdown if it was the last handle.
/// Signals and the deadline then work as they do after `run` has returned.
///
/// # Panics
///
/// If the system refuses a thread or a signal handler.
pub async fn run(controller: Controller) -> Outcome {
    let settings = controller.settings();
    let budget = settings
        .drain_delay
        .saturating_add(settings.shutdown_timeout);
    if let Some(simulation) = simulation::current() {
        simulation.manage(&controller);
        return run_to_end(&controller, budget).await;
    }
    let registration = take_over_process(&controller, budget);
    #[cfg(target_os = "linux")]
    let reporting = crate::systemd::Reporting::begin(&controller, budget);

    if let Some(signal) = registration.earlier_signal {
        controller.stop_on_signal(signal);
    }
    let outcome = run_to_end(&controller, budget).await;

    #[cfg(target_os = "linux")]
    if let Some(reporting) = reporting {
        reporting.finished().await;
    }
    registration.returned(outcome.clone());
    crate::log::flush_at_exit();
    outcome
}

async fn run_to_end(controller: &Controller, budget: Duration) -> Outcome {
    controller.stop_when_pointless();
    // `start` fails only once a stop has begun, and then there is still an outcome to wait for.
    _ = controller.start();
    let (monitor, runtime) = (controller.monitor(), controller.runtime());
    monitor.stopping().await;
    let deadline = runtime.now() + budget;
    let outcome = controller.wait().await;
    or(monitor.delivered(), runtime.deadline(deadline)).await;
    outcome
}

/// Catches SIGTERM and SIGINT from now on, for a program that has work to do before [`run`].
///
/// Until then a signal ends the process on the spot, or is lost if the process is PID 1, as in a
/// container. After this call it is kept for `run`, which then starts nothing and runs the cleanups.
/// If `run` has not been called 8 s after the signal, or a second one comes, the process exits with
/// 128 plus its number.
///
/// ```no_run
/// controls_host::catch_signals(); // the first line of `main`
/// ```
///
/// # Panics
///
/// If the system refuses a thread or a signal handler.
pub fn catch_signals() {
    static PROCESS_THREADS: Once = Once::new();
    if simulation::current().is_some() {
        return;
    }
    PROCESS_THREADS.call_once(|| {
        threads::spawn("controls-exit", || match RUNS.wait_until_overdue() {
            Ok(run) => exit::overdue(run),
            Err(signal) => exit::now(128 + signal),
        });
        if let Err(error) = signals::listen(on_stop_signal) {
            panic!("cannot install the signal handlers: {error}");
        }
    });
}

fn take_over_process(controller: &Controller, budget: Duration) -> Registration {
    let (deliver, signalled) = oneshot::channel();
    let registration = RUNS.register(controller.monitor(), budget, deliver);

    catch_signals();

    let (id, monitor, weak) = (
        registration.id(),
        controller.monitor(),
        controller.downgrade(),
    );
    threads::spawn("controls-stop", move || {
        let stopping = async {
            monitor.stopping().await;
            None
        };
        let signal = futures_lite::future::block_on(or(stopping, async {
            match signalled.await {
                Ok(signal) => Some(signal),
                Err(oneshot::Canceled) => pending().await,
            }
        }));

        // The deadline is set first, since stopping logs, and a blocked subscriber could hold this
        // thread.
        RUNS.shutdown_began(id);
        if let Some((signal, controller)) = signal.zip(weak.upgrade()) {
            controller.stop_on_signal(signal);
        }
    });
    registration
}

fn on_stop_signal(signal: i32) {
    if !RUNS.accept_signal(signal) {
        exit::now(128 + signal);
    }
}
