use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_core::fsm::{Admission, Attempt, AttemptOutcome, Publisher, Verdict};
use controls_core::{Error, Instant, Runtime};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Writes that make a [`slow_publisher`] fail, or panic.
pub(crate) const FAILS: [u32; 2] = [100, 101];
pub(crate) const PANICS: u32 = 200;

pub(crate) fn at(seconds: u32) -> Instant {
    Instant::ORIGIN + SECOND * seconds
}

#[derive(Clone, Default)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub(crate) fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Takes a second over each write.
pub(crate) fn slow_publisher(runtime: &Runtime, capacity: usize) -> (Publisher<u32>, Log<u32>) {
    let written = Log::default();
    let (clock, log) = (runtime.clone(), written.clone());
    let writer = move |write: u32| {
        let (delay, log) = (clock.sleep(SECOND), log.clone());
        async move {
            delay.await;
            assert_ne!(write, PANICS, "the disk is on fire");
            if FAILS.contains(&write) {
                return Err(format!("no room for {write}").into());
            }
            log.push(write);
            Ok(())
        }
    };
    let publisher = Publisher::with_capacity(runtime, capacity, writer).unwrap();
    (publisher, written)
}

#[track_caller]
pub(crate) fn admitted(admission: &Admission) -> Attempt {
    match admission.try_admit() {
        Verdict::Admit(attempt) => attempt,
        other => panic!("not admitted: {other:?}"),
    }
}

pub(crate) fn is_paused(admission: &Admission) -> bool {
    matches!(admission.try_admit(), Verdict::Pause(_))
}

pub(crate) fn end(attempt: Attempt, outcome: AttemptOutcome) {
    drop(attempt.settle(outcome));
}

#[track_caller]
pub(crate) fn assert_refused<T>(built: Result<T, Error>, cause: &str) {
    let message = built.err().expect("the setting was accepted").to_string();
    assert!(message.contains(cause), "{message}");
}
