//! What every scenario shares.

mod clerk;
mod machine;

use std::sync::{Arc, Mutex};
pub(crate) use std::time::Duration;

pub(crate) use clerk::{Books, Clerk};
pub(crate) use controls_testkit::fsm::*;
pub(crate) use controls_testkit::{
    BoxError, ChildState, Controller, RestartPolicy, RunResult, Runtime, Search, SharedError, Sim,
    StopReason, Supervisor,
};
pub(crate) use futures::FutureExt;
pub(crate) use machine::Order::{Cancellable, Do, Interruptible, Job, Quit, Raise};
pub(crate) use machine::{Act, Hands, Input, Mode, Order, Puppet, enter};
pub(crate) use machine::{Act::*, Mode::*};

/// A budget that no well-behaved machine uses up.
pub(crate) const AMPLE: Duration = ms(60_000);

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Boom(pub(crate) &'static str);

/// Panics without printing.
pub(crate) fn crash() -> ! {
    std::panic::resume_unwind(Box::new("crash"))
}

/// A list that the tasks of a scenario share.
#[derive(Clone, Default)]
pub(crate) struct Log<T = String>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Log<T> {
    pub(crate) fn push(&self, item: impl Into<T>) {
        self.0.lock().unwrap().push(item.into());
    }

    pub(crate) fn get(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// One simulation, and the log of its machine and journal.
pub(crate) struct World {
    pub(crate) sim: Sim,
    pub(crate) log: Log,
}

impl World {
    pub(crate) fn new() -> Self {
        let sim = Sim::recording(1).time_limit(ms(3_600_000));
        let log = Log::default();
        Self { sim, log }
    }

    /// Makes handlers whose completion hook does `hook`.
    pub(crate) fn hands_with(&self, hook: Act) -> impl Fn() -> Hands + Send + Sync + use<> {
        let (log, runtime) = (self.log.clone(), self.sim.runtime());
        move || Hands {
            log: log.clone(),
            runtime: runtime.clone(),
            hook,
        }
    }

    pub(crate) fn hands(&self) -> impl Fn() -> Hands + Send + Sync + use<> {
        self.hands_with(Note("hook"))
    }

    /// A runner whose journal takes 5 ms for a job. For `Do` it does the act, and so can fail.
    pub(crate) fn journalled(&self, mode: Mode) -> Runner<Puppet> {
        let (log, runtime) = (self.log.clone(), self.sim.runtime());
        runner(mode).journal(move |order: Order| {
            let (log, writing) = (log.clone(), runtime.sleep(ms(5)));
            async move {
                writing.await;
                match order {
                    Do(Fail(text)) => return Err(Boom(text).into()),
                    Do(Crash) => crash(),
                    Do(Hang) => std::future::pending().await,
                    order => log.push(format!("recorded {order:?}")),
                }
                RunResult::Ok(())
            }
        })
    }

    pub(crate) fn spawn_with(&self, runner: Runner<Puppet>, hook: Act) -> Spawned<Puppet> {
        let hands = self.hands_with(hook)();
        let machine = runner.spawn(&self.sim.runtime(), "puppet", hands).unwrap();
        self.sim.run_until_idle();
        machine
    }

    pub(crate) fn spawn(&self, runner: Runner<Puppet>) -> Spawned<Puppet> {
        self.spawn_with(runner, Note("hook"))
    }

    /// Runs a machine that these orders bring to its end.
    pub(crate) fn run<const N: usize>(
        &self,
        runner: Runner<Puppet>,
        orders: [Order; N],
    ) -> Exit<Mode> {
        let machine = self.spawn(runner);
        send(&machine, orders);
        self.exit(&machine)
    }

    /// Waits for the exit, whose counts must add up.
    #[track_caller]
    pub(crate) fn exit(&self, machine: &Handle<Puppet>) -> Exit<Mode> {
        let exit = self.sim.block_on(machine.completion());
        assert_adds_up(&exit.commands);
        exit
    }

    #[track_caller]
    pub(crate) fn stop(&self, machine: &Spawned<Puppet>, budget: Duration) -> Exit<Mode> {
        let exit = self.sim.block_on(machine.stop(budget));
        assert_adds_up(&exit.commands);
        exit
    }

    #[track_caller]
    pub(crate) fn assert_log(&self, expected: &[&str]) {
        assert_eq!(self.log.get(), expected);
    }
}

pub(crate) fn runner(mode: Mode) -> Runner<Puppet> {
    Runner::new(mode)
}

#[track_caller]
pub(crate) fn send<const N: usize>(machine: &Handle<Puppet>, orders: [Order; N]) {
    for order in orders {
        machine.try_send(order).expect("the queue takes it");
    }
}

#[track_caller]
pub(crate) fn assert_closed(machine: &Handle<Puppet>) {
    let refused = machine.try_send(Job(99));
    assert!(matches!(refused, Err(SendError::Closed(Job(99)))));
}

#[track_caller]
pub(crate) fn assert_adds_up(counts: &CommandCounts) {
    let ended = counts.executed + counts.recorded + counts.suppressed;
    let lost = counts.interrupted + counts.dropped;
    assert_eq!(counts.accepted, ended + lost, "{counts:?}");
}

/// The counts that are not zero, such as `"2 executed, 1 dropped"`.
pub(crate) fn fates<S>(exit: &Exit<S>) -> String {
    let counts = &exit.commands;
    let all = [
        (counts.executed, "executed"),
        (counts.recorded, "recorded"),
        (counts.suppressed, "suppressed"),
        (counts.interrupted, "interrupted"),
        (counts.dropped, "dropped"),
    ];
    let some = all.iter().filter(|(count, _)| *count > 0);
    let words: Vec<_> = some
        .map(|(count, fate)| format!("{count} {fate}"))
        .collect();
    words.join(", ")
}

/// Asserts that an exit's end matches a pattern, and that only `Returned` is a success.
macro_rules! assert_end {
    ($exit:expr, $($pattern:tt)+) => {{
        let exit = &$exit;
        assert!(matches!(&exit.end, $($pattern)+), "it ended as {:?}", exit.end);
        assert_eq!(exit.is_success(), matches!(exit.end, End::Returned));
    }};
}
pub(crate) use assert_end;
