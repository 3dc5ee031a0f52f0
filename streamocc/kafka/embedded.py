"""librdkafka's mock cluster, as a broker inside this process.

It speaks the real protocol on loopback. It has no real transactions or compaction, keeps the last
5 MiB of each partition, and gives every topic four partitions.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from streamocc.config.cluster import KafkaSettings


@contextmanager
def embedded_broker(settings: KafkaSettings, topics: Iterable[str]) -> Iterator[KafkaSettings]:
    """Yields the settings, changed so that they reach the broker."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in topics:
        host.list_topics(topic, timeout=10)  # asking after a topic creates it
    (broker,) = host.list_topics(timeout=10).brokers.values()
    yield settings.model_copy(
        update={
            "bootstrap_servers": (f"{broker.host}:{broker.port}",),
            "guarantee": "at_least_once",
            "api_version": (2, 3),
        }
    )
