pub(crate) use std::time::{Duration, SystemTime};

use std::sync::{Arc, Mutex};

pub(crate) use controls_core::*;
pub(crate) use controls_testkit::Sim;
use futures::future::BoxFuture;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const DAY: Duration = Duration::from_secs(86_400);

/// A time in UTC, such as "2027-01-01 02:30".
pub(crate) fn utc(text: &str) -> SystemTime {
    let time: jiff::Timestamp = format!("{text}Z").parse().unwrap();
    time.try_into().unwrap()
}

pub(crate) fn cron(expression: &str) -> Schedule {
    Schedule::cron(expression, "UTC").unwrap()
}

pub(crate) fn nightly() -> Schedule {
    cron("30 2 * * *")
}

/// A started supervisor, and the wall times at which jobs began.
pub(crate) struct World {
    pub(crate) sim: Sim,
    pub(crate) jobs: Supervisor,
    starts: Arc<Mutex<Vec<SystemTime>>>,
}

impl World {
    pub(crate) fn at(time: &str) -> Self {
        Self::on(Sim::new(1).wall_clock(utc(time)), Sim::runtime)
    }

    pub(crate) fn on(sim: Sim, runtime: impl FnOnce(&Sim) -> Runtime) -> Self {
        let jobs = Supervisor::new(runtime(&sim));
        jobs.start().unwrap();
        Self {
            sim,
            jobs,
            starts: Arc::default(),
        }
    }

    /// Each job takes `length`, and the first `failures` of them fail.
    pub(crate) fn job(
        &self,
        length: Duration,
        failures: usize,
    ) -> impl FnMut(Context) -> BoxFuture<'static, RunResult> + use<> {
        let (runtime, starts) = (self.sim.runtime(), self.starts.clone());
        move |_| {
            let mut starts = starts.lock().unwrap();
            starts.push(runtime.clock().wall_clock().unwrap());
            let (work, fails) = (runtime.sleep(length), starts.len() <= failures);
            Box::pin(async move {
                work.await;
                if fails { Err("no disk".into()) } else { Ok(()) }
            })
        }
    }

    pub(crate) fn attach(&self, child: Child) {
        self.jobs.attach(child).unwrap();
        self.sim.run_until_idle();
    }

    /// Attaches "a", whose jobs succeed at once.
    pub(crate) fn schedule(&self, schedule: Schedule) {
        self.attach(Child::scheduled("a", schedule, self.job(Duration::ZERO, 0)));
    }

    pub(crate) fn jump_to(&self, time: &str) {
        self.sim.set_wall_clock(utc(time));
        self.sim.run_until_idle();
    }

    pub(crate) fn status(&self) -> ChildStatus {
        self.jobs.child("a").unwrap()
    }

    pub(crate) fn take_starts(&self) -> Vec<SystemTime> {
        std::mem::take(&mut self.starts.lock().unwrap())
    }

    /// Checks the jobs that have begun since the last call.
    #[track_caller]
    pub(crate) fn assert_starts(&self, expected: &[&str]) {
        let show = |time| jiff::Timestamp::try_from(time).unwrap();
        let expected: Vec<_> = expected.iter().map(|time| show(utc(time))).collect();
        assert_eq!(
            self.take_starts().into_iter().map(show).collect::<Vec<_>>(),
            expected
        );
    }
}
