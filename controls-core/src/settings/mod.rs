//! Settings from a file, in any self-describing format.
//!
//! A document is first taken in as plain values and only then judged, so that each message can name
//! its key whatever the format.

mod duration;
mod owners;
mod restart;
#[cfg(feature = "calendar")]
mod schedule;
mod table;
#[cfg(feature = "driver")]
mod unit;
mod value;

#[cfg(feature = "driver")]
pub use unit::UnitSettings;

/// Implements `Deserialize` with a function from [`table::Setting`].
macro_rules! deserialize_with {
    ($target:ty, $read:path) => {
        impl<'de> serde::Deserialize<'de> for $target {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                let value = value::Value::deserialize(source)?;
                $read(table::Setting::root(value)).map_err(serde::de::Error::custom)
            }
        }
    };
}

deserialize_with!(crate::RestartPolicy, restart::policy);
deserialize_with!(crate::machines::ControllerSettings, owners::controller);
deserialize_with!(crate::machines::SupervisorSettings, owners::supervisor);
#[cfg(feature = "driver")]
deserialize_with!(UnitSettings, unit::unit);
#[cfg(feature = "calendar")]
deserialize_with!(crate::Schedule, schedule::schedule);
