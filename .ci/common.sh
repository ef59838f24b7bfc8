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

# Switches to a Rust that has the standard library of the other targets. CONTROLS_CROSS_RUST names
# an installed one. Otherwise it is conda-forge's newest, which is older than the manifests ask for.
use_cross_rust() {
    local version=1.96.0
    local prefix=${CONTROLS_CROSS_RUST:-$PWD/target/tools/rust-$version}
    [ -n "${CONTROLS_CROSS_RUST:-}" ] || [ -x "$prefix/bin/cargo" ] ||
        micromamba create -q -y -p "$prefix" -c conda-forge --no-deps "rust=$version" \
            rust-std-{x86_64-unknown-linux-gnu,wasm32-unknown-unknown,x86_64-pc-windows-msvc,aarch64-apple-darwin}="$version"
    export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=$PWD/target/cross
}

deny_unused_dependencies() {
    export RUSTFLAGS="-D warnings -D unused_crate_dependencies" CARGO_TARGET_DIR=$PWD/target/strict
}

set -x
