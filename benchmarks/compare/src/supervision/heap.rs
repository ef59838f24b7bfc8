//! The row that weighs idle children. It gives bytes a child.
//!
//! It asks glibc what is in use, because a counting allocator would slow every timed row.

use malloc_info::info::{SystemType, TotalType};

use super::child;
use super::fleet::Fleet;
use super::timing;

/// Smaller fleets are weighed several together, since glibc counts its thread caches as in use.
const CHILDREN: usize = 10_000;

pub async fn heap<F: Fleet>(size: usize) -> f64 {
    let children = child::idle(&child::names(size * CHILDREN.div_ceil(size)));
    let before = bytes_in_use();
    for children in children.chunks(size) {
        timing::start::<F>(children).await;
    }
    (bytes_in_use() - before) / children.len() as f64
}

fn bytes_in_use() -> f64 {
    let info = malloc_info::malloc_info().expect("glibc describes its heap");
    let arenas = info.system.iter().map(|system| match system.r#type {
        SystemType::Current => system.size as f64,
        _ => 0.0,
    });
    let mapped_less_free = info.total.iter().map(|total| match total.r#type {
        TotalType::Mmap => total.size as f64,
        TotalType::Fast | TotalType::Rest => -(total.size as f64),
        TotalType::Other => 0.0,
    });
    arenas.chain(mapped_less_free).sum()
}
