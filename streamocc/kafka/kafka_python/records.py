"""The records inside Kafka's batches (format 2), read and written a column at a time.

A record is its length; a byte that is unused; its time and its offset, each counted from the
batch's first; its key; its value; the number of its headers; and each one's name and value.
Numbers are zigzag varints, and bytes follow their length, which is -1 for null.
"""

from collections.abc import Sequence
from itertools import repeat
from operator import length_hint
from typing import NamedTuple

import msgspec
import numpy as np
from kafka.record.util import encode_varint

from streamocc.arrays import Bytes, Ints, compiled_lean
from streamocc.kafka.transport import SCHEMA_HEADER, Headers, Messages

RECORD_OVERHEAD = 32  # at most, beside the key, the value and the headers

_SHORTEST_RECORD = 7
_SCHEMA_HEADER = np.frombuffer(SCHEMA_HEADER.encode(), np.uint8)
_KEY, _VALUE, _SCHEMA_ID = range(3)
_ARRAY_32, _BIN_32, _NIL, _PREFIX = 0xDD, 0xC6, 0xC0, 5  # of MessagePack
_MSGPACK = msgspec.msgpack.Decoder()


class Run(NamedTuple):
    """Whole records of one batch, uncompressed."""

    records: int
    first_offset: int
    time: int
    timed_by_broker: bool  # then every record has that very time
    data: bytes | memoryview
    epoch: int = -1  # of the leader that stored them


def read_runs(runs: Sequence[Run]) -> tuple[Messages, bool]:
    """The records up to the first that is malformed, and whether there was none such."""
    data = np.frombuffer(b"".join([run.data for run in runs]), np.uint8)
    table = np.array([(*run[:4], len(run.data)) for run in runs], np.int64).reshape(-1, 5)
    room = min(table[:, 0].clip(0).sum(), len(data) // _SHORTEST_RECORD)
    offsets, times = np.empty((2, room), np.int64)
    starts, sizes = np.empty((2, 3, room), np.int64)
    count, sound = _locate(data, table, _SCHEMA_HEADER, offsets, times, starts, sizes)

    def column(field: int) -> list[bytes | None]:
        return _cut(data, starts[field, :count], sizes[field, :count])

    ids = column(_SCHEMA_ID) if (sizes[_SCHEMA_ID, :count] > 0).any() else ()
    both = sizes[:_SCHEMA_ID, :count].clip(0).sum(axis=0)
    found = Messages(offsets[:count], times[:count], column(_KEY), column(_VALUE), both, -1, ids)
    return found, sound


def whole_records(data: bytes) -> tuple[int, int, int]:
    """How many there are, where they end, and where the next would, as far as that is known."""
    return _count_whole(np.frombuffer(data, np.uint8))


def write_records(
    keys: Sequence[bytes | None],
    values: Sequence[bytes | None],
    headers: Sequence[Headers],
    times: Ints,
    batch_bytes: int,
) -> list[Run]:
    """In runs of at most `batch_bytes`, but for a record that is larger by itself.

    `headers` may end early.
    """
    tails = list(map(_encoded, headers))
    columns = [np.frombuffer(b"".join(filter(None, c)), np.uint8) for c in (keys, values, tails)]
    sizes = np.zeros((3, len(values)), np.int64)
    for own, column in zip(sizes, (keys, values, tails), strict=True):
        own[: len(column)] = np.fromiter(map(length_hint, column, repeat(-1)), np.int64)
    data = np.empty(sum(map(len, columns)) + RECORD_OVERHEAD * len(values), np.uint8)
    bounds = np.zeros((len(values) + 1, 2), np.int64)
    count = _write(columns[0], columns[1], columns[2], sizes, times, batch_bytes, data, bounds)
    rows, ends = bounds[: count + 1].T.tolist()
    return [
        Run(rows[n + 1] - rows[n], 0, int(times[rows[n]]), False, data[ends[n] : ends[n + 1]].data)
        for n in range(count)
    ]


def _encoded(headers: Headers) -> bytearray:
    tail = bytearray()
    encode_varint(len(headers), tail.append)
    for name, value in headers:
        for part in name.encode(), value:
            encode_varint(len(part), tail.append)
            tail += part
    return tail


def _cut(data: Bytes, starts: Ints, sizes: Ints) -> list[bytes | None]:
    """By way of MessagePack, whose decoder makes the objects in a quarter of slicing's time."""
    packed = np.empty(_PREFIX * (len(sizes) + 1) + sizes.clip(0).sum(), np.uint8)
    pieces: list[bytes | None] = _MSGPACK.decode(packed[: _pack(data, starts, sizes, packed)].data)
    return pieces


@compiled_lean
def _locate(
    data: Bytes, runs: Ints, wanted: Bytes, offsets: Ints, times: Ints, starts: Ints, sizes: Ints
) -> tuple[int, bool]:
    """Finds each record's key, its value, and the value of its last header of the `wanted` name."""
    row = at = 0
    for run in range(len(runs)):
        run_end = at + runs[run, 4]
        for _ in range(runs[run, 0]):
            length, at = _read_number(data, at, run_end)
            if not _SHORTEST_RECORD - 1 <= length <= run_end - at:
                return row, False
            end = at + length
            delay, at = _read_number(data, at + 1, end)
            place, at = _read_number(data, at, end)
            offsets[row] = runs[run, 1] + place
            times[row] = runs[run, 2] + (0 if runs[run, 3] else delay)
            for field in range(_SCHEMA_ID):
                starts[field, row], sizes[field, row], at = _read_span(data, at, end)
            headers, at = _read_number(data, at, end)
            sizes[_SCHEMA_ID, row] = -1
            while headers > 0 and at < end:
                name, name_size, at = _read_span(data, at, end)
                start, size, at = _read_span(data, at, end)
                alike = name_size == len(wanted) and at <= end
                for each in range(len(wanted) if alike else 0):
                    alike &= data[name + each] == wanted[each]
                if alike:
                    starts[_SCHEMA_ID, row], sizes[_SCHEMA_ID, row] = start, size
                headers -= 1
            if headers or at != end:
                return row, False
            row += 1
        if at != run_end:
            return row, False
    return row, True


@compiled_lean
def _count_whole(data: Bytes) -> tuple[int, int, int]:
    count = end = 0
    while True:
        length, at = _read_number(data, end, len(data))
        if at > len(data) or not 0 <= length <= len(data) - at:
            return count, end, at + max(length, 0)
        count, end = count + 1, at + length


@compiled_lean
def _read_number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """And where it ends, which is past `end` if it is cut short."""
    bits = shift = 0
    while at < end and shift < 64:
        bits |= (data[at] & 0x7F) << shift
        if data[at] < 0x80:
            return ((bits >> 1) & (2**63 - 1)) ^ -(bits & 1), at + 1
        at, shift = at + 1, shift + 7
    return 0, end + 1


@compiled_lean
def _read_span(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Its start, its size, and its end, which is past `end` if it is cut short."""
    size, at = _read_number(data, at, end)
    return at, size, at + max(size, 0) if size <= end - at else end + 1


@compiled_lean
def _pack(data: Bytes, starts: Ints, sizes: Ints, packed: Bytes) -> int:
    at = _write_prefix(packed, 0, _ARRAY_32, len(sizes))
    for row in range(len(sizes)):
        if sizes[row] < 0:
            packed[at], at = _NIL, at + 1
        else:
            at = _write_prefix(packed, at, _BIN_32, sizes[row])
            at = _copy(data, starts[row], sizes[row], packed, at)
    return at


@compiled_lean
def _write_prefix(packed: Bytes, at: int, kind: int, size: int) -> int:
    for place in range(_PREFIX):
        packed[at + place] = (kind << 32 | size) >> (32 - 8 * place)
    return at + _PREFIX


@compiled_lean
def _write(
    keys: Bytes,
    values: Bytes,
    tails: Bytes,
    sizes: Ints,
    times: Ints,
    batch_bytes: int,
    data: Bytes,
    bounds: Ints,
) -> int:
    """Returns the number of runs. `bounds` gains the row and the byte at which each ends."""
    key = value = tail = at = run = 0
    for row in range(len(times)):
        key_size, value_size, tail_size = sizes[0, row], sizes[1, row], sizes[2, row]
        length = max(key_size, 0) + max(value_size, 0) + max(tail_size, 1)
        if row and at - bounds[run, 1] + length + RECORD_OVERHEAD > batch_bytes:
            run += 1
        numbers = times[row] - times[bounds[run, 0]], row - bounds[run, 0], key_size, value_size
        for number in numbers:
            length += _write_number(data, at, number) - at  # only to measure it
        at = _write_number(data, at, 1 + length)
        data[at] = 0
        at = _write_number(data, _write_number(data, at + 1, numbers[0]), numbers[1])
        at = _copy(keys, key, key_size, data, _write_number(data, at, key_size))
        at = _copy(values, value, value_size, data, _write_number(data, at, value_size))
        data[at] = 0  # no headers, unless there is a tail
        at = max(_copy(tails, tail, tail_size, data, at), at + 1)
        key, value, tail = key + max(key_size, 0), value + max(value_size, 0), tail + tail_size
        bounds[run + 1, 0], bounds[run + 1, 1] = row + 1, at
    return run + 1 if len(times) else 0


@compiled_lean
def _write_number(data: Bytes, at: int, number: int) -> int:
    bits = (number << 1) ^ (number >> 63)
    while bits & ~0x7F:
        data[at], at = bits | 0x80, at + 1
        bits = (bits >> 7) & (2**57 - 1)
    data[at] = bits
    return at + 1


@compiled_lean
def _copy(source: Bytes, start: int, size: int, target: Bytes, at: int) -> int:
    for place in range(size):  # unsigned places can't count from the end, so this vectorises
        target[np.uint64(at + place)] = source[np.uint64(start + place)]
    return at + max(size, 0)
