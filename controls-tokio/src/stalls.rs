//! Keeps tokio's timers firing while a task blocks one worker.
//!
//! One idle worker waits on the timers and I/O for all, and the rest sleep. If that worker wakes to
//! run a task which then blocks, nobody takes over (tokio issue 4730). Spawning any task wakes another
//! worker, which takes over when it is idle again. So a plain thread spawns an empty one now and then.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use controls_core::support::lock;
use tokio::runtime::Handle;

/// The longest that timers stall while they are guarded.
const PERIOD: Duration = Duration::from_millis(20);
/// How long the thread lives with no guard before it exits.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

static GUARDS: Mutex<Guards> = Mutex::new(Guards {
    by_start: BTreeMap::new(),
    next_id: 0,
    next_check: None,
});
static CHANGED: Condvar = Condvar::new();

struct Guards {
    by_start: BTreeMap<(Instant, u64), Handle>,
    next_id: u64,
    /// When the thread next checks the guards, or `None` if there is no thread.
    next_check: Option<Instant>,
}

fn guards() -> MutexGuard<'static, Guards> {
    lock(&GUARDS)
}

/// Keeps a runtime's timers firing, from a given time until this is dropped.
pub(crate) struct StallGuard((Instant, u64));

impl StallGuard {
    pub(crate) fn new(handle: Handle, from: Instant) -> Self {
        // The short delay lets a timer that fires on time drop its guard before any task is
        // spawned.
        let start = from.max(Instant::now()) + PERIOD / 4;
        let mut guards = guards();
        let key = (start, guards.next_id);
        guards.next_id += 1;
        guards.by_start.insert(key, handle);
        match guards.next_check {
            Some(next_check) if start < next_check => CHANGED.notify_one(),
            Some(_) => {}
            None => {
                let spawned = thread::Builder::new()
                    .name("controls-timers".into())
                    .spawn(wake_workers);
                guards.next_check = spawned.ok().map(|_| start);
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

fn wake_workers() {
    let mut was_idle = false;
    loop {
        let mut guards = guards();
        let now = Instant::now();
        let first = guards.by_start.first_key_value().map(|(key, _)| key.0);
        if first.is_none() && was_idle {
            guards.next_check = None;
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
            guards.next_check = Some(now);
            drop(guards);
            handles
                .iter()
                .for_each(|handle| drop(handle.spawn(async {})));
            thread::sleep(PERIOD);
        } else {
            let next_check = first.unwrap_or(now + KEEP_ALIVE);
            guards.next_check = Some(next_check);
            drop(CHANGED.wait_timeout(guards, next_check - now));
        }
    }
}
