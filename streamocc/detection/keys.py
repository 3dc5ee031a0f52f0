"""Gives each key a slot in the arrays of state."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bytes, Hashes, Ints, compiled_lean
from streamocc.state.index import Index, enter, find, grow, leave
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

    Only the records are state: their index follows from them.
    """

    slots: Index
    most: Ints  # that may be in use

    @classmethod
    def declare(cls, store: Store) -> Self:
        records = store.stage("keys", version=1).per_key("records", _KEY)
        return cls(
            Index.of(records, int(np.count_nonzero(records["last"]))), np.array([store.slots - 1])
        )

    @property
    def records(self) -> Array:
        return self.slots.records

    @property
    def capacity(self) -> int:
        return len(self.records) - 1

    @property
    def used(self) -> int:
        return self.slots.used

    @property
    def allowed(self) -> int:
        return int(self.most[0])

    def release(self, slots: Ints) -> None:
        """Until its next event, each of these keys gives way to any new one that needs its slot."""
        self.records["gap"][slots] = 0

    def limit(self, most: int) -> None:
        """Until the next call, no key gets a further slot once so many are in use."""
        self.most[0] = min(most, self.capacity)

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
        return self.slots.find(hashes)


@compiled_lean
def _claim(keys: Keys, hashes: Hashes, seen: int, slots: Ints, fates: Bytes) -> int:
    index, records = keys.slots, keys.slots.records
    for event in range(len(hashes)):
        now, slot = seen + event + 1, find(index, hashes[event])
        if slot != SHARED:
            gap, usual = now - records[slot]["last"], records[slot]["gap"]
            records[slot]["gap"] = max(gap, usual * (1 - 1 / _PATIENCE))
        elif index.size[0] < keys.most[0]:
            slot, fates[event] = grow(index), _NEW
        else:
            slot = _victim(records[: index.size[0] + 1], now)
            if slot == SHARED:
                slots[event], fates[event] = SHARED, _REFUSED
                continue
            if records[slot]["last"] > seen:
                return event
            leave(index, slot)
            fates[event] = _EVICTS
        if fates[event]:
            records[slot]["hash"], records[slot]["gap"] = hashes[event], 0.0
            enter(index, slot)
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
