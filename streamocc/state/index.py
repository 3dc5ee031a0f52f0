"""Finds the slot of a key or an entity by its hash."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Hashes, Ints, compiled_lean, lazy_zeros, prefetch

LOOK_AHEAD = 8
_NONE = 0


class Index(NamedTuple):
    """Linear hashing: each new slot splits one bucket, so memory is taken as records come and
    there is never a pause to rehash. Slots count from 1. It is no state.
    """

    records: Array  # each has a `hash`
    heads: Array  # the first slot of each bucket
    links: Array  # for each slot, the next in its bucket
    size: Ints  # slots in use, which is the last bucket too; and a mask that covers it

    @classmethod
    def of(cls, records: Array, used: int) -> Self:
        heads, links = (lazy_zeros((len(records),), np.int32) for _ in range(2))
        index = cls(records, heads, links, np.zeros(2, np.int64))
        index.fill(used)
        return index

    def fill(self, used: int) -> None:
        """While it is empty. The records of the first slots hold their hashes."""
        self.size[:] = used, (1 << used.bit_length()) - 1
        _enter_all(self)

    @property
    def used(self) -> int:
        return int(self.size[0])

    @property
    def nbytes(self) -> int:
        return self.heads.nbytes + self.links.nbytes

    def find(self, hashes: Hashes) -> Ints:
        slots = np.empty(hashes.shape, np.int64)
        _find_all(self, hashes.ravel(), slots.ravel())
        return slots


@compiled_lean
def find(index: Index, digest: np.uint64) -> int:
    """0 if it has no slot."""
    slot = int(index.heads[_bucket(index, digest)])
    while slot != _NONE and index.records[slot]["hash"] != digest:
        slot = index.links[slot]
    return slot


@compiled_lean
def expect(index: Index, later: np.uint64, sooner: np.uint64) -> None:
    """Start loading the bucket of one hash, and the first record in the bucket of another."""
    prefetch(index.heads, _bucket(index, later))
    slot = index.heads[_bucket(index, sooner)]
    prefetch(index.records, slot)
    prefetch(index.links, slot)


@compiled_lean
def grow(index: Index) -> int:
    """A slot that has never been used."""
    index.size[0] = new = index.size[0] + 1
    if new > index.size[1]:
        index.size[1] = 2 * index.size[1] + 1
    split = new & (index.size[1] >> 1)
    slot, index.heads[split] = index.heads[split], _NONE
    while slot != _NONE:
        following = index.links[slot]
        enter(index, slot)
        slot = following
    return int(new)


@compiled_lean
def enter(index: Index, slot: int) -> None:
    """Its record holds the hash by now."""
    bucket = _bucket(index, index.records[slot]["hash"])
    index.links[slot], index.heads[bucket] = index.heads[bucket], slot


@compiled_lean
def leave(index: Index, slot: int) -> None:
    digest = index.records[slot]["hash"]
    before = index.heads[_bucket(index, digest)]
    if before == slot:
        index.heads[_bucket(index, digest)] = index.links[slot]
        return
    while index.links[before] != slot:
        before = index.links[before]
    index.links[before] = index.links[slot]


@compiled_lean
def _bucket(index: Index, digest: np.uint64) -> int:
    bucket = np.int64(digest >> np.uint64(32)) & index.size[1]
    return int(bucket if bucket <= index.size[0] else bucket & (index.size[1] >> 1))


@compiled_lean
def _enter_all(index: Index) -> None:
    for slot in range(1, index.size[0] + 1):
        coming = index.records[min(slot + LOOK_AHEAD, index.size[0])]["hash"]
        prefetch(index.heads, _bucket(index, coming))
        enter(index, slot)


@compiled_lean
def _find_all(index: Index, hashes: Hashes, slots: Ints) -> None:
    for place, digest in enumerate(hashes):
        slots[place] = find(index, digest)
