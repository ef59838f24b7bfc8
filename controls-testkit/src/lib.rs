//! Tests supervised code in virtual time.
//!
//! [`Sim`] is an executor on which an hour of backoff takes no real time, and one seed always
//! gives one run. [`conformance`] checks an adapter for another executor. All of `controls-core` is
//! re-exported.
//!
//! ```
//! use controls_testkit::{RestartPolicy, Script, Sim, Supervisor};
//! use std::time::Duration;
//!
//! let sim = Sim::new(7);
//! let workers = Supervisor::new(sim.runtime());
//! workers.attach(Script::new("flaky").fails(3).child().restart(RestartPolicy::on_failure()))?;
//! workers.start()?;
//!
//! sim.advance(Duration::from_secs(3600));
//! assert_eq!(workers.child("flaky").unwrap().restarts, 3);
//! # Ok::<(), controls_testkit::Error>(())
//! ```
//!
//! - [`Script`] stands in for a unit, and [`LoneContext`] for a worker's supervision.
//! - [`History`] records what units did, to assert on it or to draw it.
//! - [`search()`] runs a scenario under many schedules, and with the feature `tokio` that can be
//!   ordinary tokio code.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `calendar` | `Schedule` and `scheduled`, for jobs on a cron expression |
//! | `serde` | The core's feature of that name. |
//! | `tokio` | `Sim::on_tokio` and `Search::on_tokio`, which run ordinary tokio code |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

pub mod conformance;
mod event_log;
mod finding_kind;
mod history;
mod lone_context;
mod panic_hook;
mod script;
mod search;
mod sim;
mod timeline;
mod tokio_advice;

// The glob below exports this too, but rustdoc would then not show the feature that it needs.
#[cfg(feature = "serde")]
pub use controls_core::UnitSettings;
pub use controls_core::*;
#[cfg(feature = "calendar")]
pub use controls_core::{Schedule, ScheduleError};
pub use finding_kind::FindingKind;
pub use history::History;
pub use lone_context::LoneContext;
pub use script::{Script, Trigger};
pub use search::{Coverage, Fault, Finding, Search, search};
pub use sim::Sim;
pub use timeline::Timeline;
