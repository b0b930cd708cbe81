#!/usr/bin/env bash
# Seeds the corpus from the real programs, then fuzzes each parser in turn. Needs `cargo install cargo-fuzz`.
# Usage: run.sh [SECONDS [LETTER]], with a letter from src/targets/mod.rs for one parser alone
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -n ${PROGRAMS-} ]] || cargo build --quiet --locked
PATH=$(realpath "${PROGRAMS:-target/debug}"):$PATH
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

# Under its usual name in the repository, the manifest would make `cargo install --git` ask which package is meant.
cp fuzz/manifest.toml fuzz/Cargo.toml

# Standard input becomes a seed for the parser with this letter.
seed() {
  mkdir -p "fuzz/corpus/$1"
  { printf %s "$1"; cat; } > "fuzz/corpus/$1/seed-$2"
}

for flags in -k1,1 '-k2,2nr --partitions 2' '-s -k3,3V' '-u -r' '--aggregate count,sum:4,min:2,mean:4,distinct:3'; do
  # shellcheck disable=SC2086
  head -20 testdata/clicks.tsv | mr-map-spill $flags -o - | mr-merge - -o "$TMPDIR/seed"
  cat "$TMPDIR"/seed.{spill,index} | seed f "$flags"
  seed s "$flags" < "$TMPDIR/seed.spill"
  tail -c +$((33 + $(od -An -j12 -N4 -tu4 --endian=little "$TMPDIR/seed.spill"))) "$TMPDIR/seed.spill" | seed u "$flags"
done
{ cat testdata/golden-job/settings.json; echo; cut -c10- testdata/golden-job/journal; } | seed j golden
printf 2.3bnr,4.5f | seed k key
mr-split testdata/notes.txt testdata/users.tsv | seed l split
printf 'csv bname:f bsize:n\nTitle\n\nname,size\r\n"a,""b""\nc",1.5\r\nd,-2\r\n,\r\n' | seed r csv
printf 'tsv h2 p# b2:g bid:V s\n#note\nTitle\nid\tp\nchr10\t1e-5\nchr2\t0x1p3\n' | seed r tsv
printf 'csv e\\ c# b2\nsep=;\r#x\ra;b\r1;"c\\"\n"\r#y\ra;b\r' | seed r escaped
printf 'jsonl ba.b:n bc r\n{"a":{"b":1e3},"c":"\\u00e9\\ud83d"}\n{"c":[null,true]}\n' | seed r jsonl
printf 'lines t: k2.2,3h k1,1M k4dfr\njan:x2K:y:Z z\nFEB:x1.5G::\n' | seed r lines
printf 'tsv bv bw:date d%%d/%%m/%%y\nv\tw\n(£1,200.50)\t14/03/26 9:05 PM\nMar 14, 2026 10:00 +0100\t2026-W11-6\n' | seed r values
printf 'sam\n@HD\tSO:x\n@SQ\tSN:a\nr\t0\ta\t5\nu\t4\t*\t0\n' | seed r sam
printf 'gff\n#a\nb\t.\tc\t5\n###\n##FASTA\n>b\nAC\n' | seed r gff
printf 'fastq\n@a\nAC\n+\nII\n\n' | seed r fastq
seed p frames <<'END'
{"Control":{"Launch":{"attempt":{"task":"map-00001","number":1},"input":{"split":"00:1of1:lines:a%20b@0-9@0","host":null,"fingerprints":[1]},"peers":2}}}
{"Get":[1,{"resource":{"Input":{"map":0,"range":0}},"offset":0,"len":9}]}
{"Data":[1,3]}
abc
{"Refused":[2,"no"]}
END
seed p news <<'END'
{"Control":{"Running":[{"attempt":{"task":"reduce-00001","number":1},"progress":0.5,"status":"x"}]}}
{"Control":{"Ended":{"attempt":{"task":"map-00001","number":1},"ending":{"failed":"why"},"log":"a%FF"}}}
END

# In one corpus, the parser with the most branches would take nearly all the time.
for corpus in fuzz/corpus/${2:-?}; do
  cargo fuzz run --dev --sanitizer none parsers "$corpus" -- -max_total_time="${1:-60}" -max_len=16384 -timeout=10
done
