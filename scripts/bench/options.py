"""The options that stand for a pipeline or another tool, each beside what it replaces."""

from case import MB, SAME_LINE_COUNT, Case, sorts

COUNTED = '"$GNU_SORT" $LIMITS "$IN" | uniq -c'
IN_ENGLISH = 'LOCPATH="$IN.locales" LC_ALL=en_US.UTF-8'
BY_USER = "--csv --by user --by amount:nr"


def in_a_locale(shape: str, size: int) -> Case:
    commands = {name: f"{IN_ENGLISH} {command}" for name, command in sorts("").items()}
    commands["mr-sort"] += " --locale"
    prepare = 'mkdir "$IN.locales"; localedef -i en_US -f UTF-8 "$IN.locales/en_US.UTF-8"'
    return Case(f"locale-{shape}", shape, size, commands, prepare=prepare)


OPTION_CASES = [
    Case(
        "count",
        "words",
        300 * MB,
        {"GNU sort, uniq -c": f'{COUNTED} > "$OUT"', "mr-sort --count": 'mr-sort $LIMITS --count "$IN" -o "$OUT"'},
    ),
    Case(
        "top",
        "words",
        300 * MB,
        {
            "its pipeline": f'{COUNTED} | "$GNU_SORT" $LIMITS -s -k1,1nr | sed -n 1,100p > "$OUT"',
            "mr-sort --count --top 100": 'mr-sort $LIMITS --count --top 100 "$IN" -o "$OUT"',
        },
    ),
    Case(
        "csv",
        "csv",
        1000 * MB,
        {
            "DuckDB": '$PEER duckdb csv "$IN" "$OUT" "$MEMORY"',
            "mr-sort --csv": f'mr-sort $LIMITS {BY_USER} "$IN" -o "$OUT"',
        },
        checks={"DuckDB": f'mr-sort -cs {BY_USER} "$OUT"; {SAME_LINE_COUNT}'},
    ),
    in_a_locale("urls", 200 * MB),
    in_a_locale("words", 100 * MB),
    in_a_locale("tera", 300 * MB),
    Case("general", "floats", 100 * MB, sorts("-g")),
    Case("version", "versions", 200 * MB, sorts("-V")),
    Case("human", "sizes", 200 * MB, sorts("-h")),
    Case("fold", "urls", 500 * MB, sorts("-f")),
    Case("unique", "words", 300 * MB, sorts("-u")),
    Case(
        "gzip",
        "urls",
        500 * MB,
        {
            "zcat, GNU sort": 'zcat "$IN.gz" | "$GNU_SORT" $LIMITS -o "$OUT"',
            "mr-sort": 'mr-sort $LIMITS "$IN.gz" -o "$OUT"',
        },
        prepare='gzip -k "$IN"',
    ),
    Case(
        "shuffle",
        "urls",
        1000 * MB,
        {
            "shuf": '"${GNU_SORT%sort}shuf" "$IN" -o "$OUT"',
            "mr-sort --shuffle": 'mr-sort $LIMITS --shuffle "$IN" -o "$OUT"',
        },
        checks={"shuf": SAME_LINE_COUNT, "mr-sort --shuffle": 'cmp <(mr-sort "$IN") <(mr-sort "$OUT")'},
    ),
]
