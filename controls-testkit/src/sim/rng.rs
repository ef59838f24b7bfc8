//! Random numbers and hashes that are the same on every target, so that a run can be replayed.

/// A random number below `end`. It is drawn as a `u64`, so that 32-bit targets get the same one.
pub(crate) fn below(rng: &mut fastrand::Rng, end: usize) -> usize {
    rng.u64(..end as u64) as usize
}

/// Adds `value` to `hash`. The standard hasher would not do, since it may change between Rust
/// versions.
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    fastrand::Rng::with_seed(hash.rotate_left(5) ^ value).u64(..)
}
