//! Compiles `fsm` and `generational` outside the crate, so that the build fails if either uses an
//! item that is not public. There is nothing to run.

// This makes their `crate::` paths resolve to the library's public items.
use controls_core::*;

#[path = "../src/fsm/mod.rs"]
pub mod fsm;
#[path = "../src/generational/mod.rs"]
pub mod generational;
