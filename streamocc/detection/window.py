"""A sample of the recent past, which depends on the order of events alone."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats, scramble

_CAPACITY = 2048
_MEAN_AGE = 32_768


class Window(msgspec.Struct):
    """Reservoir sampling that stops slowing down, so that old rows fade at a steady rate."""

    rows: Floats
    seen: int

    @classmethod
    def of(cls, rows: Floats) -> Self:
        return cls(rows, len(rows))

    def add(self, rows: Floats) -> None:
        room = _CAPACITY - len(self.rows)
        if room:
            self.rows = np.concatenate([self.rows, rows[:room]])
        numbers = self.seen + np.arange(len(rows))[room:]
        slots = scramble(numbers) % np.minimum(numbers + 1, _MEAN_AGE).astype(np.uint64)
        self.rows[slots[slots < _CAPACITY]] = rows[room:][slots < _CAPACITY]
        self.seen += len(rows)

    def shuffled(self) -> Floats:
        return self.rows[np.argsort(scramble(self.seen + np.arange(len(self.rows))))]
