"""The six shapes beside every peer, and whole jobs."""

from shlex import quote

from case import JOB, MB, SAME_LINE_COUNT, Case, by_hand, piped, sorts

ENGINES = {"DuckDB": "duckdb", "ClickHouse": "chdb", "Polars": "polars"}


def shape(name: str, size: int, flags: str = "", more: dict[str, str] | None = None) -> Case:
    peers = {peer: f'$PEER {engine} {name} "$IN" "$OUT"' for peer, engine in ENGINES.items()}
    checks = dict.fromkeys(peers, f'mr-sort -cs {flags} "$OUT"; {SAME_LINE_COUNT}')
    # With -S 50%, uutils 0.12 uses only about 20 MB.
    peers["uutils"] = f'"$UUTILS_SORT" --parallel "$THREADS" -S 4G -T "$SCRATCH" {flags} "$IN" -o "$OUT"'
    return Case(name, name, size, sorts(flags) | piped(flags) | (more or {}) | peers, checks=checks)


SORT_JOB = f"{JOB} --mapper cat --reducer cat"
ON_HOSTS = "--host node1,node2,node3 --slots 1"

MAPPER = r"""mawk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"""
REDUCER = (
    r"""mawk 'BEGIN { FS = "\t" } $1 "" != word { if (NR > 1) print word FS n; word = $1 ""; n = 0 } { n += $2 } """
    r"""END { if (NR) print word FS n }'"""
)

SHAPES = [
    shape("tera", 1000 * MB, more=by_hand("")),
    shape("urls", 1000 * MB),
    shape("tsv", 1000 * MB, r"-t $'\t' -k3,3 -k5,5nr"),
    shape("bed", 1000 * MB, "-k1,1 -k2,2n"),
    shape("words", 300 * MB),
    shape("ints", 300 * MB, "-n"),
]


def streaming(mapper: str, reducer: str) -> dict[str, str]:
    """The same splits and partitions under both."""
    own = '-D mrkit.state="$SCRATCH/state" -D mrkit.scratch="$SCRATCH"'
    own += ' -D mrkit.buffer-size="$MEMORY" -D mrkit.slots="$THREADS"'
    return {
        "mr-jobtracker run": f"{JOB} --split-size 32M --partitions 4 "
        f"--mapper {quote(mapper)} --reducer {quote(reducer)}",
        "mr-streaming": f'mr-streaming {own} -input "$IN" -output "$OUT" -numReduceTasks 4 '
        f'-mapper {quote(mapper)} -reducer {quote(reducer)} 2> "$SCRATCH/log"',
    }


JOB_CASES = [
    Case("cat-job", "tera", 1000 * MB, {"GNU sort": sorts("")["GNU sort"], "job, cat and cat": SORT_JOB}),
    Case("streaming-cat", "tsv", 1000 * MB, streaming("cat", "cat")),
    Case("streaming-awk", "prose", 100 * MB, streaming(MAPPER, REDUCER)),
    Case(
        "word-count",
        "prose",
        300 * MB,
        {
            "mawk, GNU sort, mawk": f'{MAPPER} "$IN" | "$GNU_SORT" $LIMITS | {REDUCER} > "$OUT"',
            "job, mawk and mawk": f"{JOB} --mapper {quote(MAPPER)} --reducer {quote(REDUCER)}",
            "job, tr and count": JOB + r""" --mapper "tr -s ' ' '\n'" --aggregate count""",
        },
    ),
    Case("100-line-job", "tera", 10_000, {"job, cat and cat": SORT_JOB}, repeats=20),
]

CLUSTER_CASES = [
    Case(
        "100-lines",
        "tera",
        10_000,
        {"one ssh login": "ssh -q node1 true > /dev/null", "three hosts": f"{SORT_JOB} {ON_HOSTS}"},
        repeats=5,
        compares=False,
    ),
    Case("tera", "tera", 1000 * MB, {"one machine": SORT_JOB, "three hosts": f"{SORT_JOB} {ON_HOSTS}"}),
]
