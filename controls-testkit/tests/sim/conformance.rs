//! Each broken pair is `Sim` with one fault added.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{self, Poll, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use controls_testkit::conformance::{self, Rule};
use controls_testkit::{Clock, Instant, Runtime, Sim, Spawner, Task, Timer};
use futures::FutureExt;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    DropsTasks,
    PollsInsideSpawn,
    KeepsEndedTasks,
    NeedsItsOwnThread,
    TimeGoesBack,
    RoundsTimersDown,
    KeepsTheFirstWaker,
    IgnoresReset,
    OverflowsOnDistantTimers,
}

struct Faulty {
    fault: Fault,
    inner: Runtime,
    home: ThreadId,
    readings: AtomicU64,
}

fn faulty(sim: &Sim, fault: Fault) -> Runtime {
    let half = || Faulty {
        fault,
        inner: sim.runtime(),
        home: thread::current().id(),
        readings: AtomicU64::new(0),
    };
    Runtime::new(half(), half())
}

impl Spawner for Faulty {
    fn spawn(&self, mut task: Task) {
        match self.fault {
            Fault::DropsTasks => {}
            Fault::PollsInsideSpawn if (&mut task).now_or_never().is_some() => {}
            Fault::KeepsEndedTasks => self.inner.spawn(async move {
                (&mut task).await;
                pending().await
            }),
            Fault::NeedsItsOwnThread if thread::current().id() != self.home => panic!("no context"),
            _ => self.inner.spawn_task(task),
        }
    }
}

impl Clock for Faulty {
    fn now(&self) -> Instant {
        if self.fault == Fault::TimeGoesBack {
            return Instant::from_nanos(self.readings.fetch_add(1, Ordering::Relaxed) % 7);
        }
        self.inner.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        let nanos = at.as_nanos();
        let nanos = match self.fault {
            Fault::RoundsTimersDown => nanos - nanos % 1_000_000,
            Fault::OverflowsOnDistantTimers => nanos.checked_add(1).expect("overflow"),
            _ => nanos,
        };
        Box::pin(FaultyTimer {
            fault: self.fault,
            inner: self.inner.clock().timer(Instant::from_nanos(nanos)),
            first_waker: None,
        })
    }
}

struct FaultyTimer {
    fault: Fault,
    inner: Pin<Box<dyn Timer>>,
    first_waker: Option<Waker>,
}

impl Future for FaultyTimer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let waker = match this.fault {
            Fault::KeepsTheFirstWaker => this.first_waker.get_or_insert(cx.waker().clone()),
            _ => cx.waker(),
        };
        this.inner.poll_unpin(&mut task::Context::from_waker(waker))
    }
}

impl Timer for FaultyTimer {
    fn reset(mut self: Pin<&mut Self>, at: Instant) {
        if self.fault != Fault::IgnoresReset {
            self.inner.as_mut().reset(at);
        }
    }
}

#[test]
fn sim_conforms_under_many_seeds() {
    for seed in 0..20 {
        let sim = Sim::new(seed);
        assert_eq!(sim.block_on(conformance::run(&sim.runtime())), Ok(()));
        sim.assert_nothing_left();
    }
}

#[test]
fn a_broken_pair_is_told_which_rule_it_breaks() {
    for (fault, rule) in [
        (Fault::DropsTasks, Rule::TasksRun),
        (Fault::PollsInsideSpawn, Rule::SpawnDoesNotPoll),
        (Fault::NeedsItsOwnThread, Rule::WorksFromAnyThread),
        (Fault::TimeGoesBack, Rule::TimeIsMonotonic),
        (Fault::RoundsTimersDown, Rule::TimersFireOnTime),
        (Fault::IgnoresReset, Rule::TimersReset),
        (Fault::OverflowsOnDistantTimers, Rule::DistantTimersWait),
    ] {
        let sim = Sim::new(0);
        let result = sim.block_on(conformance::run(&faulty(&sim, fault)));
        let violation = result.unwrap_err();
        assert_eq!(violation.rule(), rule, "{fault:?}: {violation}");
        assert!(violation.to_string().starts_with(&rule.to_string()));
    }
}

#[test]
fn a_pair_that_would_hang_the_suite_is_reported() {
    for (fault, rule) in [
        (Fault::KeepsEndedTasks, Rule::EndedTasksAreDropped),
        (Fault::KeepsTheFirstWaker, Rule::TimersWakeTheLatestWaker),
    ] {
        let sim = Sim::new(0);
        let runtime = faulty(&sim, fault);
        let mut check = Box::pin(rule.check(&runtime, Duration::from_millis(50)));
        // `Sim::block_on` would report a deadlock instead of waiting for the watchdog's thread.
        let result = futures::executor::block_on(poll_fn(|cx| {
            let polled = check.poll_unpin(cx);
            sim.advance(Duration::MAX);
            polled
        }));
        assert_eq!(result.unwrap_err().rule(), rule);
    }
}

#[test]
fn a_supervisor_fails_its_rules_on_an_executor_that_drops_tasks() {
    for rule in [Rule::ChildrenRestart, Rule::ChildrenStop] {
        let sim = Sim::new(0);
        let result = sim.block_on(rule.check(&faulty(&sim, Fault::DropsTasks), Duration::MAX));
        assert_eq!(result.unwrap_err().rule(), rule);
    }
}
