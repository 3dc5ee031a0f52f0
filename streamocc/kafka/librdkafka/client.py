"""What librdkafka's consumer, producer and admin client share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamocc.config.cluster import KafkaSettings
from streamocc.errors import BrokerError, PermissionDeniedError, UserError
from streamocc.kafka.transport import METADATA_AGE_MS, Partition

_HOPELESS = (KafkaError.INVALID_SESSION_TIMEOUT, KafkaError.INCONSISTENT_GROUP_PROTOCOL)


def common_config(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap.servers": ",".join(settings.bootstrap_servers),
        "client.id": "streamocc",
        "allow.auto.create.topics": False,
        "topic.metadata.refresh.interval.ms": METADATA_AGE_MS,
        "reconnect.backoff.max.ms": 1000,
        "log_level": 0,  # it writes straight to standard error; the worker says what went wrong
    }


@contextmanager
def translated(action: str) -> Iterator[None]:
    """`action` completes "no permission to …" and "could not …"."""
    try:
        yield
    except KafkaException as exception:
        error: KafkaError = exception.args[0]
        if error.name().endswith("AUTHORIZATION_FAILED"):
            raise PermissionDeniedError(action, error.str()) from exception
        remedy = UserError if error.code() in _HOPELESS else BrokerError
        raise remedy(f"could not {action}: {error.str()}") from exception


def to_offsets(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
