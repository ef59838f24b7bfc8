use std::time::{Duration, Instant};

/// How long a thread may wait in each period.
pub(super) struct WaitBudget {
    limit: Duration,
    period: Duration,
    period_began: Instant,
    spent: Duration,
}

impl WaitBudget {
    pub(super) fn new(limit: Duration, period: Duration) -> Self {
        Self {
            limit,
            period,
            period_began: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    /// Calls `wait` with the time that is left, if any is, and charges at least `min_cost` for it.
    pub(super) fn spend(&mut self, min_cost: Duration, wait: impl FnOnce(Duration)) {
        let began = Instant::now();
        if began - self.period_began >= self.period {
            (self.period_began, self.spent) = (began, Duration::ZERO);
        }
        if let Some(left) = self.limit.checked_sub(self.spent) {
            wait(left);
            self.spent += began.elapsed().max(min_cost);
        }
    }
}
