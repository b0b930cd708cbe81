"""Inputs that the engine was not designed around, through every program that sorts."""

from case import JOB, MB, Case, by_hand, piped, sorts

SIZE = 200 * MB
COPY = 'cp --reflink=never "$IN" "$OUT"'
# The difference between these is what a job's sync may cost.
COPIES = {"cp": COPY, "cp and sync": f'{COPY}; sync "$OUT"'}


def everywhere(name: str, shape: str, flags: str = "", size: int = SIZE, prepare: str = "") -> Case:
    # The stages' own default key is the first field.
    keys = flags or "-k1"
    jobs = {f"job, {count} partitions": f"{JOB} {keys} --partitions {count}" for count in (1, 16, 2000)}
    commands = sorts(flags) | piped(flags) | by_hand(keys) | jobs | COPIES
    return Case(name, shape, size, commands, flags=flags, prepare=prepare, checks=dict.fromkeys(COPIES, "true"))


def in_order(name: str, command: str) -> Case:
    return everywhere(name, "urls", prepare=f'{command} > "$IN.new"; mv "$IN.new" "$IN"')


def merge(count: int) -> Case:
    prepare = f'mkdir "$IN.d"; mr-sort "$IN" | split -a 4 -n r/{count} - "$IN.d/"'
    commands = sorts("-m", '"$IN.d"/*') | {"cp": 'cat "$IN.d"/* > "$OUT"'}
    return Case(f"merge-{count}", "urls", SIZE, commands, prepare=prepare, checks={"cp": "true"})


SMALL_FILES = sorts("", '"$IN.d"/*') | {"job, 16 partitions": JOB.replace("$IN", "$IN.d") + " --partitions 16"}
CHECKS = {"GNU sort": '"$GNU_SORT" -c "$IN"', "mr-sort": 'mr-sort $LIMITS -c "$IN"', "cp": 'cp "$IN" "$OUT"'}

WIDE_CASES = [
    in_order("sorted", 'mr-sort "$IN"'),
    in_order("reversed", 'mr-sort -r "$IN"'),
    in_order("nearly-sorted", """mr-sort "$IN" | awk 'NR % 100 { print; next } { print substr($0, 1, 12) NR }'"""),
    everywhere("all-equal", "equal"),
    everywhere("six-keys-only", "six", "-k1,1"),
    everywhere("1-byte-lines", "letters", size=50 * MB),
    everywhere("10-kB-lines", "long"),
    everywhere("10-MB-lines", "huge"),
    everywhere("shared-prefix", "prefixed"),
    everywhere("40th-column", "columns", r"-t $'\t' -k40,40n"),
    everywhere("six-keys", "tsv", r"-t $'\t' -k4,4 -k6,6r -k2.1,2.7 -k3,3 -k5,5nr -k1,1n"),
    everywhere("incompressible", "noise"),
    everywhere("real-text", "text"),
    Case("10000-files", "urls", SIZE, SMALL_FILES, prepare='mkdir "$IN.d"; split -a 4 -n l/10000 "$IN" "$IN.d/"'),
    merge(2),
    merge(1000),
    Case("check", "urls", SIZE, CHECKS, prepare='mr-sort "$IN" -o "$IN"', compares=False),
    Case("1-kB", "urls", 1000, sorts(""), repeats=200),
    Case("1-MB", "urls", MB, sorts(""), repeats=50),
    Case("50-MB", "urls", 50 * MB, sorts("")),
    Case("S-16M", "urls", 1000 * MB, sorts(""), limits="-S 16M"),
    Case("S-default", "urls", 1000 * MB, sorts(""), limits=""),
    Case("cold", "urls", 1000 * MB, sorts("") | {"cp": 'cp "$IN" "$OUT"'}, is_cold=True, checks={"cp": "true"}),
]

ON_THREADS = {
    f"--parallel {count}": f'mr-sort $LIMITS --parallel {count} $FLAGS "$IN" -o "$OUT"' for count in (1, 2, 64)
}
TWO_PASSES = 'cp "$IN" "$SCRATCH/copy"; cp "$SCRATCH/copy" "$OUT"'

SCALING_CASES = [
    Case("threads-tera", "tera", 1000 * MB, ON_THREADS),
    Case("threads-tera-1G", "tera", 2000 * MB, ON_THREADS, limits="-S 1G"),
    Case("threads-bed", "bed", 1000 * MB, {name: f"FLAGS='-k1,1 -k2,2n'; {line}" for name, line in ON_THREADS.items()}),
    *(
        Case(
            f"{size}-GB",
            "tera",
            size * 1000 * MB,
            {"cp, twice": TWO_PASSES, "mr-sort": sorts("")["mr-sort"]},
            checks={
                "cp, twice": "true",
                "mr-sort": '"$GNU_SORT" -c "$OUT"; [ "$(wc -c < "$IN")" = "$(wc -c < "$OUT")" ]',
            },
        )
        for size in (1, 10)
    ),
]
