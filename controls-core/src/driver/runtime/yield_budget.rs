//! Keeps a loop over users' code from hogging its thread.

use std::time::Duration;

use super::Runtime;
use crate::values::Instant;

/// How long a loop of ours runs users' code before it lets timers and I/O have a turn.
pub(crate) const TIME_SLICE: Duration = Duration::from_micros(250);

/// As many as tokio's own channels allow. Each yield wakes another worker, which then fights the
/// sender for a queue, so fewer would cost throughput.
const STEPS_IN_A_SLICE: u8 = 128;

/// Makes a loop yield now and then, even if all that it awaits is ready.
///
/// ```
/// use controls_core::{Runtime, support::YieldBudget};
///
/// async fn print_all(runtime: &Runtime, lines: &[String]) {
///     let mut budget = YieldBudget::default();
///     for line in lines {
///         println!("{line}");
///         budget.consume(runtime).await;
///     }
/// }
/// ```
#[derive(Debug, Default)]
pub struct YieldBudget {
    steps: u8,
    began: Instant,
}

impl YieldBudget {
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

    /// Counts one step, and yields after 128 of them or 250 µs.
    pub async fn consume(&mut self, runtime: &Runtime) {
        if self.must_yield(runtime) {
            runtime.yield_now().await;
        }
    }

    /// Starts the count again, for a task that has just waited for something else.
    pub fn reset(&mut self) {
        self.steps = 0;
    }
}
