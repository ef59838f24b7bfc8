//! The table of tasks and the queue of ready ones. It lives under the executor's lock, so it hands
//! every task back to its caller and never polls or drops one.

use std::collections::VecDeque;
use std::task::Waker;

use controls_core::Task;
use slab::Slab;

use super::schedule::Schedule;

/// Names one task for good: a slot is reused, and a serial number is not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskId {
    slot: usize,
    serial: u64,
}

pub(super) struct Work {
    pub(super) task: Task,
    pub(super) waker: Waker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Waiting,
    Ready,
    Running,
    WokenWhileRunning,
}

struct Entry {
    serial: u64,
    status: Status,
    /// `None` while the task runs, and for a future that `block_on` keeps on its own stack.
    work: Option<Work>,
}

pub(super) struct Tasks {
    entries: Slab<Entry>,
    ready: VecDeque<usize>,
    pub(super) schedule: Schedule,
    next_serial: u64,
    main_futures: usize,
}

impl Tasks {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self {
            entries: Slab::new(),
            ready: VecDeque::new(),
            schedule,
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

    /// Adds a ready task or, with no work, a main future.
    pub(super) fn add(&mut self, work: Option<Work>) {
        self.main_futures += usize::from(work.is_none());
        let slot = self.entries.insert(Entry {
            serial: self.next_serial,
            status: Status::Ready,
            work,
        });
        self.next_serial += 1;
        self.ready.push_back(slot);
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
    pub(super) fn take_ready(&mut self) -> Option<(TaskId, Option<Work>)> {
        let slot = self.schedule.take(&mut self.ready)?;
        let entry = &mut self.entries[slot];
        entry.status = Status::Running;
        let serial = entry.serial;
        Some((TaskId { slot, serial }, entry.work.take()))
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The slots of up to `most` spawned tasks.
    pub(super) fn slots(&self, most: usize) -> Vec<usize> {
        let spawned = self.entries.iter().filter(|(_, e)| e.work.is_some());
        spawned.map(|(slot, _)| slot).take(most).collect()
    }

    pub(super) fn ready_slots(&self, most: usize) -> Vec<usize> {
        self.ready.iter().copied().take(most).collect()
    }

    /// Lends out a task without changing its place in the queue.
    pub(super) fn work_mut(&mut self, slot: usize) -> Option<&mut Option<Work>> {
        self.entries.get_mut(slot).map(|entry| &mut entry.work)
    }

    /// Gives back a task that was taken and has not ended.
    pub(super) fn suspend(&mut self, id: TaskId, work: Option<Work>) {
        let entry = &mut self.entries[id.slot];
        entry.work = work;
        if std::mem::replace(&mut entry.status, Status::Waiting) == Status::WokenWhileRunning {
            self.wake(id);
        }
    }

    /// Forgets a task that was taken and has ended.
    pub(super) fn remove(&mut self, id: TaskId) {
        self.entries.remove(id.slot);
    }

    /// Forgets a main future, which a task's panic can end in any status.
    pub(super) fn remove_main(&mut self, id: TaskId) {
        self.main_futures -= 1;
        if self.entries.remove(id.slot).status == Status::Ready {
            self.ready.retain(|slot| *slot != id.slot);
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<Work> {
        self.ready.clear();
        let entries = self.entries.drain();
        entries.filter_map(|entry| entry.work).collect()
    }
}
