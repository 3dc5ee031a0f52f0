"""The topics that a worker owns: it creates them, and refuses any that would lose data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamocc.config import Settings
from streamocc.errors import BrokerError, PermissionDeniedError, UserError
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.creation import Wanted, await_partitions, ensure_topic
from streamocc.kafka.durability import Durability

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 1_000_000

# Only closed segments are compacted, and a restore reads whatever hasn't been.
_STATE_TUNING = {
    "segment.bytes": str(32 * 1024 * 1024),
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.3",
    "max.compaction.lag.ms": "3600000",  # beside a large state, small commits reach no such ratio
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
    durability = Durability.of(cluster, topics.events)
    for topic, wanted in own_topics(settings, events, durability).items():
        with naming_the_way_out(topic, settings):
            ensure_topic(cluster, wanted)
            config = cluster.topic_config(topic)
            # The first alert may be weeks away, and is a bad time to learn this.
            if topic == topics.alerts and config != {}:
                require(cluster, topic, "WRITE")
            if problem := topic_problem(config, topic, state=topic == state):
                raise UserError(problem)
        if shortfall := Durability.of(cluster, topic).shortfall(topic, durability):
            log.warning("%s", shortfall)
    if cluster.partition_count(state) < events:
        cluster.grow_topic(state, events)
        await_partitions(cluster, state, events)
        log.info("topic %s now has %d partitions, like %s", state, events, topics.events)
    return Layout(events, cluster.partition_count(topics.results))


def own_topics(settings: Settings, partitions: int, events: Durability) -> dict[str, Wanted]:
    """By name, for an events topic of this many partitions and this durability."""
    topics, compacted = settings.topics, {"cleanup.policy": "compact"}
    wanted = (
        Wanted(topics.results, partitions),
        *(Wanted(topic, 1) for topic in (topics.alerts, topics.dead_letter) if topic),
        Wanted(settings.state_topic, partitions, compacted, _STATE_TUNING),
    )
    return {each.name: each._replace(durability=events.or_usual()) for each in wanted}


@contextmanager
def naming_the_way_out(topic: str, settings: Settings) -> Iterator[None]:
    """An error about the one topic that a worker can do without says so."""
    try:
        yield
    except UserError as error:
        if topic != settings.topics.alerts:
            raise
        way_out = "Or set topics.alerts to null: alerts then show only in the results and metrics"
        raise UserError(f"{error}. {way_out}") from error


def require(cluster: Cluster, topic: str, *needed: str) -> None:
    """Raises if the ACLs are known to refuse any of these operations."""
    allowed = cluster.operations(topic)
    if allowed is not None and (lacking := [each for each in needed if each not in allowed]):
        action = f"{' and '.join(lacking).lower()} topic {topic}"
        raise PermissionDeniedError(action, f"only {', '.join(sorted(allowed)).lower()}")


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
