use core::time::Duration;

use crate::policy::DEFAULT_SHUTDOWN_TIMEOUT;

/// The order in which a controller stops its services.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopOrder {
    /// One at a time, the last registered first.
    #[default]
    Reverse,
    /// Each as soon as its dependants have stopped, so unrelated ones stop side by side.
    Dependencies,
}

/// The settings of a controller.
///
/// [`ControllerBuilder`](crate::builder::ControllerBuilder) takes them whole or one by one, and gives each default.
///
/// ```
/// let mut settings = controls_core::ControllerSettings::default();
/// settings.drain_delay = std::time::Duration::from_secs(5);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControllerSettings {
    /// The time that all services together get to stop, after the drain delay.
    pub shutdown_timeout: Duration,
    /// How long all services keep running after readiness has dropped.
    pub drain_delay: Duration,
    /// The time that the services get to become ready. [`Duration::MAX`] means no limit.
    pub start_timeout: Duration,
    /// Whether a service's terminal failure begins the shutdown.
    pub stop_on_failure: bool,
    /// The order in which the services stop.
    pub stop_order: StopOrder,
}

impl Default for ControllerSettings {
    fn default() -> Self {
        Self {
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            drain_delay: Duration::ZERO,
            start_timeout: Duration::MAX,
            stop_on_failure: false,
            stop_order: StopOrder::Reverse,
        }
    }
}
