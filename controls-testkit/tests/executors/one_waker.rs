//! An executor may poll all its tasks with one waker.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{self, Wake, Waker};

use crate::support::*;

#[derive(Clone, Default)]
struct Flock {
    spawned: Arc<Mutex<Vec<Task>>>,
    woken: Arc<Flag>,
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Spawner for Flock {
    fn spawn(&self, task: Task) {
        self.spawned.lock().unwrap().push(task);
        self.woken.0.store(true, SeqCst);
    }
}

impl Clock for Flock {
    fn now(&self) -> Instant {
        Instant::ORIGIN
    }

    fn timer(&self, _: Instant) -> Pin<Box<dyn Timer>> {
        Box::pin(Never)
    }
}

/// Time stands still here, so only a wake can move anything on.
struct Never;

impl Future for Never {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> task::Poll<()> {
        task::Poll::Pending
    }
}

impl Timer for Never {
    fn reset(self: Pin<&mut Self>, _: Instant) {}
}

#[test]
fn a_run_that_ends_wakes_a_subtask_that_shares_its_waker() {
    let flock = Flock::default();
    let sup = started(&Runtime::new(flock.clone(), flock.clone()));
    let (fail, told_to_fail) = oneshot::channel::<()>();
    let run = |cx: Context| async move {
        cx.spawn(std::future::pending::<()>());
        Ok(told_to_fail.await?)
    };
    sup.attach(Child::once("a", run)).unwrap();

    let waker = Waker::from(flock.woken.clone());
    let mut tasks = Vec::new();
    let mut run_until_idle = || {
        while flock.woken.0.swap(false, SeqCst) {
            // Newest first, so that the subtask has had its turn when the run ends.
            tasks.splice(..0, std::mem::take(&mut *flock.spawned.lock().unwrap()));
            tasks.retain_mut(|task| {
                Pin::new(task)
                    .poll(&mut task::Context::from_waker(&waker))
                    .is_pending()
            });
        }
    };
    run_until_idle();
    drop(fail);
    run_until_idle();
    assert_eq!(sup.child("a").unwrap().state, ChildState::Failed);
}
