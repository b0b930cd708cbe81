#!/usr/bin/env bash
# Builds the programs and times them beside their peers. See --help, and docs/performance.md for the method.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cargo build --manifest-path "$root/Cargo.toml" --release --locked --quiet --bins --examples
built=${CARGO_TARGET_DIR:-$root/target}/release
wrapper=()
[[ " $* " != *" --cluster "* ]] || wrapper=("$root/scripts/test-cluster.sh")
PATH=$built:$built/examples:$PATH exec "${wrapper[@]}" python3 -B "$root/scripts/bench/main.py" "$@"
