//! What the library allocates and holds. The allocator counts for the whole process, so this binary
//! has a single test.

mod children;
mod machine;
mod scheduled;
mod subtasks;

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The bytes that have been allocated since `heap` began, and not freed.
fn held(heap: &Region<'_, System>) -> usize {
    let change = heap.change();
    change
        .bytes_allocated
        .saturating_sub(change.bytes_deallocated)
}

#[test]
fn the_heap_follows_the_work() {
    machine::check();
    children::check();
    scheduled::a_scheduled_child_is_small();
    subtasks::a_run_keeps_nothing_for_subtasks_that_have_ended();
}
