"""What is timed.

A command reads $IN and writes the file or the folder of parts $OUT. $LIMITS has its -S, --parallel and -T, and
$SCRATCH is that folder.
"""

from dataclasses import dataclass
from shlex import quote

MB = 1_000_000


@dataclass(frozen=True)
class Case:
    name: str
    shape: str
    size: int
    commands: dict[str, str]
    """By contender. The others are compared with the first."""
    repeats: int = 1
    """For commands that are too quick to time once."""
    compares: bool = True


def sorts(flags: str) -> dict[str, str]:
    return {
        "GNU sort": f'"$GNU_SORT" $LIMITS {flags} "$IN" -o "$OUT"',
        "mr-sort": f'mr-sort $LIMITS {flags} "$IN" -o "$OUT"',
    }


def shape(name: str, size: int, flags: str = "", more: dict[str, str] | None = None) -> Case:
    piped = {"mr-sort, pipe to pipe": f'cat "$IN" | mr-sort $LIMITS {flags} | cat > "$OUT"'}
    return Case(name, name, size, sorts(flags) | piped | (more or {}))


BY_HAND = (
    'mr-map-spill $LIMITS --split "$(mr-split --size 1T "$IN")" -o "$SCRATCH/map"; '
    'mr-fetch --partition 0 "$SCRATCH/map" -o "$SCRATCH/fetched"; mr-reduce $LIMITS "$SCRATCH/fetched" -o "$OUT"'
)
JOB = 'mr-jobtracker run -q $LIMITS --state "$SCRATCH/state" "$IN" -o "$OUT" --overwrite'
SORT_JOB = f"{JOB} --mapper cat --reducer cat"
ON_HOSTS = "--host node1,node2,node3 --slots 1"

MAPPER = r"""mawk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"""
REDUCER = (
    r"""mawk -F'\t' '$1 "" != word { if (NR > 1) print word FS n; word = $1 ""; n = 0 } { n += $2 } """
    r"""END { if (NR) print word FS n }'"""
)

SHAPES = [
    shape("tera", 1000 * MB, more={"the stages by hand": BY_HAND, "job, cat and cat": SORT_JOB}),
    shape("urls", 1000 * MB),
    shape("tsv", 1000 * MB, r"-t $'\t' -k3,3 -k5,5nr"),
    shape("bed", 1000 * MB, "-k1,1 -k2,2n"),
    shape("words", 300 * MB),
    shape("ints", 300 * MB, "-n"),
]

CASES = [
    *SHAPES,
    Case("text", "text", 0, sorts("")),
    Case(
        "100-lines",
        "tera",
        10_000,
        {"GNU sort": '"$GNU_SORT" "$IN" >> "$OUT"', "mr-sort": 'mr-sort "$IN" >> "$OUT"'},
        repeats=500,
    ),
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
    Case(
        "count",
        "words",
        300 * MB,
        {
            "GNU sort, uniq -c": '"$GNU_SORT" $LIMITS "$IN" | uniq -c > "$OUT"',
            "mr-sort --count": 'mr-sort $LIMITS --count "$IN" -o "$OUT"',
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
