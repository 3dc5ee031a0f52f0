"""The time and memory that entities take, in one task with no broker.

python -m benchmarks.entities.scale --entities 10000000

Each payment is by a new card until there are so many; then come as many again, at most 1,000,000,
by cards drawn at random.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from streamocc.config import load_settings
from streamocc.formats.columns import to_events
from streamocc.records import Labels
from streamocc.task import Task
from tests.driver import START

BATCH, TERMINALS = 8192, 10_000


def pay(task, cards, first):
    """Microseconds of processor time for each event."""
    random, started = np.random.default_rng(first), time.process_time()
    for start in range(0, len(cards), BATCH):
        own = cards[start : start + BATCH]
        offsets = first + start + np.arange(len(own))
        columns = {"ts": START + 10 * offsets, "amount": random.lognormal(3, 1, len(own))}
        if task.entities:
            columns |= {"card": own, "terminal": random.integers(TERMINALS, size=len(own))}
        task.process(to_events(columns, offsets, None, None, task.settings.input)[0], Labels.none())
    return (time.process_time() - started) / len(cards) * 1e6


def new_task(*overrides):
    """With no room for late labels, so that all the memory is the entities'."""
    unlabelled = "labels.max_waiting=4", "feedback.enabled=false"
    return Task(load_settings(None, [*unlabelled, *overrides], environment={}))


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000_000)
    count = parser.parse_args().entities
    settings = "input.entities=[card, terminal]", f"detector.max_entities={count}"
    cards, more = np.arange(count - TERMINALS), min(count, 1_000_000)
    known, unknown = np.random.default_rng(0).choice(cards, more), count + np.arange(more)
    pay(new_task(*settings), cards[:BATCH], 0)  # compiles
    print(f"no entities: {pay(new_task(), known, 0):.2f} µs an event")
    before, task = resident(), new_task(*settings)
    print(f"new cards: {pay(task, cards, 0):.2f} µs")
    print(f"known cards: {pay(task, known, count):.2f} µs")
    print(f"new cards that evict: {pay(task, unknown, count + more):.2f} µs")
    print(f"{task.entities.count:,} entities: {(resident() - before) / count:.0f} bytes each")
    started, saved = time.process_time(), task.state.whole()
    taken, size = time.process_time() - started, sum(map(len, filter(None, saved.values())))
    print(f"a whole snapshot: {size / 1e6:,.0f} MB before compression, {taken:.1f} s")
    started, task = time.process_time(), new_task(*settings)
    task.restore(saved, [])
    print(f"a restore of {task.entities.count:,}: {time.process_time() - started:.1f} s")


main()
