"""Gives each key a slot in the arrays of state."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bytes, Hashes, Ints, compiled, compiled_lean, lazy_zeros
from streamocc.state.store import Store

EVICTIONS = Counted("key_evictions", "Keys whose model was dropped to make room for a new key.")
REFUSALS = Counted(
    "keys_refused", "Events whose key got no model, because every key that has one is active."
)

SHARED = 0  # the slot of the model that scores keys which have none of their own

_KEY = np.dtype(
    [
        ("hash", "<u8"),
        ("last", "<i8"),  # the number of its last event in the partition, from 1
        ("gap", "<f4"),  # the usual number of events between two of its own; 0 if seen once
    ]
)
_CANDIDATES = 16  # slots that are looked at for each eviction
_PATIENCE = 8  # usual gaps, after which a key counts as gone
_NEW, _EVICTS, _REFUSED = 1, 2, 3


class Keys(NamedTuple):
    """When all slots are taken, a new key gets that of a key which was seen only once or has gone
    quiet. An active key never loses its own, so too many keys cost only the extra ones a model.

    Only `records` is state: the hash index follows from it.
    """

    records: Array
    chained: Ints  # for each slot, the next in its bucket
    buckets: Ints
    totals: Ints  # slots in use, and the most that may be

    @classmethod
    def declare(cls, store: Store) -> Self:
        records = store.stage("keys", version=1).per_key("records", _KEY)
        index = lazy_zeros((store.slots,), np.int64), lazy_zeros((2 * store.slots,), np.int64)
        keys = cls(records, *index, np.array([0, store.slots - 1]))
        keys.enter(np.flatnonzero(records["last"]))
        return keys

    def enter(self, slots: Ints) -> None:
        """These records were filled in from saved state."""
        _enter_all(self, slots)
        self.totals[0] += len(slots)

    @property
    def capacity(self) -> int:
        return len(self.records) - 1

    @property
    def used(self) -> int:
        return int(self.totals[0])

    @property
    def allowed(self) -> int:
        return int(self.totals[1])

    def release(self, slots: Ints) -> None:
        """Until its next event, each of these keys gives way to any new one that needs its slot."""
        self.records["gap"][slots] = 0

    def limit(self, most: int) -> None:
        """Until the next call, no key gets a further slot once so many are in use."""
        self.totals[1] = min(most, self.capacity)

    def claim(self, hashes: Hashes, seen: int, store: Store, activity: Activity) -> Ints:
        """Slots for the events after the first `seen`, cleared for each key that is new.

        It stops before an event that would evict the key of an earlier one of them.
        """
        slots, fates = np.empty(len(hashes), np.int64), np.zeros(len(hashes), np.uint8)
        slots = slots[: _claim(self, hashes, seen, slots, fates)]
        store.touch(slots)
        store.touch(SHARED)
        if np.count_nonzero(fates):
            reused = slots[fates[: len(slots)] == _EVICTS]
            records = self.records[reused]
            store.clear(reused)
            self.records[reused] = records
            activity.count(EVICTIONS, len(reused))
            activity.count(REFUSALS, np.count_nonzero(fates == _REFUSED))
        return slots

    def find(self, hashes: Hashes) -> Ints:
        """SHARED for a key that has no slot."""
        return _find_all(self, hashes)


@compiled_lean
def _claim(keys: Keys, hashes: Hashes, seen: int, slots: Ints, fates: Bytes) -> int:
    records = keys.records
    for event in range(len(hashes)):
        now, slot = seen + event + 1, _find(keys, hashes[event])
        if slot != SHARED:
            gap, usual = now - records[slot]["last"], records[slot]["gap"]
            records[slot]["gap"] = max(gap, usual * (1 - 1 / _PATIENCE))
        elif keys.totals[0] < keys.totals[1]:
            slot = keys.totals[0] = keys.totals[0] + 1
            fates[event] = _NEW
        else:
            slot = _victim(records[: keys.totals[0] + 1], now)
            if slot == SHARED:
                slots[event], fates[event] = SHARED, _REFUSED
                continue
            if records[slot]["last"] > seen:
                return event
            _leave(keys, slot)
            fates[event] = _EVICTS
        if fates[event]:
            records[slot]["hash"], records[slot]["gap"] = hashes[event], 0.0
            _enter(keys, slot)
        records[slot]["last"], slots[event] = now, slot
    return len(hashes)


@compiled_lean
def _victim(records: Array, now: int) -> int:
    """Drawn at random: taking the oldest would, among keys that report in turn, always take the
    one that is due next."""
    victim, longest, draw = SHARED, 0.0, np.uint64(now)
    for _ in range(_CANDIDATES):
        draw = (draw + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        slot = 1 + int(np.int64(draw >> np.uint64(33)) % (len(records) - 1))
        if not records[slot]["gap"]:
            return slot
        # A key that came twice in a row may well be as slow as any other.
        overdue = (now - records[slot]["last"]) / max(records[slot]["gap"], len(records) - 1)
        if overdue > max(longest, _PATIENCE):
            victim, longest = slot, overdue
    return victim


@compiled_lean
def _find(keys: Keys, key: np.uint64) -> int:
    slot = int(keys.buckets[key % np.uint64(len(keys.buckets))])
    while slot != SHARED and keys.records[slot]["hash"] != key:
        slot = keys.chained[slot]
    return slot


@compiled_lean
def _enter(keys: Keys, slot: int) -> None:
    bucket = keys.records[slot]["hash"] % np.uint64(len(keys.buckets))
    keys.chained[slot], keys.buckets[bucket] = keys.buckets[bucket], slot


@compiled_lean
def _leave(keys: Keys, slot: int) -> None:
    bucket = keys.records[slot]["hash"] % np.uint64(len(keys.buckets))
    before = keys.buckets[bucket]
    if before == slot:
        keys.buckets[bucket] = keys.chained[slot]
        return
    while keys.chained[before] != slot:
        before = keys.chained[before]
    keys.chained[before] = keys.chained[slot]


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
