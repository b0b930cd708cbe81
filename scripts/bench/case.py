"""One thing to time, and the commands that most cases share.

A command reads $IN and writes the file or the folder of parts $OUT. $LIMITS has its -S, --parallel and -T, and
$SCRATCH is that folder.
"""

from dataclasses import dataclass, field

MB = 1_000_000


@dataclass(frozen=True)
class Case:
    name: str
    shape: str
    size: int
    commands: dict[str, str]
    """By contender. The others are compared with the first."""
    flags: str = ""
    """The order of the output, by which a job's parts are merged."""
    repeats: int = 1
    """For commands that are too quick to time once."""
    prepare: str = ""
    """Runs once, untimed."""
    limits: str | None = None
    """Stands in for the -S of $LIMITS."""
    is_cold: bool = False
    """Whether the input is dropped from the page cache before each command."""
    compares: bool = True
    checks: dict[str, str] = field(default_factory=dict)
    """For contenders whose bytes may differ from the first's: a command that fails if $OUT is wrong."""


JOB = 'mr-jobtracker run -q $LIMITS --state "$SCRATCH/state" "$IN" -o "$OUT" --overwrite'
SAME_LINE_COUNT = '[ "$(wc -l < "$IN")" = "$(wc -l < "$OUT")" ]'


def sorts(flags: str, files: str = '"$IN"') -> dict[str, str]:
    return {
        "GNU sort": f'"$GNU_SORT" $LIMITS {flags} {files} -o "$OUT"',
        "mr-sort": f'mr-sort $LIMITS {flags} {files} -o "$OUT"',
    }


def piped(flags: str) -> dict[str, str]:
    return {"mr-sort, pipe to pipe": f'cat "$IN" | mr-sort $LIMITS {flags} | cat > "$OUT"'}


def by_hand(flags: str) -> dict[str, str]:
    return {
        "the stages by hand": f'mr-map-spill $LIMITS {flags} --split "$(mr-split --size 1T "$IN")" -o "$SCRATCH/map"; '
        'mr-fetch --partition 0 "$SCRATCH/map" -o "$SCRATCH/fetched"; mr-reduce $LIMITS "$SCRATCH/fetched" -o "$OUT"'
    }
