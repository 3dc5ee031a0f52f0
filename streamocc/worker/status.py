"""What the worker shows of itself. The loop writes it after each commit; the server reads it."""

import copy
import threading
import time
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from streamocc.activity import Counted
from streamocc.config import Settings
from streamocc.labels.estimates import Evidence
from streamocc.labels.scoreboard import Scoreboard
from streamocc.records import Alert
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard

ALERTS_SHOWN = 100
_CONTACT_SECONDS = 10


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Standing(NamedTuple):
    """A partition as of its last commit."""

    number: int
    place: Place
    scoreboard: Scoreboard
    waiting: int
    snapshot_at: int
    gauges: dict[str, float]
    worst_alerts: list[Alert]


class Status:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.Lock()
        self.counts: Counter[tuple[Counted, str]] = Counter()
        self.partitions = {"active": 0, "restoring": 0, "blocked": 0}
        self.lag = 0
        self.failing = False  # a commit has failed, and no input has been committed since
        self.waiting_for: str | None = "the broker"
        self.progressed_at = self.answered_at = self._polled_at = time.monotonic()
        self._in_doubt_until = 0.0
        self._standings: dict[int, Standing] = {}

    def count(self, family: Counted, value: str = "") -> None:
        with self.lock:
            self.counts[family, value] += 1

    def publish(self, shard: Shard, counts: Counter[tuple[Counted, str]]) -> None:
        task = shard.task
        standing = Standing(
            shard.source.number,
            shard.place,
            copy.deepcopy(task.scoreboard),
            len(task.join),
            shard.snapshots.taken_at or 0,
            task.gauges(),
            task.open_alerts(ALERTS_SHOWN),
        )
        with self.lock:
            self.counts.update(counts)
            self._standings[shard.source.number] = standing

    def move(self, shard: Shard) -> None:
        """Only its place has changed, and with it the time of its rolling counts."""
        with self.lock:
            if standing := self._standings.get(number := shard.source.number):
                self._standings[number] = standing._replace(place=shard.place)

    def keep_only(self, numbers: Collection[int]) -> None:
        with self.lock:
            self._standings = {n: each for n, each in self._standings.items() if n in numbers}

    def disconnect(self) -> None:
        self.keep_only(())
        self.waiting_for, self.lag = "the broker", 0
        self.partitions = dict.fromkeys(self.partitions, 0)

    def polled(self) -> None:
        now, kafka = time.monotonic(), self.settings.kafka
        if self._standings and now - self._polled_at > kafka.session_timeout / 1000:
            self._in_doubt_until = now + 3 * kafka.heartbeat_interval / 1000
        self._polled_at = now

    @property
    def in_doubt(self) -> bool:
        """After a freeze, until the group has had time to say whether it went on without us."""
        now = time.monotonic()
        frozen = now - self._polled_at > self.settings.kafka.session_timeout / 1000
        return frozen or now < self._in_doubt_until

    def standings(self) -> list[Standing]:
        """None while another worker may be exporting the same partitions."""
        return [] if self.in_doubt else list(self._standings.values())

    def evidence(self, window: int) -> Evidence:
        """What the labels say of this worker's partitions, in the window of this length."""
        now = wall_clock()
        parts = [s.scoreboard.evidence(window, s.place.stream_time(now)) for s in self.standings()]
        return Evidence.pooled(parts)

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
