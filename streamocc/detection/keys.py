"""Gives each key a slot, and takes slots back from the keys that were least recently used."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Hashes, Ints, compiled, compiled_lean

WARM_UP = 64

_RECORD = np.dtype([("hash", "<u8"), ("stamp", "<i8"), ("returned", "?"), ("until_refit", "<i4")])
_LINK = np.dtype([("newer", "<i8"), ("older", "<i8"), ("chained", "<i8")])
_TOTALS = np.dtype([("keys", "<i8"), ("seen_once", "<i8")])
_ONE_OFF_SHARE = 0.1


class Keys(NamedTuple):
    """Keys seen only once queue apart and go first, so a flood of them spares the regulars.

    Only `records` is state: the queues and the hash index follow from it.
    """

    records: Array  # one for each slot, and a spare
    links: Array  # one for each slot, then the anchors of the two circular queues
    buckets: Ints  # 1 + the first slot in each chain
    totals: Array

    @classmethod
    def empty(cls, capacity: int) -> Self:
        links = np.zeros(capacity + 2, _LINK)
        links["newer"][capacity:] = links["older"][capacity:] = capacity, capacity + 1
        buckets = np.zeros(2 * capacity, np.int64)
        return cls(np.zeros(capacity + 1, _RECORD), links, buckets, np.zeros(1, _TOTALS))

    @property
    def used(self) -> int:
        return int(self.totals["keys"][0])

    def claim(self, hashes: Hashes, seen: int) -> tuple[Ints, Bools]:
        """Slots for the events after the first `seen`, and which events bring a new key.

        It stops before an event whose key awaits a refit, or that would evict one of these keys.
        """
        slots, new = np.empty(len(hashes), np.int64), np.zeros(len(hashes), bool)
        count = _claim(self, hashes, seen, slots, new)
        return slots[:count], new[:count]

    def find(self, hashes: Hashes) -> Ints:
        """−1 for a key that has no slot."""
        return _find_all(self, hashes)

    def reindex(self) -> None:
        """After `records` was loaded."""
        self.records[-1] = 0
        used = np.flatnonzero(self.records["stamp"])
        _enter_all(self, used[np.argsort(self.records["stamp"][used])])


@compiled_lean
def _claim(keys: Keys, hashes: Hashes, seen: int, slots: Ints, new: Bools) -> int:
    records, totals = keys.records[:-1], keys.totals[0]
    for event in range(len(hashes)):
        slot = _find(keys, hashes[event])
        if slot < 0:
            slot = totals["keys"]
            if slot == len(records):
                regulars = totals["seen_once"] <= _ONE_OFF_SHARE * len(records)
                slot = keys.links[len(records) + regulars]["newer"]
                if records[slot]["stamp"] > seen:
                    return event
                _leave(keys, slot)
            records[slot]["hash"], records[slot]["returned"] = hashes[event], False
            records[slot]["until_refit"], new[event] = WARM_UP, True
        elif records[slot]["until_refit"] == 0:
            return event
        else:
            _leave(keys, slot)
            records[slot]["returned"] = True
        _enter(keys, slot)
        records[slot]["stamp"] = seen + event + 1
        records[slot]["until_refit"] -= 1
        slots[event] = slot
    return len(hashes)


@compiled_lean
def _find(keys: Keys, key: np.uint64) -> int:
    slot = int(keys.buckets[key % np.uint64(len(keys.buckets))]) - 1
    while slot >= 0 and keys.records[slot]["hash"] != key:
        slot = keys.links[slot]["chained"] - 1
    return slot


@compiled_lean
def _enter(keys: Keys, slot: int) -> None:
    record, links = keys.records[slot], keys.links
    bucket = record["hash"] % np.uint64(len(keys.buckets))
    links[slot]["chained"], keys.buckets[bucket] = keys.buckets[bucket], slot + 1
    anchor = len(links) - 2 + record["returned"]
    newest = links[anchor]["older"]
    links[slot]["older"], links[slot]["newer"] = newest, anchor
    links[newest]["newer"] = links[anchor]["older"] = slot
    keys.totals[0]["keys"] += 1
    keys.totals[0]["seen_once"] += not record["returned"]


@compiled_lean
def _leave(keys: Keys, slot: int) -> None:
    record, links = keys.records[slot], keys.links
    bucket = record["hash"] % np.uint64(len(keys.buckets))
    before = keys.buckets[bucket] - 1
    if before == slot:
        keys.buckets[bucket] = links[slot]["chained"]
    else:
        while links[before]["chained"] != slot + 1:
            before = links[before]["chained"] - 1
        links[before]["chained"] = links[slot]["chained"]
    links[links[slot]["older"]]["newer"] = links[slot]["newer"]
    links[links[slot]["newer"]]["older"] = links[slot]["older"]
    keys.totals[0]["keys"] -= 1
    keys.totals[0]["seen_once"] -= not record["returned"]


@compiled
def _find_all(keys: Keys, hashes: Hashes) -> Ints:
    slots = np.empty(len(hashes), np.int64)
    for event in range(len(hashes)):
        slots[event] = _find(keys, hashes[event])
    return slots


@compiled_lean
def _enter_all(keys: Keys, slots: Ints) -> None:
    for slot in slots:
        _enter(keys, slot)
