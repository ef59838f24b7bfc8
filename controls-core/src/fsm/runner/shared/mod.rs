//! What a machine's runs and its handles share, and what outlasts a restart.

mod recording;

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
pub(super) use recording::BoxedJournal;
use recording::out_of_time;

pub(super) const ABORTED: &str = "the machine was aborted through its handle";

/// A count that one task at a time adds to.
#[derive(Default)]
pub(super) struct Tally(AtomicU64);

impl Tally {
    pub(super) fn add_one(&self) {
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
    pub(super) executed: Tally,
    pub(super) suppressed: Tally,
    recorded: Tally,
    pub(super) aborted: AtomicBool,
    pub(super) abort_requested: Event,
    books: Mutex<Books<M>>,
    /// A run has ended, or the machine has.
    settled: Event,
}

struct Books<M: Machine> {
    /// `None` while it is in use.
    journal: Option<Box<dyn BoxedJournal<M::Command>>>,
    /// That of the latest run.
    context: Option<Context>,
    is_running: bool,
    /// A stop is under way, with its deadline.
    is_stopping: bool,
    /// The journal has begun on what the last run left, and has not got to the end.
    is_recording: bool,
    /// For the stop hook to report.
    leftover_error: Option<MachineError>,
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
        journal: Option<Box<dyn BoxedJournal<M::Command>>>,
    ) -> Self {
        Self {
            name,
            has_journal: journal.is_some(),
            queue: Queue::new(settings.capacity),
            latest: Arc::new(Latest::new(settings.initial.clone())),
            settings,
            executed: Tally::default(),
            suppressed: Tally::default(),
            recorded: Tally::default(),
            aborted: AtomicBool::new(false),
            abort_requested: Event::new(),
            books: Mutex::new(Books {
                journal,
                context: None,
                is_running: false,
                is_stopping: false,
                is_recording: false,
                leftover_error: None,
                has_reported_unhandled: false,
                end: End::Aborted,
                later_errors: Vec::new(),
                exit: None,
            }),
            settled: Event::new(),
        }
    }

    pub(super) fn run_began(&self, cx: &Context) {
        let mut books = lock(&self.books);
        (books.is_running, books.is_stopping, books.is_recording) = (true, false, false);
        let former = (
            books.context.replace(cx.clone()),
            std::mem::replace(&mut books.end, End::Aborted),
            std::mem::take(&mut books.later_errors),
        );
        drop(books);
        drop(former);
        self.queue.open();
    }

    /// Returns the end, as the errors have changed it.
    pub(super) fn run_ended(
        &self,
        end: End,
        errors: impl IntoIterator<Item = MachineError>,
    ) -> End {
        lock(&self.books).end = end;
        errors.into_iter().for_each(|error| self.add_error(error));
        let mut books = lock(&self.books);
        books.is_running = false;
        let end = books.end.clone();
        books.has_reported_unhandled = matches!(end, End::Failed(MachineError::Unhandled(_)));
        drop(books);
        self.settled.notify(usize::MAX);
        end
    }

    /// An error spoils a good end, and is kept beside a bad one.
    fn add_error(&self, error: MachineError) {
        let mut books = lock(&self.books);
        match books.end {
            End::Returned => books.end = End::Failed(error),
            _ => books.later_errors.push(error),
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
        self.wait_for(|books| (!books.is_running).then_some(()))
            .await;
        self.finish();
        let exit = self.wait_for(|books| books.exit.clone()).await;
        let run_said_so = lock(&self.books).has_reported_unhandled;
        match exit.commands.dropped {
            dropped @ 1.. if !run_said_so => Err(MachineError::Unhandled(dropped).into()),
            _ => Ok(()),
        }
    }

    /// Drops the run under way at its next await, or ends a unit that is between runs.
    pub(super) fn abort(&self) {
        self.aborted.store(true, Ordering::Release);
        self.queue.close_permanently();
        self.abort_requested.notify(usize::MAX);
        let mut books = lock(&self.books);
        if books.is_running || books.exit.is_some() {
            return;
        }
        let (context, former) = (
            books.context.clone(),
            std::mem::replace(&mut books.end, End::Aborted),
        );
        drop(books);
        drop(former);
        match context {
            Some(cx) => cx.fail_unit(ABORTED),
            // A spawned machine is sure of its first run. Any other may wait long for it.
            None if self.settings.is_supervised => self.finish(),
            None => {}
        }
    }

    /// Makes the exit final. Only the first call counts.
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
        let mut books = lock(&self.books);
        let was_cut_off = books.is_recording || (self.has_journal && dropped > 0);
        if was_cut_off && matches!(books.end, End::Returned) {
            books.end = End::Failed(MachineError::Journal(out_of_time()));
        } else if dropped > 0
            && matches!(
                books.end,
                End::Returned | End::Failed(MachineError::Unhandled(_))
            )
        {
            books.end = End::Failed(MachineError::Unhandled(dropped));
        }
        let (end, later_errors) = (books.end.clone(), books.later_errors.clone());
        books.exit.get_or_insert_with(|| {
            Arc::new(Exit {
                state,
                end,
                later_errors,
                commands,
            })
        });
        let (journal, context) = (books.journal.take(), books.context.take());
        drop(books);
        self.settled.notify(usize::MAX);
        if let Some(cx) = context.filter(|_| dropped + interrupted > 0) {
            let counts = BoxError::from(format!("{dropped} dropped, {interrupted} interrupted"));
            let problem = Problem::new(Level::WARN, "commands were lost").unit(cx.path());
            problem.error(counts).log(cx.runtime());
        }
        drop((left, journal));
    }

    pub(super) async fn exit(&self) -> Exit<M::State> {
        let exit = self.wait_for(|books| books.exit.clone()).await;
        Exit {
            state: M::State::clone(&exit.state),
            end: exit.end.clone(),
            later_errors: exit.later_errors.clone(),
            commands: exit.commands,
        }
    }

    async fn wait_for<T>(&self, read: impl Fn(&mut Books<M>) -> Option<T>) -> T {
        wait_until(&self.settled, || read(&mut lock(&self.books))).await
    }
}
