//! The adapter for async-std, which is discontinued in favour of smol and shares its timers.

use controls_core::{Runtime, Spawner, Task};
use controls_host::HostLogger;

use crate::clock::ReactorClock;

/// async-std's global executor.
///
/// ```
/// let runtime = controls_smol::async_std::runtime();
/// async_std::task::block_on(runtime.sleep(std::time::Duration::from_millis(1)));
/// ```
pub fn runtime() -> Runtime {
    Runtime::new(AsyncStdSpawner, ReactorClock).with_logger(HostLogger)
}

struct AsyncStdSpawner;

impl Spawner for AsyncStdSpawner {
    fn spawn(&self, task: Task) {
        async_std::task::spawn(task);
    }
}
