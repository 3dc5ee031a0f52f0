"""What the worker shows of itself. The loop writes it after each commit; the server reads it."""

import copy
import threading
import time
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamocc.activity import Counted
from streamocc.arrays import Ints
from streamocc.config import Settings
from streamocc.evaluation.scoreboard import Scoreboard
from streamocc.worker.shard import Place, Shard

DELAY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)

_CONTACT_SECONDS = 10


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Standing(NamedTuple):
    """A partition as of its last commit."""

    place: Place
    scoreboard: Scoreboard
    waiting: int
    snapshot_at: int


class Status:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.Lock()
        self.counts: Counter[tuple[Counted, str]] = Counter()
        self.delays = np.zeros(len(DELAY_BOUNDS) + 1, np.int64)
        self.delay_sum = 0.0
        self.partitions = {"active": 0, "restoring": 0, "blocked": 0}
        self.lag = 0
        self.waiting_for: str | None = "the broker"
        self.progressed_at = self.polled_at = self.answered_at = time.monotonic()
        self._standings: dict[int, Standing] = {}

    def count(self, family: Counted, value: str = "") -> None:
        with self.lock:
            self.counts[family, value] += 1

    def publish(self, shard: Shard, counts: Counter[tuple[Counted, str]], delays: Ints) -> None:
        """`delays` are the milliseconds from each event's record time to its commit."""
        task, seconds = shard.task, np.maximum(delays, 0) / 1000
        scoreboard = copy.deepcopy(task.scoreboard)
        standing = Standing(shard.place, scoreboard, len(task.join), shard.snapshot_at or 0)
        buckets = np.bincount(np.searchsorted(DELAY_BOUNDS, seconds), minlength=len(self.delays))
        with self.lock:
            self.counts.update(counts)
            self.delays += buckets
            self.delay_sum += float(seconds.sum())
            self._standings[shard.source.number] = standing

    def keep_only(self, numbers: Collection[int]) -> None:
        with self.lock:
            self._standings = {n: each for n, each in self._standings.items() if n in numbers}

    def disconnect(self) -> None:
        self.keep_only(())
        self.waiting_for, self.lag = "the broker", 0
        self.partitions = dict.fromkeys(self.partitions, 0)

    def standings(self) -> list[Standing]:
        """None after a freeze, when another worker may be exporting the same partitions."""
        frozen = time.monotonic() - self.polled_at > self.settings.kafka.session_timeout / 1000
        return [] if frozen else list(self._standings.values())

    def why_not_ready(self) -> str | None:
        if self.waiting_for:
            return f"waiting for {self.waiting_for}"
        if time.monotonic() - self.answered_at > _CONTACT_SECONDS:
            return "waiting for the broker"
        return None

    def why_not_healthy(self) -> str | None:
        """Waiting for a broker is healthy: a restart wouldn't help."""
        stalled = time.monotonic() - self.progressed_at
        if stalled > self.settings.worker.stall_timeout / 1000:
            return f"no progress for {stalled:.0f} s"
        return None
