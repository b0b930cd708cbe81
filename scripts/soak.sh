#!/usr/bin/env bash
# Runs the fault suite at length, and prints how the runs ended. Usage: soak.sh [EFFORT [SEED]]
# EFFORT multiplies the number of faults that `cargo test` tries. As root, it also tries another user.
set -euo pipefail
cd "$(dirname "$0")/.."

export TEST_EFFORT=${1:-20} FAULT_SEED=${2:-$RANDOM}
FAULT_LOG=$(mktemp)
export FAULT_LOG
trap 'rm -f "$FAULT_LOG"' EXIT
as_root=()
((EUID != 0)) || as_root=(--include-ignored)

status=0
cargo test --quiet --locked --test programs -- "${as_root[@]}" --skip _faults:: faults:: >&2 || status=$?

sort "$FAULT_LOG" | awk -F '\t' '
  function row(kind) {
    printf "| %s | %d | %d | %d | %d |\n", kind, runs[kind], ended[kind, "Right"], ended[kind, "Refused"], ended[kind, "Killed"]
  }
  !($1 in runs) { kinds[++count] = $1 }
  { runs[$1]++; ended[$1, $3]++; runs["All"]++; ended["All", $3]++ }
  END {
    print "| Fault | Runs | Right bytes | Clear error | Killed |\n|---|--:|--:|--:|--:|"
    for (at = 1; at <= count; at++) row(kinds[at])
    row("All")
  }'
if ((status == 0)); then verdict="nothing was lost or left behind"; else verdict="FAILED, see above"; fi
echo "Effort $TEST_EFFORT, seed $FAULT_SEED, $SECONDS s: $verdict"
exit "$status"
