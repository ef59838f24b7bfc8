//! A handler that publishes each job, and a record of what became of each.

use super::*;

#[derive(Clone, Default)]
pub(crate) struct Books {
    pub(crate) executed: Log<u32>,
    pub(crate) recorded: Log<u32>,
    pub(crate) published: Log<u32>,
    pub(crate) written: Log<u32>,
}

/// Panics at its next await once `crashes` has a message.
#[derive(Clone)]
pub(crate) struct Clerk {
    books: Books,
    publisher: Publisher<u32>,
    crashes: async_channel::Receiver<()>,
}

impl Clerk {
    /// `write` gets each job after 15 ms. The sender makes the clerk panic.
    pub(crate) fn new(
        runtime: &Runtime,
        books: &Books,
        write: fn(u32) -> RunResult,
    ) -> (Self, async_channel::Sender<()>) {
        let (written, clock) = (books.written.clone(), runtime.clone());
        let writer = move |job: u32| {
            let (written, writing) = (written.clone(), clock.sleep(ms(15)));
            async move {
                writing.await;
                write(job).map(|()| written.push(job))
            }
        };
        let (crash, crashes) = async_channel::unbounded();
        let clerk = Self {
            books: books.clone(),
            publisher: Publisher::with_capacity(runtime, 2, writer).unwrap(),
            crashes,
        };
        (clerk, crash)
    }
}

impl Handler<Puppet> for Clerk {
    async fn dispatch(
        &mut self,
        _: &Mode,
        command: Option<Order>,
        turn: &Turn<Puppet>,
    ) -> Result<Directive<Input>, BoxError> {
        let Some(Job(job)) = command else {
            return Ok(Directive::Terminate);
        };
        let crashing = async {
            match self.crashes.recv().await {
                Ok(()) => crash(),
                Err(_) => std::future::pending().await,
            }
        };
        let working = async {
            self.publisher.publish(job).await?;
            self.books.published.push(job);
            turn.runtime().sleep(ms(5)).await;
            self.books.executed.push(job);
            Ok(Directive::Continue)
        };
        futures_lite::future::or(crashing, working).await
    }

    fn settlement(&self) -> Option<Settlement> {
        Some(self.publisher.settlement())
    }
}
