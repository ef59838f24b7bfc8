# Sourced by each check: stops at the first error, and works from the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

crates=(controls-core controls-host controls-smol controls-testkit controls-tokio)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# need_from_debian COMMAND PACKAGE
need_from_debian() {
    command -v "$1" && return
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$2"
}

# need_from_conda_forge COMMAND, from the package of the same name
need_from_conda_forge() {
    local prefix=$PWD/target/tools/$1
    PATH=$PATH:$prefix/bin
    command -v "$1" || micromamba create -q -y -p "$prefix" -c conda-forge "$1"
}

# Switches to the Rust that the manifests promise. CONTROLS_OLDEST_RUST names an installed one.
use_oldest_rust() {
    local version=1.85.0
    local prefix=${CONTROLS_OLDEST_RUST:-$PWD/target/tools/rust-$version}
    [ -n "${CONTROLS_OLDEST_RUST:-}" ] || [ -x "$prefix/bin/cargo" ] ||
        micromamba create -q -y -p "$prefix" -c conda-forge --no-deps "rust=$version" \
            rust-std-{x86_64-unknown-linux-gnu,wasm32-unknown-unknown,x86_64-pc-windows-msvc,aarch64-apple-darwin}="$version"
    export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=$PWD/target/oldest-rust
    export RUSTFLAGS="-D warnings -D unused_crate_dependencies"
    [[ $(rustc --version) == "rustc ${version%.*}."* ]] || {
        echo "$prefix does not hold Rust ${version%.*}" >&2
        exit 1
    }
}

set -x
