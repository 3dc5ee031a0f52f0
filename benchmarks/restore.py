"""What a partition writes to its state, and how a worker restores it when that takes longest.

python -m benchmarks.restore [--keys 12 10000] [--rates 1 100 10000] [--metrics 10] [--client ...]

A shard with no broker runs from one snapshot to the next. Then a worker on real Kafka takes over
from what there was just before the second, and writes a snapshot of its own.
"""

import argparse
import re
import tempfile
from contextlib import redirect_stderr
from io import StringIO
from itertools import count, islice, product
from pathlib import Path

import numpy as np

from benchmarks.speed.telemetry import KEYED, generated
from streamocc.feed.merge import Cursor, Input
from streamocc.kafka.transport import Messages
from streamocc.records import Labels
from tests.broker import Broker
from tests.cluster import Deployment, wait_for
from tests.driver import START, settings_with
from tests.worker.shards import Owner

COMMITS_A_SECOND = 1000 / settings_with().kafka.commit_pace
BACKLOG = 20_000  # events a commit


def messages(keys, metrics):
    """Each host reports once a minute, for ever."""
    fields = "".join(f', "x{n}": %r' for n in range(metrics))
    form, numbers = f'{{"id": "e%d", "ts": %d, "host": "web%d"{fields}}}'.encode(), count()
    minutes = max(3_000_000 // keys, 240)
    values = generated(np.random.default_rng(0), minutes, keys, metrics)[0]
    for minute in count():
        for host, row in enumerate(values[minute % minutes].tolist()):
            yield form % (next(numbers), START + 60_000 * minute, host, *row)


class Run:
    def __init__(self, name, keys, metrics, rate):
        self.owner, self.read = Owner(settings_with(KEYED, f"kafka.group_id={name}")), 0
        self._messages, self._rate = messages(keys, metrics), rate

    def commit(self, size):
        values, first = list(islice(self._messages, size)), self.owner.shard.place.cursor.events
        offsets = first + np.arange(size)
        times = START + 1000 * offsets // self._rate
        cursor = Cursor(first + size, {0: 0}, now := int(times[-1]), None, (first + size - 1, 0))
        taken = Messages.of(offsets, times, [None] * size, values)
        self.owner.commit(Input(taken, Labels.none(), [], cursor), now)
        self.read += sum(map(len, values))

    @property
    def due(self):
        return self.owner.shard.wants_snapshot(START, last=False)

    def to_next_snapshot(self, size):
        """Returns the bytes written for each one read, and the records just before the snapshot.

        Small commits would take hours. So only the first 1,000 are made, to find what their notes
        cost, and the rest are as large as the entries that take the notes' place.
        """
        owner, notes = self.owner, 0
        written, read, entries = owner.written, self.read, owner.entries
        if size < 64:
            noted = owner.noted
            for _ in range(1000):
                self.commit(size)
            notes = (owner.noted - noted) / (self.read - read)
            size, written = 1000 * size // (owner.entries - entries), written + owner.noted - noted
        while not self.due:
            self.commit(size)
        records = dict(owner.topic)
        self.commit(size)
        return notes + (owner.written - written) / (self.read - read), records


def take_over(site, records, *settings):
    """The seconds that the restore takes, and the peak megabytes once a snapshot has followed."""
    site.create(site.events)
    site.create(site.state, cleanup_policy="compact")
    site.produce(site.state, records.values(), keys=list(records))
    worker = site.start(KEYED, *settings)
    wait_for(worker.ready, 600)
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    seconds, keys = re.search(r"restored .* in ([\d.]+) s", worker.log)[1], worker.metric("keys")
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
    return f"{seconds} s", f"{keys:,.0f}", f"{peak / 1e6:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", nargs="+", default=["kafka-python"])
    parser.add_argument("--keys", type=int, nargs="+", default=[12, 10_000])
    parser.add_argument("--rates", type=int, nargs="+", default=[1, 100, 10_000])
    parser.add_argument("--metrics", type=int, default=10)
    parser.add_argument("--set", nargs="+", default=[], help="settings of the worker")
    options = parser.parse_args()
    print("| keys | a second | written ÷ read | state | client | restore | keys restored | peak |")
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        for keys, rate in product(options.keys, options.rates):
            run = Run(name := f"k{keys}r{rate}", keys, options.metrics, rate)
            while run.owner.shard.place.cursor.events < max(150 * keys, 200_000) or not run.due:
                run.commit(BACKLOG)
            run.commit(BACKLOG)
            ratio, records = run.to_next_snapshot(max(round(rate / COMMITS_A_SECOND), 1))
            size = f"{sum(map(len, records.values())) / 1e6:,.0f} MB"
            for client in options.client:
                with (
                    redirect_stderr(StringIO()),
                    Deployment(broker.address, client, f"{name}{client}", Path(folder)) as site,
                ):
                    own = f"kafka.group_id={name}", f"topics.state={site.state}", *options.set
                    cells = f"{ratio:.2f}", size, client, *take_over(site, records, *own)
                print(f"| {keys:,} | {rate:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
