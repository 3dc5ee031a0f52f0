"""Reads one partition of the state topic."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from streamocc.arrays import lazy_zeros
from streamocc.kafka.blobs import Values
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.transport import Edge, Partition

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30
_LARGE_BYTES = 65_536
_HELD_UP = (
    "the restore can't read %s past offset %d. If the broker is up, it has left a transaction "
    "open there: end it with kafka-transactions.sh find-hanging, then abort"
)


def read_records(
    cluster: Cluster, partition: Partition, pulse: Callable[[bool], None], last: int | None = None
) -> tuple[Values, str | None]:
    """The live records and the last key, up to the end: an open transaction has to settle.

    `pulse(progressed)` is called all along. With `last`, only so many offsets are read.
    """
    start = cluster.offsets([partition], Edge.START)[partition]
    end = cluster.offsets([partition], Edge.END)[partition]
    position = start if last is None else max(start, end - last)
    records: dict[str, bytes | memoryview] = {}
    key = None
    if position >= end:
        return records, key
    with closing(cluster.reader()) as reader:
        reader.read_from(partition, position)
        moved_at = time.monotonic()
        while position < end:
            for messages in reader.poll(0.1).values():
                for raw_key, value in zip(messages.keys, messages.values, strict=True):
                    key = (raw_key or b"").decode(errors="replace")
                    if value is None:
                        records.pop(key, None)
                    else:
                        records[key] = _held(value)
            before, position = position, reader.position(partition)
            pulse(position > before)
            if position > before:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _PATIENCE_SECONDS:
                log.warning(_HELD_UP, partition, position, extra={"throttle": partition})
    return records, key


def _held(value: bytes) -> bytes | memoryview:
    """In memory of its own, which the process gives back when a restore is done with it."""
    if len(value) < _LARGE_BYTES:
        return value
    copy = lazy_zeros((len(value),), np.uint8).data
    copy[:] = value
    return copy
