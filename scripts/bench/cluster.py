"""How well a shuffle fills slow links. It runs inside scripts/test-cluster.sh."""

import json
import subprocess
from pathlib import Path

NODES = ["node1", "node2", "node3"]
MEGABITS = 200


def slow_shuffle(work: Path, memory: str) -> str:
    limit = f"root tbf rate {MEGABITS}mbit burst 256k latency 50ms".split()
    for node in NODES:
        subprocess.run(["tc", "qdisc", "add", "dev", node, *limit], check=True)
        subprocess.run(["nsenter", f"--net=/run/netns/{node}", "tc", "qdisc", "add", "dev", "eth0", *limit], check=True)
    job = f"mr-jobtracker run -q --json in -o out --state state -S {memory} --slots 1 --host"
    report = json.loads(subprocess.check_output([*job.split(), ",".join(NODES), "-T", work], cwd=work))

    # The shuffle lasts from the end of the first map until the last host has all of a partition.
    lines = [json.loads(line[9:]) for line in (work / "state" / report["job"] / "journal").read_text().splitlines()]
    events = [(line["at"] / 1e6, line["event"]) for line in lines if isinstance(line["event"], dict)]
    start = min(at for at, event in events if "ended" in event)
    reduces = [(at, event["launched"]) for at, event in events if "reduce-" in json.dumps(event.get("launched"))]
    seconds = max(min(at for at, launch in reduces if launch["host"] == node) for node in NODES) - start
    fetched = report["counters"]["mrkit"]["shuffle bytes fetched"]
    share = fetched * 8 / seconds / (len(NODES) * MEGABITS * 1e6)
    maps = [event["launched"]["host"] for _, event in events if "map-" in json.dumps(event.get("launched"))]
    return (
        f"{fetched / 1e6:.0f} MB shuffled in {seconds:.1f} s fill {share:.0%} of three {MEGABITS} Mbit/s links; "
        f"the hosts ran {', '.join(str(maps.count(node)) for node in NODES)} maps"
    )
