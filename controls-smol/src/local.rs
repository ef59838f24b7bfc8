//! Work that is not `Send`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use controls_core::support::{LocalRun, local_channel};
use controls_core::{Context, RunResult};
use smol::LocalExecutor;
use smol::channel::{self, Sender};

/// Turns a closure that is not `Send`, such as one that holds an `Rc`, into one for a service or a
/// child. It runs on `executor`, which must go on running until the unit has stopped. Its runs are
/// restarted, aborted and reported like any others.
///
/// ```
/// use controls_smol::{Child, Supervisor, local};
/// use std::{cell::Cell, rc::Rc};
///
/// let (executor, runs) = (smol::LocalExecutor::new(), Rc::new(Cell::new(0)));
/// let count = local(&executor, move |_| {
///     runs.set(runs.get() + 1);
///     async { Ok(()) }
/// });
/// let workers = Supervisor::new(controls_smol::runtime());
/// workers.attach(Child::new("count", count))?;
/// workers.start()?;
/// smol::block_on(executor.run(workers.unit_ended("count")))?;
/// # Ok::<(), controls_smol::BoxError>(())
/// ```
#[track_caller]
pub fn local<'a, F, Fut>(
    executor: &LocalExecutor<'a>,
    run: F,
) -> impl FnMut(Context) -> LocalRun + Send + use<F, Fut>
where
    F: FnMut(Context) -> Fut + 'a,
    Fut: Future<Output = RunResult> + 'a,
{
    let (closure, requests) = local_channel();
    executor.spawn(requests.serve(run)).detach();
    closure
}

type Job = Box<dyn FnOnce(&LocalExecutor<'static>) + Send>;

static POOL: LazyLock<Vec<Sender<Job>>> = LazyLock::new(|| {
    let start = |_| {
        let (sender, jobs) = channel::unbounded::<Job>();
        let work = move || {
            let executor = LocalExecutor::new();
            smol::block_on(executor.run(async {
                while let Ok(job) = jobs.recv().await {
                    job(&executor);
                }
            }));
        };
        // Without its thread, a unit fails with the error for a local executor that is gone.
        _ = thread::Builder::new()
            .name("controls-pinned".into())
            .spawn(work);
        sender
    };
    (0..thread::available_parallelism().map_or(1, usize::from))
        .map(start)
        .collect()
});

/// Turns a `Send` closure whose future is not `Send` into one for a service or a child.
///
/// All its runs are on one thread of a pool that the process shares, with a thread for each core.
/// They are restarted, aborted and reported like any others.
///
/// ```
/// use controls_smol::{Child, pinned};
/// use std::rc::Rc;
///
/// let script = pinned(|cx| async move {
///     let interpreter = Rc::new("not Send");
///     cx.cancelled().await;
///     println!("{interpreter}");
///     Ok(())
/// });
/// let child = Child::new("script", script);
/// ```
#[track_caller]
pub fn pinned<F, Fut>(run: F) -> impl FnMut(Context) -> LocalRun + Send + 'static
where
    F: FnMut(Context) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + 'static,
{
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let (closure, requests) = local_channel();
    let thread = &POOL[NEXT.fetch_add(1, Ordering::Relaxed) % POOL.len()];
    _ = thread.try_send(Box::new(|executor| {
        executor.spawn(requests.serve(run)).detach()
    }));
    closure
}
