"""The committed records of a fetch. A compressed batch is unpacked bit by bit, since 8 KB of zstd
can hold a hundred megabytes."""

import gzip
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
import zstandard
from kafka.codec import snappy_decode
from kafka.record.default_records import DefaultRecordBatch

from streamocc.kafka.kafka_python.records import Run, whole_records, write_records

MAX_RECORD_BYTES = 128 * 1024 * 1024
STEP_BYTES = 1024 * 1024  # so much is unpacked at a time
MALFORMED = "a batch is malformed"

_STREAMS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    # Snappy shrinks nothing by more than about 20 times.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: io.BytesIO(snappy_decode(packed.read())),
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
}


class Batches:
    """`end` is the offset after the last batch that `runs` has finished with, and `epoch` is that
    batch's leader epoch.

    `aborted` are the transactions that the broker names as such, each by its producer's id and
    its first offset. One lasts until that producer's next abort marker.
    """

    def __init__(self, batches: Iterable[Any], aborted: Iterable[Any], *, check_crcs: bool) -> None:
        self.end = self.epoch = -1
        self._ahead = sorted(((t.first_offset, t.producer_id) for t in aborted), reverse=True)
        self._aborting: set[int] = set()
        self._batches, self._check_crcs = batches, check_crcs

    def runs(self) -> Iterator[Run]:
        for batch in self._batches:
            if self._check_crcs and not batch.validate_crc():
                raise ValueError("a batch fails its checksum")
            if not isinstance(batch, DefaultRecordBatch):
                yield from map(_from_old_format, batch)
                continue
            end = batch.next_offset  # compaction may have taken its last records
            while self._ahead and self._ahead[-1][0] < end:
                self._aborting.add(self._ahead.pop()[1])
            if batch.is_control_batch:
                if any(marker.abort for marker in batch):  # compaction may have left none
                    self._aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in self._aborting):
                yield from _runs(batch)
            self.end, self.epoch = end, batch.leader_epoch


def _runs(batch: Any) -> Iterator[Run]:
    by_broker = batch.timestamp_type == batch.LOG_APPEND_TIME
    base = batch.base_offset, batch.max_timestamp if by_broker else batch.first_timestamp, by_broker
    data, left = memoryview(batch._buffer)[batch.HEADER_STRUCT.size :], batch.records_count
    if not (batch.compression_type and left):
        yield Run(left, *base, data, batch.leader_epoch)
        return
    with _STREAMS[batch.compression_type](io.BytesIO(data)) as stream:
        rest, wanted = b"", 0
        while more := stream.read(max(wanted - len(rest), STEP_BYTES)):
            count, end, following = whole_records(rest := rest + more)
            yield Run(count, *base, memoryview(rest)[:end], batch.leader_epoch)
            rest, wanted, left = rest[end:], following - end, left - count
            if wanted > MAX_RECORD_BYTES:
                raise ValueError(f"a record unpacks to {wanted:,} bytes, over {MAX_RECORD_BYTES:,}")
            if len(rest) >= wanted:
                break
    if rest or left:
        raise ValueError(MALFORMED)


def _from_old_format(record: Any) -> Run:
    """Brokers still serve what was written before Kafka 0.11. The oldest of that has no time."""
    time = np.array([-1 if record.timestamp is None else record.timestamp])
    (run,) = write_records([record.key], [record.value], (), time, 0)
    return run._replace(first_offset=record.offset)
