"""Sends each kind of event to a group. Keyed kinds that have the same fields share one."""

from collections.abc import Callable, Iterator
from functools import cache
from hashlib import blake2b

import msgspec
import numpy as np
import pandas as pd

from streamocc.arrays import Ints
from streamocc.records import Cell, Events, Texts

MAX_GROUPS, NO_GROUP = 64, -1
MAX_KINDS = 65_536  # that are remembered


class Routes(msgspec.Struct):
    """A kind's first event settles its group, and the group's census sees to any later change."""

    kinds: dict[int, int] = {}  # by `identity`, each kind's group or NO_GROUP
    groups: dict[int, int] = {}  # by the signature of its first event

    def find(self, events: Events, found: Callable[[int, Events], None] | None) -> Ints:
        """Each event's group, or NO_GROUP. `found` hears of each new group with its first event.

        Without it, nothing changes and a new kind has no group.
        """
        keyed = events.keys is not None
        if not events.kinds and (name := identity(None, keyed=keyed)) in self.kinds:
            return np.full(len(events), self.kinds[name])
        places, hashes = np.zeros(len(events), np.int64), [_no_kind()]
        if events.kinds:
            places, distinct = pd.factorize(events.kinds.hashes)
            hashes = distinct.tolist()
        names = [identity(each, keyed=keyed) for each in hashes]
        if found and (new := [at for at, name in enumerate(names) if name not in self.kinds]):
            firsts = np.unique(places, return_index=True)[1]
            for at in new:
                first = events[firsts[at] : firsts[at] + 1]
                shares = keyed and hashes[at] != _no_kind()
                self._admit(names[at], _signature(first) if shares else names[at], first, found)
        return np.array([self.kinds.get(name, NO_GROUP) for name in names]).take(places)

    def forget(self, groups: set[int]) -> None:
        """These groups' kinds count as new again."""
        self.kinds = {name: each for name, each in self.kinds.items() if each not in groups}
        self.groups = {name: each for name, each in self.groups.items() if each not in groups}

    def counterparts(self, other: "Routes") -> dict[int, int]:
        """For each group that has one there: that of the same kinds, or else of the same fields."""
        numbers: dict[int, int] = {}
        for own, theirs in (self.kinds, other.kinds), (self.groups, other.groups):
            for name, number in own.items():
                if NO_GROUP not in (number, theirs.get(name, NO_GROUP)):
                    numbers.setdefault(number, theirs[name])
        return numbers

    def include(self, other: "Routes", numbers: dict[int, int]) -> None:
        """The routes to those of its groups that have these numbers here."""
        taken = set(self.groups.values())
        for name, number in other.groups.items():
            if number in numbers and numbers[number] not in taken:
                self.groups[name] = numbers[number]
        for name, number in other.kinds.items():
            if number in numbers:
                self.kinds.setdefault(name, numbers[number])

    def trim(self) -> None:
        """Between blocks. The newest kinds go, and are sent by their fields when they next come."""
        while len(self.kinds) > MAX_KINDS:
            self.kinds.popitem()

    def _admit(
        self, name: int, signature: int, first: Events, found: Callable[[int, Events], None]
    ) -> None:
        if signature not in self.groups and len(self.groups) < MAX_GROUPS:
            self.groups[signature] = min(set(range(MAX_GROUPS)) - set(self.groups.values()))
            found(self.groups[signature], first)
        self.kinds[name] = self.groups.get(signature, NO_GROUP)


def identity(kind: int | None, *, keyed: bool) -> int:
    """From the hash of a kind. Events with keys and events without never share a group."""
    return (_no_kind() if kind is None else kind) ^ keyed


def by_group(events: Events, groups: Ints) -> Iterator[tuple[int, Ints, Events]]:
    """Each group that has events, their rows, and those events with no other group's fields."""
    if not events.kinds and len(events) and groups[0] != NO_GROUP:
        yield int(groups[0]), np.arange(len(events)), events
        return
    numbers = np.flatnonzero(np.bincount(groups - NO_GROUP)) + NO_GROUP
    for number in numbers[numbers != NO_GROUP].tolist():
        rows = np.flatnonzero(groups == number)
        yield number, rows, events if len(rows) == len(events) else events.narrowed(rows)


@cache
def _no_kind() -> int:
    return int(Texts.of([None]).hashes[0])


def _signature(event: Events) -> int:
    cells = event.cells[0]
    held = np.flatnonzero(cells != Cell.ABSENT.value).tolist()
    fields = sorted((event.fields[at], bool(cells[at] == Cell.TEXT.value)) for at in held)
    return int.from_bytes(blake2b(repr(fields).encode(), digest_size=8).digest())
