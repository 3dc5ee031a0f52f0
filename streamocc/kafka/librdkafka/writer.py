"""The producer."""

from collections.abc import Mapping
from itertools import repeat

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from streamocc.config.cluster import KafkaSettings
from streamocc.errors import BrokerError
from streamocc.kafka import transport
from streamocc.kafka.librdkafka.client import open_client, to_offsets, translated
from streamocc.kafka.transport import TIMEOUT, Member, Outgoing, Partition, Writer

_BY_KEY = -1


class LibrdkafkaWriter(Writer):
    def __init__(self, settings: KafkaSettings, transactional_id: str | None) -> None:
        self._failures: list[tuple[KafkaError, Message]] = []
        failures = self._failures
        config: dict[str, object] = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as every other client does
            "batch.size": transport.BATCH_BYTES,
            "linger.ms": 100,  # a flush ends the wait
            "retry.backoff.ms": 20,
            "queue.buffering.max.messages": 0,  # the caller flushes each batch, which bounds it
            "delivery.report.only.error": True,
            "on_delivery": lambda error, record: failures.append((error, record)),
        }
        if transactional_id:
            config["transactional.id"] = transactional_id
            config["transaction.timeout.ms"] = transport.TRANSACTION_TIMEOUT_MS
        self._producer = open_client(Producer, settings, config)
        if transactional_id:
            with translated(f"use transactional id {transactional_id}"):
                self._producer.init_transactions(TIMEOUT)

    def send(self, records: Outgoing) -> None:
        topic, partition, keys, values, headers, times = records
        target = _BY_KEY if partition is None else partition
        produce = self._producer.produce
        with translated(f"write to topic {topic}"):
            if not headers and not times:
                for key, value in zip(keys, values, strict=True):
                    produce(topic, value, key, target)
                return
            rows = zip(keys, values, headers or repeat([]), times or repeat(0), strict=False)
            for key, value, named, time in rows:
                produce(topic, value, key, target, timestamp=time, headers=list(named))

    def flush(self) -> None:
        with translated("write"):
            unconfirmed = self._producer.flush(TIMEOUT)
        for error, record in self._failures:
            with translated(f"write to topic {record.topic()}"):
                raise KafkaException(error)
        if unconfirmed:
            raise BrokerError("could not write: timed out")

    def begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.begin_transaction()

    def commit(self, member: Member, offsets: Mapping[Partition, int]) -> None:
        with translated("commit a transaction"):
            if offsets:
                proof = member.credentials()
                self._producer.send_offsets_to_transaction(to_offsets(offsets), proof, TIMEOUT)
            self._producer.commit_transaction(TIMEOUT)

    def close(self) -> None:
        self._producer.purge()
        del self._producer
