//! Small programs in ordinary tokio code, each with a shutdown bug and its mend. None knows of the
//! testkit, so the benchmarks run them under other tools too.

mod queues;
mod servers;
mod signalling;
mod spawning;
mod waiting;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_tokio::{Context, Controller, Outcome, RunResult, Service};

/// The stop comes within this time of the start.
pub(crate) const WINDOW: Duration = ms(100);

type Build = fn(&App);

pub(crate) const PROGRAMS: [(&str, Build); 18] = [
    ("a spawned write is not awaited", spawning::slow_write),
    (
        "a spawned write is assumed to be instant",
        spawning::instant_write,
    ),
    (
        "`spawn_blocking` work is not awaited",
        spawning::blocking_write,
    ),
    (
        "a dropped `JoinSet` aborts its writes",
        spawning::dropped_join_set,
    ),
    ("a spawned task unwraps a send", spawning::unwrapped_send),
    ("a queue is left unread", queues::unread_queue),
    ("a batch is not flushed", queues::unflushed_batch),
    ("a `select!` drops a job under way", queues::dropped_job),
    ("a `select!` drops a send", queues::dropped_send),
    ("a retry ignores the cancel", waiting::deaf_retry),
    ("a lock is held into a stop hook", waiting::held_lock),
    ("two locks are taken in both orders", waiting::lock_order),
    (
        "`notify_waiters` comes before the wait",
        signalling::lost_notification,
    ),
    (
        "a flush and a close wait for one cancel",
        signalling::flush_and_close,
    ),
    (
        "two children are assumed to stop in order",
        signalling::sibling_order,
    ),
    ("the database stops before axum", servers::stop_order),
    (
        "an axum handler answers before its write",
        servers::early_answer,
    ),
    (
        "an accept loop leaves its connections",
        servers::detached_connections,
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Version {
    Buggy,
    Mended,
}

pub(crate) struct App {
    pub(crate) controller: Controller,
    is_mended: bool,
    store: Store,
}

impl App {
    /// Starts a program on the current tokio runtime.
    pub(crate) fn start(build: Build, version: Version) -> Self {
        let app = Self {
            controller: Controller::new(controls_tokio::runtime()),
            is_mended: version == Version::Mended,
            store: Store::default(),
        };
        build(&app);
        app.controller.start().unwrap();
        app
    }

    /// What every program promises: a clean stop, with all that it has confirmed written.
    pub(crate) async fn check(&self, outcome: &Outcome) {
        // A client may have an answer still to read.
        tokio::time::sleep(ms(1)).await;
        assert!(outcome.is_clean(), "{outcome}");
        let records = self.store.0.lock().unwrap();
        let lost: Vec<_> = records.confirmed.difference(&records.written).collect();
        assert!(lost.is_empty(), "lost {lost:?}");
    }

    fn service<F>(&self, name: &'static str, run: impl FnOnce(Context, Store) -> F + Send + 'static)
    where
        F: Future<Output = RunResult> + Send + 'static,
    {
        let store = self.store.clone();
        self.controller
            .register(Service::once(name, move |cx| run(cx, store)))
            .unwrap();
    }

    /// Registers the store, which closes at its turn to stop.
    fn database(&self) {
        self.service("database", |cx, store| async move {
            cx.cancelled().await;
            store.close();
            Ok(())
        });
    }
}

#[derive(Clone, Default)]
struct Store(Arc<Mutex<Records>>);

#[derive(Default)]
struct Records {
    confirmed: BTreeSet<u32>,
    written: BTreeSet<u32>,
    is_closed: bool,
}

impl Store {
    fn confirm(&self, id: u32) {
        self.0.lock().unwrap().confirmed.insert(id);
    }

    /// A write after the close is lost.
    fn write_now(&self, id: u32) {
        let mut records = self.0.lock().unwrap();
        if !records.is_closed {
            records.written.insert(id);
        }
    }

    async fn write(&self, id: u32) {
        tokio::time::sleep(ms(3)).await;
        self.write_now(id);
    }

    fn close(&self) {
        self.0.lock().unwrap().is_closed = true;
    }
}

/// Orders that arrive every 20 ms.
#[derive(Default)]
struct Orders {
    last: u32,
}

impl Orders {
    /// `None` once the run is cancelled.
    async fn next(&mut self, cx: &Context) -> Option<u32> {
        tokio::select! {
            () = cx.cancelled() => None,
            () = tokio::time::sleep(ms(20)) => {
                self.last += 1;
                Some(self.last)
            }
        }
    }
}

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
