"""A capped, append-only table with a hash index, saved page by page."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.arrays import (
    Array,
    Bools,
    Hashes,
    Ints,
    compiled,
    compiled_lean,
    lazy_zeros,
    prefetch,
)
from streamocc.errors import DamagedStateError
from streamocc.state.conversion import converted
from streamocc.state.packing import Changes, Draft, Parts, pack, page, part

PAGE = 8192
LOOK_AHEAD = 16  # rows

ROW = np.dtype(
    [
        ("id", "<u8"),
        ("time", "<i8"),  # of the record
        ("score", "<f4"),
        ("flagged", "?"),
        ("audited", "?"),
        ("key", "<u4"),  # half of its hash
        ("own_time", "<i8"),
        ("group", "u1"),
        ("chance", "<f4"),  # of an audit, unless it flagged
    ]
)


class Ring(NamedTuple):
    """Rows are numbered as they come, and row n lives in slot n % capacity.

    Each row links to the last one in its hash bucket. A search walks from new to old and ends at
    the first row that has been overwritten, so nothing is ever deleted from the index.
    """

    rows: Array  # never changed once written
    marks: Ints  # the one value of a row that may change
    links: Ints  # 1 + the number of the previous row in the bucket
    heads: Ints  # 1 + the number of the newest row in each bucket
    touched: Bools  # pages with a mark that changed since the last snapshot
    span: Ints  # the oldest row's number, the next row's, and the next row's at the last snapshot
    buckets: Ints  # how many of the heads are in use
    tags: Ints  # for each row, any further numbers that are to come back with its label


def new_ring(capacity: int, tags: int = 0) -> Ring:
    return Ring(
        rows=lazy_zeros((capacity,), ROW),
        marks=lazy_zeros((capacity,), np.int64),
        links=lazy_zeros((capacity,), np.int64),
        heads=lazy_zeros((capacity // 2 + 1,), np.int64),
        touched=np.zeros(capacity // PAGE + 2, bool),
        span=np.zeros(3, np.int64),
        buckets=np.ones(1, np.int64),
        tags=lazy_zeros((capacity, tags), np.int64),
    )


@compiled_lean
def size(ring: Ring) -> int:
    return int(ring.span[1] - ring.span[0])


@compiled_lean
def append(ring: Ring, row: np.void, mark: int) -> int:
    """Returns the row's number. In a full ring it takes the oldest row's place."""
    number = int(ring.span[1])
    ring.rows[number % len(ring.rows)] = row
    ring.marks[number % len(ring.rows)] = mark
    ring.span[1] = number + 1
    ring.span[0] = max(ring.span[0], number + 1 - len(ring.rows))
    if size(ring) <= ring.buckets[0] or ring.buckets[0] == len(ring.heads):
        _link(ring, number)
        return number
    # The index grows with the rows, because its writes are scattered over all of its memory.
    ring.buckets[0] = min(4 * ring.buckets[0], len(ring.heads))
    for bucket in range(ring.buckets[0]):
        ring.heads[bucket] = 0
    for each in range(ring.span[0], ring.span[1]):
        expect(ring, ring.rows[(each + LOOK_AHEAD) % len(ring.rows)]["id"])
        _link(ring, each)
    return number


@compiled_lean
def _link(ring: Ring, number: int) -> None:
    slot = number % len(ring.rows)
    bucket = _bucket(ring, ring.rows[slot]["id"])
    ring.links[slot] = ring.heads[bucket]
    ring.heads[bucket] = number + 1


@compiled_lean
def _bucket(ring: Ring, id_hash: np.uint64) -> int:
    """A multiplication in place of a modulo, which is several times slower."""
    return int(
        np.int64(np.uint64(np.uint32(id_hash)) * np.uint64(ring.buckets[0]) >> np.uint64(32))
    )


@compiled_lean
def expect(ring: Ring, id_hash: np.uint64) -> None:
    """This id will soon be added or sought, so start loading its part of the index."""
    prefetch(ring.heads, _bucket(ring, id_hash))


@compiled_lean
def find(ring: Ring, id_hash: np.uint64) -> int:
    """The number of the newest row with this id, or −1."""
    return _search(ring, id_hash, ring.heads[_bucket(ring, id_hash)] - 1)


@compiled_lean
def find_earlier(ring: Ring, number: int) -> int:
    """The number of the newest row before this one that has the same id, or −1."""
    slot = number % len(ring.rows)
    return _search(ring, ring.rows[slot]["id"], ring.links[slot] - 1)


@compiled
def find_all(ring: Ring, ids: Hashes) -> Ints:
    """The slots of all rows with any of these ids, each id's newest first."""
    slots = []
    for id_hash in ids:
        number = find(ring, id_hash)
        while number >= 0:
            slots.append(number % len(ring.rows))
            number = find_earlier(ring, number)
    return np.array(slots)


@compiled
def holds(ring: Ring, ids: Hashes, since: int) -> Bools:
    """Whether each id has a row, with a time of `since` or later."""
    held = np.zeros(len(ids), np.bool_)
    for place in range(len(ids)):
        expect(ring, ids[min(place + LOOK_AHEAD, len(ids) - 1)])
        number = find(ring, ids[place])
        held[place] = number >= 0 and ring.rows[number % len(ring.rows)]["time"] >= since
    return held


@compiled_lean
def _search(ring: Ring, id_hash: np.uint64, number: int) -> int:
    while number >= ring.span[0]:
        slot = number % len(ring.rows)
        if ring.rows[slot]["id"] == id_hash:
            return number
        number = ring.links[slot] - 1
    return -1


@compiled_lean
def set_mark(ring: Ring, number: int, mark: int) -> None:
    ring.marks[number % len(ring.rows)] = mark
    ring.touched[number // PAGE % len(ring.touched)] = True


@compiled_lean
def extend(ring: Ring, rows: Array, marks: Ints) -> None:
    for position in range(len(rows)):
        append(ring, rows[position], marks[position])


@compiled_lean
def tag(ring: Ring, number: int, tags: Ints) -> None:
    for place, value in enumerate(tags):
        ring.tags[number % len(ring.rows), place] = value


@compiled_lean
def refill(ring: Ring, rows: Array, marks: Ints, tags: Ints) -> None:
    for position in range(len(rows)):
        tag(ring, append(ring, rows[position], marks[position]), tags[position])


class _Span(msgspec.Struct):
    first: int
    end: int
    tags: int = 0


def save_ring(ring: Ring, name: str) -> Changes:
    """Marks are saved apart from rows: a late label rewrites only a page that packs small."""
    first, end, saved_end = ring.span.tolist()
    changes: Changes = {name: pack(_Span(first, end, ring.tags.shape[1]))}
    for number in _pages(first, end):
        numbers = range(max(first, number * PAGE), min(end, (number + 1) * PAGE))
        grown = numbers[-1] >= saved_end
        marked = grown or bool(ring.touched[number % len(ring.touched)])
        changes[f"{name}/rows/{number}"] = Draft(partial(_pack, ring.rows, numbers), grown)
        changes[f"{name}/marks/{number}"] = Draft(partial(_pack, ring.marks, numbers), marked)
        if ring.tags.size:
            changes[f"{name}/tags/{number}"] = Draft(partial(_pack, ring.tags, numbers), grown)
    ring.touched[:] = False
    ring.span[2] = end
    return changes


def load_ring(
    ring: Ring, name: str, saved: Parts, add: Callable[[Array, Ints, Ints], None]
) -> list[DamagedStateError]:
    """Fill an empty ring, of any capacity, by `add`. Damaged pages are left out, and returned."""
    try:
        span = part(saved, name, _Span)
    except DamagedStateError as error:
        return [error]
    ring.span[:] = span.first
    errors = []
    for number in _pages(span.first, span.end):
        wanted = min(span.end, (number + 1) * PAGE) - max(span.first, number * PAGE)
        try:
            rows = converted(page(saved, f"{name}/rows/{number}", Array), ROW)
            marks = page(saved, f"{name}/marks/{number}", Ints)
            tags = (
                page(saved, f"{name}/tags/{number}", Ints) if span.tags else marks[:, None][:, :0]
            )
            tags = converted(tags, np.int64, ring.tags.shape[1])
            add(rows[-wanted:], marks[-wanted:], tags[-wanted:])
        except DamagedStateError as error:
            errors.append(error)
    # A missing page renumbers the rows after it, so every page has to be saved again.
    ring.span[2] = 0 if errors or span.tags != ring.tags.shape[1] else span.end
    return errors


def _pack(column: Array, numbers: range) -> bytes:
    return pack(column.take(np.arange(numbers.start, numbers.stop) % len(column), axis=0))


def _pages(first: int, end: int) -> range:
    return range(first // PAGE, (end - 1) // PAGE + 1) if end > first else range(0)
