//! The configuration file: a TOML table for each tenant.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::path::PathBuf;
use std::{fmt, fs};

use controls_tokio::BoxError;
use serde::{Deserialize, Serialize};

pub(crate) type Config = BTreeMap<String, Tenant>;

#[derive(Clone, Copy, Hash, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tenant {
    pub(crate) quota: u32,
    pub(crate) every_ms: NonZero<u64>,
}

impl Tenant {
    /// Changes with any setting, which is how `reconcile` knows to replace the worker.
    pub(crate) fn revision(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

#[derive(Clone)]
pub(crate) struct TenantsFile(pub(crate) PathBuf);

impl TenantsFile {
    /// This blocks. An error names the file, and the line if one is at fault.
    pub(crate) fn read(&self) -> Result<Config, BoxError> {
        let text = fs::read_to_string(&self.0).map_err(|error| format!("{self}: {error}"))?;
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.map(|before| format!(", line {}", before.split('\n').count()));
            format!("{self}{}: {}", line.unwrap_or_default(), error.message()).into()
        })
    }

    pub(crate) fn write(&self, config: &Config) -> Result<(), BoxError> {
        self.write_text(&toml::to_string(config)?)
    }

    /// By a rename, since half a file could be valid and would remove the other half's tenants.
    pub(crate) fn write_text(&self, text: &str) -> Result<(), BoxError> {
        let draft = self.0.with_extension("new");
        fs::write(&draft, text)?;
        Ok(fs::rename(draft, &self.0)?)
    }
}

impl fmt::Display for TenantsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
