use std::time::{Duration, Instant};

/// How long a thread may wait in each period.
pub(super) struct Allowance {
    limit: Duration,
    period: Duration,
    period_began: Instant,
    spent: Duration,
}

impl Allowance {
    pub(super) fn new(limit: Duration, period: Duration) -> Self {
        Self {
            limit,
            period,
            period_began: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    /// Calls `wait` with the time that is left, if any is. The call counts for at least `least`.
    pub(super) fn spend(&mut self, least: Duration, wait: impl FnOnce(Duration)) {
        let began = Instant::now();
        if began - self.period_began >= self.period {
            (self.period_began, self.spent) = (began, Duration::ZERO);
        }
        if let Some(left) = self.limit.checked_sub(self.spent) {
            wait(left);
            self.spent += began.elapsed().max(least);
        }
    }
}
