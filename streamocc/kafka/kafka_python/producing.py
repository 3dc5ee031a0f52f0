"""Hands kafka-python's sender whole batches, where its `send` takes a record at a time.

Sequence numbers, compression, checksums, retries and transactions all remain the sender's work.
"""

import time
from collections.abc import Collection, Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamocc.kafka.kafka_python.records import Run, write_records
from streamocc.kafka.transport import Headers, Outgoing

_HEADER_BYTES = DefaultRecordBatch.HEADER_STRUCT.size


class WholeBatch(ProducerBatch):  # type: ignore[misc]
    def __init__(self, partition: TopicPartition, run: Run, latest: int, codec: int) -> None:
        records = MemoryRecordsBuilder(2, codec, batch_size=0)  # so it is full, and never lingers
        records.skip(run.records)
        builder = records._builder
        builder._buffer += run.data
        builder._num_records, builder._last_offset = run.records, run.records - 1
        builder._first_timestamp, builder._max_timestamp = run.time, latest
        super().__init__(partition, records)
        del self._record_futures

    def __getattr__(self, name: str) -> Any:
        """The sender splits a batch that is too large for its topic, and follows the parts through
        a future for each record. Those are made only if it asks."""
        if name != "_record_futures":
            raise AttributeError(name)
        self._record_futures = [
            FutureRecordMetadata(self.produce_future, row, -1, None, -1, -1, -1)
            for row in range(self.record_count)
        ]
        return self._record_futures

    def confirm(self, deadline: float) -> None:
        """Returns once every record is stored."""
        if not self.produce_future.wait(max(deadline - time.monotonic(), 0)):
            raise KafkaTimeoutError("the broker didn't answer")
        if not self.is_done:  # it has been split
            for future in self._record_futures:
                future.get(max(deadline - time.monotonic(), 0))
        elif error_of := self.produce_future.value[-1]:
            raise error_of(0)


def to_batches(
    producer: KafkaProducer, partition: TopicPartition, parts: Iterable[Outgoing]
) -> Iterator[WholeBatch]:
    keys, values = list[bytes | None](), list[bytes | None]()
    headers, stamps, now = list[Headers](), [], time.time_ns() // 1_000_000
    for part in parts:
        if part.headers:
            headers += [*repeat([], len(values) - len(headers)), *part.headers]
        keys += part.keys
        values += part.values
        stamps.append(np.full(len(part.values), part.times or now))
    config, times, first = producer.config, np.concatenate(stamps, dtype=np.int64), 0
    room = min(config["batch_size"], config["max_request_size"]) - _HEADER_BYTES
    for run in write_records(keys, values, headers, times, room):
        producer._ensure_valid_record_size(_HEADER_BYTES + len(run.data))
        latest = int(times[first : (first := first + run.records)].max())
        yield WholeBatch(partition, run, latest, config["compression_attrs"])


def enqueue(producer: KafkaProducer, batches: Collection[WholeBatch]) -> None:
    accumulator, transactions = producer._accumulator, producer._transaction_manager
    for batch in batches if transactions and transactions.is_transactional() else ():
        transactions.maybe_add_partition_to_transaction(batch.topic_partition)
    for batch in batches:
        with accumulator._tp_lock(batch.topic_partition):
            accumulator._incomplete.add(batch)
            accumulator._batches[batch.topic_partition].append(batch)
    producer._sender.wakeup()
