//! Running a controller as the whole process.
//!
//! Users' code, a log subscriber included, can block any thread that calls it. So the thread that
//! reads signals and the one that keeps the last deadline call none, and share only [`runs`].

mod exit;
mod runs;
mod signals;

use std::sync::Once;
use std::time::Duration;

use controls_core::{Controller, Outcome};
use futures_channel::oneshot;
use futures_lite::future::{or, pending};

use crate::threads;
use runs::{RUNS, Registration};

/// Runs `controller` as the whole process, and gives the outcome for `main` to return.
///
/// - It installs handlers for SIGTERM and SIGINT (Ctrl-C on Windows), and then starts the
///   controller unless that has been done. The first signal begins the shutdown. A second one, or
///   one after `run` has returned, exits at once with 128 plus its number.
/// - It begins the shutdown when a service fails for good before all were ready, and when every
///   service has ended.
/// - It gives `on_failure` callbacks what is left of the shutdown timeout to finish.
/// - It reports to systemd if the environment asks for that.
/// - Once the shutdown has begun, for whatever cause, **the process is gone within 1 s of the drain
///   delay plus the shutdown timeout, even if `run` has returned**. If it has to be ended, standard
///   error says what held it, and the exit code is 1, or 101 after a service's panic. Only a later
///   `run` lifts that deadline. A program or a test that goes on after its controller has stopped
///   calls [`Controller::start`] and [`Controller::wait`] instead.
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
    let registration = take_over_process(&controller, budget);
    #[cfg(target_os = "linux")]
    let reporting = crate::systemd::Reporting::begin(&controller, budget);

    controller.stop_when_pointless();
    // It refuses only once a stop has begun, and then there is an outcome to wait for.
    _ = controller.start();
    let (monitor, runtime) = (controller.monitor(), controller.runtime());
    monitor.stopping().await;
    let deadline = runtime.now() + budget;
    let outcome = controller.wait().await;
    or(monitor.delivered(), runtime.sleep_until(deadline)).await;

    #[cfg(target_os = "linux")]
    if let Some(reporting) = reporting {
        reporting.finished().await;
    }
    registration.returned(outcome.clone());
    outcome
}

fn take_over_process(controller: &Controller, budget: Duration) -> Registration {
    let (deliver, signalled) = oneshot::channel();
    let registration = RUNS.register(controller.monitor(), budget, deliver);

    static PROCESS_THREADS: Once = Once::new();
    PROCESS_THREADS.call_once(|| {
        threads::spawn("controls-exit", || exit::overdue(RUNS.wait_until_overdue()));
        if let Err(error) = signals::listen(on_stop_signal) {
            panic!("cannot install the signal handlers: {error}");
        }
    });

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

        // The deadline comes first, since the stop logs and so may never return.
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
