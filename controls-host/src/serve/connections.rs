//! The connections of one run of a server: their subtasks, their count and their failures.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use controls_core::handle::RunGuard;
use controls_core::support::{Problem, catch_future, wait_until};
use controls_core::{BoxError, CancelledError, Context, RunResult};
use event_listener::Event;
use tracing::Level;

/// The detail and the metrics change at most this often, since setting them takes shared locks.
const REPORT_EVERY: Duration = Duration::from_millis(100);

/// What a run has counted so far.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) open: usize,
    pub(crate) accepted: usize,
    pub(crate) errors: usize,
    pub(crate) accept_errors: usize,
    pub(crate) cut: usize,
    pub(crate) is_draining: bool,
    pub(crate) is_stopping: bool,
}

/// Only the run and its subtasks may hold this, since the run cannot end before it is dropped.
pub(super) struct Connections {
    pub(super) cx: Context,
    open: AtomicUsize,
    accepted: AtomicUsize,
    errors: AtomicUsize,
    accept_errors: AtomicUsize,
    /// How many connections, and how many HTTP/2 streams, were dropped unfinished.
    cut: [AtomicUsize; 2],
    changed: Event,
    /// Takes the number of those to the outcome, after the run's own future is gone.
    guard: Option<RunGuard>,
    #[cfg(feature = "metrics")]
    metrics: crate::metrics::ServerMetrics,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Connection,
    Stream,
}

impl Connections {
    pub(super) fn new(cx: Context) -> Arc<Self> {
        Arc::new(Self {
            open: AtomicUsize::new(0),
            accepted: AtomicUsize::new(0),
            errors: AtomicUsize::new(0),
            accept_errors: AtomicUsize::new(0),
            cut: Default::default(),
            changed: Event::new(),
            guard: cx.hold(),
            #[cfg(feature = "metrics")]
            metrics: crate::metrics::ServerMetrics::new(&cx),
            cx,
        })
    }

    pub(super) fn open(&self) -> usize {
        self.open.load(SeqCst)
    }

    pub(super) async fn fewer_than(&self, count: usize) {
        wait_until(&self.changed, || (self.open() < count).then_some(())).await;
    }

    pub(super) fn spawn_connection(
        self: &Arc<Self>,
        connection: impl Future<Output = RunResult> + Send + 'static,
    ) {
        self.open.fetch_add(1, SeqCst);
        self.accepted.fetch_add(1, SeqCst);
        self.changed.notify(usize::MAX);
        self.spawn(Kind::Connection, connection, (), |result| result);
    }

    /// `guard` is dropped when the stream has ended.
    pub(super) fn spawn_stream(
        self: &Arc<Self>,
        stream: impl Future<Output = ()> + Send + 'static,
        guard: impl Send + 'static,
    ) {
        self.spawn(Kind::Stream, stream, guard, Ok);
    }

    fn spawn<F>(
        self: &Arc<Self>,
        kind: Kind,
        work: F,
        guard: impl Send + 'static,
        result: fn(F::Output) -> RunResult,
    ) where
        F: Future<Output: Send> + Send + 'static,
    {
        let mut running = Running {
            connections: self.clone(),
            kind,
            has_ended: false,
        };
        // An async block would keep room for `work` several times over, and it is large.
        let work = Box::pin(work);
        self.cx.spawn(async move {
            running.end(catch_future(work).await.map(result));
            drop(guard);
        });
    }

    pub(super) fn failed(&self, level: Level, message: &'static str, error: BoxError) {
        self.errors.fetch_add(1, SeqCst);
        self.changed.notify(usize::MAX);
        self.log(Problem::new(level, message).error(error));
    }

    pub(super) fn accept_failed(&self, error: std::io::Error, is_first: bool) {
        self.accept_errors.fetch_add(1, SeqCst);
        self.changed.notify(usize::MAX);
        if is_first {
            self.log(
                Problem::new(Level::WARN, "cannot accept, and will keep trying")
                    .error(BoxError::from(error)),
            );
        }
    }

    pub(super) fn log(&self, problem: Problem) {
        problem.unit(self.cx.path()).log(self.cx.runtime());
    }

    fn totals(&self) -> Totals {
        Totals {
            open: self.open(),
            accepted: self.accepted.load(SeqCst),
            errors: self.errors.load(SeqCst),
            accept_errors: self.accept_errors.load(SeqCst),
            cut: self.cut[Kind::Connection as usize].load(SeqCst),
            is_draining: self.cx.is_draining(),
            is_stopping: self.cx.is_cancelled(),
        }
    }

    /// Keeps the unit's detail and the metrics up to date.
    pub(super) async fn keep_reporting<Never>(&self) -> Never {
        let mut shown = String::new();
        loop {
            let totals = self.totals();
            let detail = describe(totals);
            if detail != shown {
                self.cx.set_detail(detail.as_str());
                shown = detail;
            }
            #[cfg(feature = "metrics")]
            self.metrics.publish(totals);

            let next_phase = async {
                match totals {
                    Totals {
                        is_stopping: true, ..
                    } => std::future::pending().await,
                    Totals {
                        is_draining: true, ..
                    } => self.cx.cancelled().await,
                    _ => self.cx.draining().await,
                }
            };
            let next_count = async {
                let pause = self.cx.sleep(REPORT_EVERY);
                wait_until(&self.changed, || (self.totals() != totals).then_some(())).await;
                pause.await;
            };
            futures_lite::future::or(next_phase, next_count).await;
        }
    }
}

fn describe(totals: Totals) -> String {
    let open = counted(totals.open, "connection");
    let mut detail = match totals {
        Totals {
            is_stopping: true, ..
        } => format!("stopping, {open} left"),
        Totals {
            is_draining: true, ..
        } => format!("draining, {open}"),
        _ => open,
    };
    if totals.errors > 0 {
        detail += &format!(", {} failed", totals.errors);
    }
    detail
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Drop for Connections {
    fn drop(&mut self) {
        #[cfg(feature = "metrics")]
        self.metrics.publish(self.totals());
        let cut = match self.cut.each_mut().map(|count| *count.get_mut()) {
            [0, 0] => return,
            [connections, 0] => counted(connections, "connection"),
            [0, streams] => counted(streams, "HTTP/2 stream"),
            [connections, streams] => {
                format!(
                    "{} and {}",
                    counted(connections, "connection"),
                    counted(streams, "HTTP/2 stream")
                )
            }
        };
        if let Some(guard) = self.guard.take() {
            guard.fail(format!("the deadline cut off {cut}"));
        }
    }
}

/// Counts a subtask as ended or as cut off, whichever way it is dropped.
struct Running {
    connections: Arc<Connections>,
    kind: Kind,
    has_ended: bool,
}

impl Running {
    fn end(&mut self, result: Result<RunResult, controls_core::Panic>) {
        self.has_ended = true;
        match result {
            Ok(Ok(())) => {}
            Ok(Err(error))
                if self.connections.cx.is_cancelled() && CancelledError::is_behind(&*error) => {}
            Ok(Err(error)) => self
                .connections
                .failed(Level::WARN, "a connection failed", error),
            Err(panic) => self
                .connections
                .failed(Level::ERROR, "a handler panicked", panic.into()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let connections = &self.connections;
        if !self.has_ended {
            connections.cut[self.kind as usize].fetch_add(1, SeqCst);
        }
        if self.kind == Kind::Connection {
            connections.open.fetch_sub(1, SeqCst);
            connections.changed.notify(usize::MAX);
        }
    }
}
