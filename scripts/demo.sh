#!/usr/bin/env bash
# Builds the programs, then sorts a file in far less memory than it needs: in one process, stage by stage, and as
# a job.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --release --locked --quiet
PATH=${CARGO_TARGET_DIR:-$PWD/target}/release:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp testdata/reads.bed "$work"
cd "$work"

show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show 'mr-sort -S 64K -k1,1 -k2,2n reads.bed -o sorted.bed'
show 'head -3 sorted.bed'
show 'mr-map-spill -S 256K -k1,1 -k2,2n reads.bed -o spills && ls spills'
show 'mr-merge spills -o merged && mr-inspect summary merged.spill'
show 'mr-reduce merged.spill | cmp - sorted.bed'
show 'mr-jobtracker run reads.bed -o parts -S 256K -k1,1 -k2,2n --total-order --partitions 3 --state state'
show 'cat parts/part-* | cmp - sorted.bed'
show 'LC_ALL=C sort -k1,1 -k2,2n reads.bed | cmp - sorted.bed'
printf '\nAll four agree.\n'
