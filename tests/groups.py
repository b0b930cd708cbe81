"""Writes a seeded table in three formats, and what grouping it must give. Usage: groups.py SEED ROWS GROUPS

The tables are `in.csv`, `in.tsv` and `in.jsonl`. The results are `aggregated.csv` and `top.csv`. It prints the
aggregates that it has computed.
"""

import csv
import decimal
import json
import random
import sys
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal

decimal.getcontext().prec = 200
COLUMNS = ["city", "amount", "size", "day", "note"]
WORDS = ["", "a", "B", "é", "x,y", 'say "hi"', "two\nlines", "tab\there", "back\\slash", " "]


def percentile(values, percent):
    place = (len(values) - 1) * Decimal(percent) / 100
    below, above = sorted(values)[int(place)], sorted(values)[min(int(place) + 1, len(values) - 1)]
    return f"{(below + (above - below) * (place % 1)).normalize() + 0:f}"


def mean(values):
    unit = Decimal(1).scaleb(sum(values).as_tuple().exponent - 10)
    return f"{(sum(values) / len(values)).quantize(unit, decimal.ROUND_HALF_UP).normalize() + 0:f}"


def extreme(choose, sign):
    return lambda values: f"{choose(values, key=lambda value: (value, sign * value.as_tuple().exponent)):f}"


def as_date(text):
    return datetime.strptime(text, "%d %b %Y")


OF_NUMBERS = {
    "sum": lambda values: f"{sum(values):f}",
    "mean": mean,
    "min": extreme(min, 1),
    "max": extreme(max, -1),
    "median": lambda values: percentile(values, "50"),
} | {f"p{percent}": lambda values, percent=percent: percentile(values, percent) for percent in "0 25 99.9 100".split()}


def result(rows, name, column):
    texts = [row[column] for row in rows]
    present = [text for text in texts if text.strip() not in ("", "NA")]
    if name in ("first", "last"):
        return texts[0 if name == "first" else -1]
    if name == "distinct":
        return len({text.strip() for text in texts} - {""})
    if not present:
        return "0" if name == "sum" else ""
    if column == "day":
        return {"min": min, "max": max}[name](present, key=as_date)
    return OF_NUMBERS[name]([Decimal(text) for text in present])


def some_row(rng, groups):
    number = Decimal(rng.randint(-50, 10 ** rng.choice([1, 2, 6, 30]))).scaleb(-rng.choice([0, 0, 1, 2, 5]))
    group = min(rng.randrange(groups), rng.randrange(groups))
    return {
        "city": f"c{WORDS[group % len(WORDS)]}{group // len(WORDS)}",
        "amount": "NA" if rng.random() < 0.1 else f"{number:f}",
        "size": "" if rng.random() < 0.1 else str(rng.randrange(20)),
        "day": (datetime(1960, 1, 1) + timedelta(days=rng.randrange(30_000))).strftime("%d %b %Y"),
        "note": rng.choice(WORDS),
    }


def write_table(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n", **dialect).writerows(rows)


def main():
    seed, count, group_count = map(int, sys.argv[1:])
    rng = random.Random(seed)
    rows = [some_row(rng, group_count) for _ in range(count)]
    table = [COLUMNS, *(row.values() for row in rows)]
    write_table("in.csv", table)
    write_table("in.tsv", table, delimiter="\t")
    with open("in.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["city"].encode()):
        groups[row["city"]].append(row)

    choices = [(name, column) for name in OF_NUMBERS for column in ("amount", "size")]
    choices += [("min", "day"), ("max", "day"), ("first", "note"), ("last", "note"), ("distinct", "note")]
    wanted = rng.sample(choices, rng.choice([1, 2, 4, len(choices)]))
    print(",".join(["count", *(f"{name}:{column}" for name, column in wanted)]))
    header = ["city", "count", *(f"{name}_{column}" for name, column in wanted)]
    results = [[city, len(own), *(result(own, *one) for one in wanted)] for city, own in groups.items()]
    write_table("aggregated.csv", [header, *results])
    latest = [sorted(own, key=lambda row: as_date(row["day"]), reverse=True)[:3] for own in groups.values()]
    write_table("top.csv", [COLUMNS, *(row.values() for own in latest for row in own)])


main()
