//! Keeps tokio's timers firing while a task blocks one worker.
//!
//! One idle worker waits on the timers and I/O for all, and the rest sleep. If that worker wakes to
//! run a task which then blocks, nobody takes over (tokio issue 4730). Spawning any task wakes another
//! worker, which takes over when it is idle again. So a plain thread spawns an empty one now and then.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

/// The longest that timers stall while they are guarded.
const PERIOD: Duration = Duration::from_millis(20);
/// How long the thread stays with nothing to guard.
const LINGER: Duration = Duration::from_secs(10);

static GUARDS: Mutex<Guards> = Mutex::new(Guards {
    by_start: BTreeMap::new(),
    next_id: 0,
    next_look: None,
});
static CHANGED: Condvar = Condvar::new();

struct Guards {
    by_start: BTreeMap<(Instant, u64), Handle>,
    next_id: u64,
    /// When the thread looks next, or `None` if there is no thread.
    next_look: Option<Instant>,
}

fn guards() -> MutexGuard<'static, Guards> {
    GUARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct StallGuard((Instant, u64));

impl StallGuard {
    pub(crate) fn new(handle: Handle, from: Instant) -> Self {
        // A timer that fires by itself has been dropped with its guard by then.
        let start = from.max(Instant::now()) + PERIOD / 4;
        let mut guards = guards();
        let key = (start, guards.next_id);
        guards.next_id += 1;
        guards.by_start.insert(key, handle);
        match guards.next_look {
            Some(next_look) if start < next_look => CHANGED.notify_one(),
            Some(_) => {}
            None => {
                let spawned = thread::Builder::new()
                    .name("controls-timers".into())
                    .spawn(watch);
                guards.next_look = spawned.ok().map(|_| start);
            }
        }
        Self(key)
    }
}

impl Drop for StallGuard {
    fn drop(&mut self) {
        let handle = guards().by_start.remove(&self.0);
        drop(handle);
    }
}

fn watch() {
    let mut was_idle = false;
    loop {
        let mut guards = guards();
        let now = Instant::now();
        let first = guards.by_start.first_key_value().map(|(key, _)| key.0);
        if first.is_none() && was_idle {
            guards.next_look = None;
            return;
        }
        was_idle = first.is_none();
        if first.is_some_and(|start| start <= now) {
            let mut runtimes = HashSet::new();
            let started = guards
                .by_start
                .range(..=(now, u64::MAX))
                .map(|(_, handle)| handle);
            let handles: Vec<_> = started
                .filter(|handle| runtimes.insert(handle.id()))
                .cloned()
                .collect();
            guards.next_look = Some(now);
            drop(guards);
            handles
                .iter()
                .for_each(|handle| drop(handle.spawn(async {})));
            thread::sleep(PERIOD);
        } else {
            let next_look = first.unwrap_or(now + LINGER);
            guards.next_look = Some(next_look);
            drop(CHANGED.wait_timeout(guards, next_look - now));
        }
    }
}
