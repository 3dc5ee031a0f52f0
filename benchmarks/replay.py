"""CPU time and peak memory of `streamocc replay`, start-up included, for each kind of history.

python -m benchmarks.replay [--events 100000 1000000] [--features 10] [--only parquet topic]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import duckdb

from tests.broker import Broker

CASES = {
    "parquet": ("parquet", []),
    "csv": ("csv", []),
    "jsonl": ("jsonl", []),
    "report": ("parquet", ["--report", "report.html"]),
    "results": ("parquet", ["--results", os.devnull]),
    "label-delay": ("parquet", ["--label-delay", "1000"]),
    "topic": ("parquet", ["--set", "kafka.client=librdkafka"]),
    "topic-kafka-python": ("parquet", []),
}
_TIMER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1000)
"""


def write_events(path, events, features):
    """Gaussian features, one event a second. One event in 100 is an anomaly, 5σ out."""
    gaussian = "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
    columns = [f"round({gaussian} + {5 * (n == 0)} * label, 5) AS x{n}" for n in range(features)]
    duckdb.connect(config={"threads": 1}).execute(f"""
        SELECT setseed(0);
        COPY (
            SELECT 'e' || n AS id, TIMESTAMP '2026-01-01' + to_seconds(n) AS ts,
                {", ".join(columns)}, label
            FROM (SELECT range AS n, (random() < 0.01)::INT AS label FROM range({events}))
        ) TO '{path}'
    """)


def run(folder, *arguments, program=("-m", "streamocc")):
    """CPU seconds, wall seconds and peak megabytes. A child's peak starts at its parent's, so a
    small process stands between."""
    command = [sys.executable, "-c", _TIMER, sys.executable, *program, *arguments]
    figures = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return tuple(map(float, figures.split()))


def measure(case, events, features, folder, broker):
    suffix, options = CASES[case]
    file = folder / f"{events}.{suffix}"
    if not file.exists():
        write_events(file, events, features)
    if not case.startswith("topic"):
        return run(folder, "replay", file, *options)
    topic = f"events-{events}"
    cluster = [f"kafka.bootstrap_servers={broker.address}", f"topics.labels=labels-{events}"]
    cluster = [f"--set={each}" for each in cluster]
    if not (folder / topic).exists():
        fast = f"--set=topics.events={topic}", "--set=kafka.client=librdkafka"
        run(folder, "publish", file, *cluster, *fast)
        (folder / topic).touch()
    return run(folder, "replay", "--topic", topic, *cluster, *options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    with ExitStack() as stack:
        folder, broker = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if any(case.startswith("topic") for case in given.only):
            (folder / "kafka").mkdir()
            broker = stack.enter_context(Broker(folder / "kafka"))
        measure("parquet", 5000, given.features, folder, broker)  # so that all is compiled
        print(f"{'':20}{'events':>12}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}")
        for case in given.only:
            for events in given.events:
                cpu, wall, peak = measure(case, events, given.features, folder, broker)
                line = f"{case:20}{events:>12,}{cpu:>8.1f}{wall:>8.1f}{peak:>9.0f}"
                if case == "report":
                    line += f"   a page of {(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
                print(line, flush=True)


if __name__ == "__main__":
    main()
