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
use std::time::Duration;

use controls_core::support::wait_until;
use event_listener::Event;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Level, Span, dispatcher};

use super::stderr;
use super::wait_budget::WaitBudget;
use crate::threads::block_for;

/// How long a thread waits for the subscriber in each second. Past that its lines are only queued.
const WAIT_PER_SECOND: Duration = Duration::from_millis(50);
/// The least that a wait is charged. A wait costs two thread switches however quick the subscriber
/// is, so only the first hundred lines of a burst are waited for.
const MIN_WAIT_COST: Duration = Duration::from_micros(500);
/// How long a thread waits, in each `FLUSH_PERIOD`, for the last lines of the trees that stop on it.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);
const FLUSH_PERIOD: Duration = Duration::from_secs(10);
/// A subscriber that takes this long over one line counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(50);
/// How many lines may be queued before further ones are dropped. Errors have twice the room.
const QUEUE_LIMIT: usize = 100_000;

type Call = Box<dyn FnOnce() + Send>;

static TOTAL_BACKLOG: Backlog = Backlog::new();
static DROPPED: AtomicUsize = AtomicUsize::new(0);

/// How many log calls have completed.
static COMPLETED: AtomicUsize = AtomicUsize::new(0);
/// The value of `COMPLETED` when the subscriber was last found blocked. While the two are equal it
/// is still blocked, and a flush does not wait.
static BLOCKED_AT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    static ROUTE: RefCell<Route> = const { RefCell::new(Route::NoHelper) };
    static FLUSHES: RefCell<WaitBudget> = RefCell::new(WaitBudget::new(FLUSH_TIMEOUT, FLUSH_PERIOD));
}

/// How a thread's log calls are made.
enum Route {
    NoHelper,
    Helper(Helper),
    /// This thread is a helper, so it makes its calls itself.
    Direct,
}

struct Helper {
    calls: Sender<Call>,
    backlog: Arc<Backlog>,
    waits: WaitBudget,
}

/// Counts the calls that are queued or running.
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
        let is_empty = || (self.calls.load(SeqCst) == 0).then_some(());
        block_for(timeout, wait_until(&self.emptied, is_empty));
    }
}

pub(super) fn submit(level: Level, call: Call) {
    let mut call = Some(call);
    _ = ROUTE.try_with(|route| {
        let Ok(mut route) = route.try_borrow_mut() else {
            return;
        };
        if let Route::NoHelper = *route {
            *route = Helper::spawn().map_or(Route::NoHelper, Route::Helper);
        }
        if let Route::Helper(helper) = &mut *route {
            call.take()
                .into_iter()
                .for_each(|call| helper.submit(level, call));
        }
    });
    // The call is made here if this thread is a helper, is exiting, or could not start a helper.
    call.into_iter().for_each(|call| call());
}

/// Logs a problem of the host's own. `level` is `WARN` or `ERROR`.
pub(crate) fn problem(level: Level, text: String) {
    submit(
        level,
        Box::new(move || {
            // The macros format their message only if a subscriber takes it, which shows whether
            // one did.
            let mut was_taken = false;
            let mut take = || {
                was_taken = true;
                &text
            };
            _ = catch_unwind(AssertUnwindSafe(|| match level {
                Level::ERROR => tracing::error!(target: "controls", "{}", take()),
                _ => tracing::warn!(target: "controls", "{}", take()),
            }));
            if !was_taken && (level == Level::ERROR || LevelFilter::current() == LevelFilter::OFF) {
                stderr::print(level, &text, submit);
            }
        }),
    );
}

pub(super) fn flush() {
    _ = FLUSHES.try_with(|flushes| {
        flushes
            .borrow_mut()
            .spend(Duration::ZERO, wait_unless_blocked)
    });
}

/// Flushes before the process exits. It needs no wait budget, since supervision has ended.
pub(crate) fn flush_at_exit() {
    TOTAL_BACKLOG.wait_until_empty(FLUSH_TIMEOUT);
}

fn wait_unless_blocked(mut left: Duration) {
    while !left.is_zero() && TOTAL_BACKLOG.calls.load(SeqCst) > 0 {
        let completed = COMPLETED.load(Relaxed);
        if completed == BLOCKED_AT.load(Relaxed) {
            return;
        }
        let step = left.min(BLOCKED_AFTER);
        TOTAL_BACKLOG.wait_until_empty(step);
        left -= step;
        if step == BLOCKED_AFTER
            && completed == COMPLETED.load(Relaxed)
            && TOTAL_BACKLOG.calls.load(SeqCst) > 0
        {
            BLOCKED_AT.store(completed, Relaxed);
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
                COMPLETED.fetch_add(1, Relaxed);
                own.remove();
                TOTAL_BACKLOG.remove();
            }
        };
        thread::Builder::new().name(name).spawn(serve).ok()?;
        Some(Self {
            calls,
            backlog,
            waits: WaitBudget::new(WAIT_PER_SECOND, Duration::from_secs(1)),
        })
    }

    fn submit(&mut self, level: Level, call: Call) {
        let limit = if level == Level::ERROR {
            2 * QUEUE_LIMIT
        } else {
            QUEUE_LIMIT
        };
        if TOTAL_BACKLOG.calls.load(Relaxed) >= limit {
            DROPPED.fetch_add(1, Relaxed);
            // The call may hold a user's error, whose drop can panic.
            _ = catch_unwind(AssertUnwindSafe(|| drop(call)));
            return;
        }
        let call = in_callers_context(call);
        TOTAL_BACKLOG.add();
        let was_idle = self.backlog.add();
        _ = self.calls.send(call);
        if was_idle {
            (self.waits).spend(MIN_WAIT_COST, |left| self.backlog.wait_until_empty(left));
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
    if TOTAL_BACKLOG.calls.load(Relaxed) < QUEUE_LIMIT / 2 && DROPPED.load(Relaxed) > 0 {
        let dropped = DROPPED.swap(0, Relaxed);
        problem(
            Level::WARN,
            format!("{dropped} log lines were dropped, since the subscriber fell behind"),
        );
    }
}
