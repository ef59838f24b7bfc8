//! Sans-IO supervision.
#![allow(dead_code)]
mod values {
    mod time;
    pub use time::Instant;
}
mod driver {
    pub(crate) mod runtime;
    pub(crate) mod sleep;
    pub(crate) mod task;
}
pub use driver::{
    runtime::{Clock, Runtime, Spawner, Timer},
    sleep::Sleep,
    task::Task,
};
pub use values::Instant;
