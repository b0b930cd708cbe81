"""Runs one shell command and measures it."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    rss: int
    """Of the largest single process, in bytes."""
    scratch: int


def family(process: int) -> Iterator[int]:
    yield process
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from family(int(child))


def scratch_in_use(folder: Path, process: int) -> int:
    """Counts named files, and those that are open but have no name."""
    paths = [f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names]
    for member in family(process):
        with contextlib.suppress(OSError):
            for link in os.scandir(f"/proc/{member}/fd"):
                with contextlib.suppress(OSError):
                    if os.readlink(link).startswith(f"{folder}/"):
                        paths.append(link.path)
    sizes = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def measure(command: str, environment: dict[str, str], scratch: Path) -> Usage:
    start = time.perf_counter()
    process = subprocess.Popen(["bash", "-e", "-o", "pipefail", "-c", command], env=environment)
    ended = threading.Event()
    samples = [0]

    def watch() -> None:
        while not ended.wait(0.05):
            samples.append(scratch_in_use(scratch, process.pid))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    ended.set()
    watcher.join()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"status {process.returncode} from: {command}")
    return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, max(samples))
