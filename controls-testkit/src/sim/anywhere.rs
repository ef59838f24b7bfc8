//! Doing something at a step that the search chooses.

use std::fmt;
use std::time::Duration;

use controls_core::{Clock, Controller, Outcome};

use super::search_scheduler::SearchScheduler;
use super::simulation::Sim;

impl Sim {
    /// Runs tasks up to some step of the next `window` of virtual time, and calls `action` there.
    ///
    /// A step is the moment before a poll or before a move of the clock. A [search](crate::search)
    /// repeats the scenario for each of them, and for the end of the window. Outside a search the
    /// seed picks one. `label` names the action in the timeline. Work that is to go on during the
    /// window must be in a spawned task or a unit.
    ///
    /// ```
    /// use controls_testkit::{Child, Supervisor, search};
    /// use std::time::Duration;
    ///
    /// const SECOND: Duration = Duration::from_secs(1);
    /// search(|sim| {
    ///     let feeds = Supervisor::new(sim.runtime());
    ///     let feed = Child::new("feed", |cx| async move {
    ///         cx.cancelled().await;
    ///         Ok(())
    ///     });
    ///     feeds.attach(feed).unwrap();
    ///     feeds.start().unwrap();
    ///     let detach = sim.anywhere(SECOND, "detach", || feeds.detach("feed", SECOND));
    ///     sim.block_on(detach).unwrap();
    ///     assert!(feeds.child("feed").is_none());
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// As [`advance`](Sim::advance) does.
    #[track_caller]
    pub fn anywhere<T>(
        &self,
        window: Duration,
        label: impl fmt::Display,
        action: impl FnOnce() -> T,
    ) -> T {
        self.executor
            .with_search_scheduler(SearchScheduler::open_window);
        let mut steps = 0..;
        self.advance_unless(window, || {
            steps.next().is_some_and(|step| self.executor.injects(step))
        });
        if let Some(history) = &self.history {
            history.mark(self.clock.now(), label.to_string());
        }
        action()
    }

    /// Stops `controller` [`anywhere`](Sim::anywhere) in the window, and waits for its outcome.
    ///
    /// # Panics
    ///
    /// As [`block_on`](Sim::block_on) does.
    #[track_caller]
    pub fn stop_anywhere(&self, window: Duration, controller: &Controller) -> Outcome {
        self.anywhere(window, "shutdown", || controller.stop());
        let outcome = self.block_on(controller.wait());
        self.tokio_tasks_at_stop();
        outcome
    }
}
