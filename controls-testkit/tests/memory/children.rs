//! The allocations of a child's life, on an executor that makes none of its own.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task;
use std::time::Duration;

use controls_core::{Child, Context, RestartPolicy, RunResult, Runtime, Spawner, Supervisor, Task};
use controls_core::{Clock, Instant, Timer};
use stats_alloc::Region;

use crate::{ALLOCATOR, held};

const CHILDREN: usize = 10_000;

#[derive(Clone)]
struct Tasks(Arc<Mutex<Vec<Task>>>);

impl Spawner for Tasks {
    fn spawn(&self, task: Task) {
        self.0.lock().unwrap().push(task);
    }
}

struct NoTimers;

impl Clock for NoTimers {
    fn now(&self) -> Instant {
        Instant::ORIGIN
    }

    fn timer(&self, _: Instant) -> Pin<Box<dyn Timer>> {
        panic!("neither an idle child nor a zero backoff needs a timer")
    }
}

struct Fixture {
    tasks: Tasks,
    supervisor: Supervisor,
    /// Made ahead, so that they are not counted.
    names: Vec<String>,
}

impl Fixture {
    fn new() -> Self {
        let tasks = Tasks(Arc::new(Mutex::new(Vec::with_capacity(CHILDREN))));
        let supervisor = Supervisor::new(Runtime::new(tasks.clone(), NoTimers));
        supervisor.start().unwrap();
        Self {
            tasks,
            supervisor,
            names: (0..CHILDREN).map(|n| format!("child-{n}")).collect(),
        }
    }

    fn attach<F: Future<Output = RunResult> + Send + 'static>(
        &self,
        name: &str,
        run: impl Fn(Context) -> F + Send + 'static,
    ) {
        let policy = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
        self.supervisor
            .attach(Child::new(name, run).restart(policy))
            .unwrap();
    }

    fn attach_idle_children(&self) {
        for name in &self.names {
            self.attach(name, |cx| async move {
                cx.cancelled().await;
                Ok(())
            });
        }
        self.poll_all();
    }

    fn poll_all(&self) {
        let cx = &mut task::Context::from_waker(futures::task::noop_waker_ref());
        self.tasks
            .0
            .lock()
            .unwrap()
            .retain_mut(|task| Pin::new(task).poll(cx).is_pending());
    }
}

fn an_idle_child_is_two_allocations_and_a_detach_keeps_nothing() {
    let fixture = Fixture::new();
    let heap = Region::new(ALLOCATOR);
    fixture.attach_idle_children();
    // The table adds two allocations for each 64 children.
    let (allocations, bytes) = (heap.change().allocations, held(&heap) / CHILDREN);
    assert!(
        allocations < CHILDREN * 205 / 100,
        "{allocations} allocations"
    );
    assert!(bytes <= 300, "{bytes} bytes a child");

    let idle = Region::new(ALLOCATOR);
    fixture.poll_all();
    assert_eq!(idle.change().allocations, 0);

    for name in &fixture.names {
        drop(fixture.supervisor.detach(name, Duration::MAX));
    }
    fixture.poll_all();
    assert!(held(&heap) < 2048, "{} bytes are held", held(&heap));
}

fn a_restart_allocates_nothing_but_the_error() {
    let fixture = Fixture::new();
    // This error has no size, so its box is no allocation.
    fixture.attach("a", |_| async { Err(std::fmt::Error.into()) });
    fixture.poll_all();
    let heap = Region::new(ALLOCATOR);
    (0..100).for_each(|_| fixture.poll_all());
    assert_eq!(heap.change().allocations, 0);
    assert!(fixture.supervisor.child("a").unwrap().restarts > 100);
    drop(fixture.supervisor.detach("a", Duration::MAX));
    fixture.poll_all();
}

pub(crate) fn check() {
    an_idle_child_is_two_allocations_and_a_detach_keeps_nothing();
    a_restart_allocates_nothing_but_the_error();
}
