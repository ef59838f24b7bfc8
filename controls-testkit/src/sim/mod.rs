//! A deterministic executor with virtual time.
//!
//! Each file uses only those that come before it in this list:
//!
//! 1. `rng`, `search_scheduler` and `scheduler` choose which ready task runs next.
//! 2. `tasks` and `executor` store and poll tasks, and `timers`, `wall_clock` and `clock` keep
//!    virtual time.
//! 3. `livelock` detects tasks that keep running while time stands still.
//! 4. `engine` is how tokio joins in, and `simulation` defines [`Sim`].
//! 5. `diagnosis`, `running`, `anywhere` and `local` add its methods that report a stuck run, run
//!    tasks, inject an action and take work that is not `Send`.
//! 6. `tokio` is that engine.

mod anywhere;
mod clock;
mod diagnosis;
mod engine;
mod executor;
mod livelock;
mod local;
mod rng;
mod running;
mod scheduler;
mod search_scheduler;
mod simulation;
mod tasks;
mod timers;
#[cfg(feature = "tokio")]
mod tokio;
mod wall_clock;

#[cfg(feature = "tokio")]
pub(crate) use self::tokio::{Io, is_inside_other_runtime, wait_for_ports};
pub(crate) use livelock::LIVELOCK_POLLS;
pub(crate) use rng::{below, mix};
pub(crate) use search_scheduler::{ChoicePoint, Schedule, Trace};
pub use simulation::Sim;
