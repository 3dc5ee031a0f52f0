"""Which partitions of the worker's own topics can't be written just now."""

import math
import time

from streamocc.kafka.cluster import Cluster
from streamocc.kafka.durability import Durability
from streamocc.kafka.transport import Outgoing, Partition
from streamocc.worker.shard import Outbox

_REFRESH_SECONDS = 1.0


class Outlets:
    """One record for an offline partition would fail the commit of every other."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._known: dict[str, tuple[float, dict[int, bool]]] = {}

    def obstacle(self, outbox: Outbox) -> Partition | None:
        batches = [*outbox.outputs, *outbox.state]  # a snapshot's parts go where its manifest does
        return next(filter(None, map(self.closed, batches)), None)

    def closed(self, records: Outgoing) -> Partition | None:
        """A partition that these records may go to, and that can't be written."""
        for number, writable in self.partitions(records.topic).items() if records.values else ():
            if not writable and records.partition in (number, None):
                return Partition(records.topic, number)
        return None

    def refresh_ahead(self, seconds: float) -> None:
        """Ask the broker now what a commit would have to within these seconds."""
        for topic in self._known:
            self.partitions(topic, seconds)

    def partitions(self, topic: str, ahead: float = 0) -> dict[int, bool]:
        """Whether each can be written."""
        asked_at, writable = self._known.get(topic, (-math.inf, {}))
        if time.monotonic() + ahead - asked_at >= _REFRESH_SECONDS:
            partitions = self._cluster.replicas(topic)
            short = any(each.in_sync < each.assigned for each in partitions.values())
            needed = (Durability.of(self._cluster, topic).in_sync or 0) if short else 0
            writable = {n: p.leader >= 0 and p.in_sync >= needed for n, p in partitions.items()}
            self._known[topic] = time.monotonic(), writable
        return writable
