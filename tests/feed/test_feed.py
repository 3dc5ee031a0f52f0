"""The merge of events and labels, however the fetches fall."""

import json
import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamocc.feed import stream
from streamocc.feed.feed import Feed
from streamocc.feed.merge import Cursor
from streamocc.kafka.transport import Edge, Messages, Partition
from streamocc.records import Texts
from tests.driver import START, settings_with


class Topics:
    """Partitions as lists of record times, served in fetches of random sizes."""

    def __init__(self, times, seed):
        self.times, self.chance = times, random.Random(seed)

    def partition_count(self, topic):
        return sum(partition.topic == topic for partition in self.times)

    def topic_id(self, topic):
        return topic

    def known_offsets(self, partitions, edge, _patience=0):
        return {each: 0 if edge is Edge.START else len(self.times[each]) for each in partitions}

    def reader(self):
        return Fetcher(self)


class Fetcher:
    def __init__(self, topics):
        self.topics, self.positions = topics, {}
        self.read_from = self.positions.__setitem__
        self.position = self.positions.__getitem__
        self.pause = self.positions.pop

    def poll(self, _timeout):
        polled = {}
        for partition, first in self.positions.items():
            times = self.topics.times[partition][first : first + self.topics.chance.randint(0, 4)]
            offsets = first + np.arange(len(times))
            values = [json.dumps({"id": f"{partition}{n}", "label": 1}).encode() for n in offsets]
            polled[partition] = Messages.of(offsets, START + np.array(times, int), values, values)
            self.positions[partition] += len(times)
        return polled


def plain_merge(times, partitions):
    """Take whichever partition's next record is earliest; the first of them on a tie."""
    queues = [[(at, f"{p}{n}") for n, at in enumerate(times[p])] for p in partitions]
    order = []
    while any(queues):
        order.append(min(filter(None, queues), key=lambda queue: queue[0][0]).pop(0)[1])
    return order


def in_order(number, taken, names):
    events = [(2 * at + 1, f"events[{number}]{at}") for at in taken.messages.offsets]
    pairs = zip(taken.labels.before, taken.labels.ids, strict=True)
    records = [(2 * before, names[label]) for before, label in pairs] + events
    return [name for _, name in sorted(records, key=lambda r: r[0])]


def drain(feed, names, late, budget):
    """What each task met, in order. The tasks in `late` are opened after a while."""
    met = {}
    for turn in range(400):
        for number in (0, 1):
            if turn == (9 if number in late else 0):
                feed.open(number, Cursor(0, {}))
        feed.poll(0, START + 10**6)
        for number, taken in feed.take(budget).items():
            met.setdefault(number, []).extend(in_order(number, taken, names))
        held = [len(each.messages) for each in [*feed.events.values(), *feed.labels.values()]]
        assert max(held, default=0) < stream._MAX_RECORDS + 4
    return met


EVENTS = [Partition("events", number) for number in (0, 1)]
LABELS = [Partition("labels", number) for number in (0, 1)]
TIMES = st.lists(st.integers(0, 40), max_size=30)


def id_names(times):
    names = [f"{partition}{n}" for partition in LABELS for n in range(len(times[partition]))]
    return dict(zip(Texts.of(names).hashes, names, strict=True))


@given(
    lists=st.tuples(*[TIMES | TIMES.map(sorted)] * 4),
    seed=st.integers(0, 99),
    late=st.sampled_from([(), (1,)]),
    copartitioned=st.booleans(),
    budget=st.sampled_from([1, 1000, 10**9]),
)
def test_a_backlog_merges_by_time_in_bounded_memory(lists, seed, late, copartitioned, budget):
    times = dict(zip(EVENTS + LABELS, lists, strict=True))
    topics, limit = Topics(times, seed), stream._MAX_RECORDS
    stream._MAX_RECORDS = 6
    try:
        settings = settings_with(f"labels.copartitioned={copartitioned}")
        met = drain(Feed(topics, topics.reader(), settings), id_names(times), late, budget)
    finally:
        stream._MAX_RECORDS = limit
    for number, events in enumerate(EVENTS):
        heard = [LABELS[number]] if copartitioned else LABELS
        assert met.get(number, []) == plain_merge(times, [events, *heard])


@given(
    lists=st.tuples(*[TIMES.map(sorted)] * 4), seed=st.integers(0, 99), resting=st.integers(0, 12)
)
def test_a_task_that_rests_holds_back_no_other_and_misses_nothing(lists, seed, resting):
    times = dict(zip(EVENTS + LABELS, lists, strict=True))
    topics, names, met = Topics(times, seed), id_names(times), {0: [], 1: []}
    feed = Feed(topics, topics.reader(), settings_with())
    for number in met:
        feed.open(number, Cursor(0, {}))
    for turn in range(400):
        feed.withheld = {1} if resting <= turn < 200 else set()
        feed.poll(0, START + 10**6)
        for number, taken in feed.take().items():
            assert number not in feed.withheld
            met[number] += in_order(number, taken, names)
        if turn == 199:
            assert met[0] == plain_merge(times, [EVENTS[0], *LABELS])
    assert met[1] == plain_merge(times, [EVENTS[1], *LABELS])


def test_in_a_backlog_the_partitions_take_turns_at_all_that_they_hold():
    topics = Topics(dict.fromkeys(EVENTS, [0] * 60), 0)
    feed = Feed(topics, topics.reader(), settings_with())
    for number in 0, 1:
        feed.open(number, Cursor(0, {}))
    turns = []
    while feed.lag or not turns:
        feed.poll(0, START + 10**6)
        turns.append({n: len(taken.messages) for n, taken in feed.take(700).items()})
    busy = [turn for turn in turns if sum(turn.values()) > 2][:20]
    assert sum(len(turn) == 1 for turn in busy) > 15
    assert all(sum(number in turn for turn in busy) > 6 for number in (0, 1))


def test_messages_that_hold_many_events_are_taken_in_fewer_at_a_time():
    def largest_take(yields):
        topics = Topics({EVENTS[0]: [0] * 30}, 0)
        feed, sizes = Feed(topics, topics.reader(), settings_with()), []
        feed.open(0, Cursor(0, {}))
        feed.yields[0] = yields
        for _ in range(100):
            feed.poll(0, START + 10**6)
            sizes += [len(taken.messages) for taken in feed.take(100_000).values()]
        assert sum(sizes) == 30
        return max(sizes)

    assert largest_take(100_000) == 1 < largest_take(0)
