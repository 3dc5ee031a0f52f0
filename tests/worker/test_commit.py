"""Commits to a broker that is slow."""

import pytest

from streamocc.errors import BrokerError
from streamocc.kafka.transport import Outgoing, Partition
from streamocc.worker import commit
from streamocc.worker.abandoned import Abandoned
from streamocc.worker.budget import Budget
from streamocc.worker.shard import Outbox

OFFSETS = {Partition("events", 0): 1}


class SlowWriter:
    """It keeps its own clock, and times out a transaction as a broker does."""

    def __init__(self, bytes_a_second):
        self.rate, self.now, self.stored = bytes_a_second, 0.0, []

    def monotonic(self):
        return self.now

    def begin(self):
        self.open, self.offsets = [], {}

    def send(self, records):
        self.open += records.values

    def flush(self):
        seconds = sum(map(len, self.open)) / self.rate
        self.now += min(seconds, 10)
        if seconds > 10:
            raise BrokerError("timed out")

    def send_offsets(self, _member, offsets):
        self.offsets = offsets

    def commit(self):
        self.stored.append((self.open, self.offsets))


def records(*values):
    return Outgoing("topic", 0, [None] * len(values), values)


@pytest.mark.parametrize("rate", [10_000, 100_000, 10**8])
def test_commits_settle_at_a_size_that_the_broker_takes_in_time(monkeypatch, rate):
    writer, budget, failures = SlowWriter(rate), Budget(), 0
    monkeypatch.setattr(commit, "time", writer)
    for _ in range(30):
        try:
            outbox = Outbox([records(bytes(budget.bytes))])
            commit.Committer(None, writer, None, budget, Abandoned()).commit([outbox], OFFSETS)
        except BrokerError:
            budget.failed()
            failures += 1
    assert failures <= 1
    assert min(rate / 2, 8_000_000) <= budget.bytes <= 2 * rate


def test_a_snapshot_of_any_size_goes_ahead_of_its_manifest_in_small_transactions(monkeypatch):
    writer = SlowWriter(1_000_000)
    monkeypatch.setattr(commit, "time", writer)
    parts = (records(*[bytes(900_000)] * 2) for _ in range(25))
    outbox = Outbox([records(b"result")], parts, [records(b"manifest")])
    commit.Committer(None, writer, None, Budget(), Abandoned()).commit([outbox], OFFSETS)
    *parts, last = writer.stored
    assert sum(len(values) for values, offsets in parts if not offsets) == 50
    assert last == ([b"result", b"manifest"], OFFSETS)
