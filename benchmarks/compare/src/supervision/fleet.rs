//! What an entrant implements. It enters the rows whose traits it has.

use std::time::Duration;

use super::child::{Job, Name};

/// A stop's budget, too long to cut any measurement short.
pub const STOP_BUDGET: Duration = Duration::from_secs(3600);

/// Children that are restarted on failure, with no backoff and no limit.
pub trait Fleet: Sized + Send + Sync + 'static {
    /// Makes a supervisor and launches a fixed set under it.
    fn start<J: Job>(children: &[(Name, J)]) -> impl Future<Output = Self> + Send;

    /// Cancels every child and waits for the supervisor to say that they have exited.
    fn stop(&mut self) -> impl Future<Output = ()> + Send;
}

/// A fleet that takes and gives up children while it runs. It can start empty.
pub trait Dynamic: Fleet {
    /// Launches an idle child.
    fn attach(&mut self, name: Name) -> impl Future<Output = ()> + Send;

    /// Launches an idle child for each name, one after another.
    fn attach_all(&mut self, names: &[Name]) -> impl Future<Output = ()> + Send {
        async move {
            for name in names {
                self.attach(name).await;
            }
        }
    }

    /// Stops the newest child, which has this name, and waits for it.
    fn detach(&mut self, name: Name) -> impl Future<Output = ()> + Send;
}

pub trait Lookup: Fleet {
    fn is_running(&self, name: Name) -> impl Future<Output = bool> + Send;
}

pub trait Snapshots: Fleet {
    type Snapshot: Send;

    fn snapshot(&self) -> impl Future<Output = Self::Snapshot> + Send;

    /// Reads every entry.
    fn count_running(snapshot: &Self::Snapshot) -> usize;
}
