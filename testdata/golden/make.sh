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
golden mixed ../clicks.tsv --aggregate mean:2,max:4
golden cut ../clicks.tsv --cuts <(echo bo)
golden chosen --partition-field 2 --partitions 3 < <(printf 'a\t2\nb\t0\n')
golden listed ../clicks.tsv -u --key-order 1:order.txt -k1,1 -k3,3d -k4,4bi
golden json --jsonl --by a.b:n --by c < <(printf '{"a":{"b":2}}\n{"c":"x"}\n')
golden tabbed --tsv --by n:nr < <(printf 'n\ttext\n1\ta\n2\tb\n')

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# These are in the folder `$work/NAME`, once the command has run.
left_by() {
  local name=$1
  shift
  [ -e "$name.spill" ] || { "$@" > /dev/null && mr-merge "$work/$name" -o "$name"; }
}

left_by unique mr-sort -u ../clicks.tsv --keep-spills "$work/unique"
left_by random mr-sort -R -k1,1 --random-source values.txt ../clicks.tsv --keep-spills "$work/random"
left_by shuffled mr-sort --shuffle --seed 1 ../clicks.tsv --keep-spills "$work/shuffled"
left_by fetched mr-fetch --partition 2 hashed -o "$work/fetched"

salvage() {
  head -c -100 hashed.spill > "$work/short.spill"
  mr-inspect salvage "$work/short.spill" -o "$work/salvaged" 2> /dev/null || [ $? = 1 ]
}
left_by salvaged salvage

stream() {
  mr-streaming -D mrkit.keep=true -D mrkit.scratch="$work" -D mrkit.state="$work/state" \
    -D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator \
    -D mapreduce.partition.keycomparator.options='-k1,1 -k2nr' -D mapreduce.job.maps=1 \
    -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
    -input ../clicks.tsv -output "$work/out" -mapper cat -numReduceTasks 2 2> /dev/null
  mv "$work"/mrkit-job.*/map-00000.1 "$work/streamed"
}
left_by streamed stream

# Its keys are the C library's, so it cannot be made again everywhere.
golden collated --locale=en_US.UTF-8 < <(printf 'b\nA\na\nB\n')
