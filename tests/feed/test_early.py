"""Labels that many partitions hear are kept once, and each still meets its event."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from streamocc.feed import early
from streamocc.feed.feed import Feed
from streamocc.kafka.transport import Edge, Messages, Partition
from streamocc.state.packing import pack
from tests.driver import START, settings_with
from tests.worker.shards import Owner

SETTINGS = settings_with()
NOW = START + 10**8


class Topics(dict):
    """Partitions as lists of (time, record), served in fetches of up to `most`."""

    def __init__(self, events, labels, most=10**6):
        super().__init__({Partition("events", n): [] for n in range(events)})
        self.update({Partition("labels", n): [] for n in range(labels)})
        self.starts, self.most = Counter(), most

    def add(self, topic, number, time, **record):
        self[Partition(topic, number % self.partition_count(topic))].append((START + time, record))

    def partition_count(self, topic):
        return sum(partition.topic == topic for partition in self)

    def topic_id(self, topic):
        return topic

    def known_offsets(self, partitions, edge, _patience=0):
        return {p: self.starts[p] if edge is Edge.START else len(self[p]) for p in partitions}

    def reader(self):
        return Fetcher(self)


class Fetcher:
    def __init__(self, topics):
        self.topics, self.positions, self.chance = topics, {}, random.Random(0)
        self.read_from, self.pause = self.positions.__setitem__, self.positions.pop
        self.position = self.positions.__getitem__

    def poll(self, _timeout):
        polled = {}
        for partition, first in self.positions.items():
            assert first >= self.topics.starts[partition]
            some = self.topics[partition][first:][: self.chance.randint(1, self.topics.most)]
            values = [json.dumps(record).encode() for _, record in some]
            offsets, times = first + np.arange(len(some)), [time for time, _ in some]
            polled[partition] = Messages.of(offsets, times, [None] * len(some), values)
            self.positions[partition] += len(some)
        return polled


def owners_of(topics):
    count = topics.partition_count("events")
    return [Owner(SETTINGS, number, count) for number in range(count)]


def run(topics, owners, turns=10**6, *, shared=True):
    """A worker's life, with no goodbye."""
    feed = Feed(topics, topics.reader(), SETTINGS)
    for owner in owners:
        owner.restart()
        owner.commit(None)
        feed.open(owner.number, owner.shard.place.cursor)
    for _ in range(turns):
        feed.poll(0, NOW)
        for number, taken in (inputs := feed.take()).items():
            owners[number].commit(taken if shared else taken._replace(sieve=None))
        if not (inputs or feed.behind):
            break
    return owners


def fates(owners):
    names = "labels", "confusion"
    return [{k: n for k, n in each.counts.items() if k[0] in names and n} for each in owners]


def jumbled(most):
    """Labels are early or late, and some are repeated or corrected. Some ids come twice."""
    topics, chance, labels = Topics(3, 2, most), random.Random(1), []
    for n in range(1500):
        topics.add("events", n, 10 * n, id=n - 30 * (n % 20 == 0), x=chance.gauss(0, 1))
        labels += [(10 * n + chance.randint(-900, 900), n) for _ in range(chance.randint(0, 2))]
    for time, n in sorted(labels):
        topics.add("labels", chance.randrange(2), time, id=n, label=chance.random() < 0.3)
    return topics


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(early, "EARLY_CAPACITY", 120)
    monkeypatch.setattr(early, "_LEAST_ROOM", 16)


@pytest.mark.usefixtures("small_window")
def test_through_restores_labels_meet_the_same_fates_as_if_each_task_kept_them():
    kept = run(topics := jumbled(10**6), owners_of(topics), shared=False)
    owners = owners_of(topics := jumbled(60))
    for turns in 5, 9, 7, 10**6:
        run(topics, owners, turns)
    assert fates(owners) == fates(kept)
    assert all(fates(kept)[1]["labels", fate] for fate in ("early", "matched", "corrected"))
    for ours, theirs in zip(owners, kept, strict=True):
        assert pack(ours.shard.task.scoreboard) == pack(theirs.shard.task.scoreboard)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("most", [17, 10**6])
def test_the_window_ends_at_the_same_label_however_the_fetches_fall(most):
    topics = Topics(2, 2, most)
    for n in range(400):
        topics.add("labels", n, n, id=n, label=0)
        topics.add("events", 1, 1000 + n, id=n, x=n % 7)
    counts = run(topics, owners_of(topics))[1].counts
    assert counts["labels", "early"] + counts["labels", "warming_up"] == 160
    assert counts["unmatched_labels", "pushed_out"] == 240


def test_a_restore_goes_on_without_the_early_labels_that_retention_has_deleted():
    topics = Topics(2, 1)
    for n in range(10):
        topics.add("labels", 0, n, id=n, label=0)
    owners = run(topics, owners_of(topics))
    topics.starts[Partition("labels", 0)] = 4
    for n in range(10):
        topics.add("events", 0, 100 + n, id=n, x=1)
    assert run(topics, owners)[0].counts["labels", "warming_up"] == 6


def test_labels_that_match_nothing_are_not_stored_and_cost_most_partitions_no_commit():
    owners = run(topics := Topics(8, 1, 200), owners_of(topics))
    for n in range(3000):
        topics.add("labels", 0, n, id=f"unknown-{n}", label=0)
    before = [owner.written for owner in run(topics, owners, 0)]
    idle = [owner.written for owner in run(topics, owners, 0)]
    takeover = np.subtract(idle, before)
    written = np.subtract([owner.written for owner in run(topics, owners)], idle) - takeover
    assert written[0] < 3000 and written[1:].max() < 50
    assert not owners[1].shard.overdue(START + 60_000) and owners[1].shard.overdue(NOW)


def test_early_labels_that_are_offline_at_a_takeover_meet_their_events_later(monkeypatch):
    topics, online = Topics(2, 1), Topics.known_offsets
    for number in range(-300, 1):
        topics.add("events", 0, 0, id=number, x=number * 7919 % 101)
    for number in range(10):
        topics.add("labels", 0, 1 + number, id=number, label=0)
    owners = run(topics, owners_of(topics))
    for number in range(1, 10):
        topics.add("events", 0, 100 + number, id=number, x=50)

    def offsets(self, partitions, *rest):
        if owners[0].counts["events", ""] < 310:
            partitions = [each for each in partitions if each.topic != "labels"]
        return online(self, partitions, *rest)

    monkeypatch.setattr(Topics, "known_offsets", offsets)
    feed = Feed(topics, topics.reader(), SETTINGS)
    for owner in owners:
        feed.open(owner.number, owner.shard.place.cursor)
    for seconds in range(0, 100, 10):
        feed.poll(0, NOW + 1000 * seconds)
        for number, taken in feed.take().items():
            owners[number].commit(taken)
    assert {k: n for k, n in fates(owners)[0].items() if "labels" in k} == {
        ("labels", "matched"): 10
    }
