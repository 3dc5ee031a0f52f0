"""Memory of one task over a long stream, with labels and snapshots.

python -m benchmarks.soak [--events 20000000] [--set labels.max_waiting=10000000]
"""

import argparse
from pathlib import Path

import numpy as np

from streamocc.formats.columns import to_events
from streamocc.records import Labels, Texts
from streamocc.task import Task
from tests.driver import START, changed_parts, settings_with

BATCH = 10_000
LABEL_DELAY = 50_000
SNAPSHOT_EVERY = 200_000
REPORT_EVERY = 1_000_000


def resident_megabytes():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024 / 1e6


def is_anomaly(numbers):
    return numbers % 50 == 0


def batch(first, random, settings):
    """10 features at 10,000 events a second, with late labels for 5% of them."""
    numbers = first + np.arange(BATCH)
    rows = random.normal(size=(10, BATCH)) + 3 * is_anomaly(numbers)
    columns = {"id": numbers} | {f"x{n}": column for n, column in enumerate(rows)}
    events, _ = to_events(columns, numbers, START + numbers // 10, "", settings.input)
    places = numbers[(numbers >= LABEL_DELAY) & (random.random(BATCH) < 0.05)]
    late = places - LABEL_DELAY
    ids = Texts.of(late.tolist()).hashes
    return events, Labels(ids, START + places // 10, is_anomaly(late), places)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    settings, random = settings_with(*options.set), np.random.default_rng(0)
    task, full = Task(settings), []
    for done in range(BATCH, options.events + 1, BATCH):
        task.process(*batch(done - BATCH, random, settings))
        task.activity.take()
        if done % SNAPSHOT_EVERY == 0:
            changed_parts(task.snapshot())
        if done % REPORT_EVERY == 0 or done == 10 * BATCH:
            megabytes = resident_megabytes()
            print(f"{done:>12,} events {len(task.join):>12,} waiting {megabytes:8.1f} MB")
            full += [megabytes] * (done > settings.labels.max_waiting)
    if full:
        print(f"with the waiting store full, memory varies by {max(full) / min(full) - 1:.1%}")


if __name__ == "__main__":
    main()
