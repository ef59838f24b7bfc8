//! What the process holds.

use std::alloc::System;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

static TASKS: AtomicUsize = AtomicUsize::new(0);

/// Counts as one task until it is dropped.
pub(crate) struct LiveTask(());

impl LiveTask {
    pub(crate) fn new() -> Self {
        TASKS.fetch_add(1, Relaxed);
        Self(())
    }

    pub(crate) fn count() -> usize {
        TASKS.load(Relaxed)
    }
}

impl Drop for LiveTask {
    fn drop(&mut self) {
        TASKS.fetch_sub(1, Relaxed);
    }
}

/// Threads and descriptors are `None` on a system with no `/proc`.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) heap: usize,
    pub(crate) tasks: usize,
    pub(crate) threads: Option<usize>,
    pub(crate) descriptors: Option<usize>,
}

impl Reading {
    pub(crate) fn now() -> Self {
        let entries = |folder| fs::read_dir(folder).ok().map(Iterator::count);
        let heap = ALLOCATOR.stats();
        Self {
            heap: heap.bytes_allocated.saturating_sub(heap.bytes_deallocated),
            tasks: LiveTask::count(),
            threads: entries("/proc/self/task"),
            descriptors: entries("/proc/self/fd"),
        }
    }

    /// The lowest of each gauge. Work in progress raises only some readings, but a leak raises them
    /// all.
    pub(crate) fn floor(readings: impl IntoIterator<Item = Self>) -> Self {
        let lower = |a: Self, b: Self| Self {
            heap: a.heap.min(b.heap),
            tasks: a.tasks.min(b.tasks),
            threads: a.threads.min(b.threads),
            descriptors: a.descriptors.min(b.descriptors),
        };
        readings.into_iter().reduce(lower).expect("a reading")
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} B of heap, {} tasks", self.heap, self.tasks)?;
        if let (Some(threads), Some(descriptors)) = (self.threads, self.descriptors) {
            write!(f, ", {threads} threads, {descriptors} descriptors")?;
        }
        Ok(())
    }
}
