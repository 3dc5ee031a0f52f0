"""What an envelope costs: the same values, as flat JSON and as each producer sends them.

Each goes through what a worker does between a poll and a commit: decoding, the task, the results
and the journal. Kafka's own cost is left out, which would favour the batches.
"""

import gc
import time
from statistics import median

import numpy as np

from streamocc.feed.merge import Cursor, Input
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.topics import Layout
from streamocc.kafka.transport import Messages, Partition
from streamocc.records import Labels
from streamocc.task import Task
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard
from tests import producers
from tests.driver import START, settings_with
from tests.producers import OTLP, TELEGRAF, compact, in_batches

HOSTS, POLL_EVENTS, ROUNDS = 100, 5000, 5


def readings(count, features):
    rows = np.random.default_rng(0).normal(50, 5, (count, features)).round(4).tolist()
    for number, row in enumerate(rows):
        fields = {f"x{n}": value for n, value in enumerate(row)}
        yield f"web{number % HOSTS}", START + number // HOSTS * 10_000, fields


def flat(some):
    return [compact({"host": host, "ts": at} | fields) for host, at, fields in some]


def of_ten_kinds(some):
    """As many series, but of 10 hosts, and each measurement has fields of its own."""
    for number, (_, at, own) in enumerate(some):
        host, kind = divmod(number % HOSTS, 10)
        fields = {f"m{kind}_{name}": value for name, value in own.items()}
        yield producers.metric(f"m{kind}", {"host": f"web{host}"}, fields, at)


def gauges(some):
    """A request has 100 points."""
    for batch in in_batches(some, 100):
        points = [producers.point(at, {"host": h}, as_double=own["x0"]) for h, at, own in batch]
        metric = {"name": "load", "gauge": {"data_points": points}}
        yield producers.otlp({"service.name": "fleet"}, [metric])


def cases(count):
    """For each flat stream: its messages and settings, and the same in envelopes."""
    ten, one = list(readings(count, 10)), list(readings(count, 1))
    metrics = [producers.metric("cpu", {"host": host}, own, at) for host, at, own in ten]
    wrapped = {f"Telegraf, {form}": (write(metrics),) for form, write in TELEGRAF.items()}
    wrapped["Telegraf, json, 10 measurements"] = (list(map(compact, of_ten_kinds(ten))),)
    changes = [producers.change("c", {"host": host} | own, at) for host, at, own in ten]
    wrapped["Debezium"] = list(map(compact, changes)), "input.key=host"
    wrapped["Debezium, with schema"] = list(map(producers.with_schema, changes)), "input.key=host"
    lists = [b'{"items":[%b]}' % b",".join(batch) for batch in in_batches(flat(ten), 100)]
    wrapped["`input.explode`"] = lists, "input.key=host", "input.explode=items"
    wrapped["`input.interval`, 6 events each"] = flat(ten), "input.key=host", "input.interval=1m"
    yield 10, (flat(ten), "input.key=host"), wrapped

    samples = [producers.sample("load", {"host": host}, own["x0"], at) for host, at, own in one]
    wrapped = {"Prometheus": (list(map(compact, samples)),)}
    for form in ("protobuf", "json"):
        wrapped[f"OTLP, {form}"] = (list(map(OTLP[form], gauges(one))),)
    yield 1, (flat(one), "input.key=host"), wrapped


def cpu_seconds(events, values, *settings):
    place = Place("bench", "events", None, None, Cursor(0, {}), 0)
    task = Task(settings_with(*settings))
    shard = Shard(Partition("events", 0), task, StateLog(fenced=True), place)
    offsets = np.arange(len(values))
    messages = Messages.of(offsets, START + offsets, [None] * len(values), values)
    poll, scored, started = POLL_EVENTS * len(values) // events, 0, time.process_time()
    for first in range(0, len(values), poll):
        taken = Input(messages[first : first + poll], Labels.none(), [], place.cursor)
        outbox = shard.advance(taken, Layout(1, 1), START, snapshot=False)
        scored += len(outbox.arrivals)
    assert scored == events or (task.settings.input.interval and scored > events / 7)
    return time.process_time() - started


def costs(events=50_000):
    """Microseconds a value, and that over flat JSON's: medians of runs that take turns."""
    gc.set_threshold(200_000)  # as the command does
    for features, plain, wrapped in cases(events):
        gc.freeze()
        streams = {f"flat JSON, {features} a message": plain} | wrapped
        rounds = [[cpu_seconds(events, *own) for own in streams.values()] for _ in range(ROUNDS)]
        for place, name in enumerate(streams):
            seconds = median(each[place] for each in rounds)
            ratio = median(each[place] / each[0] for each in rounds)
            yield name, 1e6 * seconds / (events * features), ratio
