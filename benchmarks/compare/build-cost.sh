#!/usr/bin/env bash
# Prints what each library adds to an application's build, and the code for each closure type.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Makes a tokio application with one more dependency, given as to `cargo add`, and enters it.
new_app() {
    cd "$scratch" && rm -rf app
    cargo new --quiet --vcs none app && cd app
    cargo add --quiet tokio --features macros,rt-multi-thread,time
    [ $# = 0 ] || cargo add --quiet "$@"
    cargo fetch --quiet
}

build_row() {
    local name=$1 TIMEFORMAT=%1R
    shift && new_app "$@"
    crates=$(cargo tree --edges normal,build --prefix none | cut -d' ' -f1,2 | sort -u | grep -vc '^app ')
    debug=$({ time cargo build --quiet; } 2>&1)
    release=$({ time cargo build --quiet --release; } 2>&1)
    echo "| $name | $crates | $debug s | $release s |"
}

# The size of the machine code and constants of a program with this many children, each of its own type.
code_size() {
    {
        echo 'use controls_tokio::{Child, Supervisor};'
        echo '#[tokio::main] async fn main() { let all = Supervisor::new(controls_tokio::runtime());'
        for n in $(seq "$1"); do
            echo "all.attach(Child::new(\"$n\", |cx| async move {
                cx.cancelled().await; std::hint::black_box($n); Ok(()) })).unwrap();"
        done
        echo '}'
    } >src/main.rs
    cargo build --quiet --release
    size target/release/app | awk 'NR == 2 { print $1 + $2 }'
}

echo '| Application | Crates | Cold debug build | Cold release build |'
echo '|---|--:|--:|--:|'
build_row 'tokio alone'
for peer in task-supervisor supervised taskvisor tokio-graceful-shutdown ractor kameo; do
    build_row "$peer" "$peer"
done
build_row controls-tokio --path "$here/../../controls-tokio"
echo
echo "Each further closure type adds $((($(code_size 101) - $(code_size 1)) / 100)) bytes."
