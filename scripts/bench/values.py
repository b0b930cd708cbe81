"""Keys by value and the presets, each beside the programs that people use for them."""

import shutil

from case import MB, SAME_LINE_COUNT, Case
from headline import ENGINES


def by(key: str) -> str:
    return f'mr-sort $LIMITS --csv --by {key} "$IN" -o "$OUT"'


def beside_engines(name: str, column: str) -> Case:
    commands = {title: f'$PEER {engine} orders-by-{column} "$IN" "$OUT"' for title, engine in ENGINES.items()}
    check = f'mr-sort -cs --csv --by {column} "$OUT"; {SAME_LINE_COUNT}'
    return Case(name, "orders", 1000 * MB, commands | {"mr-sort": by(column)}, checks=dict.fromkeys(ENGINES, check))


def beside_text(column: str) -> Case:
    commands = {f"{column}:text": by(f"{column}:text"), column: by(column)}
    # A few tokens are all digits, and so sort as numbers.
    return Case(f"untyped-{column}", "orders", 1000 * MB, commands, checks={column: SAME_LINE_COUNT})


def beside_tool(preset: str, tool: str, theirs: dict[str, str], size: int, fields: str) -> Case:
    """The tool breaks ties in its own way, and writes its own header, so only the positions are compared."""
    ours = f'mr-sort $LIMITS --preset {preset} "$IN"'
    positions = f"grep -v '^[@#]' | cut -f{fields}"
    commands = theirs if shutil.which(tool) else {}
    check = f'cmp <(< "$OUT" {positions}) <({ours} | {positions})'
    return Case(preset, preset, size, commands | {"mr-sort": f'{ours} -o "$OUT"'}, checks=dict.fromkeys(theirs, check))


# The memory of samtools is for each thread, so with two threads 128M equals the benchmark's -S 256M.
SAMTOOLS = {
    f"samtools sort -m {memory}": f'samtools sort -@ "$THREADS" -m {memory} -T "$SCRATCH/sam" -O sam -o "$OUT" "$IN"'
    for memory in ("128M", "4G")
}
BCFTOOLS = {"bcftools sort -m 8G": 'bcftools sort -m 8G -T "$SCRATCH/vcf" -O v -o "$OUT" "$IN" 2> "$SCRATCH/log"'}

VALUE_CASES = [
    beside_engines("dates", "date"),
    beside_engines("money", "amount"),
    beside_text("customer"),
    beside_text("token"),
    beside_tool("sam", "samtools", SAMTOOLS, 1000 * MB, "3,4"),
    beside_tool("vcf", "bcftools", BCFTOOLS, 500 * MB, "1,2"),
]
