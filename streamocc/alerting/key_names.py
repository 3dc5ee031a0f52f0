"""Each slot's key as the user wrote it, since a silence has no event to take it from."""

import msgspec
import numpy as np

from streamocc.arrays import Ints
from streamocc.records import Events
from streamocc.state.paging import DIRTY
from streamocc.state.store import Stage

_SHORT = 255  # bytes
_NAME = np.dtype([("key", "<u8"), ("literal", f"S{_SHORT}")])  # in JSON; empty if it is long


class _Long(msgspec.Struct):
    literals: dict[int, bytes] = {}  # by slot


class KeyNames:
    """17 and "17" are one key, which is named as its first event named it."""

    def __init__(self, stage: Stage) -> None:
        self._names, self._long = stage.per_fit("names", _NAME), stage.record("long_names", _Long())

    def find(self, slot: int, events: Events, slots: Ints) -> str | int | None:
        """`slots` are those of the first of `events`, which have not been kept yet."""
        if not events.keys:
            return None
        first = np.flatnonzero(slots == slot)[:1]
        if len(first) and events.keys.hashes[first[0]] != self._names.values[slot]["key"]:
            name: str | int | None = events.keys[first].tolist()[0]
            return name
        return self.of(np.array([slot]))[0]

    def of(self, slots: Ints) -> list[str | int | None]:
        """None for a slot whose key has not been scored yet."""
        literals = zip(slots.tolist(), self._names.values["literal"][slots].tolist(), strict=True)
        long = self._long.literals
        return [msgspec.json.decode(short or long.get(slot, b"null")) for slot, short in literals]

    def copy(self, other: "KeyNames", theirs: Ints, ours: Ints) -> None:
        self._names.values[ours], self._names.flags[ours] = other._names.values[theirs], DIRTY
        long = other._long.literals
        pairs = zip(theirs.tolist(), ours.tolist(), strict=True)
        self._long.literals |= {own: long[slot] for slot, own in pairs if slot in long}

    def keep(self, events: Events, slots: Ints) -> None:
        names, keys = self._names.values, events.key_hashes()
        if not events.keys or not len(rows := (names["key"][slots] != keys).nonzero()[0]):
            return
        rows = rows[np.unique(slots[rows], return_index=True)[1]]
        literals = map(msgspec.json.encode, events.keys[rows].tolist())
        entries = []
        for slot, key, literal in zip(slots[rows].tolist(), keys[rows], literals, strict=True):
            if len(literal) > _SHORT:
                self._long.literals[slot], literal = literal, b""
            entries.append((key, literal))
        names[slots[rows]], self._names.flags[slots[rows]] = entries, DIRTY
