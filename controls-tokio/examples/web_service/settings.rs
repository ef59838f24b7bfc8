//! Settings from the environment.

use std::env::{self, VarError};
use std::net::SocketAddr;
use std::path::PathBuf;

use controls_tokio::{BoxError, ControllerSettings};
use serde::Deserialize;
use serde::de::value::{Error, MapDeserializer};

pub(crate) struct Settings {
    pub(crate) api_address: SocketAddr,
    pub(crate) probe_address: SocketAddr,
    pub(crate) database: PathBuf,
    pub(crate) controller: ControllerSettings,
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self, BoxError> {
        Ok(Self {
            api_address: address("API_ADDRESS", "127.0.0.1:8080")?,
            probe_address: address("PROBE_ADDRESS", "127.0.0.1:8081")?,
            database: variable("DATABASE", "notes.sqlite")?.into(),
            controller: controller().map_err(|error| format!("CONTROLS_*: {error}"))?,
        })
    }
}

fn variable(name: &str, default: &str) -> Result<String, String> {
    match env::var(name).as_deref().map(str::trim) {
        // SQLite would take an empty path for a database that is deleted at exit.
        Ok("") => Err(format!("{name} is empty")),
        Ok(value) => Ok(value.to_owned()),
        Err(VarError::NotPresent) => Ok(default.to_owned()),
        Err(error) => Err(format!("{name}: {error}")),
    }
}

fn address(name: &str, default: &str) -> Result<SocketAddr, String> {
    let text = variable(name, default)?;
    text.parse()
        .map_err(|_| format!("{name}: expected an address such as {default}, found {text:?}"))
}

/// `CONTROLS_DRAIN_DELAY` gives `drain_delay`, and so on.
fn controller() -> Result<ControllerSettings, Error> {
    let given = env::vars_os().filter_map(|(name, value)| {
        let key = name.to_str()?.strip_prefix("CONTROLS_")?.to_lowercase();
        Some((key, value.to_string_lossy().into_owned()))
    });
    ControllerSettings::deserialize(MapDeserializer::new(given))
}
