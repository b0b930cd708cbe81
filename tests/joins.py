"""Writes two seeded tables in each format, and what SQLite makes of their joins: joins.py SEED LEFT RIGHT KEYS."""

import csv
import json
import random
import sqlite3
import sys

seed, left_rows, right_rows, key_count = map(int, sys.argv[1:])
rng = random.Random(seed)
TEXTS = ["", "plain", "a,b", "a;b", 'say "x"', "two\nlines", "tab\there", "\u00e9", "back\\slash", "x" * 300]
COLUMNS = {"l": ["note", "city", "day", "n"], "r": ["n", "date", "size", "town"]}


def city():
    return "" if rng.random() < 0.05 else rng.choice(["c", "C", "c,", "\u00e9"]) + str(rng.randrange(key_count))


def day():
    return rng.choice(["1", "1", "1", "01", ""])


TABLES = {
    "l": [(rng.choice(TEXTS), city(), day(), str(n)) for n in range(left_rows)],
    "r": [(str(n), day(), rng.choice(TEXTS), city()) for n in range(right_rows)],
}


def save(name, header, rows, **dialect):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **({"lineterminator": "\n"} | dialect)).writerows([header, *rows])


database = sqlite3.connect(":memory:")
for name, rows in TABLES.items():
    save(f"{name}.csv", COLUMNS[name], rows)
    save(f"{name}.excel", COLUMNS[name], rows, delimiter=";", lineterminator="\r\n", quoting=csv.QUOTE_ALL)
    with open(f"{name}.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(COLUMNS[name], row, strict=True))) + "\n" for row in rows)
    database.execute(f"CREATE TABLE {name} ({', '.join(COLUMNS[name])})")
    database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?)", rows)
database.executescript("CREATE INDEX l_key ON l (city, day); CREATE INDEX r_key ON r (town, date)")

MATCH = "city = town AND day = date AND city != '' AND day != ''"
PAIRED = f"SELECT note, city, day, l.n, r.n, size, 0, l.rowid, r.rowid FROM l JOIN r ON {MATCH}"
ONLY_LEFT = f"SELECT *, NULL, NULL, 0, rowid, 0 FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE {MATCH})"
ONLY_RIGHT = (
    f"SELECT NULL, town, date, NULL, n, size, 1, 0, rowid FROM r WHERE NOT EXISTS (SELECT 1 FROM l WHERE {MATCH})"
)
JOINS = {
    "inner": [PAIRED],
    "left": [PAIRED, ONLY_LEFT],
    "right": [PAIRED, ONLY_RIGHT],
    "full": [PAIRED, ONLY_LEFT, ONLY_RIGHT],
    "semi": [f"SELECT *, 0, 0, 0, rowid, 0 FROM l WHERE EXISTS (SELECT 1 FROM r WHERE {MATCH})"],
    "anti": [ONLY_LEFT],
}
for how, queries in JOINS.items():
    header = COLUMNS["l"] + ([] if how in ("semi", "anti") else ["n_right", "size"])
    rows = [row[: len(header)] for row in database.execute(" UNION ALL ".join(queries) + " ORDER BY 2, 3, 7, 8, 9")]
    save(f"{how}.csv", header, rows)
    with open(f"{how}.jsonl", "w", encoding="utf-8") as file:
        for row in rows:
            members = {name: cell for name, cell in zip(header, row, strict=True) if cell is not None}
            file.write(json.dumps(members) + "\n")
