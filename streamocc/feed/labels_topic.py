"""The labels topic, which may appear, grow or vanish while a feed reads it."""

import logging

from streamocc.config import Settings
from streamocc.errors import BrokerError, UserError
from streamocc.kafka.transport import Cluster, Edge, Partition

log = logging.getLogger(__name__)


class LabelsTopic:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self.starts: dict[Partition, int] = {}
        self.id: str | None = None
        self._missed = False

    def discover(self) -> None:
        """With no labels topic it still asks the broker something, to know that it is there."""
        topics = self._settings.topics
        count = self._cluster.partition_count(topics.labels or topics.events)
        if not topics.labels:
            return
        if count < len(self.starts):
            raise BrokerError(f"topic {topics.labels} has been deleted")
        if not count and not self._missed:
            log.info("there is no topic %s (topics.labels), so no labels for now", topics.labels)
            self._missed = True
        if count == len(self.starts):
            return
        events = self._cluster.partition_count(topics.events)
        if self._settings.labels.copartitioned and count != events:
            raise UserError(
                f"labels.copartitioned needs as many partitions in {topics.labels} ({count}) "
                f"as in {topics.events} ({events})"
            )
        if self._missed:
            log.info("reading labels from topic %s", topics.labels)
        self.id = self._cluster.topic_id(topics.labels)
        partitions = [Partition(topics.labels, number) for number in range(count)]
        self.starts = self._cluster.offsets(partitions, Edge.START)
