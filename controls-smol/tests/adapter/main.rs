//! The adapters on real executors.

use std::sync::Arc;
use std::time::Duration;

use controls_smol::{runtime, runtime_on};
use controls_testkit::conformance::{self, Violation};
use smol::Executor;

#[test]
fn the_global_executor_conforms() -> Result<(), Violation> {
    smol::block_on(conformance::run(&runtime()))
}

#[test]
fn an_executor_of_ones_own_conforms() -> Result<(), Violation> {
    let executor = Arc::new(Executor::new());
    smol::block_on(executor.run(conformance::run(&runtime_on(executor.clone()))))
}

#[cfg(feature = "async-std")]
#[test]
fn async_std_conforms() -> Result<(), Violation> {
    async_std::task::block_on(conformance::run(&controls_smol::async_std::runtime()))
}

#[test]
fn instants_of_two_runtimes_compare() {
    let (first, pause) = (runtime(), Duration::from_millis(2));
    let start = first.now();
    smol::block_on(first.sleep(pause));
    assert!(runtime().now() - start >= pause);
}

#[test]
fn dropping_the_executor_drops_tasks_that_hold_its_runtime() {
    let (executor, token) = (Arc::new(Executor::new()), Arc::new(()));
    let runtime = runtime_on(executor.clone());
    let spawn_holder = || {
        let held = (runtime.clone(), token.clone());
        runtime.spawn(async move {
            let _held = held;
            std::future::pending().await
        });
    };
    spawn_holder();
    assert!(executor.try_tick());
    drop(executor);
    spawn_holder();
    assert_eq!(Arc::strong_count(&token), 1);
}
