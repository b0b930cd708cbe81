"""mr-inspect beside mr-reduce, on one spill of 1 GB."""

from case import MB, Case

SPILL = '"$IN.spill"'
PREPARE = (
    f'mr-map-spill $LIMITS --partitions 8 "$IN" -o - | mr-merge $LIMITS - -o {SPILL}; '
    'head -n 1 "$IN" | cut -f 1 > "$IN.key"'
)
REDUCE = f"mr-reduce $LIMITS {SPILL}"

INSPECT_CASES = [
    Case(
        "inspect-dump",
        "tera",
        1000 * MB,
        {"mr-reduce": f'{REDUCE} > "$OUT"', "mr-inspect dump": f'mr-inspect dump $LIMITS {SPILL} > "$OUT"'},
        prepare=PREPARE,
    ),
    Case(
        "inspect-verify",
        "tera",
        1000 * MB,
        {"mr-reduce": f"{REDUCE} > /dev/null", "mr-inspect verify": f"mr-inspect verify $LIMITS {SPILL} > /dev/null"},
        compares=False,
        prepare=PREPARE,
    ),
    Case(
        "inspect-index",
        "tera",
        1000 * MB,
        {
            "mr-inspect summary": f"mr-inspect summary {SPILL} > /dev/null",
            "mr-inspect find": f'IFS= read -r key < "$IN.key"; mr-inspect find -- "$key" {SPILL} > /dev/null',
        },
        repeats=50,
        compares=False,
        prepare=PREPARE,
    ),
]
