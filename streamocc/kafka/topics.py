"""The topics that a worker owns: it creates them, and refuses any that would lose data."""

import logging
import time
from typing import NamedTuple

from streamocc.config import Settings
from streamocc.errors import BrokerError, UserError
from streamocc.kafka.transport import TIMEOUT, Cluster

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 1_000_000

# Only closed segments are compacted, and a restore reads whatever hasn't been.
_STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 * 1024 * 1024),
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.3",
    "delete.retention.ms": "3600000",
}


class Layout(NamedTuple):
    """Partition counts."""

    events: int
    results: int


def prepare_topics(cluster: Cluster, settings: Settings) -> Layout:
    topics, state = settings.topics, settings.state_topic
    events = cluster.partition_count(topics.events)
    if not events:
        raise BrokerError(f"there is no topic {topics.events} yet (topics.events)")
    wanted = {topics.results: events, topics.dead_letter: 1, state: events}
    for topic, partitions in wanted.items():
        ensure_topic(cluster, topic, partitions, _STATE_CONFIG if topic == state else {})
        if problem := topic_problem(cluster.topic_config(topic), topic, state=topic == state):
            raise UserError(problem)
    if cluster.partition_count(state) < events:
        cluster.grow_topic(state, events)
        _await_partitions(cluster, state, events)
        log.info("topic %s now has %d partitions, like %s", state, events, topics.events)
    return Layout(events, cluster.partition_count(topics.results))


def ensure_topic(cluster: Cluster, topic: str, partitions: int, config: dict[str, str]) -> None:
    if not cluster.partition_count(topic):
        cluster.create_topic(topic, partitions, config)
        _await_partitions(cluster, topic, 1)
        log.info("created topic %s", topic)


def topic_problem(config: dict[str, str] | None, topic: str, *, state: bool) -> str | None:
    if config is None:
        if state:
            log.warning("can't read the config of topic %s: make sure that it is compacted", topic)
        return None
    policy = config.get("cleanup.policy", "compact" if state else "delete")
    if state and policy != "compact":
        return (
            f"topic {topic} has cleanup.policy={policy}, so Kafka would delete saved state: "
            "set cleanup.policy=compact on it"
        )
    if not state and "compact" in policy:
        return (
            f"topic {topic} is compacted, so Kafka would drop all but the last record of a key: "
            "set cleanup.policy=delete on it"
        )
    if int(config.get("max.message.bytes", MAX_RECORD_BYTES)) < MAX_RECORD_BYTES:
        return f"topic {topic} needs a max.message.bytes of at least {MAX_RECORD_BYTES}"
    return None


def _await_partitions(cluster: Cluster, topic: str, count: int) -> None:
    deadline = time.monotonic() + TIMEOUT
    while cluster.partition_count(topic) < count:
        if time.monotonic() > deadline:
            raise BrokerError(f"topic {topic} is not ready yet")
        time.sleep(0.1)
