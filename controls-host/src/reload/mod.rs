//! SIGHUP as a request to read the configuration again.

// Only Unix has the signal, and only on Linux is the progress reported to systemd.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod tracker;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::{fmt, io, thread};

use event_listener::EventListener;
use futures_lite::{FutureExt, Stream};
use tracing::Level;

use crate::log;
use tracker::TRACKER;

/// Subscribes to SIGHUP, which asks the process to read its configuration again.
///
/// Until the first call SIGHUP ends the process, as it does by default. From then on it is caught
/// for as long as the process lives. Subscribe before you first read the configuration, so that no
/// change falls between the two. On systems without the signal, no reload ever comes.
///
/// ```no_run
/// # fn apply_configuration() -> std::io::Result<()> { Ok(()) }
/// # async fn example() -> std::io::Result<()> {
/// let mut reloads = controls_host::reloads()?;
/// apply_configuration()?;
/// loop {
///     let reload = reloads.recv().await;
///     if let Err(error) = apply_configuration() {
///         reload.fail(error);
///     }
/// }
/// # }
/// ```
///
/// # Errors
///
/// If the system refuses a thread or the signal handler.
pub fn reloads() -> io::Result<Reloads> {
    // The subscription comes first, so that it gets the first signal that is caught.
    let reloads = Reloads {
        seen: TRACKER.subscribe(),
        is_busy: Arc::default(),
        listener: None,
    };
    #[cfg(unix)]
    catch_sighup()?;
    Ok(reloads)
}

#[cfg(unix)]
fn catch_sighup() -> io::Result<()> {
    use std::sync::Mutex;

    use controls_core::support::lock;

    static IS_CAUGHT: Mutex<bool> = Mutex::new(false);
    let mut is_caught = lock(&IS_CAUGHT);
    if !*is_caught {
        let hangup = [nix::sys::signal::Signal::SIGHUP];
        crate::signals::listen("controls-reload", &hangup, |_| TRACKER.signalled())?;
        *is_caught = true;
    }
    Ok(())
}

/// An endless stream of requests to reload, from [`reloads`].
///
/// Each subscriber gets every request, and has one [`Reload`] at a time: the next comes only once
/// the last has been dropped. However many signals arrive meanwhile, they give one more.
#[derive(Debug)]
#[must_use = "a reload fails if a subscriber does not take it"]
pub struct Reloads {
    /// The number of the last signal that this subscriber took, or that came before it subscribed.
    seen: u64,
    is_busy: Arc<AtomicBool>,
    listener: Option<EventListener>,
}

impl Reloads {
    /// Waits for the next request. It is cancel safe.
    pub async fn recv(&mut self) -> Reload {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Reload> {
        loop {
            let mut listener = self.listener.take().unwrap_or_else(|| TRACKER.changed());
            if let Some(reload) = self.try_recv() {
                return Poll::Ready(reload);
            }
            if listener.poll(cx).is_pending() {
                self.listener = Some(listener);
                return Poll::Pending;
            }
        }
    }

    fn try_recv(&mut self) -> Option<Reload> {
        if self.is_busy.load(Ordering::SeqCst) {
            return None;
        }
        self.seen = TRACKER.begin(self.seen)?;
        self.is_busy.store(true, Ordering::SeqCst);
        Some(Reload {
            signal: self.seen,
            is_busy: self.is_busy.clone(),
            failure: None,
        })
    }
}

impl Stream for Reloads {
    type Item = Reload;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Reload>> {
        self.get_mut().poll_recv(cx).map(Some)
    }
}

impl Drop for Reloads {
    fn drop(&mut self) {
        TRACKER.unsubscribe(self.seen);
    }
}

/// A reload that is under way until this is dropped.
///
/// Under [`run`](crate::run), systemd hears `READY=1` once every subscriber has dropped its own.
#[derive(Debug)]
#[must_use = "the reload counts as done when this is dropped"]
pub struct Reload {
    signal: u64,
    is_busy: Arc<AtomicBool>,
    failure: Option<String>,
}

impl Reload {
    /// Ends the reload as failed. `message` is logged, and stays in systemd's status line until the
    /// next request. Any local user can read that line, so leave secrets out.
    ///
    /// It is shown in its alternate format, in which an `anyhow::Error` or a
    /// [`SharedError`](controls_core::SharedError) includes its causes.
    pub fn fail(mut self, message: impl fmt::Display) {
        let message = self.failure.insert(format!("{message:#}"));
        let line = format!("the reload failed: {message}");
        drop(self);
        log::problem(Level::ERROR, line);
    }
}

impl Drop for Reload {
    fn drop(&mut self) {
        let panic = || thread::panicking().then(|| "it panicked".into());
        self.is_busy.store(false, Ordering::SeqCst);
        TRACKER.end(self.signal, self.failure.take().or_else(panic));
    }
}
