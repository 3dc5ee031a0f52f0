"""Finds the waiting events that the label of a span or of an incident covers, and judges them."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Ints, compiled_lean, lazy_zeros
from streamocc.labels.matching import IGNORED, UNLABELLED, Fate, Ledger, Tables, judge
from streamocc.labels.ring import Ring, find, find_earlier, set_mark
from streamocc.records import ALL_KEYS, NO_TIME

ZONE = 256  # rows
_WORDS = 32  # of a zone's Bloom filter: a byte for each row
_ZONE = np.dtype([("first", "<i8"), ("last", "<i8"), ("keys", "<u8", _WORDS)])
_NAMESAKES = 64  # later events with a flag's id that it is still found behind


class Zones(NamedTuple):
    """The own times and the keys in each stretch of a ring, so that a search skips most of them.

    It is no state, and is brought up to date only when a span is sought.
    """

    records: Array
    indexed: Ints  # the number of the first row that is not in it

    @classmethod
    def of(cls, ring: Ring) -> Self:
        return cls(lazy_zeros((len(ring.rows) // ZONE + 2,), _ZONE), np.full(1, -1))


@compiled_lean
def cover_span(
    ring: Ring,
    zones: Zones,
    key: np.uint64,
    times: tuple[int, int],
    mark: int,
    horizon: int,
    ledger: Ledger,
    number: int,
) -> int:
    """From this row on, until the ledger is nearly full. Returns the row to go on from."""
    _index(ring, zones)
    (start, end), half, everyone = times, np.uint32(key), key == np.uint64(ALL_KEYS)
    word, bits = _bloom(half)
    while number < ring.span[1] and ledger.filled[0] + ZONE <= len(ledger.verdicts):
        zone = zones.records[number // ZONE % len(zones.records)]
        stop = min((number // ZONE + 1) * ZONE, ring.span[1])
        in_time = zone["first"] <= end and zone["last"] >= start
        if in_time and (everyone or zone["keys"][word] & bits == bits):
            for each in range(number, stop):
                row = ring.rows[each % len(ring.rows)]
                if start <= row["own_time"] <= end and (everyone or row["key"] == half):
                    _cover(ring, each, mark, horizon, ledger)
        number = stop
    return number


@compiled_lean
def cover_flags(tables: Tables, slots: Ints, mark: int, horizon: int, ledger: Ledger) -> None:
    for slot in slots:
        for ring in (tables.recent, tables.kept):
            number = _find_flag(ring, np.uint64(tables.flags.marks[slot]), tables.flags.rows[slot])
            if number >= 0:
                _cover(ring, number, mark, horizon, ledger)
                break


@compiled_lean
def _find_flag(ring: Ring, event: np.uint64, flag: np.void) -> int:
    number = find(ring, event)
    for _ in range(_NAMESAKES):
        if number < 0:
            break
        row = ring.rows[number % len(ring.rows)]
        if row["flagged"] and row["own_time"] == flag["own_time"] and row["key"] == flag["key"]:
            return number
        number = find_earlier(ring, number)
    return -1


@compiled_lean
def _cover(ring: Ring, number: int, mark: int, horizon: int, ledger: Ledger) -> None:
    slot = number % len(ring.rows)
    if mark == IGNORED:
        if ring.marks[slot] == UNLABELLED:
            set_mark(ring, number, mark)
    elif mark // 4 - ring.rows[slot]["time"] <= horizon:
        judge(ring, number, mark, Fate.COVERED, ledger)


@compiled_lean
def _index(ring: Ring, zones: Zones) -> None:
    first = max(zones.indexed[0], ring.span[0])
    for number in range(first, ring.span[1]):
        zone = zones.records[number // ZONE % len(zones.records)]
        if number % ZONE == 0 or (number == first and first > zones.indexed[0]):
            zone["first"], zone["last"] = -(NO_TIME + 1), NO_TIME
            zone["keys"][:] = 0
        row = ring.rows[number % len(ring.rows)]
        if row["own_time"] != NO_TIME:
            word, bits = _bloom(row["key"])
            zone["first"] = min(zone["first"], row["own_time"])
            zone["last"] = max(zone["last"], row["own_time"])
            zone["keys"][word] |= bits
        zones.indexed[0] = number + 1


@compiled_lean
def _bloom(half: np.uint32) -> tuple[int, np.uint64]:
    """A word, and three bits in it."""
    bits, number = np.uint64(0), int(np.int64(half))
    for shift in (8, 14, 20):
        bits |= np.uint64(1) << np.uint64((number >> shift) & 63)
    return number % _WORDS, bits
