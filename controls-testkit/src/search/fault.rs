use controls_core::{BoxError, RunResult};

/// Makes a unit's run fail on demand, such as from [`Sim::anywhere`](crate::Sim::anywhere).
///
/// ```
/// use controls_testkit::{Child, Fault, RestartPolicy, Supervisor, search};
/// use std::time::Duration;
///
/// const MINUTE: Duration = Duration::from_secs(60);
/// search(|sim| {
///     let (feeds, fault) = (Supervisor::new(sim.runtime()), Fault::new());
///     let cut = fault.clone();
///     let feed = Child::new("feed", move |cx| {
///         cut.around(async move {
///             cx.cancelled().await;
///             Ok(())
///         })
///     });
///     feeds.attach(feed.restart(RestartPolicy::on_failure())).unwrap();
///     feeds.start().unwrap();
///     sim.anywhere(MINUTE, "the feed fails", || fault.fail("connection reset"));
///     sim.advance(MINUTE);
///     assert!(sim.block_on(feeds.stop(MINUTE)).is_clean());
/// });
/// ```
#[derive(Clone, Debug)]
pub struct Fault {
    sender: async_channel::Sender<BoxError>,
    errors: async_channel::Receiver<BoxError>,
}

impl Fault {
    /// A fault with no failure queued. Its clones share one queue.
    pub fn new() -> Self {
        let (sender, errors) = async_channel::unbounded();
        Self { sender, errors }
    }

    /// Ends one wrapped run with `error`: one that is under way, or else the next to begin.
    #[expect(clippy::missing_panics_doc, reason = "the send cannot fail")]
    pub fn fail(&self, error: impl Into<BoxError>) {
        let sent = self.sender.try_send(error.into());
        sent.expect("the queue has no bound, and this fault holds its receiver");
    }

    /// Wraps a run, which is dropped wherever it waits when [`fail`](Self::fail) is called.
    pub fn around<F>(&self, run: F) -> impl Future<Output = RunResult> + use<F>
    where
        F: Future<Output = RunResult>,
    {
        let fault = self.clone();
        let failed = async move {
            // The whole fault moves in, so that its sender keeps the queue open.
            let fault = fault;
            Err(fault.errors.recv().await?)
        };
        futures_lite::future::or(failed, run)
    }
}

impl Default for Fault {
    fn default() -> Self {
        Self::new()
    }
}
