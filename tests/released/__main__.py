"""Keeps today's format as fixtures, when it is released: python -m tests.released"""

import json
import math

import msgspec
import numpy as np

from streamocc.feed.merge import Cursor, Input
from streamocc.formats.decoding import decode_labels
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.topics import Layout
from streamocc.kafka.transport import Messages, Partition
from streamocc.state.frames import VERSION
from streamocc.task import Task
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard
from tests.detection.streams import gaussian, wandering
from tests.driver import START, as_message, settings_with
from tests.released import FOLDER, Fixture, matrix_of

NAMES = [
    "kafka.group_id=released",
    "topics.events=released-events",
    "topics.labels=released-labels",
]
BATCH, NEXT = 150, 200


def payments(count):
    """Labels teach the SVM that a high `amount` is harmless and a high `risk` is not."""
    rows, number = gaussian(count).round(2), np.arange(count)
    rows[number % 31 == 0, 0] += 7
    rows[number % 37 == 0, 1] += 4
    for n, (amount, risk) in enumerate(rows.tolist()):
        yield {"amount": amount, "risk": risk, "card": "ABAC"[n % 4]}, n % 37 == 0


def machines(count):
    """Three keys with a daily cycle, a wandering level and a counter; an event every 20 minutes."""
    for n, (load, heat) in enumerate(wandering(count).round(2).tolist()):
        day, spike = round(9 * math.sin(n / 216 * math.tau), 2), n % 101 == 0
        own = {"host": f"h{n % 3}", "ts": START + (n - count) * 400_000, "bytes": 10 * n + n % 7}
        yield own | {"load": load / 4 + day, "heat": heat + 12 * spike}, spike


CASES = {
    "warming-up": (payments, 1, []),
    "labelled": (payments, 30, ["labels.max_waiting=2000"]),
    "keyed": (machines, 15, ["input.key=host", "models=[ocsvm,svdd,deep_svdd]"]),
}


def advance(shard, events, labels, *, snapshot):
    """One commit. Returns its results and its state records."""
    cursor = shard.place.cursor
    offsets = cursor.events + np.arange(len(events))
    messages = Messages.of(
        offsets, START + offsets, [None] * len(events), list(map(as_message, events))
    )
    places = np.arange(len(labels))
    arrivals = np.full(len(labels), START + cursor.events)
    heard = decode_labels(list(map(as_message, labels)), places, arrivals, shard.task.settings)[0]
    taken = Input(messages, heard, [], Cursor(int(offsets[-1]) + 1, {}, int(messages.times[-1])))
    outbox = shard.advance(taken, Layout(1, 1), START, snapshot=snapshot)
    stages = [*(outbox.parts or ()), *outbox.state]
    records = {
        k.decode(): v for each in stages for k, v in zip(each.keys, each.values, strict=True)
    }
    return list(map(json.loads, outbox.outputs[-1].values)), records


def freeze(stream, batches, overrides):
    """Two snapshots, so that the second builds on the first, and then a journal."""
    settings, count = settings_with(*NAMES, *overrides), batches * BATCH
    pairs = list(stream(count + NEXT))
    events = [{"id": f"e{n}"} | event for n, (event, _) in enumerate(pairs)]
    labels = [{"id": f"e{n}", "label": label} for n, (_, label) in enumerate(pairs)]
    place = Place("released", "released-events", None, "released-labels", Cursor(0, {}), 0)
    shard = Shard(Partition(place.events_topic, 0), Task(settings), StateLog(fenced=True), place)
    topic, results = {}, []
    for batch in range(batches):
        late = labels[max(batch - 2, 0) * BATCH : max(batch - 1, 0) * BATCH]
        snapshot = batch in (0, batches - 5, batches - 4)
        results, records = advance(shard, events[batch * BATCH :][:BATCH], late, snapshot=snapshot)
        topic |= records
    return Fixture(
        settings=[*NAMES, *overrides],
        records={key: value for key, value in topic.items() if value is not None},
        offset=count,
        waiting=len(shard.task.join),
        matrix=matrix_of(shard.task, START + count),
        gauges=shard.task.gauges(),
        flagged_id=next((result["id"] for result in results if result["anomaly"]), None),
        next_events=events[count:],
        next_results=advance(shard, events[count:], [], snapshot=False)[0],
    )


if __name__ == "__main__":
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir()
    for name, case in CASES.items():
        (folder / f"{name}.msgpack").write_bytes(msgspec.msgpack.encode(freeze(*case)))
