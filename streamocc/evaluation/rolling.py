"""Counts over the last stretch of time."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Ints

_BUCKETS = 60


class Rolling(msgspec.Struct):
    """A window in 60 buckets, the newest last. A count leaves up to one bucket early."""

    length: int  # milliseconds
    newest: int
    counts: Ints  # buckets × cells

    @classmethod
    def empty(cls, length: int, cells: int) -> Self:
        return cls(length, 0, np.zeros((_BUCKETS, cells), np.int64))

    def resized(self, length: int) -> "Rolling":
        """The same counts in a window of another length, each at the start of its old bucket."""
        if length == self.length:
            return self
        other = Rolling.empty(length, self.counts.shape[1])
        rows, cells = np.nonzero(self.counts)
        starts = (self.newest - (_BUCKETS - 1) + rows) * self.length // _BUCKETS
        other.add(starts, cells, self.counts[rows, cells])
        return other

    def add(self, times: Ints, cells: Ints, amounts: Ints | int = 1) -> None:
        """Times may come in any order. Those that the window has passed are left out."""
        buckets = times * _BUCKETS // self.length
        ahead = int(buckets.max(initial=self.newest)) - self.newest
        if ahead:
            self.counts = np.roll(self.counts, -ahead, axis=0)
            self.counts[-ahead:] = 0
            self.newest += ahead
        slots = (buckets - self.newest + _BUCKETS - 1) * self.counts.shape[1] + cells
        inside = slots >= 0
        amounts = amounts if isinstance(amounts, int) else amounts[inside]
        np.add.at(self.counts.reshape(-1), slots[inside], amounts)
        # A count that is taken back may have been lost with a resized or damaged window.
        np.maximum(self.counts, 0, out=self.counts)

    def totals(self, now: int) -> Ints:
        passed = max(now * _BUCKETS // self.length - self.newest, 0)
        totals: Ints = self.counts[passed:].sum(axis=0)
        return totals
