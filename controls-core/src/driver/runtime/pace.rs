//! Keeps a loop over users' code from hogging its thread.

use std::time::Duration;

use super::Runtime;
use crate::values::Instant;

/// How long a loop of ours runs users' code before it lets timers and I/O have a turn.
pub(crate) const TIME_SLICE: Duration = Duration::from_micros(250);

/// As many as tokio's own channels allow. Each yield wakes another worker, which then fights the
/// sender for a queue, so fewer would cost throughput.
const STEPS_IN_A_SLICE: u8 = 128;

/// Makes a loop whose awaits are all ready yield now and then.
#[derive(Default)]
pub(crate) struct Pace {
    steps: u8,
    began: Instant,
}

impl Pace {
    #[inline]
    fn must_yield(&mut self, runtime: &Runtime) -> bool {
        self.steps += 1;
        // The clock costs as much as a cheap step, so it is read ever more seldom.
        let is_spent = match self.steps {
            STEPS_IN_A_SLICE => true,
            2 => {
                self.began = runtime.now();
                false
            }
            3 | 8 | 32 => runtime.now() - self.began >= TIME_SLICE,
            _ => false,
        };
        if is_spent {
            self.reset();
        }
        is_spent
    }

    #[inline]
    pub(crate) async fn step(&mut self, runtime: &Runtime) {
        if self.must_yield(runtime) {
            runtime.yield_now().await;
        }
    }

    /// The task has given its thread up by itself.
    pub(crate) fn reset(&mut self) {
        self.steps = 0;
    }
}
