"""Times mrkit beside its peers, compares their outputs, and prints a Markdown table."""

import argparse
import gzip
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES, CLUSTER_CASES, MB, SHAPES, Case
from measure import Usage, measure

import cluster


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {' '.join(case.name for case in CASES)}")
    parser.add_argument("--cluster", action="store_true", help="time jobs on the test cluster instead; needs root")
    parser.add_argument("--runs", type=int, default=3, help="rounds, of which the median is shown (3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the large inputs' sizes (1)")
    parser.add_argument("--memory", default="256M", help="-S for everyone (256M)")
    parser.add_argument("--threads", type=int, default=2, help="--parallel for everyone (2)")
    parser.add_argument("--gnu-sort", default="sort", help="the GNU sort to run (sort)")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/dictd/gcide.dict.dz"), help="gzipped real text")
    parser.add_argument("--dir", type=Path, help="where to work; needs 5 GB ($TMPDIR)")
    parsed = parser.parse_args()
    if unknown := set(parsed.cases) - {case.name for case in CASES}:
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


def digest(output: Path, options: argparse.Namespace) -> bytes:
    """A job's parts count as the one sorted file that they merge to."""
    parts = sorted(map(str, output.glob("part-*")))
    command = [options.gnu_sort, "-m", *parts] if output.is_dir() else ["cat", str(output)]
    summed = hashlib.sha1()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"LC_ALL": "C"}) as process:
        assert process.stdout
        while chunk := process.stdout.read(1 << 20):
            summed.update(chunk)
    return summed.digest()


def run_case(case: Case, options: argparse.Namespace, work: Path) -> dict[str, list[Usage]]:
    """The contenders take turns, so that a slow spell of the machine hits them alike."""
    source, output, scratch = work / "in", work / "out" / "result", work / "scratch"
    make_input(case, options, source)
    environment = os.environ | {
        "LC_ALL": "C",
        "GNU_SORT": options.gnu_sort,
        "IN": str(source),
        "OUT": str(output),
        "SCRATCH": str(scratch),
        "LIMITS": f"-S {options.memory} --parallel {options.threads} -T {scratch}",
    }
    usages: dict[str, list[Usage]] = {name: [] for name in case.commands}
    digests = set()
    for _ in range(options.runs):
        for name, command in case.commands.items():
            for folder in (output.parent, scratch):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            usages[name].append(measure(f"for _ in {{1..{case.repeats}}}; do {command}; done", environment, scratch))
            digests.add(digest(output, options) if case.compares else b"")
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
    speedups = []
    for case in CLUSTER_CASES if options.cluster else CASES:
        if options.cases and case.name not in options.cases:
            continue
        if case.shape == "text" and not options.text.exists():
            print(f"left out {case.name}: install Debian's dict-gcide, or give --text", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory(dir=options.dir) as work:
            usages = run_case(case, options, Path(work).resolve())
        baseline = next(iter(usages.values()))
        for name in usages:
            print(row(case, name, baseline, usages[name]), flush=True)
        if case in SHAPES and not options.cluster:
            speedups.append(speedup(baseline, usages["mr-sort"]))
    if len(speedups) == len(SHAPES):
        print(f"\nGeometric mean over the six shapes: {statistics.geometric_mean(speedups):.1f}x")
    if options.cluster and not options.cases:
        with tempfile.TemporaryDirectory(dir=options.dir) as work:
            make_input(SHAPES[0], options, Path(work) / "in")
            print(f"\n{cluster.slow_shuffle(Path(work).resolve(), options.memory)}")


if __name__ == "__main__":
    main()
