"""The partitions that the group has dealt this worker, from restore to revocation."""

import logging
import threading
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from streamocc.config import Settings
from streamocc.errors import BrokerError, NewerStateError
from streamocc.kafka.transport import Cluster, Member, Partition
from streamocc.task import RECOVERIES
from streamocc.worker.restore import Restorer
from streamocc.worker.shard import Shard
from streamocc.worker.status import Status

log = logging.getLogger(__name__)


@dataclass
class _Pulse:
    at: float = field(default_factory=time.monotonic)
    called_off: threading.Event = field(default_factory=threading.Event)

    def __call__(self, progressed: bool) -> None:
        if self.called_off.is_set():
            raise CancelledError
        if progressed:
            self.at = time.monotonic()


class Assignment:
    """Restores run on other threads, so the worker keeps polling and stays in its group."""

    def __init__(
        self, cluster: Cluster, member: Member, settings: Settings, status: Status
    ) -> None:
        self._cluster, self._member = cluster, member
        self._settings, self._status = settings, status
        self.shards: dict[int, Shard] = {}
        self.blocked: set[int] = set()
        self._restores: dict[int, Future[Shard]] = {}
        self._former: dict[int, Shard] = {}
        self._pulse = _Pulse()
        self._threads = ThreadPoolExecutor(4, "restore")

    @property
    def restoring(self) -> int:
        return len(self._restores)

    @property
    def progressed_at(self) -> float:
        return self._pulse.at if self._restores else time.monotonic()

    def suspend(self) -> None:
        """A rebalance has begun. Shards are set aside, in case their partitions come back."""
        self._former |= self.shards
        if self._status.in_doubt:
            self._status.keep_only(())
        self._pulse.called_off.set()
        for restore in self._restores.values():
            restore.cancel()
        self.shards, self._restores, self.blocked = {}, {}, set()

    def take_over(self, partitions: frozenset[Partition]) -> None:
        numbers = sorted(partition.number for partition in partitions)
        log.info("assigned partitions of %s: %s", self._settings.topics.events, numbers or "none")
        self._former = {n: shard for n, shard in self._former.items() if n in numbers}
        self._status.keep_only(numbers)
        self._pulse = _Pulse()
        for partition in sorted(partitions):
            restorer = Restorer(self._cluster, self._settings, partition.number, self._pulse)
            committed, former = (
                self._member.committed(partition),
                self._former.get(partition.number),
            )
            self._restores[partition.number] = self._threads.submit(
                restorer.restore, committed, former
            )

    def collect(self) -> list[Shard]:
        """The shards that have become ready since the last call."""
        ready = []
        for number in [number for number, restore in self._restores.items() if restore.done()]:
            self._former.pop(number, None)
            self._pulse(progressed=True)
            try:
                self.shards[number] = self._restores.pop(number).result()
                ready.append(self.shards[number])
            except NewerStateError as error:
                self.blocked.add(number)
                self._status.count(RECOVERIES, "newer_state")
                log.error(
                    "partition %d stays paused and its state untouched: %s. Upgrade this worker, "
                    "or start afresh under another kafka.group_id",
                    *(number, error),
                )
        return ready

    def check_membership(self) -> None:
        if self._member.membership.lost:
            raise BrokerError("the group went on without this worker")

    def close(self) -> None:
        self.suspend()
        self._threads.shutdown()
