//! The helper threads that make log calls.
//!
//! Each thread that logs gets a helper of its own, which ends with it. So the helper can have the
//! same name, and a test harness captures its output for the same test.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use event_listener::{Event, Listener};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Level, Span, dispatcher};

use super::allowance::Allowance;

/// How long a thread waits for the subscriber in each second. Past that its lines are only queued.
const WAIT_PER_SECOND: Duration = Duration::from_millis(50);
/// What each wait counts for at least. A wait costs two thread switches however quick the
/// subscriber is, so only the first hundred lines of a burst are waited for.
const LEAST_WAIT: Duration = Duration::from_micros(500);
/// How long a thread waits, in each `FLUSH_PERIOD`, for the last lines of the trees that stop on it.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);
const FLUSH_PERIOD: Duration = Duration::from_secs(10);
/// A subscriber that takes this long over one line counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(50);
/// How many lines may be queued before further ones are dropped. Errors have twice the room.
const QUEUE_LIMIT: usize = 100_000;

type Call = Box<dyn FnOnce() + Send>;

static ALL: Backlog = Backlog::new();
static DROPPED: AtomicUsize = AtomicUsize::new(0);

/// How many calls have been made, and how many had been when the subscriber was last seen blocked.
static MADE: AtomicUsize = AtomicUsize::new(0);
static BLOCKED_AT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    static ROUTE: RefCell<Route> = const { RefCell::new(Route::Unused) };
    static FLUSHES: RefCell<Allowance> = RefCell::new(Allowance::new(FLUSH_TIMEOUT, FLUSH_PERIOD));
}

enum Route {
    Unused,
    Through(Helper),
    /// This thread is a helper.
    Direct,
}

struct Helper {
    calls: Sender<Call>,
    backlog: Arc<Backlog>,
    waits: Allowance,
}

/// Counts the calls that have not been made yet.
struct Backlog {
    calls: AtomicUsize,
    emptied: Event,
}

impl Backlog {
    const fn new() -> Self {
        Self {
            calls: AtomicUsize::new(0),
            emptied: Event::new(),
        }
    }

    /// Returns whether it was empty.
    fn add(&self) -> bool {
        self.calls.fetch_add(1, SeqCst) == 0
    }

    fn remove(&self) {
        if self.calls.fetch_sub(1, SeqCst) == 1 {
            self.emptied.notify(usize::MAX);
        }
    }

    fn wait_until_empty(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        loop {
            let emptied = self.emptied.listen();
            if self.calls.load(SeqCst) == 0 || emptied.wait_deadline(deadline).is_none() {
                return;
            }
        }
    }
}

pub(super) fn submit(level: Level, call: Call) {
    let mut call = Some(call);
    _ = ROUTE.try_with(|route| {
        let Ok(mut route) = route.try_borrow_mut() else {
            return;
        };
        if let Route::Unused = *route {
            *route = Helper::spawn().map_or(Route::Unused, Route::Through);
        }
        if let Route::Through(helper) = &mut *route {
            call.take()
                .into_iter()
                .for_each(|call| helper.submit(level, call));
        }
    });
    // This is a helper, or a thread that is ending, or the system has refused a helper.
    call.into_iter().for_each(|call| call());
}

pub(super) fn flush() {
    _ = FLUSHES.try_with(|flushes| {
        flushes
            .borrow_mut()
            .spend(Duration::ZERO, wait_while_written)
    });
}

/// The last flush, which no decision waits for.
pub(crate) fn flush_at_exit() {
    ALL.wait_until_empty(FLUSH_TIMEOUT);
}

fn wait_while_written(mut left: Duration) {
    while !left.is_zero() && ALL.calls.load(SeqCst) > 0 {
        let made = MADE.load(Relaxed);
        if made == BLOCKED_AT.load(Relaxed) {
            return;
        }
        let step = left.min(BLOCKED_AFTER);
        ALL.wait_until_empty(step);
        left -= step;
        if step == BLOCKED_AFTER && made == MADE.load(Relaxed) && ALL.calls.load(SeqCst) > 0 {
            BLOCKED_AT.store(made, Relaxed);
        }
    }
}

impl Helper {
    fn spawn() -> Option<Self> {
        let (calls, queue) = mpsc::channel::<Call>();
        let backlog = Arc::new(Backlog::new());
        let own = backlog.clone();
        let name = thread::current()
            .name()
            .unwrap_or("controls-log")
            .to_owned();
        let serve = move || {
            ROUTE.set(Route::Direct);
            for call in queue {
                _ = catch_unwind(AssertUnwindSafe(call));
                report_dropped();
                MADE.fetch_add(1, Relaxed);
                own.remove();
                ALL.remove();
            }
        };
        thread::Builder::new().name(name).spawn(serve).ok()?;
        Some(Self {
            calls,
            backlog,
            waits: Allowance::new(WAIT_PER_SECOND, Duration::from_secs(1)),
        })
    }

    fn submit(&mut self, level: Level, call: Call) {
        let limit = if level == Level::ERROR {
            2 * QUEUE_LIMIT
        } else {
            QUEUE_LIMIT
        };
        if ALL.calls.load(Relaxed) >= limit {
            DROPPED.fetch_add(1, Relaxed);
            // It may hold a user's error.
            _ = catch_unwind(AssertUnwindSafe(|| drop(call)));
            return;
        }
        let call = in_callers_context(call);
        ALL.add();
        let was_idle = self.backlog.add();
        _ = self.calls.send(call);
        if was_idle {
            (self.waits).spend(LEAST_WAIT, |left| self.backlog.wait_until_empty(left));
        }
    }
}

/// Carries over the caller's subscriber, which may be set for its thread only, and its span.
fn in_callers_context(call: Call) -> Call {
    let dispatch = dispatcher::get_default(Dispatch::clone);
    // Setting any default, even this one, would stop tracing from passing events to `log`.
    if dispatch.is::<NoSubscriber>() {
        return call;
    }
    let span = catch_unwind(Span::current).unwrap_or_else(|_| Span::none());
    Box::new(move || dispatcher::with_default(&dispatch, move || span.in_scope(call)))
}

fn report_dropped() {
    if ALL.calls.load(Relaxed) < QUEUE_LIMIT / 2 && DROPPED.load(Relaxed) > 0 {
        let dropped = DROPPED.swap(0, Relaxed);
        super::problem(
            Level::WARN,
            format!("{dropped} log lines were dropped, since the subscriber fell behind"),
        );
    }
}
