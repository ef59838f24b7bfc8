//! Splits long work into batches, so that no lock or thread is held for long.

/// The model test also runs with tiny batches, to show that no result depends on their size.
const BATCH: usize = if cfg!(controls_tiny_batches) { 2 } else { 256 };

/// Calls `step` until it returns false or a batch is full. Returns whether work may be left.
pub(crate) fn run_batch(mut step: impl FnMut() -> bool) -> bool {
    (0..BATCH).all(|_| step())
}
