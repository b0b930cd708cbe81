#!/bin/bash
# Makes the spills and the job settings that pin what version 2 adds, with the programs on PATH. Once that version is
# released, run this only to add one.
set -euo pipefail
cd "$(dirname "$0")"

golden() {
  local name=$1
  shift
  [ -e "$name.spill" ] || mr-map-spill "$@" -o - | mr-merge - -o "$name"
}

golden cells --csv < <(printf 'a,b,c\n"x",\1,\nx,"y,z",1\nx,,2\n')
golden filtered-cells --csv -d < <(printf 'a,b\nx,b-c\nx,a\n')
golden escaped --csv --escape "\\" --no-quotes --by b:text < <(printf 'a,b\n1,"x\\,\\\ny\n2,\\N\n')
golden spaced-cr --csv --by b:text < <(printf 'a, b\r1, y\r2, x\r')
golden python --jsonl -u --by a:n < <(printf '{"a":Infinity}\n{"a":NaN}\n{"a":-Infinity}\n{}\n{"a":1}\n')
golden values --tsv --by v --by d:date:desc --date-format %d/%m/%Y --null none < <(
  printf 'v\td\n'
  printf '%s\tnone\n' text 7 '1.200 €' '(€0,50)' '' $'\1' 14/03/2026
  printf '03/04/2026 10:00:00.5\t1969-12-31T23:59Z\n'
)
golden json-values --jsonl --by a < <(printf '{"a":%s}\n' '{"b":1,"a":[]}' '[1,"x"]' '"x"' 1.5 true false null)
golden alignments --preset sam < <(printf '@SQ\tSN:z\n@SQ\tSN:y\nu\t4\t*\t0\na\t0\ty\t1\nb\t0\tz\t5\n')
golden variants --preset vcf < <(printf '##contig=<ID=z>\n#CHROM\tPOS\nunlisted\t1\nz\t2\n')
golden features --preset gff < <(printf 'a\t.\tgene\t5\n#late\n##FASTA\n>a\nAC\n')
golden reads --preset fastq < <(printf '@b\nA\n+\nI\n@a\nC\n+\nI\n')
golden states --csv --by k:f --aggregate first:v,last:v,min:d,max:d,median:v,sum:v < <(
  printf 'k,v,d\na,2,2026-03-14\nA,1.50,2025-01-01\na,2,\nb,,\n'
)
golden percentiles --jsonl --by k --aggregate count,p90:v < <(printf '{"k":%s,"v":%s}\n' 1 5 1 7 '"x"' null)
golden best -k1,1 -k2,2nr --per-group 2 < <(printf 'a\t%s\n' 1 3 3 2 && printf 'b\t1\n')

[ ! -e settings ] || exit 0
work=$(realpath "$(mktemp -d)")
trap 'rm -r "$work"' EXIT
printf '"x";"y"\r\n"a";1;2\r\n' > "$work/in"
mr-jobtracker run -q --state "$work/state" -T "$work" "$work/in" -o "$work/out" --csv -k2,2 --comment '#' --escape "\\" \
  --quotes --all-rows --max-row-size 2M --compress xz --compress-level 1
# This one ends while it samples, and has a shipped file and one that is not shipped.
(cd "$work" && echo 'sleep 9' | tee shipped > named &&
  ! mr-jobtracker run -q --state unfinished -T . in -o sorted --total-order --partitions 2 --attempts 1 \
    --task-timeout 0.1 --mapper "sh shipped $work/named" 2> /dev/null)
for state in state unfinished; do
  sed "s|$work|/golden|g" "$work/$state"/job-*/settings.json
  echo
done > settings
