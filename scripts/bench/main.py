"""Times mrkit beside its peers, compares their outputs, and prints a Markdown table."""

import argparse
import gzip
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import chart
from case import MB, Case
from groups import GROUP_CASES
from headline import CLUSTER_CASES, ENGINES, JOB_CASES, SHAPES
from inspecting import INSPECT_CASES
from measure import Usage, measure
from options import OPTION_CASES
from values import VALUE_CASES
from wide import SCALING_CASES, WIDE_CASES

import cluster

GROUPS = {
    "shapes": SHAPES,
    "options": OPTION_CASES,
    "values": VALUE_CASES,
    "groups": GROUP_CASES,
    "jobs": JOB_CASES,
    "inspect": INSPECT_CASES,
    "wide": WIDE_CASES,
    "scaling": SCALING_CASES,
}
CASES = [case for group in GROUPS.values() for case in group]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"cases, or the groups {', '.join(GROUPS)} (all)")
    parser.add_argument("--cluster", action="store_true", help="time jobs on the test cluster instead; needs root")
    parser.add_argument("--runs", type=int, default=3, help="rounds, of which the median is shown (3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the large inputs' sizes (1)")
    parser.add_argument("--memory", default="256M", help="-S for everyone (256M)")
    parser.add_argument("--threads", type=int, default=2, help="--parallel for everyone (2)")
    parser.add_argument("--gnu-sort", default="sort", help="the GNU sort to run (sort)")
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has duckdb, chdb-core and polars")
    parser.add_argument("--uutils-sort", help="uutils' sort, to run it too")
    parser.add_argument("--only", metavar="PATTERN", default="", help="run only the programs whose names match")
    parser.add_argument("--chart", type=Path, help="draw the six shapes in this SVG file")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/dictd/gcide.dict.dz"), help="gzipped real text")
    parser.add_argument("--dir", type=Path, help="where to work; needs 5 GB, or 35 for scaling ($TMPDIR)")
    parsed = parser.parse_args()
    if unknown := set(parsed.cases) - {case.name for case in CASES + CLUSTER_CASES} - set(GROUPS):
        parser.error(f"no such case: {' '.join(unknown)}")
    return parsed


def make_input(case: Case, options: argparse.Namespace, path: Path) -> None:
    with path.open("wb") as file:
        if case.shape == "text":
            with gzip.open(options.text) as text:
                shutil.copyfileobj(text, file)
        else:
            size = int(case.size * options.scale) if case.size > MB else case.size
            subprocess.run(["shapes", case.shape, str(size)], stdout=file, check=True)
        file.flush()
        os.fsync(file.fileno())


def digest(case: Case, environment: dict[str, str]) -> bytes:
    """A job's parts count as the one sorted file that they merge to."""
    merged = f'"$GNU_SORT" -m --batch-size 500 -T "$SCRATCH" {case.flags} "$OUT"/part-*'
    command = f'if [ -d "$OUT" ]; then {merged}; else cat "$OUT"; fi | cksum'
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", command], env=environment)


def contenders(case: Case, options: argparse.Namespace) -> dict[str, str]:
    absent = ([] if options.peers else list(ENGINES)) + ([] if options.uutils_sort else ["uutils"])
    return {name: line for name, line in case.commands.items() if name not in absent and re.search(options.only, name)}


def run_case(case: Case, options: argparse.Namespace, work: Path) -> dict[str, list[Usage]]:
    """The contenders take turns, so that a slow spell of the machine hits them alike."""
    source, output, scratch = work / "in", work / "out" / "result", work / "scratch"
    memory = f"-S {options.memory}" if case.limits is None else case.limits
    environment = os.environ | {
        "LC_ALL": "C",
        "GNU_SORT": options.gnu_sort,
        "UUTILS_SORT": options.uutils_sort or "",
        "PEER": f"{options.peers} {Path(__file__).with_name('peers.py')}",
        "GROUPING_PEER": f"{options.peers} -B {Path(__file__).with_name('grouping_peers.py')}",
        "IN": str(source),
        "OUT": str(output),
        "SCRATCH": str(scratch),
        "MEMORY": options.memory,
        "THREADS": str(options.threads),
        "LIMITS": f"{memory} --parallel {options.threads} -T {scratch}",
    }

    def run(command: str) -> None:
        subprocess.run(["bash", "-eo", "pipefail", "-c", command], env=environment, check=True)

    make_input(case, options, source)
    scratch.mkdir()
    run(f'{case.prepare}\nsync -f "$IN"')
    usages: dict[str, list[Usage]] = {name: [] for name in contenders(case, options)}
    digests = set()
    for _ in range(options.runs):
        for name, command in contenders(case, options).items():
            for folder in (output.parent, scratch):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            if case.is_cold:
                run('dd if="$IN" iflag=nocache count=0 status=none')
            again = "" if case.repeats == 1 else '; [ ! -f "$OUT" ] || OUT=/dev/null'
            loop = f"for _ in {{1..{case.repeats}}}; do {command}{again}; done"
            usages[name].append(measure(loop, environment, scratch))
            if name in case.checks:
                run(case.checks[name])
            elif case.compares:
                digests.add(digest(case, environment))
            if len(digests) > 1:
                raise SystemExit(f"{case.name}: the output of {name} differs")
    return usages


def speedup(baseline: list[Usage], usages: list[Usage]) -> float:
    return statistics.median(theirs.wall / ours.wall for theirs, ours in zip(baseline, usages, strict=True))


def row(case: Case, name: str, baseline: list[Usage], usages: list[Usage]) -> str:
    wall, cpu = (statistics.median(getattr(usage, kind) for usage in usages) / case.repeats for kind in ("wall", "cpu"))
    rss, scratch = max(usage.rss for usage in usages) / 2**20, max(usage.scratch for usage in usages) / MB
    memory = f"{rss:.0f} | {scratch:.0f}" if case.repeats == 1 else "|"
    return f"| {case.name} | {name} | {wall:.3g} | {cpu:.3g} | {memory} | {speedup(baseline, usages):.1f}x |"


def main() -> None:
    options = arguments()
    version = subprocess.check_output([options.gnu_sort, "--version"], text=True).splitlines()[0]
    print(f"{version}; -S {options.memory}, {options.threads} threads, median of {options.runs}\n")
    print("| Case | Program | Wall s | CPU s | Peak RSS MiB | Peak scratch MB | Speed |")
    print("|---|---|--:|--:|--:|--:|--:|")
    wanted = {case.name for name in options.cases for case in GROUPS.get(name, [])} | set(options.cases)
    speedups, bars = [], {}
    for case in CLUSTER_CASES if options.cluster else CASES:
        if (wanted and case.name not in wanted) or not contenders(case, options):
            continue
        if case.shape == "text" and not options.text.exists():
            print(f"left out {case.name}: install Debian's dict-gcide, or give --text", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory(dir=options.dir) as work:
            usages = run_case(case, options, Path(work).resolve())
        baseline = next(iter(usages.values()))
        for name in usages:
            print(row(case, name, baseline, usages[name]), flush=True)
        if case in SHAPES and {"GNU sort", "mr-sort"} <= set(usages):
            speedups.append(speedup(baseline, usages["mr-sort"]))
            drawn = [name for name in ["GNU sort", "mr-sort", "uutils", *ENGINES] if name in usages]
            bars[case.name] = {name: statistics.median(usage.wall for usage in usages[name]) for name in drawn}
    if len(speedups) == len(SHAPES):
        print(f"\nGeometric mean over the six shapes: {statistics.geometric_mean(speedups):.1f}x")
    if options.chart and bars:
        options.chart.write_text(chart.draw(bars))
    if options.cluster and not options.cases:
        with tempfile.TemporaryDirectory(dir=options.dir) as work:
            make_input(SHAPES[0], options, Path(work) / "in")
            print(f"\n{cluster.slow_shuffle(Path(work).resolve(), options.memory)}")


if __name__ == "__main__":
    main()
