"""Counts over the last stretch of time."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats, Ints, compiled_lean

_BUCKETS = 60
_ROUNDING = 1e-9  # of a weight that is taken back, so much may be left over


class Rolling(msgspec.Struct):
    """A window in 60 buckets, the newest last. A count leaves up to one bucket early."""

    length: int  # milliseconds
    newest: int
    counts: Floats  # buckets × cells

    @classmethod
    def empty(cls, length: int, cells: int) -> Self:
        return cls(length, 0, np.zeros((_BUCKETS, cells)))

    def resized(self, length: int) -> "Rolling":
        """The same counts in a window of another length, each at the start of its old bucket."""
        if length == self.length:
            return self
        other = Rolling.empty(length, self.counts.shape[1])
        for row, cell in np.argwhere(self.counts):
            start = (self.newest - (_BUCKETS - 1) + row) * self.length // _BUCKETS
            other.add(np.array([start]), np.array([cell]), float(self.counts[row, cell]))
        return other

    def add(self, times: Ints, cells: Ints, amounts: Floats | float = 1.0) -> None:
        """Times may come in any order. Those that the window has passed are left out."""
        each = np.array(amounts, float, ndmin=1)
        self.newest = _add(self.counts, self.newest, self.length, times, cells, each)

    def totals(self, now: int) -> Floats:
        passed = max(now * _BUCKETS // self.length - self.newest, 0)
        totals: Floats = self.counts[passed:].sum(axis=0)
        return totals


@compiled_lean
def _add(
    counts: Floats, newest: int, length: int, times: Ints, cells: Ints, amounts: Floats
) -> int:
    """A single amount is that of each."""
    for position, time in enumerate(times):
        bucket, amount = time * _BUCKETS // length, amounts[min(position, len(amounts) - 1)]
        ahead = bucket - newest
        if ahead > 0:
            for row in range(_BUCKETS):
                for cell in range(counts.shape[1]):
                    counts[row, cell] = counts[row + ahead, cell] if row + ahead < _BUCKETS else 0
            newest += ahead
        row, cell = bucket - newest + _BUCKETS - 1, cells[position]
        if row >= 0:
            # A count that is taken back may have been lost with a resized or damaged window.
            total = counts[row, cell] + amount
            counts[row, cell] = total if total > _ROUNDING * abs(amount) else 0.0
    return newest
