//! Runs a scenario on each real executor.

use std::future::pending;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
pub(crate) use std::time::Duration;

pub(crate) use controls_core::*;
pub(crate) use futures::channel::oneshot;
pub(crate) use futures::executor::block_on;

/// Longer than anything here takes, even on a loaded machine.
pub(crate) const AMPLE: Duration = Duration::from_secs(60);
pub(crate) const BRIEF: Duration = Duration::from_millis(20);

/// An executor on threads of its own. Dropping it shuts it down, and drops its tasks.
pub(crate) struct Pool {
    pub(crate) runtime: Runtime,
    stops: Vec<oneshot::Sender<()>>,
    threads: Vec<thread::JoinHandle<()>>,
}

impl Pool {
    pub(crate) fn tokio(threads: usize) -> Self {
        let mut builder = match threads {
            1 => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let tokio = builder
            .worker_threads(threads)
            .enable_time()
            .build()
            .unwrap();
        let runtime = controls_tokio::runtime_on(tokio.handle().clone());
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || _ = tokio.block_on(stopped));
        Self {
            runtime,
            stops: vec![stop],
            threads: vec![thread],
        }
    }

    pub(crate) fn smol(threads: usize) -> Self {
        let executor = Arc::new(smol::Executor::new());
        let (stops, threads) = (0..threads)
            .map(|_| {
                let (executor, (stop, stopped)) = (executor.clone(), oneshot::channel());
                (
                    stop,
                    thread::spawn(move || _ = smol::block_on(executor.run(stopped))),
                )
            })
            .unzip();
        Self {
            runtime: controls_smol::runtime_on(executor),
            stops,
            threads,
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.stops.clear();
        if !thread::panicking() {
            self.threads
                .drain(..)
                .for_each(|thread| thread.join().unwrap());
        }
    }
}

/// Runs `scenario` on a thread that no executor owns, and fails if it hangs.
pub(crate) fn on_foreign_thread(scenario: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        scenario();
    });
    assert_eq!(
        ended.recv_timeout(AMPLE),
        Err(RecvTimeoutError::Disconnected),
        "the scenario hangs"
    );
    thread.join().unwrap();
}

/// Runs `scenario` against each executor. async-std always has a thread for each core.
pub(crate) fn on_each_executor(threads: usize, scenario: impl AsyncFn(Runtime) + Send + 'static) {
    on_foreign_thread(move || {
        for (name, pool) in [
            ("tokio", Pool::tokio(threads)),
            ("smol", Pool::smol(threads)),
        ] {
            println!("on {name}");
            block_on(scenario(pool.runtime.clone()));
        }
        if thread::available_parallelism().unwrap().get() >= threads {
            // Its threads are the whole process's, so two scenarios that block one could block all.
            static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let _turn = TURN.lock();
            println!("on async-std");
            block_on(scenario(controls_smol::async_std::runtime()));
        }
    });
}

pub(crate) fn started(runtime: &Runtime) -> Supervisor {
    let supervisor = Supervisor::new(runtime.clone());
    supervisor.start().unwrap();
    supervisor
}

/// Attaches a child that holds `value` and ignores its cancel, and waits until it runs.
pub(crate) async fn attach_hung(supervisor: &Supervisor, name: &str, value: impl Send + 'static) {
    let (running, runs) = oneshot::channel();
    let run = |_| async move {
        let _held = value;
        running.send(()).unwrap();
        pending().await
    };
    supervisor.attach(Child::once(name, run)).unwrap();
    runs.await.unwrap();
}

pub(crate) async fn serve(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}

/// Waits until `holds` does. The scenario's own limit ends a wait that is in vain.
pub(crate) fn eventually(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_millis(2));
    }
}
