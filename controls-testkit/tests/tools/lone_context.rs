use std::time::Duration;

use controls_testkit::{
    Component, Context, Controller, Instant, LoneContext, Script, Sim, StopReason,
};
use futures::FutureExt;

use crate::support::*;

fn is_draining(cx: &Context) -> bool {
    cx.draining().now_or_never().is_some()
}

fn drain_then_cancel(lone: &LoneContext) {
    let cx = lone.context();
    assert!(!is_draining(&cx));
    lone.drain();
    assert!(is_draining(&cx) && !cx.is_cancelled());
    lone.cancel(HOUR);
    assert_eq!(cx.stop_reason(), Some(StopReason::Shutdown));
    assert!(cx.deadline().is_some());
    assert!(!lone.asked_for_shutdown());
}

#[test]
fn it_works_in_sync_code_inside_block_on_and_on_tokio() {
    let sim = Sim::new(1);
    drain_then_cancel(&LoneContext::new(sim.runtime()));
    sim.block_on(async { drain_then_cancel(&LoneContext::new(sim.runtime())) });
    let tokio = tokio::runtime::Runtime::new().unwrap();
    tokio.block_on(async { drain_then_cancel(&LoneContext::new(controls_tokio::runtime())) });
}

#[test]
fn a_worker_is_woken_by_the_drain_and_cancelled_only_when_told() {
    let sim = Sim::new(1);
    let lone = LoneContext::new(sim.runtime());
    let run = lone.spawn(|cx| async move {
        cx.sleep(SECOND).await;
        cx.ready();
        cx.draining().await;
        cx.set_detail("draining");
        cx.cancelled().await;
        cx.set_detail("closing");
        cx.deadline()
    });
    sim.advance(SECOND - MS);
    assert!(!lone.is_ready());
    sim.advance(MS);
    assert_eq!((lone.is_ready(), lone.detail()), (true, None));
    lone.drain();
    sim.advance(HOUR);
    assert_eq!(lone.detail().unwrap(), "draining");
    lone.cancel(HOUR);
    assert_eq!(sim.block_on(run), Some(Instant::ORIGIN + SECOND + 2 * HOUR));
    assert_eq!(lone.detail().unwrap(), "closing");
    assert!(lone.is_ready());
}

#[test]
fn a_request_for_shutdown_is_seen_before_or_after_a_drain() {
    for drained in [false, true] {
        let sim = Sim::new(1);
        let lone = LoneContext::new(sim.runtime());
        if drained {
            lone.drain();
        }
        assert!(!lone.asked_for_shutdown());
        lone.context().request_shutdown();
        sim.advance(HOUR);
        assert!(lone.asked_for_shutdown());
        assert!(is_draining(&lone.context()) && !lone.context().is_cancelled());
    }
}

#[test]
fn an_endless_budget_gives_no_deadline() {
    let sim = Sim::new(1);
    let lone = LoneContext::new(sim.runtime());
    lone.cancel(Duration::MAX);
    assert!(lone.context().is_cancelled());
    assert_eq!(lone.context().deadline(), None);
}

#[test]
fn a_unit_beneath_the_worker_does_not_speak_for_it() {
    let sim = Sim::new(1);
    let lone = LoneContext::new(sim.runtime());
    let workers = Controller::new(sim.runtime());
    for (name, delay) in [("worker", MS), ("late", HOUR)] {
        workers
            .register(Script::new(name).ready_after(delay).service())
            .unwrap();
    }
    let run = lone.spawn(|cx| async move { workers.run(cx).await });
    sim.advance(SECOND);
    assert!(!lone.is_ready());
    lone.cancel(SECOND);
    sim.block_on(run).unwrap();
}

#[test]
fn dropping_it_cancels_and_leaves_no_task() {
    let sim = Sim::new(1);
    let lone = LoneContext::new(sim.runtime());
    let run = lone.spawn(|cx| cx.cancelled());
    lone.drain();
    drop(lone);
    sim.block_on(run);
    assert_eq!((sim.live_tasks(), sim.elapsed()), (0, Duration::ZERO));
}

#[test]
fn it_works_inside_a_search() {
    controls_testkit::search(|sim| {
        let lone = LoneContext::new(sim.runtime());
        let run = lone.spawn(|cx| cx.cancelled());
        drain_then_cancel(&lone);
        sim.block_on(run);
    });
}

#[test]
fn subtasks_run_on_the_tests_runtime_and_go_with_the_context() {
    let sim = Sim::new(1);
    let lone = LoneContext::new(sim.runtime());
    let endless = lone.context().spawn(std::future::pending::<()>());
    assert_eq!(sim.block_on(lone.context().spawn(async { 7 })), Some(7));
    drop(lone);
    assert_eq!(sim.block_on(endless), None);
}
