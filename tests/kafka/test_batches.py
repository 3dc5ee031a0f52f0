"""The kafka-python adapter's own reading and writing of batches, against the library's."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from streamocc.kafka.kafka_python.fetcher import MendedFetcher
from streamocc.kafka.kafka_python.producing import WholeBatch
from streamocc.kafka.kafka_python.records import Run, read_runs, write_records
from streamocc.kafka.transport import SCHEMA_HEADER, Messages

SOURCE = TopicPartition("events", 0)
CODECS = range(5)  # none, gzip, snappy, lz4, zstd
BLOBS = st.none() | st.binary(max_size=5) | st.integers(60, 9000).map(bytes)
NAMES = st.sampled_from([SCHEMA_HEADER, SCHEMA_HEADER.upper(), "", "é"])
HEADERS = st.lists(st.tuples(NAMES, st.binary(max_size=3)), max_size=3)
RECORDS = st.lists(st.tuples(st.integers(0, 2**62), BLOBS, BLOBS, HEADERS), min_size=1, max_size=9)


def built(records, offset=0, codec=0, epoch=0, producer=-1, flags=0, gap=1):
    """A batch as a broker serves it, but for its checksum if it has `flags`."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 10**9)
    for place, record in enumerate(records):
        builder.append(gap * place, *record)
    batch = builder.build()
    struct.pack_into(">q", batch, 0, offset)
    struct.pack_into(">i", batch, 12, epoch)
    batch[22] |= flags
    return bytes(batch)


def plain(*values):
    return [(0, None, value, []) for value in values]


def fetch(data, offset=0, most=1000, aborted=(), check_crcs=True):
    """What each poll gets of it, and what is left."""
    named = [SimpleNamespace(producer_id=who, first_offset=first) for who, first in aborted]
    options = {"aborted_transactions": named, "check_crcs": check_crcs, "on_drain": id}
    part, polls = MendedFetcher.PartitionRecords(offset, SOURCE, MemoryRecords(data), **options), []
    while part:
        polls += part.take(most)
    return polls, part


@given(RECORDS, st.sampled_from(CODECS), st.integers(0, 20), st.integers(1, 9))
def test_it_reads_what_the_library_writes(records, codec, skipped, most):
    data = built(records, 2**40, codec, gap=2) + built(records, 2**40 + 18, codec, gap=2)
    expected = [r for batch in MemoryRecords(data) for r in batch if r.offset >= 2**40 + skipped]
    polls, part = fetch(data + data[:65], 2**40 + skipped, most)  # a fetch may end in mid-batch
    found = Messages.joined(polls)
    assert all(len(poll) <= most for poll in polls) and not part.failure
    assert found.offsets.tolist() == [r.offset for r in expected]
    assert found.times.tolist() == [r.timestamp for r in expected]
    assert (found.keys, found.values) == ([r.key for r in expected], [r.value for r in expected])
    assert found.sizes.tolist() == [len(r.key or b"") + len(r.value or b"") for r in expected]
    ids = [each or None for each in found.schema_ids or [None] * len(found)]
    assert ids == [dict(r.headers).get(SCHEMA_HEADER) or None for r in expected]


@given(RECORDS, st.sampled_from(CODECS), st.integers(0, 20_000))
def test_the_library_reads_what_it_writes(records, codec, room):
    times, keys, values, headers = zip(*records, strict=True)
    found = []
    for run in write_records(keys, values, headers, np.array(times), room):
        assert len(run.data) <= room or run.records == 1
        batch = WholeBatch(SOURCE, run, max(times), codec)
        batch.records.close()
        (read,) = MemoryRecords(bytes(batch.records.buffer()))
        assert read.validate_crc() and read.next_offset == batch.record_count == run.records
        own = list(read)
        assert [r.offset for r in own] == list(range(run.records))
        found += [(r.timestamp, r.key, r.value, r.headers) for r in own]
    assert found == records


@given(RECORDS, st.lists(st.tuples(st.integers(0, 40), st.integers(0, 255)), max_size=4))
def test_a_damaged_batch_is_never_read_beyond_its_end(records, damage):
    data = bytearray(built(records)[DefaultRecordBatch.HEADER_STRUCT.size :])
    for place, byte in damage:
        data[place % len(data)] = byte
    found, sound = read_runs([Run(len(records), 0, 0, False, bytes(data))])
    assert found.size < len(data)
    assert len(found) == len(records) or not sound
    assert sound or damage
    assert not read_runs([Run(len(records), 0, 0, False, bytes(data[:-1]))])[1] or not sound


@pytest.mark.parametrize(("checked", "cause"), [(True, "checksum"), (False, "malformed")])
def test_reading_stops_at_a_damaged_batch(checked, cause):
    damaged = built(plain(b"c"), 2)[:-1] + b"\x02"
    data = built(plain(b"a", b"b")) + damaged + built(plain(b"d"), 3)
    polls, part = fetch(data, check_crcs=checked)
    assert (Messages.joined(polls).values, part.next_fetch_offset) == ([b"a", b"b"], 2)
    assert cause in str(part.failure)


def test_an_abort_hides_its_own_transaction_and_no_other():
    def marker(offset, producer, kind):
        return built(
            [(0, struct.pack(">hh", 0, kind), b"", [])], offset, producer=producer, flags=32
        )

    log = [
        built(plain(b"earlier"), 0, producer=7),
        marker(1, 7, 1),
        built(plain(b"aborted"), 2, producer=7),
        built(plain(b"beside it"), 3, producer=8),
        marker(4, 8, 1),
        built(plain(b"aborted too"), 5, producer=7),
        marker(6, 7, 0),
        built(plain(b"later"), 7, producer=7),
        marker(8, 7, 1),
    ]
    polls, part = fetch(b"".join(log), aborted=[(7, 2)], check_crcs=False)
    assert Messages.joined(polls).values == [b"earlier", b"beside it", b"later"]
    assert part.next_fetch_offset == 9


def test_a_poll_has_the_epoch_of_its_last_record():
    polls, _ = fetch(built(plain(b"a", b"b"), 0, epoch=3) + built(plain(b"c"), 2, epoch=4), most=1)
    assert [poll.epoch for poll in polls] == [3, 3, 4]
    polls, _ = fetch(built(plain(b"a"), 0, epoch=3) + built(plain(b"b"), 1, epoch=4), most=1)
    assert [poll.epoch for poll in polls] == [3, 4]


def test_the_brokers_time_outranks_the_senders():
    batch = built([(5, None, b"a", []), (9, None, b"b", [])], flags=8)
    assert fetch(batch, check_crcs=False)[0][0].times.tolist() == [9, 9]


@pytest.mark.parametrize(("magic", "time"), [(0, -1), (1, 5000)])
def test_the_formats_before_kafka_0_11_are_read(magic, time):
    builder = LegacyRecordBatchBuilder(magic, 0, 10**6)
    for offset, key in enumerate([b"skipped", b"k", None]):
        builder.append(offset, 5000, key, b"v")
    (found,), part = fetch(bytes(builder.build()), 1)
    assert (found.keys, found.values, found.times.tolist()) == (
        [b"k", None],
        [b"v"] * 2,
        [time] * 2,
    )
    assert part.next_fetch_offset == 3
