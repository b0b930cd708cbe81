"""What is timed.

A command reads $IN and writes the file or the folder of parts $OUT. $LIMITS has its -S, --parallel and -T, and
$SCRATCH is that folder.
"""

from dataclasses import dataclass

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


def sorts(flags: str) -> dict[str, str]:
    return {
        "GNU sort": f'"$GNU_SORT" $LIMITS {flags} "$IN" -o "$OUT"',
        "mr-sort": f'mr-sort $LIMITS {flags} "$IN" -o "$OUT"',
    }


def shape(name: str, size: int, flags: str = "", **more: str) -> Case:
    piped = {"mr-sort, pipe to pipe": f'cat "$IN" | mr-sort $LIMITS {flags} | cat > "$OUT"'}
    return Case(name, name, size, sorts(flags) | piped | more)


BY_HAND = 'mr-map-spill $LIMITS --split "$(mr-split --size 1T "$IN")" -o "$SCRATCH/map"; '
REDUCE = 'mr-reduce $LIMITS "$SCRATCH/map" -o "$OUT"'
FETCH_AND_REDUCE = 'mr-fetch --partition 0 "$SCRATCH/map" -o "$SCRATCH/0"; mr-reduce $LIMITS "$SCRATCH/0" -o "$OUT"'

SHAPES = [
    shape("tera", 1000 * MB, **{"split, map, reduce": BY_HAND + REDUCE, "and fetch": BY_HAND + FETCH_AND_REDUCE}),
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
]
