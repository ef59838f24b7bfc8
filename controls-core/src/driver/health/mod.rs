//! A controller's health reports, and the tasks that run its checks.

mod checks;
mod report;
mod selection;

pub(super) use checks::spawn_periodic_checks;
pub(super) use report::{health_report, probe};
pub(super) use selection::Selection;
