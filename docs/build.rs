//! Lists the manual's pages for `lib.rs`, so that a new page is tested without being named there.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut modules = Vec::new();
    for entry in fs::read_dir(env::var("CARGO_MANIFEST_DIR")?)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(page) = file.strip_suffix(".md") {
            let name = page.to_lowercase().replace(['-', '.', ' '], "_");
            modules.push(format!(
                "#[doc = include_str!({path:?})] mod page_{name} {{}}\n"
            ));
        }
    }
    modules.sort();
    let list = Path::new(&env::var("OUT_DIR")?).join("pages.rs");
    Ok(fs::write(list, modules.concat())?)
}
