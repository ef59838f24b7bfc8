//! What every layer that runs users' code needs.

pub(crate) mod catch;
pub(crate) mod lock;
