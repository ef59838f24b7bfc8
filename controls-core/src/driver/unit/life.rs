//! A unit's task, with the restart loop inside it: it asks the machine what to do, and does it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, ready};
use std::time::Duration;

use super::work::Body;
use super::{Cell, Context, Probing};
use crate::driver::BoxFuture;
use crate::driver::catch::catch;
use crate::driver::log::RunSpan;
use crate::driver::runtime::{Alarm, TIME_SLICE, yield_now};
use crate::machines::{Next, RunEnd};
use crate::policy::Role;
use crate::values::{BoxError, Instant, RunResult};

/// How many decisions a task may take in one poll before it lets others run.
const DECISIONS_IN_A_TURN: u32 = 16;
/// After a poll this short, an executor looks at its timers soon enough by itself.
const SHORT_POLL: Duration = Duration::from_micros(16);

type Hook = Box<dyn FnMut(Context) -> BoxFuture<RunResult> + Send>;
type Predicate = Box<dyn FnMut(&BoxError) -> bool + Send>;

pub(in crate::driver) struct Life {
    /// `None` before the launch and after the exit.
    cell: Option<Arc<Cell>>,
    progress: Progress,
}

pub(super) struct Progress {
    pub(super) stage: Stage,
    pub(super) run: Run,
    pub(super) role: Role,
    pub(super) on_ok: OnOk,
    /// There is a hook, and there has been a run since it last ran.
    pub(super) hook_owed: bool,
    /// Something was dropped unfinished, and the machine has not been told.
    pub(super) aborted: bool,
    /// The run may have links left, or the machine still takes it to have some.
    pub(super) is_held: bool,
    seen_cancel: bool,
    pub(super) extras: Option<Box<Extras>>,
}

/// What follows when the closure's future returns `Ok`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnOk {
    RunEnds,
    IsSetUp,
    NextJob,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// A scope is open: a run or a hook is under way.
    Open,
    /// The machine has the next word.
    Deciding,
    /// Like `Deciding`, after a wait for the owner's word that may have been no wait at all.
    Waited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Run {
    Due,
    UnderWay,
    /// A periodic unit waits for its next turn.
    BetweenJobs,
    /// A setup has returned `Ok`, and its context lasts until the service is stopped.
    SetUp,
    /// The future has been dropped, and what that means for its subtasks is not known yet.
    Returned,
    /// It has ended cleanly, and its subtasks are awaited.
    Finishing,
    Over,
}

/// What most units never have.
#[derive(Default)]
pub(in crate::driver) struct Extras {
    pub(super) on_stop: Vec<Hook>,
    /// How many of those have been started for the stop under way.
    pub(super) hooks_started: usize,
    /// How many of them run for a unit that never did.
    pub(super) hooks_without_run: usize,
    pub(in crate::driver) valid_error: Option<Predicate>,
    pub(in crate::driver) probing: Option<Box<Probing>>,
    pub(super) hook: Option<BoxFuture<RunResult>>,
    pub(super) span: Option<RunSpan>,
    alarm: Alarm,
    /// A run's end that had to wait past the end of a poll.
    end: Option<RunEnd>,
}

impl Extras {
    pub(in crate::driver) fn add_hook(&mut self, hook: Hook) {
        self.on_stop.push(hook);
    }
}

impl Life {
    #[inline]
    pub(super) fn new(role: Role, on_ok: OnOk) -> Self {
        Self {
            cell: None,
            progress: Progress {
                stage: Stage::Deciding,
                run: Run::Over,
                role,
                on_ok,
                hook_owed: false,
                aborted: false,
                is_held: false,
                seen_cancel: false,
                extras: None,
            },
        }
    }

    pub(in crate::driver) fn extras(&mut self) -> &mut Extras {
        self.progress.extras.get_or_insert_default()
    }

    pub(in crate::driver) fn mark_as_setup(&mut self) {
        self.progress.on_ok = OnOk::IsSetUp;
    }

    /// For cleanup of something that exists whether or not the unit ever runs.
    pub(in crate::driver) fn owe_hooks(&mut self, hooks: usize) {
        self.progress.hook_owed = true;
        self.extras().hooks_without_run = hooks;
    }

    /// Unless the machine has counted the first run as begun, the task asks before it runs.
    pub(super) fn bind(&mut self, cell: Arc<Cell>, has_begun: bool) {
        self.cell = Some(cell);
        if has_begun {
            (self.progress.stage, self.progress.run) = (Stage::Open, Run::Due);
        }
    }

    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.progress.role == Role::Child {
            "child"
        } else {
            "service"
        };
        write!(
            f,
            "{role} {:?}",
            self.cell.as_ref().map_or("", |cell| &cell.name)
        )
    }

    fn turn<'a>(&'a mut self, body: Pin<&'a mut dyn Body>) -> Option<Turn<'a>> {
        let cell = self.cell.as_ref()?;
        let end = self
            .progress
            .extras
            .as_mut()
            .and_then(|extras| extras.end.take());
        Some(Turn {
            cell,
            progress: &mut self.progress,
            body,
            end,
        })
    }

    pub(super) fn poll(
        &mut self,
        mut body: Pin<&mut dyn Body>,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        let Some(mut turn) = self.turn(body.as_mut()) else {
            return Poll::Ready(());
        };
        turn.cell.being_polled.store(true, Ordering::Relaxed);
        // Most units exit in the poll that sees their cancel, and need no waker for that.
        let last_poll =
            turn.cell.order().for_good && !std::mem::replace(&mut turn.progress.seen_cancel, true);
        let has_exited = last_poll && turn.poll(cx).is_ready() || {
            turn.cell.register_task(cx.waker());
            turn.poll(cx).is_ready()
        };
        if !has_exited {
            turn.cell.being_polled.store(false, Ordering::Relaxed);
            if let Some(end) = turn.end {
                self.extras().end = Some(end);
            }
            return Poll::Pending;
        }
        turn.exit();
        self.cell = None;
        Poll::Ready(())
    }

    /// A task that has not exited is being dropped by its executor, and says so.
    pub(super) fn dropped(&mut self, mut body: Pin<&mut dyn Body>) {
        if let Some(mut turn) = self.turn(body.as_mut()) {
            turn.cell.node.lock().has_lost_executor = true;
            turn.abort();
            turn.progress.aborted = true;
            turn.cell.close();
            turn.exit();
        }
    }
}

/// One poll of a unit's task.
pub(super) struct Turn<'a> {
    pub(super) cell: &'a Arc<Cell>,
    pub(super) progress: &'a mut Progress,
    pub(super) body: Pin<&'a mut dyn Body>,
    /// The end of the last run, until the machine has been told.
    pub(super) end: Option<RunEnd>,
}

impl Turn<'_> {
    /// Ready once the unit is to exit.
    fn poll(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let (mut decisions, mut first_decision, mut spent) = (0, None, Duration::ZERO);
        loop {
            ready!(self.poll_scope(cx));
            let order = self.cell.order();
            if order.cancel.is_some() && self.progress.hook_owed {
                self.cell.open(self.cell.scope().0.late_hook());
                (self.progress.stage, self.progress.run) = (Stage::Open, Run::Finishing);
                continue;
            }
            let is_held = self.progress.is_held && self.report_holders();
            if is_held && (order.cancel.is_some() || self.end.is_some()) {
                return Poll::Pending;
            }
            if order.for_good {
                return Poll::Ready(());
            }
            // Yielding before the question means that no run starts after a stop in between.
            if decisions == DECISIONS_IN_A_TURN && spent < SHORT_POLL {
                return yield_now(cx);
            } else if decisions == DECISIONS_IN_A_TURN
                || spent >= TIME_SLICE
                || self.progress.stage == Stage::Waited
            {
                self.progress.stage = Stage::Deciding;
                self.cell.node.runtime.clock().yield_now(cx.waker());
                return Poll::Pending;
            }
            decisions += 1;

            let has_run = self.end.is_some();
            let (next, now) = self.ask(order.cancel.is_some(), is_held);
            spent = now - *first_decision.get_or_insert(now);
            if let Some(extras) = self
                .progress
                .extras
                .as_mut()
                .filter(|_| !matches!(next, Next::Sleep(_)))
            {
                extras.alarm.clear();
            }
            match next {
                Next::Run => (self.progress.stage, self.progress.run) = (Stage::Open, Run::Due),
                Next::Sleep(until) => {
                    let alarm = &mut self.progress.extras.get_or_insert_default().alarm;
                    ready!(alarm.poll_guarded(self.cell.node.runtime.clock(), until, cx));
                }
                Next::Wait => {
                    if has_run {
                        self.progress.stage = Stage::Waited;
                    }
                    return Poll::Pending;
                }
                Next::Release if !self.progress.hook_owed && !is_held => return Poll::Ready(()),
                Next::Release => {
                    self.drop_closure();
                    self.cell
                        .node
                        .report(|roster, now| roster.awaits_hook(self.cell.id, now));
                }
                Next::Stop => {}
            }
        }
    }

    /// Also returns when the machine answered.
    #[inline]
    fn ask(&mut self, has_wound_down: bool, is_held: bool) -> (Next, Instant) {
        let (id, end, aborted) = (self.cell.id, self.end.take(), self.progress.aborted);
        let is_released = std::mem::replace(&mut self.progress.is_held, is_held) && !is_held;
        let (next, displaced, now) = self.cell.node.report(|roster, now| {
            if is_released {
                roster.released(id, now);
            }
            let (next, displaced) = end.map(|end| roster.run_ended(id, end, now)).unzip();
            let next = match next {
                _ if has_wound_down => roster.wound_down(id, aborted, now),
                Some(next) => next,
                None => roster.next(id, now),
            };
            (next, displaced.flatten(), now)
        });
        if let Some(displaced) = displaced {
            self.cell.node.runtime.discard(displaced);
        }
        self.progress.aborted &= next == Next::Stop;
        (next, now)
    }

    /// Runs a destructor of the user's, and keeps its panic as a stop error.
    #[inline]
    pub(super) fn clean_up(&mut self, destructor: impl FnOnce(&mut Self)) {
        if let Err(panic) = catch(|| destructor(self)) {
            self.cell.cleanup_failed(panic);
        }
    }

    fn drop_closure(&mut self) {
        self.clean_up(|turn| turn.body.as_mut().drop_closure());
        if let Some(extras) = &mut self.progress.extras {
            let (predicate, probing) = (extras.valid_error.take(), extras.probing.take());
            self.clean_up(|_| drop(predicate));
            self.clean_up(|_| drop(probing));
        }
    }

    fn exit(mut self) {
        self.drop_closure();
        if let Some(mut extras) = self.progress.extras.take() {
            // One at a time, since a second panic during the first one's unwinding would abort.
            for hook in std::mem::take(&mut extras.on_stop) {
                self.clean_up(|_| drop(hook));
            }
            self.clean_up(|_| drop(extras));
        }
        let (id, aborted) = (self.cell.id, self.progress.aborted);
        self.cell
            .node
            .report(|roster, now| roster.exited(id, self.end, aborted, now));
    }
}
