//! The data that a machine's runs and handles share. It outlives restarts.

mod journal;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use event_listener::Event;
use tracing::Level;

use super::Settings;
use super::watch::Latest;
use crate::fsm::queue::Queue;
use crate::fsm::{CommandCounts, End, Exit, Machine, MachineError};
use crate::support::{Problem, lock, wait_until};
use crate::{BoxError, Context, Name, RunResult, StopReason};
pub(super) use journal::DynJournal;
use journal::journal_timeout_error;

pub(super) const ABORTED: &str = "the machine was aborted through its handle";

/// Only one task at a time increments this, so it needs no atomic read-modify-write.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub(super) fn increment(&self) {
        self.0.store(self.get() + 1, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) struct Shared<M: Machine> {
    pub(super) name: Name,
    pub(super) settings: Settings<M>,
    pub(super) has_journal: bool,
    pub(super) queue: Queue<M::Command>,
    pub(super) latest: Arc<Latest<M::State>>,
    pub(super) executed: Counter,
    pub(super) suppressed: Counter,
    recorded: Counter,
    pub(super) aborted: AtomicBool,
    pub(super) abort_requested: Event,
    lifecycle: Mutex<Lifecycle<M>>,
    /// Notified when a run ends, when recording ends, and when the exit is set.
    changed: Event,
}

/// The progress of the current run, and the result of the latest one.
struct Lifecycle<M: Machine> {
    /// `None` if there is no journal, or while a task is using it.
    journal: Option<Box<dyn DynJournal<M::Command>>>,
    /// The context of the latest run.
    context: Option<Context>,
    is_running: bool,
    /// A stop is under way, so its deadline limits the journal instead of `settle_timeout`.
    is_stopping: bool,
    /// The journal is recording the commands that the last run left in the queue.
    is_recording: bool,
    /// The error from that recording, kept for the stop hook to return.
    recording_error: Option<MachineError>,
    /// The latest run ended with [`MachineError::Unhandled`].
    has_reported_unhandled: bool,
    end: End,
    later_errors: Vec<MachineError>,
    exit: Option<Arc<Exit<Arc<M::State>>>>,
}

impl<M: Machine> Shared<M> {
    pub(super) fn new(
        name: Name,
        settings: Settings<M>,
        journal: Option<Box<dyn DynJournal<M::Command>>>,
    ) -> Self {
        Self {
            name,
            has_journal: journal.is_some(),
            queue: Queue::new(settings.capacity),
            latest: Arc::new(Latest::new(settings.initial.clone())),
            settings,
            executed: Counter::default(),
            suppressed: Counter::default(),
            recorded: Counter::default(),
            aborted: AtomicBool::new(false),
            abort_requested: Event::new(),
            lifecycle: Mutex::new(Lifecycle {
                journal,
                context: None,
                is_running: false,
                is_stopping: false,
                is_recording: false,
                recording_error: None,
                has_reported_unhandled: false,
                end: End::Aborted,
                later_errors: Vec::new(),
                exit: None,
            }),
            changed: Event::new(),
        }
    }

    pub(super) fn run_started(&self, cx: &Context) {
        let mut lifecycle = lock(&self.lifecycle);
        (
            lifecycle.is_running,
            lifecycle.is_stopping,
            lifecycle.is_recording,
        ) = (true, false, false);
        let previous = (
            lifecycle.context.replace(cx.clone()),
            std::mem::replace(&mut lifecycle.end, End::Aborted),
            std::mem::take(&mut lifecycle.later_errors),
        );
        drop(lifecycle);
        drop(previous);
        self.queue.open();
    }

    /// Stores how the run ended. Returns that, or a failure if `errors` turned it into one.
    pub(super) fn run_ended(
        &self,
        end: End,
        errors: impl IntoIterator<Item = MachineError>,
    ) -> End {
        lock(&self.lifecycle).end = end;
        errors.into_iter().for_each(|error| self.add_error(error));
        let mut lifecycle = lock(&self.lifecycle);
        lifecycle.is_running = false;
        let end = lifecycle.end.clone();
        lifecycle.has_reported_unhandled = matches!(end, End::Failed(MachineError::Unhandled(_)));
        drop(lifecycle);
        self.changed.notify(usize::MAX);
        end
    }

    /// Turns a successful end into a failure. After any other end, the error joins `later_errors`.
    fn add_error(&self, error: MachineError) {
        let mut lifecycle = lock(&self.lifecycle);
        match lifecycle.end {
            End::Returned => lifecycle.end = End::Failed(error),
            _ => lifecycle.later_errors.push(error),
        }
    }

    /// A run that terminates has failed if it leaves commands that no journal will take.
    pub(super) fn ensure_none_unhandled(&self) -> Result<(), MachineError> {
        match self.queue.len() as u64 {
            left @ 1.. if !self.has_journal => Err(MachineError::Unhandled(left)),
            _ => Ok(()),
        }
    }

    /// The stop hook of a machine with no journal: it reports the commands that no run will get.
    pub(super) async fn report_unhandled(&self, cx: &Context) -> RunResult {
        let may_run_again = [
            StopReason::Restart,
            StopReason::Unhealthy,
            StopReason::Dependency,
        ];
        if cx
            .stop_reason()
            .is_some_and(|reason| may_run_again.contains(&reason))
        {
            return Ok(());
        }
        self.queue.close_permanently();
        self.wait_for(|lifecycle| (!lifecycle.is_running).then_some(()))
            .await;
        self.finish();
        let exit = self.wait_for(|lifecycle| lifecycle.exit.clone()).await;
        let already_reported = lock(&self.lifecycle).has_reported_unhandled;
        match exit.commands.dropped {
            dropped @ 1.. if !already_reported => Err(MachineError::Unhandled(dropped).into()),
            _ => Ok(()),
        }
    }

    /// Drops the run under way at its next await, or ends a unit that is between runs.
    pub(super) fn abort(&self) {
        self.aborted.store(true, Ordering::Release);
        self.queue.close_permanently();
        self.abort_requested.notify(usize::MAX);
        let mut lifecycle = lock(&self.lifecycle);
        if lifecycle.is_running || lifecycle.exit.is_some() {
            return;
        }
        let (context, previous) = (
            lifecycle.context.clone(),
            std::mem::replace(&mut lifecycle.end, End::Aborted),
        );
        drop(lifecycle);
        drop(previous);
        match context {
            Some(cx) => cx.fail_unit(ABORTED),
            // A supervised machine's first run may be far off, so end it now. A spawned machine's
            // is about to start, and will see the abort.
            None if self.settings.is_supervised => self.finish(),
            None => {}
        }
    }

    /// Closes the queue and sets the exit. Later calls leave the exit unchanged.
    pub(super) fn finish(&self) {
        let (left, accepted) = self.queue.close_and_drain();
        let (executed, recorded, suppressed) = (
            self.executed.get(),
            self.recorded.get(),
            self.suppressed.get(),
        );
        let dropped = left.len() as u64;
        let interrupted = accepted.saturating_sub(executed + recorded + suppressed + dropped);
        let commands = CommandCounts {
            accepted,
            executed,
            recorded,
            suppressed,
            interrupted,
            dropped,
        };
        let state = self.latest.close();
        let mut lifecycle = lock(&self.lifecycle);
        let was_cut_off = lifecycle.is_recording || (self.has_journal && dropped > 0);
        if was_cut_off && matches!(lifecycle.end, End::Returned) {
            lifecycle.end = End::Failed(MachineError::Journal(journal_timeout_error()));
        } else if dropped > 0
            && matches!(
                lifecycle.end,
                End::Returned | End::Failed(MachineError::Unhandled(_))
            )
        {
            lifecycle.end = End::Failed(MachineError::Unhandled(dropped));
        }
        let (end, later_errors) = (lifecycle.end.clone(), lifecycle.later_errors.clone());
        lifecycle.exit.get_or_insert_with(|| {
            Arc::new(Exit {
                state,
                end,
                later_errors,
                commands,
            })
        });
        let (journal, context) = (lifecycle.journal.take(), lifecycle.context.take());
        drop(lifecycle);
        self.changed.notify(usize::MAX);
        if let Some(cx) = context.filter(|_| dropped + interrupted > 0) {
            let counts = BoxError::from(format!("{dropped} dropped, {interrupted} interrupted"));
            let problem = Problem::new(Level::WARN, "commands were lost").unit(cx.path());
            problem.error(counts).log(cx.runtime());
        }
        drop((left, journal));
    }

    pub(super) async fn exit(&self) -> Exit<M::State> {
        let exit = self.wait_for(|lifecycle| lifecycle.exit.clone()).await;
        Exit {
            state: M::State::clone(&exit.state),
            end: exit.end.clone(),
            later_errors: exit.later_errors.clone(),
            commands: exit.commands,
        }
    }

    async fn wait_for<T>(&self, read: impl Fn(&mut Lifecycle<M>) -> Option<T>) -> T {
        wait_until(&self.changed, || read(&mut lock(&self.lifecycle))).await
    }
}
