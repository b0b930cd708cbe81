"""Joins, groups and duplicates, each beside the programs that people use for them."""

import shutil

from case import MB, Case
from headline import ENGINES

TAB = r"-t $'\t'"


def beside_engines(name: str, ours: str, normal_form: str, others: dict[str, str], prepare: str = "") -> Case:
    """The engines give their rows in any order, so the outputs are compared once sorted and in their `normal_form`."""
    engines = {title: f'$GROUPING_PEER {engine} {name} "$IN" "$OUT"' for title, engine in ENGINES.items()}
    commands = others | engines | {ours.split()[0]: f'{ours} > "$OUT"'}
    digest = f"{normal_form} | mr-sort | cksum"
    prepare += f'\n{ours} | {digest} > "$IN.digest"'
    checks = dict.fromkeys(engines, f'< "$OUT" {digest} | cmp - "$IN.digest"')
    return Case(name, "events", 1000 * MB, commands, prepare=prepare, checks=checks)


def join(name: str, field: int, ratio: int) -> Case:
    """The left is `ratio` times as large as the right."""
    gnu = f"""
        "$GNU_SORT" $LIMITS -s {TAB} -k1,1 "$IN.right" -o "$SCRATCH/right"
        "$GNU_SORT" $LIMITS -s {TAB} -k{field},{field} "$IN" | join {TAB} -1 {field} - "$SCRATCH/right" > "$OUT\""""
    ours = f'mr-join $LIMITS {TAB} -1 {field} "$IN" "$IN.right"'
    prepare = f'shapes accounts $(($(wc -c < "$IN") / {ratio})) > "$IN.right"'
    return beside_engines(name, ours, "cat", {"GNU sort, join": gnu}, prepare)


def aggregate(name: str, field: int) -> Case:
    ours = f'mr-sort $LIMITS {TAB} -k{field},{field} --aggregate count,sum:4,median:4 "$IN"'
    return beside_engines(name, ours, r"""mawk '{ printf "%s %d %.2f %.3f\n", $1, $2, $3, $4 }'""", {})


def top(name: str, field: int) -> Case:
    """Rows with equal amounts may be chosen differently, so only the groups and the amounts are compared."""
    ours = f'mr-sort $LIMITS {TAB} -k{field},{field} -k4,4nr --per-group 3 "$IN"'
    return beside_engines(name, ours, rf"""mawk '{{ printf "%s %.2f\n", ${field}, $4 }}'""", {})


ZET = {"zet": 'zet union "$IN" > "$OUT"'} if shutil.which("zet") else {"mawk": """mawk '!seen[$0]++' "$IN" > "$OUT\""""}

GROUP_CASES = [
    join("join", 1, 5),
    join("join-small", 5, 1000),
    aggregate("median-many", 2),
    aggregate("median-few", 3),
    top("top-many", 2),
    top("top-few", 3),
    Case("keep-order", "repeats", 500 * MB, ZET | {"mr-sort": 'mr-sort $LIMITS -u --keep-order "$IN" > "$OUT"'}),
]
