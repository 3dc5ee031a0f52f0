"""librdkafka's mock cluster, as a broker inside this process.

It speaks the real protocol on loopback. It has no real transactions or compaction, keeps the last
5 MiB of each partition, and gives every topic four partitions.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from streamocc.config import Settings
from streamocc.config.cluster import KafkaSettings, TopicSettings


@contextmanager
def embedded_broker(settings: Settings) -> Iterator[Settings]:
    """Yields the settings with this broker and its topics in place of any real cluster's."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=10).brokers.values()
    kafka = KafkaSettings(
        bootstrap_servers=(f"{broker.host}:{broker.port}",),
        client=settings.kafka.client,
        guarantee="at_least_once",
        api_version=(2, 3),
    )
    topics = TopicSettings(state="state")
    for _, topic in topics:
        host.list_topics(topic, timeout=10)  # asking after a topic creates it
    yield settings.model_copy(update={"kafka": kafka, "topics": topics})
