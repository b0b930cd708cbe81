"""Writes seeded tables of numbers and dates in each spelling, with the results that `decimal` and `datetime` give.

For each spelling NAME it writes `NAME.csv` and `NAME.sorted`, and for numbers also `NAME.sums`, and prints the line
`NAME TYPE`. Usage: spellings.py SEED
"""

import csv
import decimal
import email.utils
import random
import sys
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

ROWS = 300
decimal.getcontext().prec = 100


def grouped(value, group, point):
    return f"{value:,f}".translate({ord(","): group, ord("."): point})


def indian(value):
    whole, point, fraction = f"{abs(value):f}".partition(".")
    groups = [whole[-3:]] + [whole[max(end - 2, 0) : end] for end in range(len(whole) - 3, 0, -2)]
    return "-" * (value < 0) + "₹" + ",".join(reversed(groups)) + point + fraction


NUMBERS = {
    "plain": lambda value: f"{value:f}",
    "signed": lambda value: f"{value:+f}",
    "exponent": lambda value: f"{value:e}",
    "decimal-comma": lambda value: grouped(value, "", ","),
    "commas": lambda value: grouped(value, ",", "."),
    "dollars": lambda value: "-" * (value < 0) + "$" + grouped(abs(value), ",", "."),
    "dollars-then-sign": lambda value: "$" + grouped(value, ",", "."),
    "accounting": lambda value: ("(${})" if value < 0 else " ${} ").format(grouped(abs(value), ",", ".")),
    "euros": lambda value: grouped(value, ".", ",") + " €",
    "spaces": lambda value: grouped(value, " ", ","),
    "french": lambda value: grouped(value, "\u202f", ",").replace("-", "\u2212") + "\u00a0EUR",
    "swiss": lambda value: "CHF " + grouped(value, "'", "."),
    "indian": indian,
    "trailing-minus": lambda value: grouped(abs(value), ".", ",") + "-" * (value < 0),
    "percent": lambda value: f"{value.scaleb(2):f}%",
    "full-width": lambda value: "".join(chr(ord(letter) + 0xFEE0) for letter in f"{value:f}"),
}

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%G-W%V-%u", "%d.%m.%Y", "%-d.%-m.%Y", "%m/%d/%Y", "%-m/%-d/%Y", "%d/%m/%Y"]
DAYS += ["%d-%m-%Y", "%d %b %Y", "%d-%^b-%Y", "%-d %B %Y", "%b %-d, %Y", "%A, %B %-d, %Y"]
TIMES = ["", " %H:%M", " %-I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%S %z"]
FORMATS = [day + time for day in DAYS for time in TIMES]
FORMATS += ["%Y%m%dT%H%M%S%z", "[%d/%b/%Y:%H:%M:%S %z]", "%a %b %e %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y"]


def some_number(rng):
    return Decimal(rng.randint(-(10 ** rng.choice([1, 3, 5, 9, 18, 25])), 10 ** rng.randint(1, 22))).scaleb(
        -rng.choice([0, 0, 1, 2, 3, 3, 7])
    )


def some_moment(rng):
    span = rng.choice([timedelta(days=2), timedelta(days=400), timedelta(days=300_000)])
    zone = timezone(timedelta(minutes=rng.choice([0, 60, -300, 330, 765])))
    return (datetime(2026, 3, 1, tzinfo=UTC) + span * rng.uniform(-1, 1)).astimezone(zone)


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("group", "value"), *rows])


def write_case(name, kind, rng, values):
    """`values` maps each text to what it means. Texts that mean the same are left out, since their order is open."""
    texts = {value: text for text, value in values.items()}
    rows = [(f"g{rng.randrange(3)}", value) for value in texts]
    write_table(f"{name}.csv", [(group, texts[value]) for group, value in rows])
    write_table(f"{name}.sorted", [(group, texts[value]) for group, value in sorted(rows, key=lambda row: row[1])])
    print(name, kind)
    return rows


def write_sums(name, rows):
    with open(f"{name}.sums", "w", encoding="utf-8") as file:
        for group in sorted({group for group, _ in rows}):
            values = [value for own, value in rows if own == group]
            results = (f"{result.normalize():f}" for result in (sum(values), min(values), max(values)))
            print(group, *results, sep="\t", file=file)


def main():
    rng = random.Random(int(sys.argv[1]))
    for name, spell in NUMBERS.items():
        values = [some_number(rng) for _ in range(ROWS)]
        write_sums(name, write_case(name, "number", rng, {spell(value): value for value in values}))
    for number, form in enumerate(FORMATS):
        texts = [some_moment(rng).strftime(form) for _ in range(ROWS)]
        readable = form.replace("%-", "%").replace("%^", "%").replace("%e", "%d")
        parsed = {text: datetime.strptime(text, readable) for text in texts}
        aware = {text: moment.replace(tzinfo=moment.tzinfo or UTC) for text, moment in parsed.items()}
        write_case(f"format-{number}", "date", rng, aware)
    moments = [some_moment(rng).replace(microsecond=0) for _ in range(ROWS)]
    write_case("iso", "date", rng, {moment.isoformat(): moment for moment in moments})
    write_case("rfc-2822", "date", rng, {email.utils.format_datetime(moment): moment for moment in moments})


main()
