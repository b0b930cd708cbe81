#!/usr/bin/env bash
# Makes a golden job in the new directory DIR, with the debug programs: golden-job.sh DIR. That of a released version,
# such as testdata/golden-job, must stay as it is.
set -euo pipefail
golden=$(realpath "${1:?give a new directory}")
mkdir "$golden"
cd "$(dirname "$0")/.."
cargo build --quiet --locked
PATH=$PWD/target/debug:$PATH

work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir tmp
seq 1000 | sed 's/$/\tvalue/' > in
# The first run fails, so that the journal has failures and a resume.
# shellcheck disable=SC2016
job=(mr-jobtracker run -q --resume --state state -T tmp in -o out -k '1,1n' --split-size 5K --partitions 2 --total-order
  --slots 1 -S 64M --attempts 1 --env COLOUR=blue --mapper 'echo reporter:counter:golden,maps,1 >&2; cat'
  --combiner cat --reducer 'echo reporter:status:reducing >&2; sleep 1; [ $MR_TASK_ID.$MR_ATTEMPT != reduce-00001.1 ] && cat')
"${job[@]}" 2> /dev/null || "${job[@]}"

anonymised() {
  sed -e "s|$work|/golden|g" -e 's|"machine":"[^"]*"|"machine":"golden"|'
}

anonymised < "$(echo state/job-*)/settings.json" > "$golden/settings.json"
cut -c10- state/job-*/journal | anonymised | while IFS= read -r json; do
  # A gzip file ends in the CRC-32 and the length of its contents.
  checksum=$(printf %s "$json" | gzip | tail -c8 | od -An -N4 -tx4 --endian=little)
  printf '%s %s\n' "${checksum# }" "$json"
done > "$golden/journal"

# Of these only the settings are kept, so they need not run.
printf 'id;n\na;1\n' > table.csv
echo 'me@a slots=2 memory=1G rack=r scratch=/scratch' > hosts
other=(mr-jobtracker run -q --state others -o other --overwrite)
"${other[@]}" table.csv --csv --by id --aggregate sum:n --file in --compress zstd -S 10% --hosts hosts --ssh false \
  --remote-bin /programs --spill-compression never 2> /dev/null || :
mkdir folder
cp in folder
PATH=${PATH%%:*} "${other[@]}" folder --header-prefix '#' --map-only --compress gzip --slurm --nodes 2 \
  --slurm-arg=--time=1 --spill-compression if-smaller 2> /dev/null || :
mr-streaming -D mrkit.state=others -D mapreduce.output.fileoutputformat.compress=true -input in -output streamed \
  -inputformat KeyValueTextInputFormat -mapper 'sed s/^/LongValueSum:/' -reducer aggregate 2> /dev/null || :
for settings in others/job-*/settings.json; do
  anonymised < "$settings"
  echo
done > "$golden/other-settings"
