#!/bin/bash
# Makes the golden spills, with the programs on PATH. They pin version 1 of the format, so run this only to add one.
set -euo pipefail
cd "$(dirname "$0")"

golden() {
  local name=$1
  shift
  [ -e "$name.spill" ] || mr-map-spill "$@" -o - | mr-merge - -o "$name"
}

golden hashed ../clicks.tsv --partitions 3
golden stable ../clicks.tsv -s -k1,1 -k2,2n --partitions 2
golden counted ../clicks.tsv --aggregate count
golden reversed -z -r < <(printf 'b\0a\1\nz\0b\0\0')
golden compressed < <(seq -f '%05g' 600 | sed "s/\$/\t$(printf '%0300d' 0)/")
golden numbers values.txt -t ' ' -k1,1n -r
golden orders values.txt -t ' ' -k2,2h -k3,3Mr -k4,4V -k1,1g -k5f
golden sums ../clicks.tsv --aggregate sum:4,min:2,mean:4,distinct:3
golden table table.csv --csv --by n:n --by text
