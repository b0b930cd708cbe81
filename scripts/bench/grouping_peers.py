"""Joins or groups the shape `events` with another engine: grouping_peers.py ENGINE CASE IN OUT.

Each takes all the memory that it likes, and writes its rows in any order. A join's right side is IN.right.
"""

import importlib
import os
import sys
from typing import Any

from peers import THREADS, literal

EVENTS = ["account", "user", "region", "amount", "shop", "filler"]
ACCOUNTS = ["id", "name"]
KEYS = {"join": "account", "join-small": "shop", "many": "user", "few": "region"}


def joined_columns(key: str) -> list[str]:
    return [key, *(name for name in EVENTS if name != key), "name"]


def duckdb(engine: Any, work: str, key: str, source: str, output: str) -> None:  # noqa: ANN401
    dialect = "header = false, delim = '\t', quote = '', escape = ''"

    def read(path: str, names: list[str]) -> str:
        schema = {name: "DECIMAL(9,3)" if name == "amount" and work != "join" else "VARCHAR" for name in names}
        return f"read_csv({literal(path)}, columns = {schema}, auto_detect = false, {dialect})"

    events, accounts = read(source, EVENTS), read(f"{source}.right", ACCOUNTS)
    query = {
        "join": f"SELECT {', '.join(joined_columns(key))} FROM {events} JOIN {accounts} ON {key} = id",
        "median": f"SELECT {key}, count(*), sum(amount), median(amount) FROM {events} GROUP BY 1",
        "top": f"SELECT * FROM {events} QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY amount DESC) <= 3",
    }[work]
    engine.connect(config={"threads": THREADS, "preserve_insertion_order": False}).execute(
        f"COPY ({query}) TO {literal(output)} (FORMAT csv, {dialect.replace(' =', '')})"
    )


def chdb(engine: Any, work: str, key: str, source: str, output: str) -> None:  # noqa: ANN401
    def read(path: str, names: list[str]) -> str:
        schema = ", ".join(f"{name} {'Float64' if name == 'amount' and work != 'join' else 'String'}" for name in names)
        return f"file({literal(path)}, 'TSVRaw', '{schema}')"

    events, accounts = read(source, EVENTS), read(f"{source}.right", ACCOUNTS)
    query = {
        "join": f"SELECT {', '.join(joined_columns(key))} FROM {events} l JOIN {accounts} r ON {key} = id",
        "median": f"SELECT {key}, count(), sum(amount), quantileExactInclusive(amount) FROM {events} GROUP BY 1",
        "top": f"SELECT * FROM {events} ORDER BY {key}, amount DESC LIMIT 3 BY {key}",
    }[work]
    engine.query(f"INSERT INTO FUNCTION file({literal(output)}, 'TSVRaw') {query} SETTINGS max_threads = {THREADS}")


def polars(engine: Any, work: str, key: str, source: str, output: str) -> None:  # noqa: ANN401
    def read(path: str, names: list[str]) -> Any:  # noqa: ANN401
        schema = {name: engine.Float64 if name == "amount" and work != "join" else engine.String for name in names}
        return engine.scan_csv(path, has_header=False, separator="\t", quote_char=None, schema=schema)

    events, amount = read(source, EVENTS), engine.col("amount")
    if work == "join":
        rows = events.join(read(f"{source}.right", ACCOUNTS), left_on=key, right_on="id").select(joined_columns(key))
    elif work == "median":
        rows = events.group_by(key).agg(engine.len(), amount.sum().alias("sum"), amount.median())
    else:
        rows = events.filter(amount.rank("ordinal", descending=True).over(key) <= 3)
    rows.sink_csv(output, include_header=False, separator="\t", quote_style="never")


if __name__ == "__main__":
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    name, case, source, output = sys.argv[1:]
    work, _, variant = case.partition("-")
    run = {"duckdb": duckdb, "chdb": chdb, "polars": polars}[name]
    run(importlib.import_module(name), work, KEYS[case if work == "join" else variant], source, output)
