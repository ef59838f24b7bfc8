//! Settings read from TOML, JSON and YAML.
#![cfg(feature = "serde")]

mod accepted;
mod refused;

use serde::de::DeserializeOwned;

/// Reads the same document, written here as TOML, from each format.
fn from_each_format<T: DeserializeOwned>(document: &str) -> [Result<T, String>; 3] {
    let table: toml::Table = document.parse().unwrap();
    let json = serde_json::to_string(&table).unwrap();
    let yaml = serde_norway::to_string(&table).unwrap();
    [
        // The bare message, since the full error quotes the line and so holds the key anyway.
        toml::from_str(document).map_err(|error| error.message().to_owned()),
        serde_json::from_str(&json).map_err(|error| error.to_string()),
        serde_norway::from_str(&yaml).map_err(|error| error.to_string()),
    ]
}
