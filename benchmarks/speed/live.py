"""Workers and peers as processes on real Kafka, all measured from outside in the same way."""

import json
import os
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.cluster import Deployment, wait_for
from tests.registry import mock_registry, record, serialized
from tests.streams import load, synthetic

WARM = 30_000  # results before the clock starts, so that start-up isn't counted
LONGEST = 15  # seconds


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float

    def __str__(self):
        return f"{self.per_cpu_second:,.0f} ({self.per_second:,.0f} by the wall clock)"


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def new_site(address, client, folder, inputs=None):
    return Deployment(address, client, f"b{uuid.uuid4().hex[:8]}", folder, inputs)


class Backlog:
    """Events and their labels, written once for every contestant."""

    def __init__(self, address, folder, count, partitions=1, features=10, one_in=20, recast=list):
        """One event in `one_in` has a label. `recast` turns the events into what is sent."""
        self.address, self.folder, self.count, self.partitions = address, folder, count, partitions
        self.source = new_site(address, "librdkafka", folder)
        events, truth = synthetic(count, features=features)
        labels = dict(list(truth.items())[::one_in])
        load(self.source, events, labels, partitions, messages=recast(events))

    @contextmanager
    def site(self, client="librdkafka"):
        with new_site(self.address, client, self.folder, self.source.name) as site:
            site.create(site.results, self.partitions)
            yield site

    def worker(self, client, *settings):
        with self.site(client) as site:
            return self._rate(site, site.start(*settings).process)

    def peer(self, client, model, python=sys.executable):
        script = Path(__file__).with_name("loops.py")
        with self.site() as site:
            command = [python, script, client, model, site.address, site.events, site.results]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                try:
                    return self._rate(site, process)
                finally:
                    process.kill()

    def _rate(self, site, process):
        def reading():
            assert process.poll() is None, f"{process.args} has exited"
            ends = {
                TopicPartition(site.results, n): OffsetSpec.latest() for n in range(self.partitions)
            }
            written = sum(end.result().offset for end in site.admin.list_offsets(ends).values())
            return np.array([written, cpu_seconds(process), time.monotonic()])

        wait_for(lambda: reading()[0] >= min(WARM * self.partitions**0.5, self.count / 4), 300)
        first = last = reading()
        while last[0] < self.count and last[2] - first[2] < LONGEST:
            time.sleep(0.05)
            last = reading()
        events, cpu, wall = last - first
        return Rate(events / cpu, events / wall)


def latency(site, *settings, rate=10_000, seconds=40):
    """The median and 99th percentile, in ms, from sending an event to reading its result."""
    site.create(site.events)
    worker = site.start("worker.snapshot_interval=10s", *settings)
    messages = [json.dumps(event).encode() for event in synthetic(rate * seconds, features=10)[0]]
    site.produce(site.events, messages[:WARM])
    wait_for(lambda: worker.metric("events_total") == WARM, 300)

    def send():
        producer, started = Producer(site.connection | {"linger.ms": 1}), time.monotonic()
        for first in range(WARM, len(messages), rate // 500):
            time.sleep(max(started + (first - WARM) / rate - time.monotonic(), 0))
            for message in messages[first : first + rate // 500]:
                producer.produce(site.events, message)
            producer.poll(0)
        producer.flush()

    delays = []
    config = {"group.id": "latency", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
    with Consumer(site.connection | config) as consumer, ThreadPoolExecutor() as pool:
        consumer.assign([TopicPartition(site.results, 0, -1)])
        consumer.poll(2)
        pool.submit(send)
        while len(delays) < len(messages) - WARM:
            records, now = consumer.consume(10_000, 0.002), time.time() * 1000
            delays += [now - json.loads(record.value())["ts"] for record in records]
    return np.percentile(delays, [50, 99])


def idle(site, seconds=20):
    """The share of a core, and the megabytes, of a worker that has warmed up and has no input."""
    load(site, *synthetic(5000, features=10))
    worker = site.start()
    wait_for(lambda: worker.metric("labels_heard_total") == 5000, 300)
    time.sleep(2)
    before = cpu_seconds(worker.process)
    time.sleep(seconds)
    share = (cpu_seconds(worker.process) - before) / seconds
    (memory,) = [s.value for s in worker.samples() if s.name == "process_resident_memory_bytes"]
    return share, memory / 1e6


def variations(address, folder):
    """The worker on librdkafka, on inputs of other kinds and sizes."""

    def rate(*settings, count=500_000, **backlog):
        return Backlog(address, folder, count, **backlog).worker("librdkafka", *settings)

    for features, count in [(1, 1_000_000), (100, 200_000), (1000, 30_000)]:
        yield f"{features:,} features", rate(count=count, features=features)
    yield "a feature drifts", rate(count=1_000_000, recast=drifting)
    yield "nested, with 3 categories", rate(recast=nested_with_categories)
    with mock_registry() as registry:
        schema = record("Event", id="string", **{f"x{n}": "double" for n in range(10)})
        as_avro = partial(serialized, registry, schema)
        yield "Avro", rate(f"schema_registry.url={registry.url}", count=300_000, recast=as_avro)
    yield "half of the events flag", rate("threshold.false_alarm_rate=0.5")
    yield "every event labelled", rate(one_in=1)
    yield "Deep SVDD", rate("models=deep_svdd")
    yield "64 partitions", rate(count=1_000_000, partitions=64)


def drifting(events):
    """By one σ in 10,000 events, so the stream is never steady."""
    return [event | {"x9": round(event["x9"] + n / 10_000, 4)} for n, event in enumerate(events)]


def nested_with_categories(events):
    return [
        {"id": event["id"], "kind": {f"x{n}": "abcd"[hash(event[f"x{n}"]) % 4] for n in range(3)}}
        | {"in": {"side": {f"x{n}": event[f"x{n}"] for n in range(3, 10)}}}
        for event in events
    ]
