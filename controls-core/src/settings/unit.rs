//! One unit's settings from a file.

use core::time::Duration;

use super::restart;
use super::table::{Read, Setting, optional};
use crate::{Child, RestartPolicy, Service};

/// What a file may say about a [`Service`] or a [`Child`]. It needs the feature `serde`.
///
/// ```
/// use controls_core::{Child, UnitSettings};
///
/// let settings: UnitSettings = toml::from_str(r#"
///     stop_timeout = "1m 30s"
///     restart = { max_restarts = 5, backoff = { initial = "500ms" } }
/// "#)?;
/// let worker = Child::new("worker", |_| async { Ok(()) }).settings(settings);
/// # Ok::<(), toml::de::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct UnitSettings {
    /// The unit's whole restart policy.
    pub restart: Option<RestartPolicy>,
    /// The longest that the unit may take to stop.
    pub stop_timeout: Option<Duration>,
    /// The longest that a run or a job may take.
    pub run_timeout: Option<Duration>,
    /// Whether the unit is to keep its closure when it ends.
    pub keep_closure: bool,
}

pub(super) fn unit(mut setting: Setting) -> Read<UnitSettings> {
    let [restart, stop_timeout, run_timeout, keep_closure] =
        setting.table(["restart", "stop_timeout", "run_timeout", "keep_closure"])?;
    Ok(UnitSettings {
        restart: restart.map(restart::policy).transpose()?,
        stop_timeout: optional(&stop_timeout, Setting::duration)?,
        run_timeout: optional(&run_timeout, Setting::nonzero_duration)?,
        keep_closure: optional(&keep_closure, Setting::flag)?.unwrap_or_default(),
    })
}

macro_rules! takes_settings {
    ($($unit:ident)*) => {$(
        impl $unit {
            /// Applies the settings that are given, and keeps the others as they are.
            ///
            /// It needs the feature `serde`.
            pub fn settings(mut self, settings: UnitSettings) -> Self {
                if let Some(policy) = settings.restart {
                    self = self.restart(policy);
                }
                if let Some(timeout) = settings.stop_timeout {
                    self = self.stop_timeout(timeout);
                }
                if let Some(limit) = settings.run_timeout {
                    self = self.run_timeout(limit);
                }
                if settings.keep_closure {
                    self = self.keep_closure();
                }
                self
            }
        }
    )*};
}

takes_settings!(Service Child);
