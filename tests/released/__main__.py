"""Keeps today's format as fixtures, when it is released: python -m tests.released"""

import json
from itertools import pairwise

import msgspec
import numpy as np

from streamocc.api import Detector
from streamocc.feed.merge import Cursor, Input
from streamocc.formats.decoding import decode_labels
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.topics import Layout
from streamocc.kafka.transport import Messages, Partition
from streamocc.state.frames import VERSION
from streamocc.task import Task
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard
from tests.driver import START, as_message, settings_with
from tests.released import EARLY, FOLDER, Fixture, cells_of, matrix_of
from tests.released.streams import machines, payments, purchases, requests, telegraf

NAMES = [
    "kafka.group_id=released",
    "topics.events=released-events",
    "topics.labels=released-labels",
]
BATCH, NEXT = 150, 200


CASES = {
    "warming-up": (payments, 1, []),
    "labelled": (payments, 30, ["labels.max_waiting=2000"]),
    "keyed": (machines, 15, ["input.key=host", "models=[ocsvm,svdd,deep_svdd]"]),
    "entities": (purchases, 20, ["input.entities=[card,terminal]", "threshold.reviews_per_day=90"]),
    "intervals": (requests, 15, ["input.key=client", "input.interval=1m"]),
    "telegraf": (telegraf, 15, []),
}
MAINTENANCE = {"from": START + 86_400_000, "to": START + 90_000_000, "label": "ignore"}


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
    reached = Cursor(int(offsets[-1]) + 1, {}, int(messages.times[-1]), early=EARLY)
    taken = Input(messages, heard, [], reached)
    outbox = shard.advance(taken, Layout(1, 1), START, snapshot=snapshot)
    stages = [*(outbox.parts or ()), *outbox.state]
    records = {
        k.decode(): v for each in stages for k, v in zip(each.keys, each.values, strict=True)
    }
    (results,) = (
        each for each in outbox.outputs if each.topic == shard.task.settings.topics.results
    )
    return list(map(json.loads, results.values)), records


def freeze(stream, batches, overrides):
    """Two snapshots, so that the second builds on the first, and then entries and notes."""
    settings, count = settings_with(*NAMES, *overrides), batches * BATCH
    pairs = list(stream(count + NEXT))
    events = [{"id": f"e{n}"} | event for n, (event, _) in enumerate(pairs)]
    labels = [{"id": f"e{n}", "label": label} for n, (_, label) in enumerate(pairs)]
    place = Place("released", "released-events", None, "released-labels", Cursor(0, {}), 0)
    shard = Shard(Partition(place.events_topic, 0), Task(settings), StateLog(fenced=True), place)
    topic, results = {}, []
    ends = [*range(BATCH, count, BATCH), *range(count - 40, count + 1, 10)]
    for batch, (first, end) in enumerate(pairwise([0, *ends])):
        late = (
            labels[max(first - 2 * BATCH, 0) : max(end - 2 * BATCH, 0)] if batch else [MAINTENANCE]
        )
        snapshot = batch in (0, batches - 5, batches - 4)
        own, records = advance(shard, events[first:end], late, snapshot=snapshot)
        results, topic = results + own, topic | records
    return Fixture(
        settings=[*NAMES, *overrides],
        records={key: value for key, value in topic.items() if value is not None},
        offset=count,
        waiting=len(shard.task.join),
        matrix=matrix_of(shard.task, START + count),
        gauges=shard.task.gauges(),
        flagged_id=next((result["id"] for result in results[::-1] if result["anomaly"]), None),
        open_alerts=[alert.incident for alert in shard.task.open_alerts()],
        next_events=events[count:],
        next_results=advance(shard, events[count:], [], snapshot=False)[0],
    )


def freeze_file(path):
    """A state file of the Python API, and beside it what its detector knew and did next."""
    pairs, detector = list(machines(2000 + NEXT)), Detector(input={"key": "host"})
    detector.process([event for event, _ in pairs[:2000]])
    detector.label(range(1900, 1990), [label for _, label in pairs[1900:1990]])
    detector.save(path)
    events, counted = [event for event, _ in pairs[2000:]], cells_of(detector)
    known = {"matrix": counted, "next_events": events}
    known["next_flags"] = detector.process(events).anomaly.tolist()
    path.with_suffix(".json").write_text(json.dumps(known))


if __name__ == "__main__":
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir()
    for name, case in CASES.items():
        (folder / f"{name}.msgpack").write_bytes(msgspec.msgpack.encode(freeze(*case)))
    freeze_file(folder / "detector.socc")
