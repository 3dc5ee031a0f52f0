"""The producer."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.partitioner import murmur2

from streamocc.config.cluster import KafkaSettings
from streamocc.errors import BrokerError
from streamocc.kafka import transport
from streamocc.kafka.kafka_python.client import TIMEOUT_MS, bounded, open_client, translated
from streamocc.kafka.kafka_python.producing import WholeBatch, enqueue, to_batches
from streamocc.kafka.kafka_python.reader import to_offsets
from streamocc.kafka.transport import Member, Outgoing, Partition, Writer


class KafkaPythonWriter(Writer):
    def __init__(self, settings: KafkaSettings, transactional_id: str | None) -> None:
        self._producer = open_client(
            KafkaProducer,
            settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=transport.TRANSACTION_TIMEOUT_MS,
            batch_size=transport.BATCH_BYTES,
            linger_ms=0,
            retry_backoff_ms=20,
            request_timeout_ms=TIMEOUT_MS - 1000,
            max_block_ms=TIMEOUT_MS,
            metrics_enabled=False,
        )
        self._unsent: dict[TopicPartition, list[Outgoing]] = {}
        if transactional_id:
            _outlive_coordinators(self._producer._sender._client)
            try:
                bounded(
                    f"use transactional id {transactional_id}", self._producer.init_transactions
                )
            except Exception:
                self.close()
                raise

    def send(self, records: Outgoing) -> None:
        """They wait for the flush, since each batch of a partition costs a round trip."""
        with translated(f"write to topic {records.topic}"):
            known = self._producer.partitions_for(records.topic)
            if (records.partition or 0) not in known:
                missing = Partition(records.topic, records.partition or 0)
                raise BrokerError(f"the producer has not yet heard of {missing}")
            for own in _by_partition(records, len(known)):
                self._unsent.setdefault(TopicPartition(*own[:2]), []).append(own)

    def flush(self) -> None:
        unsent, self._unsent, batches = self._unsent, {}, list[WholeBatch]()
        for partition, records in unsent.items():
            with translated(f"write to topic {partition.topic}"):
                batches += to_batches(self._producer, partition, records)
        deadline = time.monotonic() + transport.TIMEOUT
        with translated("write"):
            enqueue(self._producer, batches)
        for batch in batches:
            with translated(f"write to topic {batch.topic_partition.topic}"):
                batch.confirm(deadline)

    def begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.begin_transaction()

    def send_offsets(self, member: Member, offsets: Mapping[Partition, int]) -> None:
        send = self._producer.send_offsets_to_transaction
        bounded("commit a transaction", partial(send, to_offsets(offsets), member.credentials()))

    def commit(self) -> None:
        bounded("commit a transaction", self._producer.commit_transaction)

    def abort(self) -> None:
        bounded("abort a transaction", self._producer.abort_transaction)

    def close(self) -> None:
        with suppress(BrokerError):
            # It closes only once no record is pending, so outwait their expiry in the background.
            bounded("close", lambda: self._producer.close(timeout=4 * transport.TIMEOUT), 1)


def _by_partition(records: Outgoing, count: int) -> Iterator[Outgoing]:
    """Records with no key stay together, as the Java client keeps them."""
    if records.partition is not None or count == 1:
        yield records._replace(partition=records.partition or 0)
        return
    homes = {
        key: random.randrange(count) if key is None else (murmur2(key) & 0x7FFFFFFF) % count
        for key in set(records.keys)
    }
    rows = defaultdict(list)
    for row, key in enumerate(records.keys):
        rows[homes[key]].append(row)
    for number, own in rows.items():
        columns: Any = (column and [column[row] for row in own] for column in records[2:])
        yield Outgoing(records.topic, number, *columns)


def _outlive_coordinators(network: Any) -> None:
    """Told that its coordinator isn't ready, the sender finds the new one and asks again. But a
    broker that is gone raises an error instead, on which it drops the request and waits for ever.
    """
    await_ready = network.await_ready

    def is_ready(node: int, timeout_ms: int) -> bool:
        with suppress(errors.KafkaError):
            return bool(await_ready(node, timeout_ms))
        return False

    network.await_ready = is_ready
