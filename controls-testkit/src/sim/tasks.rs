//! The table of tasks and the queue of ready ones. It lives under the executor's lock, so it hands
//! every task back to its caller and never polls or drops one.

use std::collections::VecDeque;
use std::task::Waker;

use controls_core::Task;
use slab::Slab;

use super::scheduler::Scheduler;

/// Identifies a task. Slots are reused, so the serial number keeps a stale waker from waking
/// another task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskId {
    slot: usize,
    serial: u64,
}

pub(super) struct Runnable {
    pub(super) task: Task,
    pub(super) waker: Waker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Waiting,
    Ready,
    Running,
    WokenWhileRunning,
}

struct Entry {
    serial: u64,
    status: Status,
    /// `None` while the task runs, and for a future that `block_on` keeps on its own stack.
    runnable: Option<Runnable>,
}

pub(super) struct Tasks {
    entries: Slab<Entry>,
    ready: VecDeque<usize>,
    pub(super) scheduler: Scheduler,
    next_serial: u64,
    main_futures: usize,
}

impl Tasks {
    pub(super) fn new(scheduler: Scheduler) -> Self {
        Self {
            entries: Slab::new(),
            ready: VecDeque::new(),
            scheduler,
            next_serial: 0,
            main_futures: 0,
        }
    }

    pub(super) fn spawned(&self) -> usize {
        self.entries.len() - self.main_futures
    }

    /// The id that the next [`add`](Self::add) gives.
    pub(super) fn next_id(&self) -> TaskId {
        TaskId {
            slot: self.entries.vacant_key(),
            serial: self.next_serial,
        }
    }

    /// Adds a ready task. `None` adds a main future, which `block_on` polls itself.
    pub(super) fn add(&mut self, runnable: Option<Runnable>) {
        let slot = self.insert(Status::Ready, runnable);
        self.ready.push_back(slot);
    }

    pub(super) fn insert(&mut self, status: Status, runnable: Option<Runnable>) -> usize {
        self.main_futures += usize::from(runnable.is_none());
        let serial = self.next_serial;
        self.next_serial += 1;
        self.entries.insert(Entry {
            serial,
            status,
            runnable,
        })
    }

    pub(super) fn wake(&mut self, id: TaskId) {
        let entry = self.entries.get_mut(id.slot);
        let Some(entry) = entry.filter(|entry| entry.serial == id.serial) else {
            return;
        };
        match entry.status {
            Status::Waiting => {
                entry.status = Status::Ready;
                self.ready.push_back(id.slot);
            }
            Status::Running => entry.status = Status::WokenWhileRunning,
            Status::Ready | Status::WokenWhileRunning => {}
        }
    }

    /// Takes the ready task that the schedule picks.
    pub(super) fn take_ready(&mut self) -> Option<(TaskId, Option<Runnable>)> {
        let slot = self.scheduler.take(&mut self.ready)?;
        let entry = &mut self.entries[slot];
        entry.status = Status::Running;
        let serial = entry.serial;
        Some((TaskId { slot, serial }, entry.runnable.take()))
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The slots of up to `max` spawned tasks.
    pub(super) fn slots(&self, max: usize) -> Vec<usize> {
        let spawned = self.entries.iter().filter(|(_, e)| e.runnable.is_some());
        spawned.map(|(slot, _)| slot).take(max).collect()
    }

    pub(super) fn ready_slots(&self, max: usize) -> Vec<usize> {
        self.ready.iter().copied().take(max).collect()
    }

    /// Gives access to a task without changing its place in the queue.
    pub(super) fn runnable_mut(&mut self, slot: usize) -> Option<&mut Option<Runnable>> {
        self.entries.get_mut(slot).map(|entry| &mut entry.runnable)
    }

    /// Gives back a task that was taken and has not ended.
    pub(super) fn suspend(&mut self, id: TaskId, runnable: Option<Runnable>) {
        let entry = &mut self.entries[id.slot];
        entry.runnable = runnable;
        if std::mem::replace(&mut entry.status, Status::Waiting) == Status::WokenWhileRunning {
            self.wake(id);
        }
    }

    /// Removes a task that was taken and has ended.
    pub(super) fn remove(&mut self, id: TaskId) {
        self.entries.remove(id.slot);
    }

    /// Removes a main future. It may still be queued, since a task's panic can end `block_on` at
    /// any time.
    pub(super) fn remove_main(&mut self, id: TaskId) {
        self.main_futures -= 1;
        if self.entries.remove(id.slot).status == Status::Ready {
            self.ready.retain(|slot| *slot != id.slot);
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<Runnable> {
        self.ready.clear();
        let entries = self.entries.drain();
        entries.filter_map(|entry| entry.runnable).collect()
    }
}
