use std::future::pending;
use std::time::Duration;

use controls_core::{Child, RestartPolicy, RunResult, Runtime, StopKind, Supervisor};
use futures_channel::oneshot;

use super::check::{Checked, TICK, require};

fn supervise(supervisor: &Supervisor, child: Child) -> Checked {
    let started = supervisor.attach(child).and_then(|()| supervisor.start());
    started.map_err(|_| "the supervisor refused its child")
}

pub(super) async fn children_restart(runtime: &Runtime) -> Checked {
    let supervisor = Supervisor::new(runtime.clone());
    let failures = supervisor.failures();
    let policy = RestartPolicy::on_failure()
        .backoff(TICK, TICK)
        .jitter(0.0)
        .reset_after(Duration::MAX)
        .max_restarts(2);
    let child = Child::new("failing", |cx| async move {
        if cx.attempt() == 1 {
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("on purpose"));
        }
        Err("on purpose".into())
    });
    let began = runtime.now();
    supervise(&supervisor, child.restart(policy))?;
    let restarts = failures.recv().await.restarts;
    require(restarts == 2, "the child was given up too soon")?;
    require(runtime.now() - began >= 2 * TICK, "a backoff was cut short")
}

pub(super) async fn children_stop(runtime: &Runtime) -> Checked {
    let cooperative = Supervisor::new(runtime.clone());
    let child = Child::new("willing", |cx| async move {
        cx.cancelled().await;
        Ok(())
    });
    supervise(&cooperative, child)?;
    let is_clean = cooperative.stop(Duration::MAX).await.is_clean();
    require(is_clean, "a willing child did not stop cleanly")?;

    let hung = Supervisor::new(runtime.clone());
    let (held, dropped) = oneshot::channel::<()>();
    let child = Child::once("deaf", |_| async move {
        let _held = held;
        pending::<RunResult>().await
    });
    supervise(&hung, child)?;
    let began = runtime.now();
    let report = hung.stop(TICK).await;
    require(
        runtime.now() - began >= TICK,
        "a stop's budget was cut short",
    )?;
    // On a busy machine the abort can take long enough to count as abandoned.
    let was_forced = matches!(report.unclean(), [stop] if stop.kind != StopKind::Clean);
    require(was_forced, "a deaf child was not aborted")?;
    let _ = dropped.await;
    Ok(())
}
