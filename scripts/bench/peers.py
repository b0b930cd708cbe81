"""Sorts one of the benchmark's shapes with another engine: peers.py ENGINE SHAPE IN OUT [MEMORY].

Each parses typed columns, breaks no ties, and without MEMORY takes all that it likes. The shapes `orders-by-date`
and `orders-by-amount` keep the text of each cell, and parse only the key.
"""

import importlib
import os
import sys
import tempfile
from typing import Any

TEXT, INTEGER, AMOUNT = "text", "integer", "amount"
SALES = [INTEGER, TEXT, TEXT, TEXT, AMOUNT, TEXT]
# The columns, and the keys as a column from 0 and whether it descends.
TABLES: dict[str, tuple[list[str], list[tuple[int, bool]]]] = {
    "tsv": (SALES, [(2, False), (4, True)]),
    "csv": (SALES, [(2, False), (4, True)]),
    "bed": ([TEXT, INTEGER, INTEGER, TEXT, INTEGER, TEXT], [(0, False), (1, False)]),
    "ints": ([INTEGER], [(0, False)]),
}
ORDERS = ["id", "date", "customer", "amount", "product", "token"]
THREADS = int(os.environ["THREADS"])


def order(keys: list[tuple[int, bool]]) -> str:
    return ", ".join(f"{column + 1} {'DESC' if descends else 'ASC'}" for column, descends in keys)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def duckdb(engine: Any, shape: str, source: str, output: str, memory: str | None) -> None:  # noqa: ANN401
    columns, keys = TABLES.get(shape, ([TEXT], [(0, False)]))
    types = {TEXT: "VARCHAR", INTEGER: "BIGINT", AMOUNT: "DECIMAL(9,2)"}
    names = ["id", "time", "user", "country", "amount", "product"]
    schema = {name: types[kind] for name, kind in zip(names, columns, strict=False)}
    dialect = "header = true" if shape == "csv" else "header = false, delim = '\t', quote = '', escape = ''"
    with tempfile.TemporaryDirectory(dir=os.environ["SCRATCH"]) as scratch:
        limit = {"memory_limit": f"{memory}iB"} if memory else {}
        engine.connect(config={"threads": THREADS, "temp_directory": scratch} | limit).execute(
            f"COPY (SELECT * FROM read_csv({literal(source)}, columns = {schema}, auto_detect = false, {dialect}) "
            f"ORDER BY {order(keys)}) TO {literal(output)} (FORMAT csv, {dialect.replace(' =', '')})"
        )


def chdb(engine: Any, shape: str, source: str, output: str, _: str | None) -> None:  # noqa: ANN401
    columns, keys = TABLES.get(shape, ([TEXT], [(0, False)]))
    types = {TEXT: "String", INTEGER: "Int64", AMOUNT: "Decimal(9,2)"}
    schema = ", ".join(f"c{place} {types[kind]}" for place, kind in enumerate(columns))
    engine.query(
        f"INSERT INTO FUNCTION file({literal(output)}, 'TSVRaw') "
        f"SELECT * FROM file({literal(source)}, '{'LineAsString' if columns == [TEXT] else 'TSVRaw'}', '{schema}') "
        f"ORDER BY {order(keys)} SETTINGS max_threads = {THREADS}, output_format_decimal_trailing_zeros = 1"
    )


def polars(engine: Any, shape: str, source: str, output: str, _: str | None) -> None:  # noqa: ANN401
    columns, keys = TABLES.get(shape, ([TEXT], [(0, False)]))
    types = {TEXT: engine.String, INTEGER: engine.Int64, AMOUNT: engine.Float64}
    schema = {f"c{place}": types[kind] for place, kind in enumerate(columns)}
    table = engine.scan_csv(source, has_header=False, separator="\t", quote_char=None, schema=schema)
    table = table.sort([f"c{column}" for column, _ in keys], descending=[descends for _, descends in keys])
    table.sink_csv(output, include_header=False, separator="\t", quote_style="never", float_precision=2)


def duckdb_orders(engine: Any, column: str, source: str, output: str) -> None:  # noqa: ANN401
    keys = {
        "date": "strptime(date, '%m/%d/%Y')::DATE",
        "amount": "replace(amount[2:], ',', '')::DECIMAL(9,2)",
    }
    schema = {name: "BIGINT" if name == "id" else "VARCHAR" for name in ORDERS}
    rows = f"SELECT * FROM read_csv({literal(source)}, columns = {schema}, auto_detect = false, header = true)"
    engine.connect(config={"threads": THREADS}).execute(
        f"COPY ({rows} ORDER BY {keys[column]}) TO {literal(output)} (FORMAT csv, header true)"
    )


def chdb_orders(engine: Any, column: str, source: str, output: str) -> None:  # noqa: ANN401
    keys = {
        "date": "toDate(parseDateTime(date, '%m/%d/%Y', 'UTC'))",
        "amount": "toDecimal32(replaceAll(substring(amount, 2), ',', ''), 2)",
    }
    schema = ", ".join(f"{name} {'Int64' if name == 'id' else 'String'}" for name in ORDERS)
    engine.query(
        f"INSERT INTO FUNCTION file({literal(output)}, 'CSVWithNames') "
        f"SELECT * FROM file({literal(source)}, 'CSVWithNames', '{schema}') "
        f"ORDER BY {keys[column]} SETTINGS max_threads = {THREADS}"
    )


def polars_orders(engine: Any, column: str, source: str, output: str) -> None:  # noqa: ANN401
    text = engine.col(column).str
    keys = {
        "date": text.to_date("%m/%d/%Y"),
        "amount": text.slice(1).str.replace_all(",", "", literal=True).cast(engine.Float64),
    }
    schema = {name: engine.Int64 if name == "id" else engine.String for name in ORDERS}
    engine.scan_csv(source, schema=schema).sort(keys[column]).sink_csv(output)


if __name__ == "__main__":
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    name, shape, source, output, *rest = sys.argv[1:]
    engine = importlib.import_module(name)
    if shape.startswith("orders-by-"):
        run_orders = {"duckdb": duckdb_orders, "chdb": chdb_orders, "polars": polars_orders}[name]
        run_orders(engine, shape.removeprefix("orders-by-"), source, output)
    else:
        {"duckdb": duckdb, "chdb": chdb, "polars": polars}[name](engine, shape, source, output, next(iter(rest), None))
