//! A tree's numbers, through the `metrics` crate.

mod counters;
mod gauges;
mod labels;
#[cfg(feature = "serve")]
mod servers;
mod totals;

use std::sync::Arc;

use controls_core::Monitor;
use controls_core::support::tree_without_children;

use gauges::Gauges;
use labels::Labeller;
#[cfg(feature = "serve")]
pub(crate) use servers::ServerMetrics;

/// Reports a controller or supervisor, and all beneath it, to the `metrics` crate's recorder.
///
/// ```
/// use controls_core::{BoxError, Controller};
/// use controls_host::Metrics;
///
/// fn start(app: &Controller) -> Result<(), BoxError> {
///     Metrics::new(app).install();
///     Ok(app.start()?)
/// }
/// ```
#[derive(Debug)]
#[must_use = "nothing is reported until `install` is called"]
pub struct Metrics {
    monitor: Monitor,
    child_names: bool,
}

impl Metrics {
    /// Metrics for `root`, which they do not keep running.
    pub fn new(root: impl Into<Monitor>) -> Self {
        Self {
            monitor: root.into(),
            child_names: false,
        }
    }

    /// Adds the label `child`. Each name that is ever attached then has series of its own, so this
    /// is only for a small, fixed set of children.
    pub fn child_names(mut self) -> Self {
        self.child_names = true;
        self
    }

    /// Reports from now until the root has stopped. Call it once for a tree, before the start. A
    /// recorder that is installed later gets the gauges within 5 s, and counts from then.
    pub fn install(self) {
        let gauges = Arc::new(Gauges::new(self.monitor.clone(), self.child_names));
        let (monitor, labeller) = (self.monitor.clone(), Labeller::new(self.child_names));
        let observed = gauges.clone();
        self.monitor.observe(move |event| {
            counters::count(event, || {
                labeller.of_unit(&event.owner, &event.name, || {
                    tree_without_children(&monitor)
                })
            });
            observed.on_event(event);
        });
        gauges.refresh();
        self.monitor.runtime().spawn(gauges.run());
    }
}
