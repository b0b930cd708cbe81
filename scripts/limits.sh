#!/usr/bin/env bash
# Tries each stated limit, and one more than it, under a cap on address space and time. Needs about 6 GiB of memory and
# as much in $TMPDIR. Usage: limits.sh [records|partitions]
# shellcheck disable=SC2016
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -n ${PROGRAMS-} ]] || cargo build --quiet --locked
PATH=$(realpath "${PROGRAMS:-target/debug}"):$PATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir tmp
export LC_ALL=C TMPDIR=$work/tmp XDG_STATE_HOME=$work/state
failures=0

# try LABEL REFUSAL SCRIPT: the script must succeed, or if there is a REFUSAL, fail with those words and no output.
try() {
  local start=$SECONDS status=0 verdict=FAILED
  (ulimit -v $((cap_mib * 1024)) && timeout "$cap_seconds" bash -eo pipefail -c "$3") 2> errors || status=$?
  if [[ -z $2 && $status = 0 ]]; then
    verdict=right
  elif [[ -n $2 && $status = [12] && ! -e out ]] && grep -qF "$2" errors; then
    verdict=refused
  else
    failures=$((failures + 1))
    head -c 1000 errors >&2
  fi
  printf '%-45s %-8s %4d s\n' "$1" "$verdict" $((SECONDS - start))
  mr-jobtracker clean --all
  rm -rf out spills merged.* fetched
}

records() {
  local cap_mib=6144 cap_seconds=300 extra refusal
  for extra in 0 1; do
    { echo z; head -c $(((1 << 30) + extra)) /dev/zero | tr '\0' m; printf '\na\n'; } > in
    refusal=$( ((extra == 0)) || echo 'limit of 1 GiB')
    try "1 GiB + $extra, mr-sort" "$refusal" 'mr-sort -S 64M in -o out; tac in | cmp - out'
    try "1 GiB + $extra, the stages" "$refusal" 'mr-map-spill -S 64M --split "$(mr-split --size 2G in)" -o spills
      mr-merge -S 64M spills -o merged; mr-fetch --partition 0 merged -o fetched; mr-reduce -S 64M fetched -o out
      tac in | cmp - out'
    try "1 GiB + $extra, a job" "$refusal" 'mr-jobtracker run -q -S 64M --attempts 1 --partitions 1 in -o out
      tac in | cmp - out/part-00000'
  done
}

partitions() {
  local cap_mib=1024 cap_seconds=3600 refusal
  seq -w 300000 > in
  for count in 100000 100001; do
    export count
    refusal=$( ((count == 100000)) || echo 100000)
    try "$count partitions, the stages" "$refusal" 'mr-map-spill -S 64M --partitions $count in -o spills
      mr-merge -S 64M spills -o merged; mr-fetch --partition 99999 merged -o fetched
      mr-reduce fetched | cmp - <(mr-reduce --partition 99999 spills); mr-reduce -S 64M merged | sort | cmp - in'
    try "$count partitions, a job" "$refusal" 'mr-jobtracker run -q -S 64M --partitions $count in -o out
      [ "$(find out -name "part-*" | wc -l)" = $count ]; find out -type f -exec cat {} + | sort | cmp - in'
  done
}

[[ ${1-} = partitions ]] || records
[[ ${1-} = records ]] || partitions
((failures == 0))
