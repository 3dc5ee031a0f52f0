"""What the journal costs, and that a restore from it is exact."""

import inspect
import json
import random

import numpy as np
import pytest

from benchmarks.speed.telemetry import KEYED, as_events, telemetry
from streamocc.feed.merge import Cursor, Input
from streamocc.formats.decoding import decode_labels
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.transport import Messages
from streamocc.records import Decisions, Events, Step
from streamocc.state.packing import pack
from streamocc.worker import gathering
from streamocc.worker.journal import Steps
from tests.driver import START, as_message, settings_with
from tests.worker.shards import Owner


def commit(owner, events, labels=()):
    first = owner.shard.place.cursor.events
    offsets, end = first + np.arange(len(events)), first + len(events)
    values, now = list(map(as_message, events)), START + 1000 * end
    messages = Messages.of(offsets, START + 1000 * offsets, [None] * len(events), values)
    rows = np.arange(len(labels))
    heard = decode_labels(list(map(as_message, labels)), rows, now + 0 * rows, owner.settings)[0]
    heard.before[:] = end
    return owner.commit(Input(messages, heard, [], Cursor(end, {0: 0}, now)), now)


def odd_event(chance, number):
    """Fields come and go, some events have none, and some are far off."""
    event = {"id": f"e{number}", "ts": START + 1000 * number, "host": f"h{number % 3}"}
    if chance.random() < 0.02:
        return event
    event |= {"x": chance.gauss(0, 1) + 40 * (number % 400 > 390), "user": f"u{number % 7}"}
    event |= {"colour": chance.choice(["red", "green", "blue"])} if number % 5 else {}
    return event | ({"y": chance.gauss(0, 1)} if chance.random() < 0.8 else {})


@pytest.mark.parametrize("setting", [KEYED, "input.entities=[user]", "input.interval=2s"])
def test_a_shard_restored_from_small_commits_continues_like_its_twin(setting):
    chance, number = random.Random(0), 0
    twin, restored = (Owner(settings_with(setting)) for _ in range(2))
    for turn in range(130):
        size = chance.choice([0, 1, 1, 2, 9, 30]) if turn % 90 else 500
        events = [odd_event(chance, n) for n in range(number, number + size)]
        number += size
        labels = [{"id": f"e{number - back}", "label": back % 2} for back in range(-1, turn % 9)]
        if turn % 50 == 20:
            labels += [{"from": START + 1000 * number, "to": START + 1009 * number, "ignore": True}]
        assert commit(restored, events, labels) == commit(twin, events, labels)
        if turn in (85, 125):
            restored.restart()
    ours, theirs = (owner.shard.task for owner in (restored, twin))
    assert pack(ours.scoreboard) == pack(theirs.scoreboard)
    assert twin.counts["anomalies", ""] > 0 == twin.counts["rejected_labels", "invalid_label"]


@pytest.mark.parametrize(("metrics", "size", "most"), [(10, 1, 1.2), (10, 8, 0.8), (1, 1, 1.9)])
def test_small_commits_cost_little_to_store_and_few_steps_to_follow(metrics, size, most):
    owner, events = Owner(settings_with(KEYED)), as_events(telemetry(5000, metrics=metrics))
    commit(owner, events[:2000])
    before, events = owner.written, events[2000:][: 140 * size]
    for first in range(0, len(events), size):
        commit(owner, events[first : first + size])
    assert owner.written - before < most * sum(len(json.dumps(event)) for event in events)
    saved = StateLog(fenced=True).load(owner.topic)
    assert len(list(Steps(saved, "", "streamocc"))) - len(saved.notes) < 10


def test_gathering_knows_every_column():
    """One that it didn't would be missing after a restore."""
    source = inspect.getsource(gathering)
    columns = {name for kind in (Events, Decisions, Step) for name in kind.__struct_fields__}
    assert {name for name in columns if f".{name}" not in source} == {"background"}
